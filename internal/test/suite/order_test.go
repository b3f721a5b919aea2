package suite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func wantOrder(r *rig.Rig, id string, kind runtime.EventKind, by, reason string) {
	r.T.Helper()
	events := r.History(id)
	if !slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == kind && e.By == by && e.Reason == reason }) {
		r.T.Errorf("%s has no %s by %q for %q: %q", id, kind, by, reason, rig.Lines(events))
	}
}

func TestHistorySaysWhoHasActedAndWhy(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		breakUndo(charge)
		wf := r.Sequence(charge, r.Plain("Ship").WaitsAt(r.Gate()))
		r.Worker()
		admin := r.Admin().As("ann", "ticket 7")
		r.Must(wf.StartWith(admin.Client(), "in", runtime.WithID("a")))
		r.AwaitCall("Ship", 1)
		r.Must(errors.Join(admin.Pause(r.Ctx, "a"), admin.Resume(r.Ctx, "a"), admin.Client().Cancel(r.Ctx, "a")))
		r.AwaitFailure("a")
		r.Must(admin.RetryRollback(r.Ctx, "a"))
		r.AwaitFailure("a")
		r.Must(admin.SkipRollback(r.Ctx, "a", "by hand"))
		r.AwaitFailure("a")
		for _, kind := range []runtime.EventKind{
			runtime.WorkflowStarted, runtime.WorkflowPaused, runtime.WorkflowResumed, runtime.CancelRequested, runtime.RollbackRetried, runtime.RollbackStepSkipped,
		} {
			wantOrder(r, "a", kind, "ann", "ticket 7")
		}

		admin = admin.As("bob", "")
		r.Must(admin.Restart(r.Ctx, "a", runtime.Force()))
		r.WantError(admin.As("bob", strings.Repeat("x", 5000)).Terminate(r.Ctx, "a"), runtime.ErrTooLarge, "the reason")
		r.Must(admin.Terminate(r.Ctx, "a"))
		r.AwaitEvent("a", "workflow_terminated")
		wantOrder(r, "a", runtime.WorkflowStarted, "bob", "")
		wantOrder(r, "a", runtime.WorkflowTerminated, "bob", "")
	})
}

func TestActionFromAStaleViewIsRefused(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		reserve, charge := r.Step("Reserve"), r.Step("Charge")
		breakUndo(reserve)
		mend := breakUndo(charge)
		wf := r.Sequence(reserve, charge, r.Plain("Ship").WaitsAt(r.Gate()))
		r.Worker()
		id, admin := wf.Start(), r.Admin()
		whileQueued := admin.IfUnchanged(r.Describe(id).Revision)
		r.AwaitCall("Ship", 1)
		r.Must(whileQueued.Pause(r.Ctx, id))
		whilePaused := admin.IfUnchanged(r.Describe(id).Revision)
		r.Must(admin.Resume(r.Ctx, id))
		r.WantError(whilePaused.Terminate(r.Ctx, id), runtime.ErrChanged)

		r.Must(admin.Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		stale := admin.IfUnchanged(r.Describe(id).Revision)
		mend()
		r.Must(stale.RetryStep(r.Ctx, id, "Charge", 1))
		r.AwaitFailure(id)
		r.WantError(admin.SkipStep(r.Ctx, id, "Charge", 1, "by hand"), runtime.ErrRefused, "Charge (call 1) is undone")
		r.WantError(stale.SkipRollback(r.Ctx, id, "by hand"), runtime.ErrChanged)
		r.WantError(stale.Delete(r.Ctx, id, runtime.Force()), runtime.ErrRefused, "has changed")
		wantEffects(r, id, "Reserve undo_failed", "Charge undone")
	})
}

func TestEveryOrderToAnEndedInstanceChangesItsRevision(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Reserve"), r.Step("Charge"), r.Step("Pack"))
		r.Worker()
		id, admin := wf.Start(), r.Admin()
		r.Result(id)
		for _, step := range []string{"Pack", "Charge"} {
			seen := admin.IfUnchanged(r.Describe(id).Revision)
			r.Must(seen.UndoStep(r.Ctx, id, step, 1))
			r.Result(id)
			r.WantError(seen.Restart(r.Ctx, id), runtime.ErrChanged)
		}
	})
}

func TestOrdersArePendingWhileNoWorkerRuns(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").Fails(errBoom)
		breakUndo(charge)
		wf := r.Sequence(charge)
		worker := r.Worker()
		id := wf.Start()
		r.AwaitFailure(id)
		worker.Stop()
		admin := runtime.NewAdmin(r.Store()).As("ann", "")
		r.Must(admin.SkipStep(r.Ctx, id, "Charge", 1, "by hand"))
		r.WantError(admin.SkipStep(r.Ctx, id, "Charge", 1, "by hand"), runtime.ErrRefused, "already waiting")
		pending, err := admin.Pending(r.Ctx, id)
		if r.Must(err); len(pending) != 1 || pending[0].Kind != runtime.RollbackStepSkipped || pending[0].Step != "Charge" || pending[0].By != "ann" {
			t.Errorf("pending: %+v", pending)
		}
		r.Worker()
		r.AwaitFailure(id)
		if pending, err = admin.Pending(r.Ctx, id); len(pending) > 0 || err != nil {
			t.Errorf("pending: %+v, %v", pending, err)
		}
	})
}

func TestPaceHoldsForOrdersThatPiledUpAndAfterAnOutage(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		const instances, pace = 20, time.Second
		var (
			mu    sync.Mutex
			times []time.Time
		)
		charge := r.Step("Charge").Fails(errBoom)
		breakUndo(charge)
		wf := r.Sequence(charge)
		worker := r.Worker()
		ids := make([]string, instances)
		for i := range ids {
			ids[i] = wf.Start()
			r.AwaitFailure(ids[i])
		}
		worker.Stop()
		for _, id := range ids {
			r.Must(runtime.NewAdmin(r.Store()).Paced(pace).RetryRollback(r.Ctx, id))
		}
		charge.Undo = func(context.Context, string, *string, error) error {
			mu.Lock()
			defer mu.Unlock()
			times = append(times, time.Now())
			return nil
		}
		worker = r.Worker()
		// The outage begins between two turns. An instance whose turn had just come would keep it, and go on at once afterwards.
		time.Sleep(5*pace + pace/2)
		worker.Stop()
		time.Sleep(time.Minute)
		r.Worker()
		r.Worker()
		for _, id := range ids {
			wantOutcome(r, id, runtime.OutcomeComplete)
		}
		for i := 1; i < instances; i++ {
			if gap := times[i].Sub(times[i-1]); gap < pace*9/10 {
				t.Errorf("refund %d followed the one before after %v", i, gap)
			}
		}
	})
}
