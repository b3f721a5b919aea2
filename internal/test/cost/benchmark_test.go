//go:build unix

package cost

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/test/cputime"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
)

// BenchmarkSaga reports the CPU time and the allocations for one three-step saga, with 256 clients.
func BenchmarkSaga(b *testing.B) {
	s := newShop(b)
	s.open()
	b.ReportAllocs()
	b.ResetTimer()
	cpu := cputime.Of(func() { spread(256, b.N, s.execute) })
	b.ReportMetric(float64(cpu.Microseconds())/float64(b.N), "cpu-µs/op")
}

// BenchmarkInsideAStep reports the memory for each of b.N instances that are inside their second step.
func BenchmarkInsideAStep(b *testing.B) {
	s := newShop(b, roomFor(b.N))
	s.discardWrites(goruntime.Gosched)
	s.open()
	idle := memoryInUse()
	s.holdInsideAStep(b.N)
	reportGrowth(b, idle)
}

// BenchmarkInsideAStepWithNoWorker is the least that BenchmarkInsideAStep could report. It has only the engine's machine with
// the workflow's goroutine, and a goroutine that waits for a context in the place of the attempt.
func BenchmarkInsideAStepWithNoWorker(b *testing.B) {
	wf := worker.Open((*worker.Worker)(newShop(b).worker)).Registry.Lookup(checkout.Name)
	cfg := engine.Config{Workflow: &wf.Workflow, Watchdog: noWatchdog{}, Warner: new(payload.Warner)}
	now, idle := time.Now(), memoryInUse()
	for i := range b.N {
		value, err := payload.Encode(newOrder(i))
		events := []history.Event{{Kind: history.WorkflowStarted, Time: now, Name: checkout.Name, N: 1, Key: "key"}}
		events[0].SetValue(value)
		state, misfit := engine.Fold(events)
		if err := errors.Join(err, misfit); err != nil {
			b.Fatal(err)
		}
		m := engine.NewMachine(cfg, state, events, now)
		launch := func() engine.Attempt {
			m.Advance(now, now)
			m.Stored()
			return m.Launch()
		}
		m.Returned(launch().AttemptID, engine.AttemptResult{Output: value}, now)
		if second := launch(); second.Handler != charge.Name {
			b.Fatalf("the instance is inside %q", second.Handler)
		}
		ctx, cancel := context.WithTimeout(b.Context(), policy.Timeout)
		go func() {
			defer cancel()
			<-ctx.Done()
			m.Close()
		}()
	}
	reportGrowth(b, idle)
}

type noWatchdog struct{}

func (noWatchdog) Arm() <-chan time.Time { return nil }
func (noWatchdog) Disarm()               {}

func reportGrowth(b *testing.B, idle goruntime.MemStats) {
	busy := memoryInUse()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((float64(busy.HeapInuse)-float64(idle.HeapInuse))/1024/float64(b.N), "heap-KiB")
	b.ReportMetric((float64(busy.StackInuse)-float64(idle.StackInuse))/1024/float64(b.N), "stacks-KiB")
}

// BenchmarkChildren reports the CPU time for one of 2,000 and of 20,000 children of one parent. The two are alike if the
// cost is linear. A crowded worker has room for only a few of the children at a time.
func BenchmarkChildren(b *testing.B) {
	const n = 2000
	for name, room := range map[string]runtime.WorkerOption{"roomy": roomFor(10 * n), "crowded": roomFor(100)} {
		for _, children := range [...]int{n, 10 * n} {
			b.Run(fmt.Sprint(name, "/", children), func(b *testing.B) {
				s := newShop(b, room)
				calls := s.registerWholesale()
				s.open()
				cpu := cputime.Of(func() { s.executeWholesale(children) })
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(cpu.Microseconds())/float64(children), "cpu-µs/child")
				b.ReportMetric(float64(calls.Load()-1), "replays")
			})
		}
	}
}

// roomFor leaves a margin, since a worker keeps some of its room for rollbacks.
func roomFor(instances int) runtime.WorkerOption { return runtime.WithMaxInstances(2 * instances) }

// memoryInUse collects garbage only once, because each collection may also halve a waiting goroutine's stack.
func memoryInUse() (stats goruntime.MemStats) {
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	return stats
}
