package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// noteOutput makes a step's rollback log the output that it is given.
func noteOutput(r *rig.Rig, s *rig.Step) *rig.Step {
	s.Undo = func(_ context.Context, _ string, out *string, _ error) error {
		if out == nil {
			r.Note("got nil")
		} else {
			r.Note("got %s", *out)
		}
		return nil
	}
	return s
}

func TestFailedStepIsUndoneWithNilOutputAndEveryEventIsObserved(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(noteOutput(r, r.Step("A")), r.Plain("B"), noteOutput(r, r.Step("C").Fails(errBoom)))
		r.Worker()
		id := wf.Start()
		failure := r.Failure(id)
		r.WantCalls("A", "B", "C", "undo C", "got nil", "undo A", "got A-out")
		want := []string{
			"workflow_started", "step_started A", "step_completed A", "step_started B", "step_completed B", "step_started C", "step_errored C",
			"rollback_started", "rollback_step_started C", "rollback_step_completed C", "rollback_step_started A", "rollback_step_completed A",
			"rollback_completed", "workflow_errored",
		}
		r.WantHistory(id, want...)
		r.AwaitEvent(id, "workflow_errored")
		if got := rig.Lines(r.Observed(id)); !slices.Equal(got, want) {
			t.Errorf("observed %q", got)
		}
		if started := r.History(id)[7]; !slices.Equal(started.Steps, []string{"C", "A"}) || !errors.Is(started.Err, errBoom) {
			t.Errorf("rollback_started is %+v", started)
		}
		instance := r.Describe(id)
		if failure.Status != runtime.StatusErrored || failure.Rollback.Outcome != runtime.OutcomeComplete ||
			instance.Status != runtime.StatusErrored || !errors.Is(instance.Err, errBoom) || instance.Unresolved != nil {
			t.Errorf("the result is %+v, the instance %+v", failure, instance)
		}
	})
}

func TestHandledErrorStartsNothingButIsUndoneOnALaterFailure(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b := r.Step("A").Fails(errBoom), r.Step("B")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			out, err := b.Run(ctx)
			if ctx.InstanceID() == "fails" {
				err = errors.New("later")
			}
			return out, err
		})
		r.Worker()
		r.Result(wf.Start(runtime.WithID("completes")))
		r.WantCalls("A", "B")
		if instance := r.Describe("completes"); instance.Rollback != nil || !slices.Equal(instance.Unresolved, []string{"A"}) {
			t.Errorf("the instance is %+v", instance)
		}
		r.AwaitFailure(wf.Start(runtime.WithID("fails")))
		r.WantUndone("B", "A")
	})
}

func TestSlowStepStartedFirstIsUndoneLast(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		slow, fast := r.Step("Slow").WaitsAt(gate), r.Step("Fast")
		var running atomic.Int32
		slow.Undo = func(context.Context, string, *string, error) error {
			defer running.Add(-1)
			if running.Add(1) > 1 {
				t.Error("two rollbacks ran at once")
			}
			return nil
		}
		fast.Undo = slow.Undo
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return "", errors.Join(runtime.All(ctx, runtime.Go(ctx, slow.Run), runtime.Go(ctx, fast.Run)), errBoom)
		})
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "step_completed Fast")
		gate.Open()
		r.AwaitFailure(id)
		r.WantUndone("Fast", "Slow")
		if lines := rig.Lines(r.History(id)); slices.Index(lines, "rollback_step_completed Fast") > slices.Index(lines, "rollback_step_started Slow") {
			t.Errorf("the rollbacks overlap: %q", lines)
		}
	})
}

func TestHandlerGetsInputOutputCauseAndForwardInfo(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Policy.Retries = 1
		var key, got string
		a.Do = func(ctx context.Context, _ string) (string, error) {
			if key = runtime.Step(ctx).IdempotencyKey; runtime.Step(ctx).Attempt == 1 {
				return "", errors.New("flaky")
			}
			return "receipt", nil
		}
		a.Undo = func(ctx context.Context, in string, out *string, cause error) error {
			f := runtime.Step(ctx).Forward
			got = fmt.Sprintln(in, *out, cause, f.Name, f.Count, f.Attempt, f.IdempotencyKey == key, f.Err, ctx.Err())
			return nil
		}
		wf := r.Sequence(a, r.Plain("F").Fails(errBoom))
		r.Worker()
		r.AwaitFailure(wf.Start())
		if want := "in receipt boom A 1 2 true <nil> <nil>\n"; got != want {
			t.Errorf("the handler got %q, want %q", got, want)
		}
	})
}

