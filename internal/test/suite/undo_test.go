package suite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func wantStatus(r *rig.Rig, id string, want runtime.Status) {
	r.T.Helper()
	if got := r.Describe(id).Status; got != want {
		r.T.Errorf("%s is %s, want %s", id, got, want)
	}
}

func TestUndoOfACompleteInstanceRunsWhatItsPreviewShows(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		charge.Undo = func(_ context.Context, _ string, out *string, cause error) error {
			if out == nil || !errors.Is(cause, runtime.ErrCancelled) || !strings.Contains(cause.Error(), "ticket 7") {
				t.Errorf("the handler was given %v and %v", out, cause)
			}
			return nil
		}
		parent := around(r, "Parent", charge, sequence(r, "Child", r.Step("Pack"), r.Step("Label")), r.Step("Mail"))
		r.Worker()
		id, admin := parent.Start(runtime.WithID("Parent")), r.Admin().As("ann", "ticket 7")
		r.Result(id)
		plan, err := admin.PlanUndo(r.Ctx, id, "", 0)
		r.Must(err)
		got := lists.Map(plan, func(p runtime.PlannedRollback) string { return p.InstanceID + " " + p.Rollback })
		if want := []string{"Parent UndoMail", "Child UndoLabel", "Child UndoPack", "Parent UndoCharge"}; !slices.Equal(got, want) {
			t.Errorf("the preview is %q, want %q", got, want)
		}
		r.Must(admin.Undo(r.Ctx, id))
		if failure := r.Failure(id); failure.Status != runtime.StatusCancelled || failure.Rollback.Outcome != runtime.OutcomeComplete {
			t.Errorf("the result is %v", failure)
		}
		r.WantUndone("Mail", "Label", "Pack", "Charge")
		wantEffects(r, id, "Charge undone", "Child undone", "Mail undone")
		wantStatus(r, "Child", runtime.StatusCancelled)
		wantOrder(r, id, runtime.UndoOrdered, "ann", "ticket 7")
		wantOrder(r, "Child", runtime.UndoRequested, "ann", "ticket 7")
		r.WantError(admin.Undo(r.Ctx, id), runtime.ErrRefused, "nothing to undo")
	})
}

func TestUndoOfSingleStepsLeavesAnInstanceCompleteUntilTheLast(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		reserve, charge := r.Step("Reserve"), r.Step("Charge")
		wf := r.Sequence(reserve, charge, charge, r.Plain("Mail"))
		r.Worker()
		id, admin := wf.Start(), r.Admin()
		r.Result(id)
		r.WantError(admin.UndoStep(r.Ctx, id, "Charge", 0), runtime.ErrRefused, "2 calls of Charge")
		r.WantError(admin.UndoStep(r.Ctx, id, "Mail", 0), runtime.ErrRefused, "that has a rollback")
		for _, n := range []int{1, 2} {
			r.Must(admin.UndoStep(r.Ctx, id, "Charge", n))
			r.Result(id)
		}
		wantListed(r, runtime.Filter{Statuses: []runtime.Status{runtime.StatusComplete}, Rollback: runtime.OutcomeComplete}, id)
		r.WantError(admin.UndoStep(r.Ctx, id, "Charge", 1), runtime.ErrRefused, "is undone")
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("Mail", 1), runtime.Force()), runtime.ErrRefused, "Charge was rolled back")
		r.Must(admin.UndoStep(r.Ctx, id, "Reserve", 0))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantUndone("Charge", "Charge", "Reserve")
	})
}

func TestFailedUndoOfOneStepIsRetriedLikeAnyRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		mend := breakUndo(charge)
		wf := r.Sequence(r.Step("Reserve"), charge)
		r.Worker()
		id, admin := wf.Start(), r.Admin()
		r.Result(id)
		r.Must(admin.UndoStep(r.Ctx, id, "Charge", 1))
		r.Result(id)
		wantEffects(r, id, "Reserve kept", "Charge undo_failed")
		wantListed(r, runtime.Filter{Rollback: runtime.OutcomeFailed, Step: "Charge"}, id)
		mend()
		r.Must(admin.RetryRollback(r.Ctx, id))
		if output := r.Result(id); output != "Charge-out" {
			t.Errorf("the output is %q", output)
		}
		wantEffects(r, id, "Reserve kept", "Charge undone")
		wantListed(r, runtime.Filter{Unsettled: true})
	})
}

