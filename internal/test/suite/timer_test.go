package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestSleepsLastAtLeastTheirTimeAndNowIsTheSameInReplay(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		last := r.Plain("Last").WaitsAt(gate)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			began := runtime.Now(ctx)
			err := runtime.Sleep(ctx, 30*time.Millisecond)
			woke := runtime.Now(ctx)
			err = errors.Join(err, runtime.SleepUntil(ctx, woke.Add(30*time.Millisecond)), runtime.SleepUntil(ctx, time.Time{}))
			if woke.Sub(began) < 30*time.Millisecond || runtime.Now(ctx).Sub(woke) < 30*time.Millisecond {
				t.Errorf("the clock read %s, %s and %s", began, woke, runtime.Now(ctx))
			}
			times := fmt.Sprint(began, woke)
			_, lastErr := last.Call(ctx, times)
			return fmt.Sprintf("[%q]", times), errors.Join(err, lastErr)
		})
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("Last", 1)
		w.Crash()
		gate.Open()
		r.Worker()
		if replayed, first := r.Result(id), r.History(id)[7].Payload; replayed != string(first) {
			t.Errorf("replay saw %s, the first run %s", replayed, first)
		}
	})
}

func TestSleepingInstanceHasNoOwnerAndNoGoroutine(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			defer r.Note("unwound")
			return "", runtime.SleepUntil(ctx, time.Date(300000, 1, 1, 0, 0, 0, 0, time.UTC))
		})
		r.Worker()
		id := wf.Start()
		r.AwaitParked(id)
		r.AwaitCall("unwound", 1)
		r.AwaitStatus(id, runtime.StatusWaiting)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantHistory(id, "workflow_started", "timer_started", "cancel_requested", "timer_cancelled", "workflow_cancelled")
	})
}

func TestParkedTimerFiresOnTime(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", runtime.Sleep(ctx, 10*time.Minute) })
		r.Worker()
		began := time.Now()
		id := wf.Start()
		r.Result(id)
		if after := timeOf(r, id, "timer_fired").Sub(began); after != 10*time.Minute {
			t.Errorf("the timer fired after %s", after)
		}
	})
}

func TestStartAtKeepsTheInstanceQueuedEvenIfAnEventComes(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev := r.Event("E")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return ev.Wait(ctx) })
		r.Worker()
		far, at := wf.Start(runtime.StartAt(time.Now().Add(30*time.Minute))), time.Now().Add(300*time.Millisecond).Truncate(time.Millisecond)
		soon := wf.Start(runtime.StartAt(at))
		for _, id := range []string{far, soon} {
			r.Must(r.Client().Send(r.Ctx, id, "E", "early"))
			r.AwaitEvent(id, "event_received")
		}
		if r.Result(soon) != "early" || timeOf(r, soon, "wait_started E").Before(at) {
			t.Errorf("the workflow began at %s, want %s", timeOf(r, soon, "wait_started E"), at)
		}
		r.AwaitStatus(far, runtime.StatusQueued)
		r.WantHistory(far, "workflow_started", "event_received")
	})
}

func TestWorkflowTimeoutCancelsTheCodeAndNotTheRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Undo = func(ctx context.Context, _ string, _ *string, cause error) error {
			r.Note("cause: %v, context: %v", errors.Is(cause, runtime.ErrWorkflowTimeout), ctx.Err())
			return nil
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(runtime.WithoutCancel(ctx))
			if err := runtime.Sleep(ctx, time.Hour); !errors.Is(err, runtime.ErrWorkflowTimeout) {
				t.Errorf("Sleep returned %v", err)
			}
			return "ignored", nil
		})
		wf.Timeout = 200 * time.Millisecond
		r.Worker()
		failure := r.Failure(wf.Start())
		if r.WantError(failure, runtime.ErrWorkflowTimeout); failure.Status != runtime.StatusErrored {
			t.Errorf("the status is %s", failure.Status)
		}
		r.WantCalls("A", "undo A", "cause: true, context: <nil>")
	})
}

func TestCodeThatSpinsAfterItsTimeoutIsRolledBackWithoutIt(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		a := r.Step("A")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			for {
				_ = runtime.Sleep(ctx, time.Hour)
			}
		})
		wf.Timeout = time.Minute
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrWorkflowTimeout)
		r.WantUndone("A")
	})
}

func TestCoroutineThatOnlyWaitsIsDroppedWhenTheFunctionReturns(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		ev, debit, credit, never := r.Event("E"), r.Step("Debit"), r.Step("Credit"), r.Step("Never")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return ev.Wait(ctx) })
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				_ = runtime.Sleep(ctx, time.Millisecond) // over while the transfer is still under way
				return never.Run(ctx)
			})
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				_, _ = debit.Run(ctx)
				_ = runtime.Sleep(ctx, 50*time.Millisecond)
				return credit.Run(ctx)
			})
			return "", nil
		})
		r.Worker()
		r.Result(wf.Start())
		r.WantCalls("Debit", "Credit")
	})
}

func TestWaitingCoroutineIsKeptForAHalfMadeTransferThatNeedsIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		debit, credit := r.Step("Debit"), r.Step("Credit")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			hold := runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return "", runtime.Sleep(ctx, 0) })
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				_, _ = debit.Run(ctx)
				if _, err := hold.Get(ctx); err != nil {
					return "", err
				}
				return credit.Run(ctx)
			})
			return "", nil
		})
		r.Worker()
		r.Result(wf.Start())
		r.WantCalls("Debit", "Credit")
	})
}
