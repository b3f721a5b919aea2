package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func effectLines(r *rig.Rig, id string) []string {
	return lists.Map(r.Describe(id).Effects, func(e runtime.Effect) string { return fmt.Sprintf("%s %s", e.Step, e.State) })
}

func wantEffects(r *rig.Rig, id string, want ...string) {
	r.T.Helper()
	if got := effectLines(r, id); !slices.Equal(got, want) {
		r.T.Errorf("the effects of %s:\n got %q\nwant %q", id, got, want)
	}
}

func awaitEffects(r *rig.Rig, id string, want ...string) {
	r.T.Helper()
	r.Until(fmt.Sprintf("%s has the effects %q", id, want), func() bool { return slices.Equal(effectLines(r, id), want) })
}

// forgiving declares a workflow that goes on whatever its steps return.
func forgiving(r *rig.Rig, name string, steps ...*rig.Step) *rig.Workflow {
	return r.Workflow(name, func(ctx runtime.Context, _ string) (string, error) {
		for _, s := range steps {
			_, _ = s.Run(ctx)
		}
		return "done", nil
	})
}

func TestEffectsTellCommittedStepsFromUndoneOnes(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		charge, hold, reserve, last := r.Step("Charge"), r.Step("Hold"), r.Step("Reserve"), r.Plain("Last").WaitsAt(gate)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_ = runtime.Scope(ctx, func(ctx runtime.Context) error { _, _ = hold.Run(ctx); return errBoom })
			_, _ = charge.Run(ctx)
			runtime.Commit(ctx)
			_, _ = rig.InOrder(ctx, reserve, last)
			return "", errBoom
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Last", 1)
		wantEffects(r, id, "Hold undone", "Charge committed", "Reserve kept")
		gate.Open()
		r.AwaitFailure(id)
		wantEffects(r, id, "Hold undone", "Charge committed", "Reserve undone")
		wantListed(r, runtime.Filter{Unsettled: true})
	})
}

func TestFailedRollbackLeavesTheStepsBeforeItAndASkipIsListedAsOne(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		breakUndo(charge)
		wf := r.Sequence(r.Step("Reserve"), charge, r.Step("Pack").Fails(errBoom))
		r.Worker()
		id := wf.Start()
		r.AwaitFailure(id)
		wantEffects(r, id, "Reserve left", "Charge undo_failed", "Pack undone")
		wantListed(r, runtime.Filter{Unsettled: true}, id)

		admin := r.Admin()
		r.WantError(admin.SkipStep(r.Ctx, id, "Pack", 1, "why"), runtime.ErrRefused, "Pack (call 1) is undone")
		r.WantError(admin.SkipStep(r.Ctx, id, "Charge", 1, " "), runtime.ErrInvalid, "needs a reason")
		r.WantError(admin.RetryStep(r.Ctx, id, "Reserve", 1), runtime.ErrRefused, "rollback of Charge that has failed")
		r.WantError(admin.Undo(r.Ctx, id), runtime.ErrRefused, "retry or skip that first")
		r.Must(admin.SkipStep(r.Ctx, id, "Charge", 0, "refunded by hand"))
		r.AwaitFailure(id)
		wantEffects(r, id, "Reserve undone", "Charge skipped", "Pack undone")
		wantListed(r, runtime.Filter{Unsettled: true})
		wantListed(r, runtime.Filter{Skipped: true, Rollback: runtime.OutcomeComplete}, id)
		counts, err := admin.Counts(r.Ctx, runtime.Filter{}, 0)
		if r.Must(err); len(counts) != 1 || counts[0].Rollback != runtime.OutcomeComplete || counts[0].Skipped != 1 {
			t.Errorf("the counts are %+v", counts)
		}
	})
}

func TestHandledFailureIsFoundAndKeptUntilItIsSettled(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := forgiving(r, "W", r.Step("Reserve"), r.Step("Charge").Fails(errors.New("reply 4711 was lost")))
		r.Worker()
		for _, id := range []string{"skipped", "undone"} {
			r.Result(wf.Start(runtime.WithID(id)))
			wantEffects(r, id, "Reserve kept", "Charge left")
		}
		admin := r.Admin()
		wantListed(r, runtime.Filter{Unsettled: true, Step: "Charge", Error: "was lost"}, "skipped", "undone")
		wantListed(r, runtime.Filter{Cause: "reply 9 was lost"}, "skipped", "undone")
		wantListed(r, runtime.Filter{Error: "declined"})
		r.WantError(admin.Delete(r.Ctx, "undone"), runtime.ErrRefused, "Charge may still stand")
		r.WantError(admin.Restart(r.Ctx, "undone"), runtime.ErrRefused, "Charge", "may still stand")

		r.Must(admin.SkipStep(r.Ctx, "skipped", "Charge", 1, "it never arrived"))
		r.Must(admin.UndoStep(r.Ctx, "undone", "Charge", 1))
		if output := r.Result("undone"); output != "done" || r.Describe("undone").Rollback != nil {
			t.Errorf("the output is %q, and the instance is %+v", output, r.Describe("undone"))
		}
		wantEffects(r, "undone", "Reserve kept", "Charge undone")
		wantEffects(r, "skipped", "Reserve kept", "Charge skipped")
		r.WantUndone("Charge")
		wantListed(r, runtime.Filter{Unsettled: true})
		r.Must(errors.Join(admin.Delete(r.Ctx, "undone"), admin.Delete(r.Ctx, "skipped")))
	})
}

