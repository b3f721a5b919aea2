package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
	"github.com/sagagen/saga/runtime/gen"
)

var errNoStock = errors.New("no stock")

// noteOutputs has a step's rollback note the output that it is given.
func noteOutputs(r *rig.Rig, s *rig.Step) {
	s.Undo = func(_ context.Context, _ string, out *string, _ error) error {
		if out == nil {
			r.Note("given nothing")
		} else {
			r.Note("given %s", *out)
		}
		return nil
	}
}

// ignoresCancellation has a step's first attempt wait for the gate whatever becomes of its context, and the later ones fail.
func ignoresCancellation(r *rig.Rig, s *rig.Step, g rig.Gate) {
	var calls atomic.Int32
	s.Do = func(context.Context, string) (string, error) {
		if calls.Add(1) > 1 {
			return "", errNoStock
		}
		<-g.Opened
		r.Note("%s returns", s.Name)
		return "receipt", nil
	}
}

func TestStepAndItsRollbackRunOnTheirQueue(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		reserve, charge := r.Step("Reserve"), r.Step("Charge").On("pci")
		var forward, undo runtime.StepInfo
		charge.Do = func(ctx context.Context, in string) (string, error) {
			forward = runtime.Step(ctx)
			return in + "-receipt", nil
		}
		charge.Undo = func(ctx context.Context, in string, out *string, cause error) error {
			undo = runtime.Step(ctx)
			r.Note("%s %s %t", in, *out, errors.Is(cause, errNoStock))
			return nil
		}
		wf := r.Sequence(reserve, charge, r.Plain("Ship").Fails(errNoStock))
		r.Worker()
		r.QueueWorker("pci")
		id := wf.Start(runtime.WithMetadata(map[string]string{"tenant": "ann"}))
		r.WantError(r.Failure(id), errNoStock)
		r.WantCalls("Reserve", "Charge", "Ship", "undo Charge", "in in-receipt true", "undo Reserve")
		if forward.InstanceID != id || forward.Workflow != "W" || forward.Name != "Charge" || forward.Attempt != 1 || forward.Count != 1 ||
			forward.Metadata["tenant"] != "ann" {
			t.Errorf("the step was told %+v", forward)
		}
		if !undo.Rollback || undo.Forward.IdempotencyKey != forward.IdempotencyKey || undo.IdempotencyKey != forward.IdempotencyKey+"-undo" {
			t.Errorf("the rollback was told %+v after %+v", undo, forward)
		}
		if left := r.Offers(id); len(left) > 0 {
			t.Errorf("offers are left: %+v", left)
		}
	})
}

func TestOnQueueSendsOneCallAndItsRollbackElsewhere(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		read := r.Step("Read")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			if _, err := read.Call(ctx, "here"); err != nil {
				return "", err
			}
			if _, err := read.Call(ctx, "there", runtime.OnQueue("host-7")); err != nil {
				return "", err
			}
			_, err := read.Call(ctx, "nowhere", runtime.OnQueue(""))
			return "", err
		})
		onWorker := func(name string) runtime.WorkerOption {
			return runtime.WithMiddleware(func(ctx context.Context, next func(context.Context) error) error {
				r.Note("on %s", name)
				return next(ctx)
			})
		}
		r.Worker(onWorker("main"))
		r.QueueWorker("host-7", onWorker("host-7"))
		r.WantError(r.Failure(wf.Start()), runtime.ErrInvalid, "the queue of Read is empty")
		r.WantCalls("on main", "Read", "on host-7", "Read", "on host-7", "undo Read", "on main", "undo Read")
	})
}

func TestWaitingForAQueuesWorkerUsesUpNoTimeoutAndNoRetry(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci")
		charge.Policy.Timeout, charge.Policy.Deadline = time.Second, 2*time.Second
		wf := r.Sequence(charge)
		r.Worker()
		id := wf.Start()
		r.AwaitParked(id)
		time.Sleep(10 * time.Minute)
		r.AwaitStatus(id, runtime.StatusWaiting)
		r.QueueWorker("pci")
		r.Result(id)
		r.WantHistory(id, "workflow_started", "step_started Charge", "attempt_offered Charge", "step_completed Charge", "workflow_completed")
	})
}

func TestAttemptOnAQueueSurvivesTheLossOfTheWorkflowsWorker(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := r.Sequence(r.Step("Charge").On("pci").WaitsAt(gate), r.Plain("Ship").Fails(errNoStock))
		first := r.Worker()
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		first.Crash()
		gate.Open()
		r.Until("the report", func() bool { return len(r.Offers(id)) == 0 })
		r.Worker(runtime.WithGrace(time.Hour)) // no attempt was lost, so the rollback does not wait
		r.AwaitFailure(id)
		r.WantCalls("Charge", "Ship", "undo Charge")
	})
}