func TestRollbackHasItsOwnPolicyAndOneKey(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").Fails(runtime.NonRetryable(errBoom))
		a.Rollback.Policy.Retries, a.Rollback.Policy.Timeout = 100, 300*time.Millisecond
		keys := make(chan string, 101)
		a.Undo = func(ctx context.Context, _ string, _ *string, cause error) error {
			keys <- runtime.Step(ctx).IdempotencyKey
			switch runtime.Step(ctx).Attempt {
			case 1:
				return fmt.Errorf("passing on %w", cause) // which was not retryable for the step
			case 2:
				<-ctx.Done()
			}
			return nil
		}
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		if rollback := r.Failure(id).Rollback; rollback.Outcome != runtime.OutcomeComplete {
			t.Fatalf("the rollback is %+v", rollback)
		}
		if len(slices.Compact([]string{<-keys, <-keys, <-keys})) != 1 {
			t.Error("the rollback's key changed between attempts")
		}
		r.WantError(r.History(id)[6].Err, runtime.ErrAttemptTimeout, "UndoA")
	})
}

func TestFailingHandlerStopsTheChainAndLeavesTheWorkflowsErrorIntact(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := r.Step("B")
		b.Policy.Retries, b.Rollback.Policy.Retries = 5, 1
		b.Undo = func(context.Context, string, *string, error) error { return errUndo }
		wf := r.Sequence(r.Step("A"), b, r.Step("C").Fails(errBoom))
		r.Worker()
		id := wf.Start()
		failure, instance := r.Failure(id), r.Describe(id)
		r.WantUndone("C", "B", "B")
		for _, got := range []runtime.WorkflowError{*failure, {Status: instance.Status, Err: instance.Err, Rollback: instance.Rollback}} {
			if got.Status != runtime.StatusErrored || !errors.Is(&got, errBoom) || errors.Is(&got, errUndo) ||
				got.Rollback.Outcome != runtime.OutcomeFailed || got.Rollback.Step != "B" || !errors.Is(got.Rollback.Err, errUndo) {
				t.Errorf("got %v with the rollback %+v", &got, got.Rollback)
			}
		}
		lines := rig.Lines(r.History(id))
		if want := []string{"rollback_attempt_errored B", "rollback_step_errored B", "rollback_errored", "workflow_errored"}; !slices.Equal(lines[len(lines)-4:], want) {
			t.Errorf("the history is %q", lines)
		}
	})
}

func TestNothingEligibleMeansNoRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("A").Fails(errBoom), r.Step("NeverStarted"))
		r.Worker()
		id := wf.Start()
		if r.Failure(id).Rollback != nil || r.Describe(id).Rollback != nil {
			t.Error("Rollback is not nil")
		}
		r.WantHistory(id, "workflow_started", "step_started A", "step_errored A", "workflow_errored")
	})
}

// crashInRollback leaves an instance whose rollback has undone C, was undoing B, and has yet to undo A.
func crashInRollback(r *rig.Rig) (id string, wf *rig.Workflow, a *rig.Step) {
	a, b := r.Step("A"), r.Step("B")
	finish := b.Undo
	b.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
		<-ctx.Done()
		return ctx.Err()
	}
	wf = r.Sequence(a, b, r.Step("C").Fails(errBoom))
	w := r.Worker()
	id = wf.Start()
	r.AwaitCall("undo B", 1)
	if instance := r.Describe(id); instance.Status != runtime.StatusRollingBack || instance.Rollback != nil || !errors.Is(instance.Err, errBoom) {
		r.T.Errorf("during the rollback, the instance is %+v", instance)
	}
	w.Crash()
	b.Undo = finish
	return id, wf, a
}

func TestRollbackGoesOnAfterACrashWithoutTheWorkflowsFunction(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id, wf, _ := crashInRollback(r)
		wf.Func = func(runtime.Context, string) (string, error) {
			t.Error("the function ran")
			panic("on entry")
		}
		r.Worker()
		if rollback := r.Failure(id).Rollback; rollback.Outcome != runtime.OutcomeComplete {
			t.Errorf("the rollback is %+v", rollback)
		}
		r.WantCalls("A", "B", "C", "undo C", "undo B", "undo B", "undo A")
	})
}

func TestMissingHandlerMakesTheInstanceStuckUntilItIsBack(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id, _, a := crashInRollback(r)
		a.Unregistered = true
		w := r.Worker()
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "no handler for UndoA")
		w.Stop()

		a.Unregistered, a.Rollback.Name, a.Rollback.Aliases = false, "Renamed", []string{"UndoA"}
		r.Worker()
		r.WantError(r.Failure(id), errBoom)
		r.WantUndone("C", "B", "B", "A")
	})
}