func TestSkipInAChildShowsInItsParent(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		breakUndo(charge)
		parent := around(r, "Parent", r.Plain("P1"), sequence(r, "Child", charge), r.Plain("P2").Fails(errBoom))
		r.Worker()
		id := parent.Start()
		r.AwaitFailure(id)
		r.Must(r.Admin().SkipStep(r.Ctx, "Child", "Charge", 1, "refunded by hand"))
		r.Must(r.Admin().RetryStep(r.Ctx, id, "Child", 1))
		r.AwaitFailure(id)
		wantEffects(r, id, "Child skipped")
		r.WantError(r.Admin().Restart(r.Ctx, id), runtime.ErrRefused, "was skipped")
	})
}

func TestRetentionGivesUnsettledInstancesThePeriodForFailures(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		broken := r.Step("Broken").Fails(errBoom)
		breakUndo(broken)
		clean, lost, failed := forgiving(r, "Clean", r.Step("A")), forgiving(r, "Lost", r.Step("B").Fails(errBoom)), forgiving(r, "Failed", broken)
		r.Worker(runtime.WithRetention(time.Minute, 10*time.Minute))
		for id, wf := range map[string]*rig.Workflow{"clean": clean, "lost": lost, "old": lost, "failed": failed} {
			r.Result(wf.Start(runtime.WithID(id)))
		}
		dropMarks(r, "old")
		r.Must(r.Admin().UndoStep(r.Ctx, "failed", "Broken", 1))
		time.Sleep(5 * time.Minute)
		wantListed(r, runtime.Filter{}, "failed", "lost", "old")
		time.Sleep(10 * time.Minute)
		wantListed(r, runtime.Filter{}, "failed")
	})
}

// dropMarks leaves the row of a complete instance as a worker of format 1 would have.
func dropMarks(r *rig.Rig, id string) {
	r.AwaitParked(id)
	rows, err := r.DB().Get(r.Ctx, []string{id})
	r.Must(err)
	row := rows[0]
	_, err = r.DB().Write(r.Ctx, []storage.Write{{
		ID: id, Token: row.Token, Epoch: row.Epoch, Seq: row.Seq, InboxSeen: row.InboxSeen, Status: row.Status, Hold: storage.Retire,
	}})
	r.Must(err)
}

func TestReindexFindsTheUnsettledInstancesOfFormat1(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		clean, lost := forgiving(r, "Clean", r.Step("A")), forgiving(r, "Lost", r.Step("B").Fails(errBoom))
		r.Worker()
		for id, wf := range map[string]*rig.Workflow{"clean": clean, "lost": lost} {
			r.Result(wf.Start(runtime.WithID(id)))
			dropMarks(r, id)
		}
		wantListed(r, runtime.Filter{Unsettled: true})
		r.WantError(r.Admin().Delete(r.Ctx, "lost"), runtime.ErrRefused, "may still stand")
		for _, want := range []int{1, 0} {
			if marked, err := r.Admin().Reindex(r.Ctx, ""); marked != want || err != nil {
				t.Errorf("Reindex has marked %d, want %d: %v", marked, want, err)
			}
		}
		wantListed(r, runtime.Filter{Unsettled: true, Error: errBoom.Error()}, "lost")
		r.Result("lost")
	})
}

func TestRestartNeedsForceToRepeatOrReuseASkippedEffect(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, ship := r.Step("Charge"), r.Plain("Ship")
		breakUndo(charge)
		ship.Do = func(context.Context, string) (string, error) {
			if slices.Contains(r.Calls(), "mended") {
				return "shipped", nil
			}
			return "", errBoom
		}
		wf := r.Sequence(charge, ship)
		r.Worker()
		id, admin := wf.Start(), r.Admin()
		r.AwaitFailure(id)
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("Ship", 1), runtime.Force()), runtime.ErrRefused, "may have been rolled back")
		r.Must(admin.SkipRollback(r.Ctx, id, "the customer still wants it"))
		r.AwaitFailure(id)
		r.Note("mended")
		r.WantError(admin.Restart(r.Ctx, id), runtime.ErrRefused, "Charge", "was skipped")
		r.WantError(admin.Restart(r.Ctx, id, runtime.FromStep("Ship", 1)), runtime.ErrRefused, "taken over Charge")
		r.Must(admin.Restart(r.Ctx, id, runtime.FromStep("Ship", 1), runtime.Force()))
		r.Result(id)
		r.WantCalls("Charge", "Ship", "undo Charge", "mended", "Ship")
		wantEffects(r, id, "Charge kept")
	})
}

func TestRestartIsRefusedWhileTheChosenIDOfAChildIsTaken(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		parent := around(r, "Parent", r.Step("Charge"), sequence(r, "Child", r.Step("Ship")), r.Plain("Last"))
		r.Worker()
		id := parent.Start()
		r.Result(id)
		r.WantError(r.Admin().Restart(r.Ctx, id), runtime.ErrRefused, `the id "Child", which is taken`)
		r.Must(r.Admin().Delete(r.Ctx, "Child"))
		r.Must(r.Admin().Restart(r.Ctx, id))
		r.Result(id)
		r.WantCalls("Charge", "Ship", "Last", "Charge", "Ship", "Last")
	})
}

func TestContinuingWithAnEffectThatIsLeftIsLogged(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").Fails(errBoom)
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if in == "last" {
				return "", nil
			}
			_, _ = charge.Run(ctx)
			runtime.Commit(ctx)
			return "", wf.Continue(ctx, "last")
		})
		r.Worker()
		r.Result(wf.Start())
		if logs := r.Logs(); !strings.Contains(logs, "may still stand") || !strings.Contains(logs, "run=1 step=Charge") {
			t.Errorf("the log is %q", logs)
		}
	})
}
