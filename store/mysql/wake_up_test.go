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
		f.Pinned = true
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
