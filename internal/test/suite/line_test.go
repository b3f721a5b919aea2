package suite

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// slowDeleter lets something happen between an operator's look at an instance and its deletion.
type slowDeleter struct {
	storage.Store
	meanwhile func()
}

func (s slowDeleter) Delete(ctx context.Context, instances []storage.Instance) ([]string, error) {
	s.meanwhile()
	return s.Store.Delete(ctx, instances)
}

func TestDeletionDoesNotLeakASlotThatWasTakenMeanwhile(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		wf.Unregistered = true
		wf.Start(runtime.WithID("deleted"))
		db := slowDeleter{r.DB(), sync.OnceFunc(func() {
			// What a worker does before its first append.
			row, gate := mustRow(r, "deleted"), storage.GateOf("W", "")
			_, err := r.DB().Write(r.Ctx, []storage.Write{{
				ID: row.ID, Token: row.Token, Epoch: row.Epoch, Seq: row.Seq, Hold: storage.Enqueue, Gate: gate,
			}})
			r.Must(err)
			_, err = r.DB().Pass(r.Ctx, storage.Ticket{Gate: gate, ID: row.ID, Since: row.Created}, 1)
			r.Must(err)
		})}
		r.Must(runtime.NewAdmin((*store.Store)(hub.NewHandle(db))).Delete(r.Ctx, "deleted", runtime.Force()))
		wf.Unregistered = false
		r.Worker()
		r.AwaitCall(wf.Start(runtime.WithID("next")), 1)
	})
}

func mustRow(r *rig.Rig, id string) storage.Instance {
	rows, err := r.DB().Get(r.Ctx, []string{id})
	r.Must(err)
	return rows[0]
}

func TestStartTimeThatHasPassedDoesNotCostAnInstanceItsPlace(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		key := runtime.WithConcurrencyKey("alice")
		wf.Start(runtime.WithID("1"), key, runtime.StartAt(time.Now().Add(-time.Hour)))
		wf.Start(runtime.WithID("2"), key)
		// Some worker gets to the second one first.
		_, err := r.DB().Pass(r.Ctx, storage.Ticket{Gate: storage.GateOf("W", "alice"), ID: "2"}, 1)
		r.Must(errors.Join(err, r.Client().Send(r.Ctx, "1", "E", ""), r.Client().Send(r.Ctx, "2", "E", "")))
		r.Worker()
		r.Result("1")
		r.Result("2")
		wantBegun(r, "1", "2")
	})
}

func TestInstanceThatIsPausedInLineTakesNoSlotAndGetsItsPlaceBack(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		r.Worker()
		r.AwaitEvent(wf.Start(runtime.WithID("1")), "wait_started E")
		for _, id := range []string{"paused", "2", "3"} {
			time.Sleep(time.Microsecond) // in virtual time they would all be of one age
			awaitInLine(r, wf.Start(runtime.WithID(id)))
		}
		r.Must(errors.Join(r.Admin().Pause(r.Ctx, "paused"), r.Client().Send(r.Ctx, "1", "E", "")))
		r.AwaitCall("2", 1)
		r.Must(r.Admin().Resume(r.Ctx, "paused"))
		r.AwaitEvent("paused", "workflow_resumed")
		awaitInLine(r, "paused")
		r.Must(r.Client().Send(r.Ctx, "2", "E", ""))
		r.AwaitCall("paused", 1)
		wantBegun(r, "1", "2", "paused")
	})
}

func TestInstanceThatIsPausedInAStrictLineIsNotOvertaken(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		for _, id := range []string{"1", "2"} {
			r.Must(r.Client().Send(r.Ctx, wf.Start(runtime.WithID(id), runtime.WithConcurrencyKey("alice")), "E", ""))
		}
		r.Must(r.Admin().Pause(r.Ctx, "1"))
		r.Worker()
		time.Sleep(time.Minute)
		r.Must(r.Admin().Resume(r.Ctx, "1"))
		r.Result("2")
		wantBegun(r, "1", "2")
	})
}