func TestUndoOfATerminatedInstanceReachesItsChildAndGoesNoFurtherForward(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("Pack"), r.Step("Ship").WaitsAt(r.Gate()), r.Step("Never"))
		parent := around(r, "Parent", r.Step("Charge"), child, r.Step("Mail"))
		r.Worker(runtime.WithGrace(10 * time.Millisecond))
		id, admin := parent.Start(), r.Admin()
		r.AwaitCall("Ship", 1)
		r.Must(admin.Terminate(r.Ctx, id))
		wantEffects(r, id, "Charge left", "Child left")
		r.AwaitEvent("Child", "workflow_terminated")
		r.WantError(admin.Delete(r.Ctx, id), runtime.ErrRefused, "may still stand")
		wantListed(r, runtime.Filter{Unsettled: true}, slices.Sorted(slices.Values([]string{id, "Child"}))...)

		r.Must(admin.UndoStep(r.Ctx, "Child", "Pack", 1))
		r.WantError(r.Failure("Child"), runtime.ErrTerminated)
		wantEffects(r, "Child", "Pack undone", "Ship left")
		r.Must(admin.Undo(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Charge", "Pack", "Ship", "undo Pack", "undo Ship", "undo Charge")
		wantListed(r, runtime.Filter{Unsettled: true})
	})
}

func TestUndoFinishesARollbackThatATerminationHasCutOff(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate, charge := r.Gate(), r.Step("Charge")
		charge.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			select {
			case <-gate.Opened:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		wf := r.Sequence(r.Step("Reserve"), charge, r.Step("Pack").Fails(errNoStock))
		r.Worker()
		id, admin := wf.Start(), r.Admin()
		r.AwaitCall("undo Charge", 1)
		r.Must(admin.Terminate(r.Ctx, id))
		r.AwaitEvent(id, "workflow_terminated")
		wantEffects(r, id, "Reserve left", "Charge left", "Pack undone")
		gate.Open()
		r.Must(admin.SkipStep(r.Ctx, id, "Reserve", 1, "it has expired"))
		r.Must(admin.Undo(r.Ctx, id))
		r.WantError(r.Failure(id), errNoStock, "errored")
		r.WantUndone("Pack", "Charge", "Charge")
		wantEffects(r, id, "Reserve skipped", "Charge undone", "Pack undone")
	})
}

func TestUndoIsRefusedBeforeAnyHandlerRuns(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate, pack := r.Gate(), r.Step("Pack")
		parent := around(r, "Parent", r.Step("Charge"), sequence(r, "Child", pack), r.Step("Mail").WaitsAt(gate))
		first := r.Worker()
		id, admin := parent.Start(runtime.WithID("Parent")), r.Admin()
		r.AwaitCall("Mail", 1)
		r.WantError(admin.Undo(r.Ctx, id), runtime.ErrRefused, "has not ended")
		r.WantError(admin.Undo(r.Ctx, "Child"), runtime.ErrRefused, `ancestor "Parent"`, "relies on it")
		gate.Open()
		r.Result(id)

		first.Stop()
		pack.Unregistered = true
		r.Worker()
		r.Until("the worker is known", func() bool { workers, _ := r.Admin().Workers(r.Ctx); return len(workers) > 0 })
		r.WantError(r.Admin().Undo(r.Ctx, id), runtime.ErrRefused, `"Child" cannot run`, "UndoPack")
		r.Result(id)
		r.Must(r.Admin().Delete(r.Ctx, "Child"))
		r.WantError(r.Admin().Undo(r.Ctx, id), runtime.ErrRefused, `"Child" has been deleted`)
		r.WantUndone()
	})
}

func TestChildThatIsUndoneByItselfShowsInItsParent(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		parent := around(r, "Parent", r.Step("Charge"), sequence(r, "Child", r.Step("Pack")), r.Plain("Mail"))
		r.Worker()
		id, admin := parent.Start(), r.Admin()
		r.Result(id)
		r.Must(admin.Undo(r.Ctx, "Child"))
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("Mail", 1), runtime.Force()), runtime.ErrRefused, "cannot be used again")
		awaitEffects(r, id, "Charge kept", "Child undone")
		r.Result(id)
		wantListed(r, runtime.Filter{Statuses: []runtime.Status{runtime.StatusComplete}, Rollback: runtime.OutcomeComplete}, id)
		r.Must(admin.Delete(r.Ctx, "Child"))
		r.Must(admin.Undo(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("Pack", "Charge")
	})
}

func TestRestartDoesNotReuseAChildWhoseDescendantHasBeenUndone(t *testing.T) {
	for name, c := range map[string]struct {
		then    func(r *rig.Rig) error
		refusal string
	}{
		"and is there":     {func(*rig.Rig) error { return nil }, "has been undone"},
		"and then deleted": {func(r *rig.Rig) error { return r.Admin().Delete(r.Ctx, "Grandchild") }, "force the restart"},
		"and then rerun":   {func(r *rig.Rig) error { return r.Admin().Restart(r.Ctx, "Grandchild") }, "force the restart"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				child := around(r, "Child", r.Plain("C1"), sequence(r, "Grandchild", r.Step("Pack"), r.Step("Charge")), r.Plain("C2"))
				parent := around(r, "Parent", r.Plain("P1"), child, r.Plain("Ship"))
				r.Worker()
				id := parent.Start()
				r.Result(id)
				r.Must(r.Admin().UndoStep(r.Ctx, "Grandchild", "Charge", 1))
				r.Result("Grandchild")
				r.Must(c.then(r))
				time.Sleep(time.Minute)
				r.WantError(r.Admin().Restart(r.Ctx, id, runtime.FromStep("Ship", 1)), runtime.ErrRefused, `"Grandchild"`, c.refusal)
			})
		})
	}
}

