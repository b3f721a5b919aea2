package suite

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

const lineKeys = 1000

// lines is a worker, and a database in which each key has one instance that waits for an event and depth more in line.
type lines struct {
	*testing.B
	depth  int
	client runtime.Client
	began  chan string
	spent  time.Duration
}

func lineID(key, place int) string { return fmt.Sprintf("account-%04d/%06d", key, place) }

func newLines(b *testing.B, source string, depth int) *lines {
	st := testdb.Open(b, source)
	w := runtime.NewWorker(st)
	l := &lines{B: b, depth: depth, client: w.Client(), began: make(chan string, lineKeys)}
	db := hub.StoreForTest((*hub.Handle)(st))
	for place := range depth + 1 {
		l.enrol(db, place)
	}
	step, done := &gen.Step{Name: "Begin"}, &gen.Event{Name: "Done", Type: reflect.TypeFor[bool]()}
	gen.Register(w, &gen.Workflow{Name: "W", Concurrency: 1, Events: []*gen.Event{done}}, func(ctx runtime.Context, _ gen.None) (bool, error) {
		if _, err := gen.Call[gen.None](ctx, step, nil); err != nil {
			return false, err
		}
		return gen.Wait[bool](ctx, done, nil)
	}, []gen.Handler{gen.Forward(step, func(ctx context.Context, _ *gen.Args) (any, error) {
		l.began <- runtime.Step(ctx).InstanceID
		return gen.None{}, nil
	})})
	stopped := make(chan error)
	go func() { stopped <- w.Run(b.Context()) }()
	b.Cleanup(func() { l.must(<-stopped) })
	for range lineKeys {
		<-l.began
	}
	for owned := true; owned; time.Sleep(100 * time.Millisecond) {
		owned = false
		for key := 0; key < lineKeys && !owned; key++ {
			rows, err := db.Get(b.Context(), []string{lineID(key, 0)})
			l.must(err)
			owned = rows[0].Owner != 0
		}
	}
	return l
}

func (l *lines) must(err error) {
	if err != nil {
		l.Fatal(err)
	}
}

// enrol gives each key one more instance. To save time, all but the first are parked at once, as a worker leaves them.
func (l *lines) enrol(db storage.Store, place int) {
	batch := make([]storage.Write, lineKeys)
	for key := range batch {
		start := history.Event{
			Kind: history.WorkflowStarted, Time: time.Now(), Name: "W", N: 1, Key: rand.Text(), ConcurrencyKey: fmt.Sprint(key), Payload: history.Payload("null"),
		}
		w, err := instance.Creation(lineID(key, place), instance.Token(), []history.Event{start}, nil)
		if l.must(err); place > 0 {
			w.Hold = storage.Park
		}
		batch[key] = w
	}
	writeBatch(l.B, db, batch)
}

// writeBatch stores instances as a worker would have left them, which spares running their workflows.
func writeBatch(b *testing.B, db storage.Store, batch []storage.Write) {
	results, err := db.Write(b.Context(), batch)
	if err != nil {
		b.Fatal(err)
	}
	for _, r := range results {
		if r.Status != storage.Applied {
			b.Fatalf("a creation has the outcome %d", r.Status)
		}
	}
}

// advance starts an instance at the back of a line, ends the one at its head, and waits for the next one's first step.
func (l *lines) advance(i int) {
	key, head, began := i%lineKeys, i/lineKeys, time.Now()
	_, err := l.client.Start(l.Context(), "W", nil, runtime.WithID(lineID(key, head+l.depth+1)), runtime.WithConcurrencyKey(fmt.Sprint(key)))
	l.must(err)
	l.must(l.client.Send(l.Context(), lineID(key, head), "Done", true))
	if got, want := <-l.began, lineID(key, head+1); got != want {
		l.Fatalf("%s began, want %s", got, want)
	}
	l.spent += time.Since(began)
}

// BenchmarkLine advances lines in turn in two databases, with 1,000 and with 100,000 queued instances over 1,000 keys.
func BenchmarkLine(b *testing.B) {
	for name, source := range map[string]func(testing.TB) string{"mysql": testdb.MySQLDSN, "sqlite": testdb.SQLitePath} {
		b.Run(name, func(b *testing.B) {
			short, long := newLines(b, source(b), 1), newLines(b, source(b), 100)
			for i := 0; b.Loop(); i++ {
				short.advance(i)
				long.advance(i)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(short.spent.Seconds()*1000/float64(b.N), "ms/start-1k")
			b.ReportMetric(long.spent.Seconds()*1000/float64(b.N), "ms/start-100k")
			b.ReportMetric(long.spent.Seconds()/short.spent.Seconds(), "ratio")
		})
	}
}
