package suite

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestHeartbeatsKeepAttemptAliveAndWriteNothing(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Policy.Heartbeat, a.Policy.Timeout = 10*time.Second, 0
		a.Do = func(ctx context.Context, _ string) (string, error) {
			for range 20 {
				time.Sleep(9 * time.Second)
				runtime.Heartbeat(ctx)
			}
			if at, ok := ctx.Deadline(); ok {
				t.Errorf("the attempt has no timeout, and its context ends at %s", at)
			}
			return "done", nil
		}
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		r.Result(id)
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "workflow_completed")
	})
}

func TestSilentAttemptTimesOutAndRollbackWaitsForItsBody(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Do = func(ctx context.Context, _ string) (string, error) {
			began := time.Now()
			time.Sleep(7 * time.Second)
			runtime.Heartbeat(ctx)
			<-ctx.Done()
			r.Note("%v after %s", ctx.Err(), time.Since(began))
			time.Sleep(5 * time.Second)
			r.Note("returned")
			return "", ctx.Err()
		}
		wf := r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			return a.Call(ctx, in, runtime.HeartbeatTimeout(10*time.Second))
		})
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrAttemptTimeout, "A sent no heartbeat for 10s")
		r.WantCalls("A", "context deadline exceeded after 17s", "returned", "undo A")
	})
}

func TestSilentRollbackIsRetried(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").Fails(errors.New("declined"))
		a.Rollback.Policy.Heartbeat, a.Rollback.Policy.Retries = 10*time.Millisecond, 1
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			<-ctx.Done()
			return ctx.Err()
		}
		wf := r.Sequence(a)
		r.Worker()
		r.WantError(r.Failure(wf.Start()).Rollback.Err, runtime.ErrAttemptTimeout, "UndoA sent no heartbeat for 10ms")
		r.AwaitCall("undo A", 2)
	})
}

func TestCheckpointIsHeartbeatHoweverLongItTakes(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		a.Policy.Heartbeat = time.Second
		a.Do = func(ctx context.Context, _ string) (string, error) {
			for page := range 3 {
				time.Sleep(900 * time.Millisecond)
				if err := runtime.Checkpoint(ctx, page); err != nil {
					return "", err
				}
			}
			return "done", nil
		}
		wf := r.Sequence(a)
		r.Worker().Intercept(func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			time.Sleep(2500 * time.Millisecond)
			return write()
		})
		r.Result(wf.Start())
	})
}

func TestHeartbeatOutsideStepDoesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { runtime.Heartbeat(context.Background()) }); n > 0 {
		t.Errorf("it makes %v allocations", n)
	}
}
