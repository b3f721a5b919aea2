package suite

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

var errUnavailable = errors.New("unavailable")

// everyTenSecondsFor returns a policy that retries until its deadline.
func everyTenSecondsFor(deadline time.Duration) gen.Policy {
	return gen.Policy{Retries: gen.Unlimited, Delay: 10 * time.Second, Backoff: gen.Constant, Deadline: deadline}
}

func TestDeadlineEndsRetriesAndKeepsLastError(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").Fails(errUnavailable)
		a.Policy = everyTenSecondsFor(35 * time.Second)
		wf := r.Sequence(a)
		r.Worker()
		failure := r.Failure(wf.Start())
		r.WantError(failure, runtime.ErrStepDeadline, "A has not succeeded within 35s: unavailable")
		r.WantError(failure, errUnavailable)
		r.WantCalls("A", "A", "A", "A", "undo A")
	})
}

func TestDeadlineRefusesRetryAfterBeyondIt(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A").Fails(runtime.RetryAfter(errUnavailable, 2*time.Hour))
		wf := r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			return a.Call(ctx, in, runtime.Retries(5), runtime.Deadline(time.Hour))
		})
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrStepDeadline, "within 1h0m0s: unavailable")
		r.WantCalls("A")
	})
}

func TestDeadlineCutsOffRunningAttempt(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		a.Policy = everyTenSecondsFor(time.Minute)
		var began time.Time
		a.Do = func(ctx context.Context, _ string) (string, error) {
			if runtime.Step(ctx).Attempt == 1 {
				began = time.Now()
				time.Sleep(20 * time.Second)
				return "", errUnavailable
			}
			<-ctx.Done()
			r.Note("cut off after %s", time.Since(began).Round(5*time.Second))
			return "", ctx.Err()
		}
		wf := r.Sequence(a)
		r.Worker()
		failure := r.Failure(wf.Start())
		r.WantError(failure, runtime.ErrStepDeadline, "A was cut off", "unavailable")
		r.WantError(failure, runtime.ErrAttemptTimeout)
		r.AwaitCall("cut off after 1m0s", 1)
	})
}

func TestDeadlineDoesNotCountTimeWithNoWorker(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A").Fails(errUnavailable)
		a.Policy = everyTenSecondsFor(35 * time.Second)
		wf := r.Sequence(a)
		first := r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "attempt_errored A")
		first.Crash()
		time.Sleep(10 * time.Minute)
		r.Worker()
		r.WantError(r.Failure(id), runtime.ErrStepDeadline)
		r.WantCalls("A", "A", "A", "A")
	})
}

func TestDeadlineDoesNotCountWaitForWorkersLimit(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		slow, a := r.Plain("Slow").WaitsAt(gate), r.Plain("A")
		a.Policy.Deadline = time.Second
		a.Do = func(context.Context, string) (string, error) {
			time.Sleep(500 * time.Millisecond)
			return "done", nil
		}
		blocker := r.Workflow("Blocker", func(ctx runtime.Context, _ string) (string, error) { return slow.Run(ctx) })
		wf := r.Sequence(a)
		r.Worker(runtime.WithMaxRunningAttempts(1))
		blocker.Start()
		r.AwaitCall("Slow", 1)
		id := wf.Start()
		time.Sleep(time.Minute)
		r.WantCalls("Slow")
		gate.Open()
		r.Result(id)
	})
}

func TestRetryRollbackGivesFreshDeadline(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").Fails(errors.New("declined"))
		a.Rollback.Policy = everyTenSecondsFor(25 * time.Second)
		a.Undo = func(context.Context, string, *string, error) error { return errUnavailable }
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		r.WantError(r.Failure(id).Rollback.Err, runtime.ErrStepDeadline, "UndoA has not succeeded within 25s")
		r.WantUndone("A", "A", "A")

		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantUndone("A", "A", "A", "A", "A", "A")
	})
}

func TestDefinitionHasHeartbeatAndDeadline(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Policy.Heartbeat, a.Rollback.Policy.Deadline = time.Second, time.Hour
		r.Sequence(a)
		r.Worker().Stop()
		workflows, err := r.Admin().Workflows(r.Ctx)
		r.Must(err)
		if step := workflows[0].Steps[0]; step.Policy.Heartbeat != time.Second || step.Rollback.Policy.Deadline != time.Hour {
			t.Errorf("the policies are %+v and %+v", step.Policy, step.Rollback.Policy)
		}
	})
}