func TestAttemptOfALostQueueWorkerRunsAgainUnderItsNumber(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge, gate := r.Step("Charge").On("pci"), r.Gate()
		charge.Do = func(ctx context.Context, _ string) (string, error) {
			var progress int
			if found, err := runtime.LastCheckpoint(ctx, &progress); found || err != nil {
				return fmt.Sprintf("attempt %d from %d", runtime.Step(ctx).Attempt, progress), err
			}
			err := runtime.Checkpoint(ctx, 7)
			r.Note("saved")
			<-gate.Opened
			return "stale", err
		}
		wf := r.Sequence(charge)
		r.Worker()
		first := r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("saved", 1)
		first.Crash()
		r.QueueWorker("pci")
		if got := r.Result(id); got != "attempt 1 from 7" {
			t.Errorf("the result is %q", got)
		}
		r.WantHistory(id, "workflow_started", "step_started Charge", "attempt_offered Charge", "checkpointed Charge", "attempt_lost Charge",
			"attempt_offered Charge", "step_completed Charge", "workflow_completed")
	})
}

func TestResultOfAWorkerThatHasLostItsAttemptIsRecordedAsLate(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge, gate, hold := r.Step("Charge").On("pci"), r.Gate(), r.Event("Hold")
		ignoresCancellation(r, charge, gate)
		noteOutputs(r, charge)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := charge.Run(ctx)
			_, _ = hold.Wait(ctx)
			return "", err
		})
		r.Worker(runtime.WithGrace(0))
		frozen := r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		frozen.Expire()
		r.QueueWorker("pci")
		r.AwaitEvent(id, "step_errored Charge")
		gate.Open()
		r.AwaitEvent(id, "attempt_returned Charge")
		r.Must(r.Client().Send(r.Ctx, id, "Hold", "go"))
		r.WantError(r.Failure(id), errNoStock)
		r.WantCalls("Charge", "Charge", "Charge returns", "undo Charge", "given receipt")
	})
}

func TestUnclaimedAttemptIsWithdrawnAndNeedsNoRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Reserve"), r.Step("Charge").On("pci"))
		r.Worker()
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("Reserve", "undo Reserve")
		if in := r.Describe(id); in.Rollback.Outcome != runtime.OutcomeComplete || len(in.Unresolved) > 0 || len(r.Offers(id)) > 0 {
			t.Errorf("it has ended as %+v, with the offers %v", in, r.Offers(id))
		}
		if lines := rig.Lines(r.History(id)); !slices.Contains(lines, "rollback_step_unneeded Charge") || slices.Contains(lines, "rollback_step_completed Charge") {
			t.Errorf("the history is %q", lines)
		}
	})
}

func TestWithdrawnRetryIsUndoneSinceAnEarlierAttemptHasRun(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci").Fails(errNoStock)
		charge.Policy.Retries, charge.Policy.Delay = 1, time.Hour
		wf := r.Sequence(charge)
		r.Worker()
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitEvent(id, "attempt_errored Charge")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantCalls("Charge", "undo Charge")
	})
}

func TestOrderKeepsAnAttemptFromBeginningThoughNoWorkerHasReadIt(t *testing.T) {
	for name, order := range map[string]func(*rig.Rig, string) error{
		"cancel":    func(r *rig.Rig, id string) error { return r.Client().Cancel(r.Ctx, id) },
		"pause":     func(r *rig.Rig, id string) error { return r.Admin().Pause(r.Ctx, id) },
		"terminate": func(r *rig.Rig, id string) error { return r.Admin().Terminate(r.Ctx, id) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				wf := r.Sequence(r.Step("Charge").On("pci"))
				w := r.Worker()
				id := wf.Start()
				r.AwaitOffer(id, "Charge")
				w.Stop()
				r.Must(order(r, id))
				r.QueueWorker("pci")
				r.Until("the offer to end", func() bool { return len(r.Offers(id)) == 0 })
				r.WantCalls()
			})
		})
	}
}

func TestRollbackNeverOvertakesAnAttemptThatAWorkerHas(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		charge, gate := r.Step("Charge").On("pci"), r.Gate()
		ignoresCancellation(r, charge, gate)
		noteOutputs(r, charge)
		wf := r.Sequence(r.Step("Reserve"), charge)
		r.Worker(runtime.WithGrace(time.Second))
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		time.Sleep(5 * time.Minute)
		gate.Open()
		r.AwaitFailure(id)
		r.WantCalls("Reserve", "Charge", "Charge returns", "undo Charge", "given receipt", "undo Reserve")
	})
}

