package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// running returns a function for Pivot or Regardless that runs the steps in order.
func running(steps ...*rig.Step) func(runtime.Context) error {
	return func(ctx runtime.Context) error {
		_, err := rig.InOrder(ctx, steps...)
		return err
	}
}

// chargeThenPivot declares the workflow "W", which runs the step Charge, then f as a pivot, and then the step After.
func chargeThenPivot(r *rig.Rig, f func(runtime.Context) error) *rig.Workflow {
	charge, after := r.Step("Charge"), r.Step("After").Fails(errBoom)
	return r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		if _, err := charge.Run(ctx); err != nil {
			return "", err
		}
		if err := runtime.Pivot(ctx, f); err != nil {
			return "", err
		}
		return after.Run(ctx)
	})
}

// cancelDuring cancels an instance once the step has been called, and returns when the instance knows.
func cancelDuring(r *rig.Rig, id, step string) {
	r.T.Helper()
	r.AwaitCall(step, 1)
	r.Must(r.Client().Cancel(r.Ctx, id))
	r.AwaitEvent(id, "cancel_requested")
}

func TestPivotCommitsItsOwnStepsAndEarlierOnesButNotLaterOnes(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := chargeThenPivot(r, running(r.Step("Ship")))
		r.Worker()
		r.WantError(r.Failure(wf.Start()), errBoom)
		r.WantCalls("Charge", "Ship", "After", "undo After")
	})
}

func TestFailedPivotIsUndoneAndCommitsNothing(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := chargeThenPivot(r, running(r.Step("Pack"), r.Plain("Ship").Fails(errUndo)))
		r.Worker()
		r.WantError(r.Failure(wf.Start()), errUndo)
		r.WantCalls("Charge", "Pack", "Ship", "undo Pack", "undo Charge")
	})
}

func TestPivotThatHasBegunOutlastsACancelAndACrash(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := chargeThenPivot(r, running(r.Step("Pack").WaitsAt(gate), r.Plain("Ship")))
		w := r.Worker()
		id := wf.Start()
		cancelDuring(r, id, "Pack")
		w.Crash()
		r.Worker()
		r.AwaitCall("Pack", 2)
		gate.Open()
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Charge", "Pack", "Pack", "Ship")
	})
}

func TestPivotThatHasBegunOutlastsTheWorkflowsTimeout(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		ship := r.Plain("Ship")
		wf := chargeThenPivot(r, func(ctx runtime.Context) error {
			return errors.Join(runtime.Sleep(ctx, 2*time.Minute), running(ship)(ctx))
		})
		wf.Timeout = time.Minute
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrWorkflowTimeout)
		r.WantCalls("Charge", "Ship")
	})
}

func TestPivotDoesNotBeginAfterACancel(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, ship := r.Step("Charge").WaitsAt(r.Gate()), r.Plain("Ship")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = charge.Run(ctx)
			return "", runtime.Pivot(ctx, running(ship))
		})
		r.Worker()
		id := wf.Start()
		cancelDuring(r, id, "Charge")
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Charge", "undo Charge")
	})
}

func TestPivotKeepsACancelFromItsChild(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		child := sequence(r, "Child", r.Step("Pack").WaitsAt(gate), r.Step("Ship"))
		wf := chargeThenPivot(r, func(ctx runtime.Context) error {
			_, err := child.Child(ctx, "in", runtime.WithID("child"))
			return err
		})
		r.Worker()
		id := wf.Start()
		cancelDuring(r, id, "Pack")
		gate.Open()
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.Result("child")
		r.WantCalls("Charge", "Pack", "Ship")
	})
}

func TestPivotInAScopeReachesOnlyThatScope(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		outer, inner, ship := r.Step("Outer"), r.Step("Inner"), r.Step("Ship")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = outer.Run(ctx)
			return "", runtime.Scope(ctx, func(ctx runtime.Context) error {
				_, _ = inner.Run(ctx)
				return errors.Join(runtime.Pivot(ctx, running(ship)), errBoom)
			})
		})
		r.Worker()
		r.AwaitFailure(wf.Start())
		r.WantCalls("Outer", "Inner", "Ship", "undo Outer")
	})
}

func TestPivotThatLosesARaceEndsAndIsUndone(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		ship, winner := r.Step("Ship"), r.Step("Winner")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return runtime.Race(ctx, winner.Run, func(ctx runtime.Context) (string, error) {
				return "", runtime.Pivot(ctx, func(ctx runtime.Context) error {
					return errors.Join(runtime.Sleep(ctx, time.Minute), running(ship)(ctx))
				})
			})
		})
		r.Worker()
		r.Result(wf.Start())
		r.WantCalls("Winner", "Ship", "undo Ship")
	})
}

// chargeThenFee declares a workflow that runs the step Charge until it is cancelled or times out, and then f regardless.
func chargeThenFee(r *rig.Rig, f func(runtime.Context) error) *rig.Workflow {
	charge := r.Step("Charge").WaitsAt(r.Gate())
	return r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		_, err := charge.Run(ctx)
		return "", errors.Join(err, runtime.Regardless(ctx, f))
	})
}

func TestRegardlessRunsAfterACancelAndCommitsOnlyItsOwnStepsAndChildren(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		fee, child := r.Step("Fee"), sequence(r, "Child", r.Step("Invoice"))
		wf := chargeThenFee(r, func(ctx runtime.Context) error {
			_, _ = fee.Run(ctx)
			_, err := child.Child(ctx, "in")
			return err
		})
		r.Worker()
		id := wf.Start()
		cancelDuring(r, id, "Charge")
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Charge", "Fee", "Invoice", "undo Charge")
	})
}

