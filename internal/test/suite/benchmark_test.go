package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// bench is a worker with default settings on a durable MySQL.
type bench struct {
	*testing.B
	dsn    string
	db     *sql.DB
	worker *runtime.Worker
	// stop stops the worker, which the end of the benchmark does too.
	stop func()
}

func newBench(b *testing.B, opts ...runtime.WorkerOption) *bench {
	dsn := testdb.MySQLDSN(b)
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		b.Fatal(err)
	}
	bn := &bench{B: b, dsn: dsn, db: db, worker: runtime.NewWorker(testdb.Open(b, dsn), opts...)}
	if bn.number("SELECT @@innodb_flush_log_at_trx_commit = 1 AND (@@log_bin = 0 OR @@sync_binlog = 1)") != 1 {
		b.Fatal("the server is not durable")
	}
	ctx, cancel := context.WithCancel(b.Context())
	stopped := make(chan error)
	go func() { stopped <- bn.worker.Run(ctx) }()
	bn.stop = sync.OnceFunc(func() {
		cancel()
		bn.must(errors.Join(<-stopped, db.Close()))
	})
	b.Cleanup(bn.stop)
	return bn
}

func (b *bench) must(err error) {
	if err != nil {
		b.Error(err)
	}
}

// number returns the last column of a query's one row.
func (b *bench) number(query string) (n float64) {
	row := []any{&n}
	if strings.HasPrefix(query, "SHOW") {
		row = []any{new(string), &n}
	}
	b.must(b.db.QueryRow(query).Scan(row...))
	return n
}

// spread calls f n times from a number of clients.
func spread(clients, n int, f func(i int)) {
	var next atomic.Int64
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				f(i)
			}
		})
	}
	all.Wait()
}

func (b *bench) reportLatencies(latencies []time.Duration) {
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(latencies[len(latencies)-1].Seconds()*1000, "max-ms")
}

type payment struct {
	Account, Note string
	Fail          bool
}

// BenchmarkThreeStepSaga runs closed-loop clients. Each saga has three steps that do nothing, with about 100 bytes in
// and out. Two have rollbacks, and in one saga of ten the third fails. Commits are the server's own count.
func BenchmarkThreeStepSaga(b *testing.B) {
	for _, clients := range []int{1, 256} {
		b.Run(fmt.Sprint("clients=", clients), func(tb *testing.B) {
			b := newBench(tb)
			var bodies atomic.Int64
			body := func(ctx context.Context, a *gen.Args) (any, error) {
				var p payment
				a.Params(&p)
				if bodies.Add(1); p.Fail && runtime.Step(ctx).Name == "Notify" {
					return nil, errBoom
				}
				return p, a.Err()
			}
			policy, params := gen.Policy{Timeout: 10 * time.Minute}, []string{"p"}
			steps := []*gen.Step{
				{Name: "Debit", Params: params, Policy: policy, Rollback: &gen.Step{Name: "Refund", Policy: policy}},
				{Name: "Credit", Params: params, Policy: policy, Rollback: &gen.Step{Name: "Reclaim", Policy: policy}},
				{Name: "Notify", Params: params, Policy: policy},
			}
			wf := &gen.Workflow{Name: "Transfer", Package: "example.com/bank"}
			gen.Register(b.worker, wf, func(ctx runtime.Context, p payment) (_ payment, err error) {
				for i := 0; i < len(steps) && err == nil; i++ {
					p, err = gen.Call[payment](ctx, steps[i], nil, p)
				}
				return p, err
			}, []gen.Handler{gen.Forward(steps[0], body), gen.Undo(steps[0], body), gen.Forward(steps[1], body), gen.Undo(steps[1], body), gen.Forward(steps[2], body)})

			client, latencies := b.worker.Client(), make([]time.Duration, b.N)
			execute := func(i int) {
				began, in := time.Now(), payment{"acct-0123456789", strings.Repeat("n", 48), i%10 == 9}
				out, err := gen.Execute[payment](b.Context(), client, wf, in, nil)
				if latencies[i] = time.Since(began); in.Fail != errors.Is(err, errBoom) || !in.Fail && out != in {
					b.Errorf("saga %d returned %+v, %v", i, out, err)
				}
			}
			execute(0)
			bodies.Store(0)
			commits := b.number("SHOW GLOBAL STATUS LIKE 'Com_commit'")
			b.ResetTimer()
			spread(clients, b.N, execute)
			b.StopTimer()
			if want := int64(3*b.N + 2*(b.N/10)); bodies.Load() != want {
				b.Errorf("%d bodies ran, want %d", bodies.Load(), want)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sagas/s")
			b.ReportMetric((b.number("SHOW GLOBAL STATUS LIKE 'Com_commit'")-commits)/float64(b.N), "commits/saga")
			b.ReportMetric(b.number("SELECT SUM(LENGTH(data)) FROM saga_history")/float64(b.N+1), "history-B/saga")
			b.reportLatencies(latencies)
		})
	}
}

func liveHeap() float64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.GC() // for what pools and finalizers held
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc+stats.StackInuse) / (1 << 20)
}

// BenchmarkPark has each of b.N instances sleep for a year, and reports what that adds to the worker's heap and stacks.
func BenchmarkPark(tb *testing.B) {
	var unwound sync.WaitGroup
	b, wf := newBench(tb), &gen.Workflow{Name: "Sleeper"}
	gen.Register(b.worker, wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) {
		defer unwound.Done()
		return gen.None{}, runtime.Sleep(ctx, 365*24*time.Hour)
	})
	before := liveHeap()
	unwound.Add(b.N)
	spread(256, b.N, func(int) {
		_, err := b.worker.Client().Start(b.Context(), wf.Name, nil)
		b.must(err)
	})
	unwound.Wait()
	b.ReportMetric(liveHeap()-before, "MiB-growth")
	if parked := b.number("SELECT COUNT(*) FROM saga_instances WHERE owner = 0 AND status = 'waiting'"); int(parked) != b.N {
		b.Errorf("%v of %d instances are parked", parked, b.N)
	}
}

// BenchmarkWakeUp reports how late an idle worker gives a parked instance its timer, or an event that comes through a
// store of its own, which like another process can tell the worker only through the database.
func BenchmarkWakeUp(b *testing.B) {
	const parkedAfter = 3 * time.Second
	ev := &gen.Event{Name: "Sent", Type: reflect.TypeFor[time.Time]()}
	for _, by := range []string{"timer", "event"} {
		b.Run(by, func(tb *testing.B) {
			b, wf := newBench(tb), &gen.Workflow{Name: "Waiter", Events: []*gen.Event{ev}}
			late := make(chan time.Duration, b.N)
			gen.Register(b.worker, wf, func(ctx runtime.Context, due time.Time) (_ gen.None, err error) {
				if by == "timer" {
					err = runtime.SleepUntil(ctx, due)
				} else {
					due, err = gen.Wait[time.Time](ctx, ev, nil)
				}
				late <- time.Since(due)
				return gen.None{}, err
			})
			other, latencies := runtime.NewClient(testdb.Open(b, b.dsn)), make([]time.Duration, b.N)
			for i := range latencies {
				// The worker's polling has slowed down by then, and each round meets it in another phase.
				due := time.Now().Add(parkedAfter + time.Duration(i%20)*10*time.Millisecond)
				id, err := other.Start(b.Context(), wf.Name, due)
				if b.must(err); by == "event" {
					time.Sleep(time.Until(due))
					b.must(other.Send(b.Context(), id, ev.Name, time.Now()))
				}
				latencies[i] = <-late
			}
			b.reportLatencies(latencies)
		})
	}
}