func TestCancellationInterruptsAnAttemptOnAQueue(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci")
		charge.Do = func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			r.Note("%v", context.Cause(ctx))
			return "", ctx.Err()
		}
		wf := r.Sequence(charge)
		r.Worker()
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantCalls("Charge", "saga: cancelled", "undo Charge")
	})
}

func TestRollbackWaitsForATimedOutAttemptOnAQueueAndIsGivenItsOutput(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, gate := r.Step("Charge").On("pci"), r.Gate()
		charge.Policy.Timeout = 10 * time.Millisecond
		ignoresCancellation(r, charge, gate)
		noteOutputs(r, charge)
		wf := r.Sequence(charge)
		r.Worker(runtime.WithGrace(time.Hour))
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitEvent(id, "rollback_started")
		gate.Open()
		r.WantError(r.Failure(id), runtime.ErrAttemptTimeout)
		r.WantCalls("Charge", "Charge returns", "undo Charge", "given receipt")
	})
}

func TestRollbackThatWaitsOnItsQueueIsGivenAnOutputThatComesLate(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, gate := r.Step("Charge").On("pci"), r.Gate()
		charge.Policy.Timeout = 10 * time.Millisecond
		ignoresCancellation(r, charge, gate)
		noteOutputs(r, charge)
		wf := r.Sequence(charge)
		r.Worker(runtime.WithGrace(0))
		rollback := charge.Rollback
		charge.Rollback = nil // this worker has only the step
		r.QueueWorker("pci")
		charge.Rollback = rollback
		id := wf.Start()
		r.AwaitOffer(id, "UndoCharge")
		gate.Open()
		r.AwaitEvent(id, "attempt_withdrawn Charge")
		r.QueueWorker("pci")
		r.AwaitFailure(id)
		r.WantCalls("Charge", "Charge returns", "undo Charge", "given receipt")
	})
}

func TestPauseTakesAnAttemptOffItsQueueUntilResume(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("Charge").On("pci"))
		r.Worker()
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		r.Must(r.Admin().Pause(r.Ctx, id))
		r.AwaitEvent(id, "attempt_withdrawn Charge")
		r.QueueWorker("pci")
		r.AwaitParked(id)
		r.WantCalls()
		r.Must(r.Admin().Resume(r.Ctx, id))
		r.Result(id)
		r.WantCalls("Charge")
	})
}

func TestPoliciesHoldOnAQueue(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Plain("Charge").On("pci")
		charge.Policy.Retries, charge.Policy.Delay, charge.Policy.Heartbeat = 9, time.Minute, 10*time.Second
		began := time.Now()
		charge.Do = func(ctx context.Context, _ string) (string, error) {
			r.Note("at %s", time.Since(began).Round(10*time.Second))
			switch runtime.Step(ctx).Attempt {
			case 1:
				return "", errNoStock
			case 2:
				return "", runtime.RetryAfter(errNoStock, 5*time.Minute)
			case 3:
				<-ctx.Done()
				return "", ctx.Err()
			}
			return "", runtime.NonRetryable(errNoStock)
		}
		wf := r.Sequence(charge)
		r.Worker()
		r.QueueWorker("pci")
		id := wf.Start()
		r.WantError(r.Failure(id), errNoStock)
		r.WantCalls("Charge", "at 0s", "Charge", "at 1m0s", "Charge", "at 6m0s", "Charge", "at 7m10s")
		isSilence := func(e runtime.HistoryEvent) bool {
			return e.Err != nil && strings.Contains(e.Err.Error(), "no heartbeat for 10s")
		}
		if !slices.ContainsFunc(r.History(id), isSilence) {
			t.Errorf("no attempt fell silent: %q", rig.Lines(r.History(id)))
		}
	})
}

func TestStepThatPollsOnAQueueKeepsItsHistorySmall(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		poll := r.Plain("Poll").On("bank")
		poll.Policy.Retries, poll.Policy.Delay = runtime.Unlimited, 5*time.Second
		poll.Do = func(ctx context.Context, _ string) (string, error) {
			if n := runtime.Step(ctx).Attempt; n < 200 {
				return "", errNoStock
			}
			return "settled", nil
		}
		wf := r.Sequence(poll)
		r.Worker()
		r.QueueWorker("bank")
		id := wf.Start()
		r.Result(id)
		if calls, events := len(r.Calls()), len(r.History(id)); calls != 200 || events > 45 {
			t.Errorf("%d attempts have left %d events", calls, events)
		}
	})
}

