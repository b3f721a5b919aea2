package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func scoped(ctx runtime.Context, steps ...*rig.Step) error {
	return runtime.Scope(ctx, func(ctx runtime.Context) error {
		_, err := rig.InOrder(ctx, steps...)
		return err
	})
}

func TestFailedScopeIsUndoneOnceAndTheWorkflowGoesOnThroughACrash(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		flight, hotel, pay, other := r.Step("Flight"), r.Step("Hotel"), r.Step("Pay").Fails(errBoom), r.Step("Other")
		restore := hangUndo(hotel)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = flight.Run(ctx)
			first, second := scoped(ctx, hotel, pay), scoped(ctx, other)
			if ctx.InstanceID() == "fails" {
				return "", errUndo
			}
			return fmt.Sprint(errors.Is(first, errBoom), second), nil
		})
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("undo Hotel", 1)
		w.Crash()
		restore()
		r.Worker()
		if got, instance := r.Result(id), r.Describe(id); got != "true <nil>" || instance.Rollback != nil || instance.Unresolved != nil {
			t.Errorf("the result is %q, and the instance %+v", got, instance)
		}
		r.WantCalls("Flight", "Hotel", "Pay", "undo Pay", "undo Hotel", "undo Hotel", "Other")
		wantOutcome(r, wf.Start(runtime.WithID("fails")), runtime.OutcomeComplete)
		r.WantUndone("Pay", "Hotel", "Hotel", "Pay", "Hotel", "Other", "Flight")
	})
}

func TestScopeCancelsAndJoinsItsCoroutinesAndLeavesSiblingsAlone(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		sibling, blocked, last, trigger := r.Step("Sibling"), r.Step("Blocked").WaitsAt(r.Gate()), r.Step("Last"), r.Plain("Trigger").WaitsAt(gate)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return rig.InOrder(ctx, sibling, sibling) })
			_ = runtime.Scope(ctx, func(ctx runtime.Context) error {
				runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
					_, _ = blocked.Run(ctx)
					return last.Run(runtime.WithoutCancel(ctx))
				})
				_, _ = trigger.Run(ctx)
				return errBoom
			})
			return "", nil
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Blocked", 1)
		gate.Open()
		r.Result(id)
		r.WantUndone("Last", "Blocked")
	})
}

func TestScopeRollsBackAfterACancelAndTheWorkflowCanStillSaySo(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, ship, tell := r.Step("Charge"), r.Plain("Ship").WaitsAt(r.Gate()), r.Plain("Tell")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			err := scoped(ctx, charge, ship)
			_, _ = tell.Run(runtime.WithoutCancel(ctx))
			return "", err
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Ship", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Charge", "Ship", "undo Charge", "Tell")
	})
}

func TestScopesFailedRollbackFailsTheWholeInstance(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		outer, a, b, after := r.Step("Outer"), r.Step("A"), r.Step("B").Fails(errBoom), r.Step("After")
		mend := breakUndo(b)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = outer.Run(ctx)
			_ = scoped(ctx, a, b)
			return after.Run(ctx)
		})
		r.Worker()
		id := wf.Start()
		wantOutcome(r, id, runtime.OutcomeFailed)
		r.WantError(r.Failure(id), errBoom)
		r.WantCalls("Outer", "A", "B", "undo B")
		mend()
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantCalls("Outer", "A", "B", "undo B", "undo B", "undo A", "undo Outer")
	})
}

func TestCommitForgetsOnlyTheCallersEndedStepsAndSurvivesACrash(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev := r.Event("E")
		outside, sibling, own, finished := r.Step("Outside"), r.Step("Sibling"), r.Step("Own"), r.Step("Finished")
		half, running, later := r.Step("Half"), r.Step("Running").WaitsAt(r.Gate()), r.Step("Later")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = outside.Run(ctx)
			return "", errors.Join(errBoom, runtime.Scope(ctx, func(ctx runtime.Context) error {
				_, _ = runtime.Go(ctx, sibling.Run).Get(ctx)
				_, _ = runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
					_, _ = own.Run(ctx)
					_, _ = runtime.Go(ctx, finished.Run).Get(ctx)
					runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return rig.InOrder(ctx, half, running) })
					_, _ = ev.Wait(ctx)
					runtime.Commit(ctx)
					return later.Run(ctx)
				}).Get(ctx)
				cancelled, cancel := runtime.WithCancel(ctx)
				cancel()
				runtime.Commit(cancelled)
				_ = runtime.Scope(ctx, func(ctx runtime.Context) error { runtime.Commit(ctx); return nil })
				_, err := ev.Wait(ctx)
				return err
			}))
		})
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("Running", 1)
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		r.AwaitEvent(id, "step_completed Later")
		w.Crash()
		r.Worker(runtime.WithGrace(0))
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("Later", "Running", "Half", "Sibling", "Outside")
		events := r.History(id)
		if lines := rig.Lines(events); count(lines, "committed") != 1 || !slices.Equal(events[slices.Index(lines, "committed")].Steps, []string{"Own", "Finished"}) {
			t.Errorf("the history is %+v", events)
		}
	})
}

func TestContinuingWithUncommittedRollbacksIsStuckUntilTheCodeCommits(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a := r.Step("A")
		wf := r.Workflow("W", nil)
		deploy := func(commit func(runtime.Context)) *rig.Worker {
			wf.Func = func(ctx runtime.Context, in string) (string, error) {
				if in == "again" {
					return "", errBoom
				}
				_, _ = a.Run(ctx)
				commit(ctx)
				return "", wf.Continue(ctx, "again")
			}
			return r.Worker()
		}
		w := deploy(func(runtime.Context) {})
		id, cancelled := wf.Start(), wf.Start()
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "would discard the rollbacks of A", "runtime.Commit")
		r.AwaitStatus(cancelled, runtime.StatusStuck)
		w.Crash()
		w = deploy(func(runtime.Context) {})
		r.Must(r.Client().Cancel(r.Ctx, cancelled))
		wantOutcome(r, cancelled, runtime.OutcomeComplete)
		w.Stop()
		deploy(runtime.Commit)
		r.WantError(r.Failure(id), errBoom)
		r.WantCalls("A", "A", "undo A")
	})
}

func TestCommitForgetsTheRollbackOfACancelledWait(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		ev := r.Event("E").UndoneBy(func(context.Context, *string, error) error { return nil })
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			inner, cancel := runtime.WithCancel(ctx)
			wait := runtime.Go(inner, func(ctx runtime.Context) (string, error) { return ev.Wait(ctx) })
			cancel()
			_, _ = wait.Get(ctx)
			runtime.Commit(ctx)
			return "", errBoom
		})
		r.Worker()
		r.AwaitFailure(wf.Start())
		r.WantUndone()
	})
}

func TestChildThatAScopeCancelsButDoesNotOwnUndoesItself(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		first, trigger := r.Plain("First"), r.Plain("Trigger").WaitsAt(gate)
		child := sequence(r, "Child", r.Step("A").WaitsAt(r.Gate()))
		wf := r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			var escaped runtime.Context
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				_, _ = first.Run(ctx)
				return child.Child(escaped, in)
			})
			_ = runtime.Scope(ctx, func(ctx runtime.Context) error {
				escaped = ctx
				_, _ = trigger.Run(ctx)
				return errBoom
			})
			return "", nil
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("A", 1)
		gate.Open()
		r.Result(id)
		r.WantUndone("A")
	})
}