func TestRegardlessRunsAfterTheWorkflowsTimeout(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := chargeThenFee(r, running(r.Step("Fee")))
		wf.Timeout = time.Minute
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrWorkflowTimeout)
		r.WantCalls("Charge", "Fee", "undo Charge")
	})
}

func TestRegardlessStandsThoughItsScopeFailsAndIsUndoneIfItFailsItself(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		hold, fee, declined := r.Step("Hold"), r.Step("Fee"), r.Step("Declined").Fails(errBoom)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			err := runtime.Scope(ctx, func(ctx runtime.Context) error {
				_, _ = hold.Run(ctx)
				return errors.Join(runtime.Regardless(ctx, running(fee)), runtime.Regardless(ctx, running(declined)))
			})
			return fmt.Sprint(errors.Is(err, errBoom)), nil
		})
		r.Worker()
		if got := r.Result(wf.Start()); got != "true" {
			t.Error("Regardless did not return its function's error")
		}
		r.WantCalls("Hold", "Fee", "Declined", "undo Declined", "undo Hold")
	})
}

// batchOf declares a workflow that runs the step Before, and then a batch with one item for each function. It publishes the
// items' errors, and fails, so that whatever is not committed is undone.
func batchOf(r *rig.Rig, limit int, items ...func(runtime.Context) error) *rig.Workflow {
	before := r.Step("Before")
	return r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		_, _ = before.Run(ctx)
		errs := runtime.Batch(ctx, items, limit, func(ctx runtime.Context, f func(runtime.Context) error) error { return f(ctx) })
		runtime.Publish(ctx, "errors", errorTexts(errs))
		return "", errUndo
	})
}

func errorTexts(errs []error) (texts []string) {
	for _, err := range errs {
		texts = append(texts, fmt.Sprint(err))
	}
	return texts
}

// wantBatchErrors waits for an instance of batchOf to end, and checks its items' errors.
func wantBatchErrors(r *rig.Rig, id string, want ...error) {
	r.T.Helper()
	r.AwaitFailure(id)
	var got []string
	r.Must(json.Unmarshal(r.Describe(id).Published["errors"], &got))
	if !slices.Equal(got, errorTexts(want)) {
		r.T.Errorf("the items' errors are %q, want %v", got, want)
	}
}

func TestBatchUndoesTheItemsThatFailAndCommitsTheOthers(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("D"))
		wf := batchOf(r, 1, running(r.Step("A")), running(r.Step("B"), r.Step("C").Fails(errBoom)), func(ctx runtime.Context) error {
			_, err := child.Child(ctx, "in")
			return err
		})
		r.Worker()
		wantBatchErrors(r, wf.Start(), nil, errBoom, nil)
		r.WantCalls("Before", "A", "B", "C", "undo C", "undo B", "D", "undo Before")
	})
}

func TestBatchItemDoesNotCommitItsUnfinishedNeighbour(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		halfDone, committed := r.Gate(), r.Gate()
		slow := running(r.Step("Half"), r.Plain("Wait").WaitsAt(committed), r.Plain("Fail").Fails(errBoom))
		wf := batchOf(r, 0, slow, running(r.Step("Quick").WaitsAt(halfDone)))
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Wait", 1)
		halfDone.Open()
		r.AwaitEvent(id, "committed")
		committed.Open()
		wantBatchErrors(r, id, errBoom, nil)
		r.WantUndone("Half", "Before")
	})
}

func TestCancelledBatchKeepsWhatSucceededAndBeginsNoMore(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		never := r.Step("Never")
		wf := batchOf(r, 1, running(r.Step("Done")), running(r.Step("Running").WaitsAt(r.Gate())), func(ctx runtime.Context) error {
			return running(never)(runtime.WithoutCancel(ctx))
		})
		r.Worker()
		id := wf.Start()
		cancelDuring(r, id, "Running")
		wantBatchErrors(r, id, nil, runtime.ErrCancelled, runtime.ErrCancelled)
		r.WantCalls("Before", "Done", "Running", "undo Running", "undo Before")
	})
}

func TestBatchItemThatSucceedsAfterTheWorkflowsTimeoutStands(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		pay := r.Step("Pay")
		item := func(ctx runtime.Context) error {
			return errors.Join(running(pay)(ctx), runtime.Sleep(runtime.WithoutCancel(ctx), 2*time.Minute))
		}
		wf := batchOf(r, 1, item, item)
		wf.Timeout = time.Minute
		r.Worker()
		wantBatchErrors(r, wf.Start(), nil, runtime.ErrWorkflowTimeout)
		r.WantCalls("Before", "Pay", "undo Before")
	})
}

func TestFailedRollbackInABatchFailsTheWorkflowAndLeavesWhatSucceeded(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		bad := r.Step("Bad").Fails(errBoom)
		mend := breakUndo(bad)
		wf := batchOf(r, 1, running(r.Step("Good")), running(bad), running(r.Step("Never")))
		r.Worker()
		id := wf.Start()
		wantOutcome(r, id, runtime.OutcomeFailed)
		mend()
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantCalls("Before", "Good", "Bad", "undo Bad", "undo Bad", "undo Before")
	})
}

func TestEmptyBatchHasNoErrors(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := batchOf(r, 4)
		r.Worker()
		wantBatchErrors(r, wf.Start())
	})
}