func TestOperatorRetriesAndSkipsARollbackOnAQueue(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci")
		charge.Rollback.Policy.Retries, charge.Rollback.Policy.Delay = 5, time.Hour
		charge.Undo = func(context.Context, string, *string, error) error { return errNoStock }
		wf := r.Sequence(r.Step("Reserve"), charge, r.Plain("Ship").Fails(errNoStock))
		r.Worker()
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitEvent(id, "rollback_attempt_errored Charge")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		r.AwaitCall("undo Charge", 2)
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "refunded by hand"))
		r.AwaitFailure(id)
		r.WantUndone("Charge", "Charge", "Reserve")
		if left := r.Offers(id); len(left) > 0 {
			t.Errorf("offers are left: %+v", left)
		}
	})
}

func TestRollbackThatNoWorkerTakesCanBeSkipped(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		ship := r.Plain("Ship")
		ship.Do = func(context.Context, string) (string, error) { <-gate.Opened; return "", errNoStock }
		wf := r.Sequence(r.Step("Reserve"), r.Step("Charge").On("pci"), ship)
		r.Worker()
		pci := r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Ship", 1)
		pci.Stop()
		gate.Open()
		r.AwaitOffer(id, "UndoCharge")
		r.Must(r.Admin().SkipRollback(r.Ctx, id, "refunded by hand"))
		if skipped := r.Failure(id).Rollback.Skipped; len(skipped) != 1 || skipped[0].Step != "Charge" || len(r.Offers(id)) > 0 {
			t.Errorf("skipped %v, and left the offers %v", skipped, r.Offers(id))
		}
		r.WantUndone("Reserve")
	})
}

func TestTerminationStopsAnAttemptOnAQueue(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci")
		charge.Do = func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			r.Note("stopped")
			return "", ctx.Err()
		}
		wf := r.Sequence(charge)
		r.Worker()
		r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		r.Must(r.Admin().Terminate(r.Ctx, id))
		r.AwaitCall("stopped", 1)
		if in := r.Describe(id); !slices.Equal(in.Unresolved, []string{"Charge"}) || len(r.Offers(id)) > 0 {
			t.Errorf("it has the unresolved steps %v and the offers %v", in.Unresolved, r.Offers(id))
		}
	})
}

func TestShutdownHandsAnAttemptBackToItsQueue(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := r.Sequence(r.Step("Charge").On("pci").WaitsAt(gate))
		r.Worker()
		first := r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		first.Stop()
		gate.Open()
		r.QueueWorker("pci")
		r.Result(id)
		r.WantHistory(id, "workflow_started", "step_started Charge", "attempt_offered Charge", "attempt_withdrawn Charge",
			"attempt_offered Charge", "step_completed Charge", "workflow_completed")
	})
}

func TestWorkerAtAStepsLimitLeavesTheRestToOthers(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := r.Sequence(r.Plain("Render").On("gpu").WaitsAt(gate))
		r.Worker()
		ids := []string{wf.Start(), wf.Start(), wf.Start()}
		for workers := 1; workers <= 2; workers++ {
			r.QueueWorker("gpu", runtime.WithStepConcurrency("Render", 1))
			time.Sleep(time.Second)
			synctest.Wait()
			if running := len(r.Calls()); running != workers {
				t.Fatalf("%d workers run %d attempts", workers, running)
			}
		}
		gate.Open()
		for _, id := range ids {
			r.Result(id)
		}
	})
}

func TestStepsRateHoldsOnAQueue(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("Mail").On("mail"))
		r.Worker()
		r.QueueWorker("mail", runtime.WithStepRate("Mail", 1, time.Minute))
		began := time.Now()
		for _, id := range []string{wf.Start(), wf.Start(), wf.Start()} {
			r.Result(id)
		}
		if took := time.Since(began).Round(time.Minute); took != 2*time.Minute {
			t.Errorf("three attempts took %s", took)
		}
	})
}

func TestCodecCoversAnAttemptOnAQueue(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		encrypt, err := codec.AESGCM(codec.Key{ID: "k", Secret: make([]byte, 32)})
		r.Must(err)
		charge := r.Step("Charge").On("pci")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return charge.Call(ctx, "4111-1111") })
		r.Worker(runtime.WithCodec(encrypt))
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		stored, _, err := r.DB().Offer(r.Ctx, id, r.Offers(id)[0].Key)
		if r.Must(err); strings.Contains(string(stored.Data), "4111") {
			t.Error("the offer has the input in plain text")
		}
		keyless := r.QueueWorker("pci")
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "on the queue pci", "pass it to WithCodec")
		keyless.Stop()
		r.QueueWorker("pci", runtime.WithCodec(encrypt))
		r.Result(id)
		r.WantCalls("Charge")
	})
}

