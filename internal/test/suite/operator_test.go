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

func TestTerminateStopsAnInstanceAndItsChildWithNoRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b := r.Step("A"), r.Step("B")
		b.Do = func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			r.Note("B was stopped")
			return "", ctx.Err()
		}
		r.Event("E")
		child := sequence(r, "Child", b)
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			_, _ = a.Run(ctx)
			return child.Child(ctx, in, runtime.WithID("child"))
		})
		r.Worker()
		id := parent.Start()
		r.AwaitCall("B", 1)
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		r.Must(runtime.NewAdmin(r.Store()).Terminate(r.Ctx, id))
		if status := r.Describe(id).Status; status != runtime.StatusTerminated {
			t.Errorf("after Terminate, the status is %s", status)
		}
		r.WantError(r.Failure(id), runtime.ErrTerminated)
		r.WantError(r.Failure("child"), runtime.ErrTerminated)
		r.AwaitCall("B was stopped", 1)
		r.WantUndone()
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "child_started Child",
			"event_received", "event_unread", "workflow_terminated")
		for _, action := range []func(context.Context, string) error{r.Admin().Terminate, r.Admin().Pause, r.Admin().Resume, r.Admin().RetryRollback} {
			r.WantError(action(r.Ctx, id), runtime.ErrFinished)
			r.WantError(action(r.Ctx, "nobody"), runtime.ErrNotFound)
		}
	})
}

func TestTerminateNeedsNoWorker(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		id := r.Sequence(r.Step("A")).Start()
		r.Must(r.Admin().Terminate(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrTerminated)
		r.Worker()
		r.AwaitEvent(id, "workflow_terminated")
		r.WantCalls()
	})
}

func TestPauseLetsTheAttemptEndAndStartsNoOther(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		a, b := r.Step("A").WaitsAt(gate), r.Step("B")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return rig.InOrder(ctx, a, b) })
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("A", 1)
		r.Must(runtime.NewAdmin(r.Store()).Pause(r.Ctx, id))
		gate.Open() // most likely before the worker has heard of the pause
		r.AwaitEvent(id, "step_completed A")
		r.AwaitParked(id)
		w.Crash()
		r.Worker()
		if status := r.Describe(id).Status; status != runtime.StatusPaused {
			t.Errorf("the status is %s", status)
		}
		r.WantCalls("A")
		r.Must(r.Admin().Resume(r.Ctx, id))
		r.Result(id)
		r.WantCalls("A", "B")
	})
}

func TestCancelEndsAPause(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a, ev := r.Step("A"), r.Event("E")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			return ev.Wait(ctx)
		})
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "wait_started E")
		r.Must(errors.Join(r.Admin().Pause(r.Ctx, id), r.Client().Cancel(r.Ctx, id)))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantUndone("A")
	})
}

func TestResultAfterARestartIsNotThatOfTheRunBefore(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		a.Do = func(context.Context, string) (string, error) { return fmt.Sprint("run ", len(r.Calls())), nil }
		wf := r.Sequence(a)
		// The worker announces an end after its observers have returned.
		r.Worker(runtime.WithObserver(runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
			if e.Kind == runtime.WorkflowCompleted && e.Run == 1 {
				time.Sleep(time.Second)
			}
		})))
		id := wf.Start()
		r.AwaitStatus(id, runtime.StatusComplete)
		r.Must(r.Admin().Restart(r.Ctx, id))
		if got := r.Result(id); got != "run 2" {
			t.Errorf("the result is that of %s", got)
		}
	})
}