func TestRollbackAfterAForcedRestartReachesAChildThatAnEarlierRunHasAsked(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		mend := breakUndo(charge)
		parent := around(r, "Parent", r.Plain("P1"), sequence(r, "Child", charge), r.Plain("Ship").Fails(errBoom))
		r.Worker()
		id, admin := parent.Start(), r.Admin()
		r.AwaitFailure(id)
		r.Must(admin.SkipStep(r.Ctx, id, "Child", 1, "the customer still wants it"))
		r.AwaitFailure(id)
		mend()
		r.Must(admin.Restart(r.Ctx, id, runtime.FromStep("Ship", 1), runtime.Force()))
		time.Sleep(time.Minute)
		wantEffects(r, id, "Child undone")
	})
}

func TestForcedRestartDoesNotKeepASkippedChildThatIsPartlyUndone(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		reserve := r.Step("Reserve")
		breakUndo(reserve)
		parent := around(r, "Parent", r.Plain("P1"), sequence(r, "Child", reserve, r.Step("Charge")), r.Plain("Ship").Fails(errBoom))
		r.Worker()
		id, admin := parent.Start(), r.Admin()
		r.AwaitFailure(id)
		r.Must(admin.SkipStep(r.Ctx, id, "Child", 1, "the reservation has expired"))
		r.AwaitFailure(id)
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("Ship", 1), runtime.Force()), runtime.ErrRefused, "cannot be used again")
	})
}

func TestRestartDoesNotKeepAStepWhoseRollbackWasTerminatedBetweenTwoTries(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		breakUndo(charge)
		wf := r.Sequence(r.Step("Reserve"), charge, r.Plain("Ship").Fails(errBoom))
		first := r.Worker()
		id := wf.Start()
		r.AwaitFailure(id)
		first.Stop() // so that the next worker reads both orders before it starts a handler
		r.Must(errors.Join(r.Admin().RetryRollback(r.Ctx, id), r.Admin().Terminate(r.Ctx, id)))
		r.Worker()
		r.AwaitEvent(id, "workflow_terminated")
		r.WantError(r.Admin().Restart(r.Ctx, id, runtime.FromStep("Ship", 1)), runtime.ErrRefused, "Charge may have been rolled back")
		r.Must(r.Admin().UndoStep(r.Ctx, id, "Charge", 1))
		r.AwaitFailure(id)
		r.WantError(r.Admin().Restart(r.Ctx, id, runtime.FromStep("Ship", 1), runtime.Force()), runtime.ErrRefused, "Charge may have been rolled back")
	})
}

func TestEffectsThatARestartHasLeftBehindAreNotReportedAsUndone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		parent := around(r, "Parent", r.Plain("P1"), sequence(r, "Child", r.Step("Charge"), r.Plain("Mail")), r.Plain("P2"))
		r.Worker()
		id, admin := parent.Start(), r.Admin()
		r.Result(id)
		for _, c := range []struct {
			from          string
			leavesACharge bool
		}{{"Mail", false}, {"Charge", true}, {"Mail", true}} {
			r.Must(admin.Restart(r.Ctx, "Child", runtime.FromStep(c.from, 1)))
			if r.Result("Child"); r.Describe("Child").HasEarlierEffects != c.leavesACharge {
				t.Errorf("after a restart from %s, HasEarlierEffects is not %t", c.from, c.leavesACharge)
			}
		}
		r.Must(admin.Undo(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantUndone("Charge")
		wantEffects(r, id, "Child left")
	})
}

func TestUndoIsRefusedWhileAChildIsPinnedToAVersionThatIsGone(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("Pack"))
		parent := around(r, "Parent", r.Step("Charge"), child, r.Step("Mail"))
		parent.Pinned, child.Pinned = true, true
		old := r.Worker(runtime.WithVersion("v1"))
		id := parent.Start()
		r.Result(id)
		old.Stop()
		r.Worker(runtime.WithVersion("v2"))
		admin := r.Admin().As("ann", "v1 is gone")
		r.Must(admin.Move(r.Ctx, id, "v2"))
		wantOrder(r, id, runtime.WorkflowMoved, "ann", "v1 is gone")
		r.WantError(admin.Undo(r.Ctx, id), runtime.ErrRefused, `"Child" is pinned to the version v1`)
		r.Must(admin.Move(r.Ctx, "Child", "v2"))
		r.Must(admin.Undo(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantUndone("Mail", "Pack", "Charge")
	})
}
