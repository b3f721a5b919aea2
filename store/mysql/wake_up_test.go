package mysql_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/residency"
	"github.com/sagagen/saga/runtime"
)

// keepingAll has a worker keep every instance in memory until it ends.
var keepingAll = option.Setting(func(c *worker.Config) {
	c.Residency = func(f residency.Facts) residency.Decision {
		f.RunsOnce = true
		return residency.Decide(f)
	}
})

func TestWorkerTakesEventsForManyInstancesInSharedStatements(t *testing.T) {
	t.Parallel()
	const instances = 200
	for name, keeping := range map[string]runtime.WorkerOption{"in memory": keepingAll, "parked": rig.Evicting(true)} {
		t.Run(name, func(t *testing.T) {
			dsn, r := testdb.MySQLDSN(t), rig.Bare(t)
			p, other, ev := newProxy(t, dsn), runtime.NewClient(testdb.Open(t, dsn)), r.Event("E")
			wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return ev.Wait(ctx) })
			observer := runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) { r.Note("%s", e.Kind) })
			w := runtime.NewWorker(testdb.Open(t, p.dsn), keeping, runtime.WithObserver(observer))
			r.Register(w)
			var running sync.WaitGroup
			running.Go(func() { r.Must(w.Run(t.Context())) })
			t.Cleanup(running.Wait)
			forEach := func(f func(id string) error) {
				var all sync.WaitGroup
				for i := range instances {
					all.Go(func() { r.Must(f(fmt.Sprint(i))) })
				}
				all.Wait()
			}
			forEach(func(id string) error {
				_, err := other.Start(r.Ctx, wf.Name, "in", runtime.WithID(id))
				return err
			})
			r.AwaitCall(string(runtime.WaitStarted), instances)

			// The worker's look is held up while the events are sent, so that it finds them together however slow the sender is.
			look := p.stopAt(`signalled=1`)
			<-look.sprung
			forEach(func(id string) error { return other.Send(r.Ctx, id, ev.Name, "") })
			before := p.statements.Load()
			look.pass()
			r.AwaitCall(string(runtime.WorkflowCompleted), instances)
			statements := p.statements.Load() - before
			if t.Logf("%d statements for %d events", statements, instances); statements >= instances {
				t.Error("want less than one statement for each")
			}
		})
	}
}

func TestConcurrentReadsOfDefinitionsShareStatements(t *testing.T) {
	t.Parallel()
	const callers = 200
	p := newProxy(t, testdb.MySQLDSN(t))
	f, definitions := open(t, p.dsn), map[string]string{"A": "of A", "B": "of B", "missing": ""}
	for _, workflow := range []string{"A", "B"} {
		_, err := f.Store.SwapDefinition(f.Context(), workflow, nil, []byte(definitions[workflow]))
		f.Must(err)
	}
	var all sync.WaitGroup
	start, before := make(chan struct{}), p.statements.Load()
	for i := range callers {
		all.Go(func() {
			<-start
			workflow := []string{"A", "B", "missing"}[i%3]
			data, err := f.Store.Definition(f.Context(), workflow)
			if string(data) != definitions[workflow] || err != nil {
				t.Errorf("the definition of %s: %q, %v", workflow, data, err)
			}
			clear(data) // it is this caller's alone
		})
	}
	close(start)
	all.Wait()
	if statements := p.statements.Load() - before; statements > callers/2 {
		t.Errorf("%d statements for %d reads", statements, callers)
	}
}