// failBeside declares a workflow that starts the step and fails once that has been called.
func failBeside(r *rig.Rig, s *rig.Step) (wf *rig.Workflow, fail func()) {
	gate := r.Gate()
	trigger := r.Plain("Trigger").WaitsAt(gate)
	wf = r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		runtime.Go(ctx, s.Run)
		_, err := trigger.Run(ctx)
		return "", errors.Join(err, errBoom)
	})
	return wf, gate.Open
}

func TestUndoWaitsForItsRunningStepAndGetsItsLateOutput(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"cancelled": time.Minute, "timed out": 10 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				gate, a := r.Gate(), noteOutput(r, r.Step("A"))
				a.Policy.Timeout = timeout
				a.Do = func(ctx context.Context, _ string) (string, error) {
					<-ctx.Done()
					r.Note("told to stop")
					<-gate.Opened
					return "late", nil
				}
				wf, fail := failBeside(r, a)
				r.Worker()
				id := wf.Start()
				if r.AwaitCall("A", 1); name == "timed out" {
					r.AwaitEvent(id, "step_errored A")
				}
				fail()
				r.AwaitEvent(id, "rollback_started")
				r.AwaitCall("told to stop", 1)
				if lines := rig.Lines(r.History(id)); slices.Contains(lines, "rollback_step_started A") {
					t.Errorf("the undo overtook its step: %q", lines)
				}
				gate.Open()
				r.AwaitFailure(id)
				r.AwaitCall("got late", 1)
			})
		})
	}
}

func TestAttemptStillOutAfterTheGracePeriodIsAbandoned(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), noteOutput(r, r.Step("A"))
		a.Do = func(context.Context, string) (string, error) {
			<-gate.Opened
			return "never heard", nil
		}
		wf, fail := failBeside(r, a)
		r.Worker(runtime.WithGrace(100 * time.Millisecond))
		id := wf.Start()
		r.AwaitCall("A", 1)
		fail()
		r.AwaitFailure(id)
		r.AwaitCall("got nil", 1)
		if waited := timeOf(r, id, "attempt_abandoned A").Sub(timeOf(r, id, "rollback_started")); waited < 100*time.Millisecond {
			t.Errorf("the attempt was abandoned after %s", waited)
		}
	})
}

func timeOf(r *rig.Rig, id, line string) time.Time {
	r.T.Helper()
	events := r.History(id)
	i := slices.Index(rig.Lines(events), line)
	if i < 0 {
		r.T.Fatalf("no %s in %q", line, rig.Lines(events))
	}
	return events[i].Time
}

func TestAttemptOnALostWorkerGetsTheGracePeriodFromTheClaimAndNeverRunsAgain(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Step("A")
		a.Do = func(context.Context, string) (string, error) {
			<-gate.Opened
			return "", nil
		}
		wf, fail := failBeside(r, a)
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("A", 1)
		fail()
		r.AwaitEvent(id, "rollback_started")
		w.Crash()
		claimedAfter := time.Now()
		r.Worker(runtime.WithGrace(400 * time.Millisecond))
		r.AwaitFailure(id)
		// The worker's reading of the database's clock may lag by a round trip.
		if waited := timeOf(r, id, "attempt_abandoned A").Sub(claimedAfter); waited < 200*time.Millisecond {
			t.Errorf("the attempt was abandoned %s after the claim", waited)
		}
		if calls := slices.DeleteFunc(r.Calls(), func(c string) bool { return c == "Trigger" }); !slices.Equal(calls, []string{"A", "undo A"}) {
			t.Errorf("calls: %q", calls)
		}
	})
}

func TestStepWaitingToRetryIsUndoneWithoutAnotherAttempt(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").Fails(runtime.RetryAfter(errUndo, time.Hour))
		a.Policy.Retries = 1
		var own error
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			own = runtime.Step(ctx).Forward.Err
			return nil
		}
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		r.AwaitParked(id)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantCalls("A", "undo A")
		r.WantError(own, errUndo)
	})
}

func TestCancelDoesNotReachARollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Step("A").Fails(errBoom)
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			<-gate.Opened
			return ctx.Err()
		}
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		r.AwaitCall("undo A", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.Until("the worker to take the cancellation", func() bool {
			rows, err := r.DB().Get(r.Ctx, []string{id})
			return err == nil && rows[0].InboxSeen == 1
		})
		gate.Open()
		if failure := r.Failure(id); failure.Status != runtime.StatusErrored || failure.Rollback.Outcome != runtime.OutcomeComplete {
			t.Errorf("got %v", failure)
		}
	})
}
