//go:build unix

package suite

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/cputime"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// The benchmarks here do one job at a usual size and at ten times it, and report work and not time, so that a busy machine
// can run them. The counts are the whole server's, so nothing else may use it.

// work is what a job costs, in the order of workUnits.
type work [3]float64

var workUnits = [...]string{"cpu-µs", "statements", "rows-read"}

// measure adds to total the work that f causes, divided by the number of its items.
func (b *bench) measure(total *work, items int, f func()) {
	const statements, rowsRead = "SHOW GLOBAL STATUS LIKE 'Questions'", "SHOW GLOBAL STATUS LIKE 'Innodb_rows_read'"
	before := work{0, b.number(statements), b.number(rowsRead)}
	cpu := cputime.Of(f)
	for i, after := range (work{float64(cpu.Microseconds()), b.number(statements), b.number(rowsRead)}) {
		total[i] += (after - before[i]) / float64(items)
	}
}

// compareSizes reports the work for one item at the size n, and how many times that it is at 10n.
func compareSizes(b *testing.B, n int, job func(size int) work) {
	small, large := job(n), job(10*n)
	b.ReportMetric(0, "ns/op")
	for i, unit := range workUnits {
		b.ReportMetric(small[i], unit)
		b.ReportMetric(large[i]/small[i], "x-"+unit)
	}
}

// awaitNone waits until no instance meets a condition.
func (b *bench) awaitNone(condition string) {
	for b.number("SELECT EXISTS (SELECT 1 FROM saga_instances WHERE "+condition+")") > 0 {
		time.Sleep(50 * time.Millisecond)
	}
}

// BenchmarkTimerBurst has a worker find 10,000 and 100,000 parked instances whose timers are due within one second, or at
// one instant, and take each to its end. An item is an instance.
func BenchmarkTimerBurst(b *testing.B) {
	for _, within := range []time.Duration{time.Second, 0} {
		b.Run(fmt.Sprint("within=", within), func(b *testing.B) {
			compareSizes(b, 10_000, func(timers int) work { return fireTimers(b, timers, within) })
		})
	}
}

func fireTimers(tb *testing.B, timers int, within time.Duration) (cost work) {
	b, wf := newBench(tb), &gen.Workflow{Name: "Sleeper"}
	defer b.stop()
	db, began := hub.StoreForTest((*hub.Handle)(testdb.Open(b, b.dsn))), time.Now().Add(-time.Hour)
	var batch []storage.Write
	for i := range timers {
		due := began.Add(time.Minute + within*time.Duration(i)/time.Duration(timers))
		events := []history.Event{
			{Kind: history.WorkflowStarted, Time: began, Name: wf.Name, N: 1, Key: rand.Text(), Payload: history.Payload("null")},
			history.NewRunBegan(engine.Semantics, 0), {Kind: history.TimerStarted, Time: began, Op: 1, Due: due},
		}
		events[1].Time = began
		w, err := instance.Creation(rand.Text(), instance.Token(), events, nil)
		b.must(err)
		w.Status, w.Hold, w.Wake = storage.Waiting, storage.ParkUntil, due
		if batch = append(batch, w); len(batch) == 1000 {
			writeBatch(tb, db, batch)
			batch = nil
		}
	}
	b.measure(&cost, timers, func() {
		var fired atomic.Int64
		allFired := make(chan struct{})
		gen.Register(b.worker, wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) {
			err := runtime.Sleep(ctx, time.Minute)
			if fired.Add(1) == int64(timers) {
				close(allFired)
			}
			return gen.None{}, err
		})
		<-allFired
		b.awaitNone("owner <> 0")
	})
	if complete := b.number("SELECT COUNT(*) FROM saga_instances WHERE status = 'complete'"); int(complete) != timers {
		b.Errorf("%v of %d instances are complete", complete, timers)
	}
	return cost
}

// BenchmarkLongHistory sends events to an instance that has made 1,000 or 10,000 steps. Each event comes at once after the
// last, or three seconds later. An item is an event.
func BenchmarkLongHistory(b *testing.B) {
	for _, c := range []struct {
		name   string
		events int
		pause  time.Duration
	}{
		{"at-once", 200, 0},
		{"every-3s", 5, 3 * time.Second},
	} {
		b.Run(c.name, func(b *testing.B) {
			compareSizes(b, 1000, func(steps int) work { return wakeOften(b, steps, c.events, c.pause) })
		})
	}
}

func wakeOften(tb *testing.B, steps, events int, pause time.Duration) (cost work) {
	b, step, ev := newBench(tb), &gen.Step{Name: "Poll"}, &gen.Event{Name: "Tick", Type: reflect.TypeFor[int]()}
	defer b.stop()
	wf, heard := &gen.Workflow{Name: "Long", Events: []*gen.Event{ev}}, make(chan int, 1)
	var latest atomic.Int64 // replay takes the earlier events again
	gen.Register(b.worker, wf, func(ctx runtime.Context, _ gen.None) (_ gen.None, err error) {
		// Twenty at a time, so that building the history does not take a commit for each step.
		_, err = runtime.Map(ctx, make([]int, steps), 20, func(ctx runtime.Context, i int) (int, error) { return gen.Call[int](ctx, step, nil, i) })
		for err == nil {
			var n int
			if n, err = gen.Wait[int](ctx, ev, nil); latest.CompareAndSwap(int64(n-1), int64(n)) {
				heard <- n
			}
		}
		return gen.None{}, err
	}, []gen.Handler{gen.Forward(step, func(context.Context, *gen.Args) (any, error) { return 1, nil })})
	id, err := b.worker.Client().Start(b.Context(), wf.Name, nil)
	b.must(err)
	wake := func(n int) {
		b.must(b.worker.Client().Send(b.Context(), id, ev.Name, n))
		<-heard
	}
	wake(1)
	b.measure(&cost, events, func() {
		for n := range events {
			time.Sleep(pause)
			wake(n + 2)
		}
	})
	return cost
}