func TestInstanceThatContinuesAsAnotherWorkflowMovesToItsLine(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		first := r.Workflow("First", func(ctx runtime.Context, in string) (string, error) { return "", wf.Continue(ctx, in) })
		first.Concurrency = 1
		free := r.Workflow("Free", first.Func)
		r.Worker()
		r.AwaitEvent(wf.Start(runtime.WithID("1")), "wait_started E")
		for i, from := range []*rig.Workflow{first, first, free} {
			id := from.Start(runtime.WithID(fmt.Sprint(i + 2)))
			r.Until(id+" to wait or to begin", func() bool {
				row := mustRow(r, id)
				return row.Status == storage.Waiting || row.Status == storage.Queued && row.Owner == 0 && row.Gate == storage.GateOf("W", "")
			})
		}
		wantBegun(r, "1")
		for _, id := range []string{"4", "3", "2", "1"} {
			r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		}
		r.Result("4")
		wantBegun(r, "1", "2", "3", "4")
	})
}

func TestStartUnderAnAliasCountsAgainstTheSameLimit(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		wf.Aliases = []string{"Old"}
		r.Worker()
		key := runtime.WithConcurrencyKey("alice")
		r.AwaitCall(wf.Start(runtime.WithID("1"), key), 1)
		_, err := runtime.NewClient(r.Store()).Start(r.Ctx, "Old", "in", runtime.WithID("2"), key)
		r.Must(err)
		time.Sleep(time.Minute)
		wantBegun(r, "1")
		r.Must(r.Client().Send(r.Ctx, "1", "E", ""))
		r.AwaitCall("2", 1)
	})
}

func TestChildrenWaitInLineAndLeaveItWithTheirParent(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			return wf.Child(ctx, in, runtime.WithID("child"))
		})
		r.Worker()
		r.AwaitCall(wf.Start(runtime.WithID("1")), 1)
		id := parent.Start()
		r.AwaitStatus("child", runtime.StatusQueued)
		awaitInLine(r, "child")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.Must(r.Client().Send(r.Ctx, "1", "E", ""))
		r.AwaitCall(wf.Start(runtime.WithID("2")), 1)
		wantBegun(r, "1", "2")
	})
}

// paced declares a workflow that starts once a minute, and notes its id.
func paced(r *rig.Rig) *rig.Workflow {
	wf, _ := single(r)
	wf.Concurrency, wf.Rate, wf.RatePeriod = 0, 1, time.Minute
	return wf
}

func TestCancelledInstancesDoNotUseUpARate(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf, zero := paced(r), time.Now()
		r.Worker()
		var mistakes []string
		for range 30 {
			mistakes = append(mistakes, wf.Start())
		}
		wf.Start(runtime.WithID("wanted"))
		time.Sleep(time.Second)
		for i := range mistakes {
			r.Must(r.Client().Cancel(r.Ctx, mistakes[i]))
		}
		if r.AwaitCall("wanted", 1); time.Since(zero) > 4*time.Minute {
			t.Errorf("it waited for %s", time.Since(zero))
		}
	})
}

func TestRateServesTheOldestFirstAfterAnOutageUnlessOneHasPriority(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := paced(r)
		w := r.Worker()
		for i := range 8 {
			wf.Start(runtime.WithID(fmt.Sprint(i)))
			time.Sleep(time.Second)
		}
		wf.Start(runtime.WithID("urgent"), runtime.WithPriority(1))
		w.Stop()
		time.Sleep(4*time.Minute + 30*time.Second)
		r.Worker()
		time.Sleep(10 * time.Minute)
		wantBegun(r, "0", "1", "urgent", "2", "3", "4", "5", "6", "7")
	})
}

func TestBusyKeyDoesNotTakeAllOfARate(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf, zero := paced(r), time.Now()
		r.Worker()
		for range 30 {
			wf.Start(runtime.WithConcurrencyKey("busy"))
		}
		time.Sleep(time.Second)
		if r.AwaitCall(wf.Start(runtime.WithID("other"), runtime.WithConcurrencyKey("quiet")), 1); time.Since(zero) > 4*time.Minute {
			t.Errorf("it waited for %s", time.Since(zero))
		}
	})
}
