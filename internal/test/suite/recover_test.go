package suite

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// breakUndo makes a step's rollback fail until the function is called.
func breakUndo(s *rig.Step) (mend func()) {
	var mended atomic.Bool
	s.Undo = func(context.Context, string, *string, error) error {
		if mended.Load() {
			return nil
		}
		return errUndo
	}
	return func() { mended.Store(true) }
}

// hangUndo makes a step's rollback hang on the workers that start before the function is called.
func hangUndo(s *rig.Step) (restore func()) {
	undo := s.Undo
	s.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
		<-ctx.Done()
		return ctx.Err()
	}
	return func() { s.Undo = undo }
}

func wantOutcome(r *rig.Rig, id string, want runtime.Outcome) *runtime.RollbackResult {
	r.T.Helper()
	failure := r.Failure(id)
	if failure.Rollback == nil || failure.Rollback.Outcome != want {
		r.T.Fatalf("got %v, want a rollback that is %s", failure, want)
	}
	return failure.Rollback
}

func TestRetryRollbackResumesAtTheFailedHandlerWithFreshRetriesAndTheSameKey(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := r.Step("B")
		b.Rollback.Policy.Retries = 1
		keys := make(chan string, 4)
		b.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			if keys <- runtime.Step(ctx).IdempotencyKey; runtime.Step(ctx).Attempt < 4 {
				return errUndo
			}
			return nil
		}
		wf := r.Sequence(r.Step("A"), b, r.Step("C").Fails(errBoom))
		w := r.Worker()
		id := wf.Start()
		wantOutcome(r, id, runtime.OutcomeFailed)
		w.Stop()
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		if instance := r.Describe(id); instance.Status != runtime.StatusRollingBack || instance.Rollback != nil {
			t.Errorf("after RetryRollback, with no worker, the instance is %+v", instance)
		}
		r.Worker()
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantError(r.Failure(id), errBoom)
		r.WantUndone("C", "B", "B", "B", "B", "A")
		if len(slices.Compact([]string{<-keys, <-keys, <-keys, <-keys})) != 1 {
			t.Error("the key changed")
		}
		r.WantError(r.Admin().RetryRollback(r.Ctx, id), nil, "no rollback that has failed")
		r.WantError(r.Admin().SkipRollback(r.Ctx, id, ""), nil, "no handler that has failed")
	})
}

func TestOperatorWakesOrSkipsAHandlerThatWaitsToRetry(t *testing.T) {
	for _, skip := range []bool{false, true} {
		t.Run(map[bool]string{false: "retry", true: "skip"}[skip], func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				b := r.Step("B").Fails(errBoom)
				b.Rollback.Policy.Retries, b.Rollback.Policy.Delay, b.Rollback.Policy.MaxDelay = 5, 100*time.Hour, 100*time.Hour
				mend := breakUndo(b)
				wf := r.Sequence(r.Step("A"), b)
				r.Worker()
				id := wf.Start()
				r.AwaitEvent(id, "rollback_attempt_errored B")
				r.AwaitParked(id)
				mend()
				want := []string{"B", "B", "A"}
				if skip {
					want = want[1:]
					r.Must(r.Admin().SkipRollback(r.Ctx, id, "by hand"))
				} else {
					r.Must(r.Admin().RetryRollback(r.Ctx, id))
				}
				wantOutcome(r, id, runtime.OutcomeComplete)
				r.WantUndone(want...)
			})
		})
	}
}

func TestSkipRollbackRecordsTheReasonAndSurvivesACrash(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := r.Step("B").Fails(errBoom)
		breakUndo(b)
		wf := r.Sequence(r.Step("A"), b)
		w := r.Worker()
		id := wf.Start()
		wantOutcome(r, id, runtime.OutcomeFailed)
		crashed := crashAfter(r, w, func(w storage.Write) bool { return w.InboxSeen > 0 })
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "refunded by cheque"))
		crashed()
		r.Worker()
		rollback := wantOutcome(r, id, runtime.OutcomeComplete)
		if !slices.Equal(rollback.Skipped, []runtime.RollbackSkip{{Step: "B", Reason: "refunded by cheque"}}) ||
			!slices.Equal(r.Describe(id).Unresolved, []string{"B"}) {
			t.Errorf("the rollback is %+v, and %q are unresolved", rollback, r.Describe(id).Unresolved)
		}
		r.WantUndone("B", "A")
	})
}

func TestSkipRollbackGetsPastAMissingHandler(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		id, _, a := crashInRollback(r)
		a.Unregistered = true
		r.Worker()
		r.AwaitStatus(id, runtime.StatusStuck)
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "that code is gone"))
		wantOutcome(r, id, runtime.OutcomeComplete)
	})
}

func TestContinueOnFailureRunsTheOthersAndReportsEveryFailure(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b, c, d := r.Step("A"), r.Step("B"), r.Step("C"), r.Step("D").Fails(errBoom)
		mendB, mendD, restore := breakUndo(b), breakUndo(d), hangUndo(c)
		wf := r.Sequence(a, b, c, d)
		wf.ContinueOnRollbackFailure = true
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("undo C", 1)
		w.Crash()
		restore()
		wf.ContinueOnRollbackFailure = false // the run keeps the setting that it began with
		r.Worker()
		rollback := wantOutcome(r, id, runtime.OutcomeFailed)
		if f := rollback.Failures; rollback.Step != "D" || len(f) != 2 || f[1].Step != "B" || !errors.Is(f[1].Err, errUndo) {
			t.Errorf("the rollback is %+v", rollback)
		}
		r.WantUndone("D", "C", "C", "B", "A")
		mendB()
		mendD()
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("D", "C", "C", "B", "A", "D", "B")
	})
}

func TestWaitWithARollbackIsUndoneWithItsEventOrNil(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		undo := func(_ context.Context, ev *string, cause error) error {
			if ev == nil {
				ev = new("nil")
			}
			r.Note("got %s after %v", *ev, errors.Is(cause, runtime.ErrCancelled))
			return nil
		}
		paid, approved, a := r.Event("Paid").UndoneBy(undo), r.Event("Approved").UndoneBy(undo), r.Step("A")
		restore := hangUndo(a)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = paid.Wait(ctx)
			_, _ = a.Run(ctx)
			return approved.Wait(ctx)
		})
		w := r.Worker()
		id := wf.Start()
		r.Must(r.Client().Send(r.Ctx, id, "Paid", "€5"))
		r.AwaitEvent(id, "wait_started Approved")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitCall("undo A", 1)
		w.Crash()
		restore()
		r.Worker()
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantCalls("A", "undo Approved", "got nil after true", "undo A", "undo A", "undo Paid", "got €5 after true")
	})
}

func TestEachCallOfAStepWithAMissingHandlerCanBeSkipped(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a, last := r.Step("A"), r.Step("Last").Fails(errBoom)
		restore := hangUndo(last)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_ = runtime.All(ctx, runtime.Go(ctx, a.Run), runtime.Go(ctx, a.Run))
			return last.Run(ctx)
		})
		wf.ParallelRollback = true
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("undo Last", 1)
		w.Stop()
		restore()
		a.Unregistered = true
		r.Worker()
		for range 2 {
			r.AwaitStatus(id, runtime.StatusStuck)
			r.AwaitParked(id)
			r.Must(r.Admin().SkipRollback(r.Ctx, id, "by hand"))
		}
		if skipped := wantOutcome(r, id, runtime.OutcomeComplete).Skipped; len(skipped) != 2 {
			r.T.Errorf("skipped %v", skipped)
		}
	})
}