func TestRunsInFlightFollowAStepThatMovesToAQueue(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		charge, capture := r.Step("Charge"), r.Step("Capture").WaitsAt(gate)
		noteOutputs(r, charge)
		wf := r.Sequence(charge, capture, r.Plain("Ship").Fails(errNoStock))
		old := r.Worker()
		id := wf.Start()
		r.AwaitCall("Capture", 1)
		old.Stop()
		gate.Open()
		charge.On("pci")
		capture.On("pci")
		r.Worker()
		r.QueueWorker("pci")
		r.AwaitFailure(id)
		r.WantCalls("Charge", "Capture", "Capture", "Ship", "undo Capture", "undo Charge", "given Charge-out")
	})
}

func TestRestartUndoesAStepThatTheOldRunHadOnAQueue(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, mail := r.Step("Charge").On("pci").WaitsAt(r.Gate()), r.Plain("Mail")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			charged := runtime.Go(ctx, charge.Run)
			_, _ = mail.Run(ctx)
			return charged.Get(ctx)
		})
		r.Worker()
		pci := r.QueueWorker("pci")
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		r.Must(r.Admin().Terminate(r.Ctx, id))
		pci.Stop()
		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("Mail", 1)))
		r.AwaitOffer(id, "Charge")
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitOffer(id, "UndoCharge") // the old run's attempt had the same key
	})
}

func TestAttemptThatKillsItsQueueWorkersIsHeldBackAndNamed(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Plain("Resize").On("images").WaitsAt(r.Gate()))
		r.Worker()
		id, began := wf.Start(), time.Now()
		for n := 1; n <= 8; n++ {
			w := r.QueueWorker("images")
			r.AwaitCall("Resize", n)
			w.Crash()
		}
		if took := time.Since(began); took < 30*time.Second {
			t.Errorf("eight workers were lost in %s", took)
		}
		r.Until("the list to name the step", func() bool {
			page, err := r.Admin().List(r.Ctx, runtime.Filter{Step: "Resize"}, "", 1)
			return err == nil && len(page.Instances) == 1 && page.Instances[0].ID == id &&
				strings.Contains(page.Instances[0].StepErr.Error(), "8 workers in a row were lost with Resize on the queue images")
		})
	})
}

func TestManyStepsOfOneRunShareAQueue(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		const n = 300
		pay := r.Step("Pay").On("bank")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			var futures []*runtime.Future[string]
			for range n {
				futures = append(futures, runtime.Go(ctx, pay.Run))
			}
			for _, f := range futures {
				if _, err := f.Get(ctx); err != nil {
					return "", err
				}
			}
			return "", errNoStock
		})
		wf.ParallelRollback = true
		r.Worker()
		r.QueueWorker("bank")
		r.QueueWorker("bank")
		r.WantError(r.Failure(wf.Start()), errNoStock)
		if calls := r.Calls(); len(calls) != 2*n || slices.Index(calls, "undo Pay") != n {
			t.Errorf("there were %d calls, and the first rollback was number %d", len(calls), slices.Index(calls, "undo Pay"))
		}
	})
}

// offerToOldWorker starts an instance whose step is first taken by a worker that cannot read its parameter.
func offerToOldWorker(r *rig.Rig) (id string) {
	charge := r.Step("Charge").On("pci")
	wf := r.Sequence(charge)
	r.Worker()
	id = wf.Start()
	readsNumber := gen.Forward(&charge.Step, func(_ context.Context, a *gen.Args) (any, error) {
		a.Params(new(int))
		return nil, a.Err()
	})
	r.WorkerWith(func(w *runtime.Worker) { gen.Serve(w, "Old", "pci", nil, []gen.Handler{readsNumber}) })
	r.AwaitEvent(id, "attempt_withdrawn Charge")
	return id
}

func TestQueueWorkerThatCannotReadAnAttemptLeavesItToOneThatCan(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		id := offerToOldWorker(r)
		r.QueueWorker("pci")
		r.Result(id)
		r.WantHistory(id, "workflow_started", "step_started Charge", "attempt_offered Charge", "attempt_withdrawn Charge",
			"attempt_offered Charge", "step_completed Charge", "workflow_completed")
	})
}

func TestAttemptThatNoQueueWorkerCanReadMakesItsRunStuck(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		id := offerToOldWorker(r)
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "on the queue pci", "no longer decodes")
		time.Sleep(10 * time.Minute)
		if tries := len(r.History(id)) / 4; tries > 20 {
			r.T.Errorf("it was tried %d times in ten minutes", tries)
		}
		r.QueueWorker("pci")
		r.Result(id)
	})
}
