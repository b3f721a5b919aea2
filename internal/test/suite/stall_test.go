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

// slowWrites makes each of a worker's writes take this long.
func slowWrites(w *rig.Worker, delay time.Duration) {
	w.Intercept(func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		time.Sleep(delay)
		return write()
	})
}

func TestWaitingForACheckpointDoesNotUseUpAnAttemptsTimeout(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		checkpoints := func(ctx context.Context) error {
			for n := range 2 {
				time.Sleep(2 * time.Second)
				if err := runtime.Checkpoint(ctx, n); err != nil {
					return err
				}
			}
			if deadline, _ := ctx.Deadline(); time.Until(deadline) != time.Second {
				t.Errorf("the context has %s left of 5s, after 4s of work", time.Until(deadline))
			}
			return ctx.Err()
		}
		a := r.Step("A")
		a.Policy.Timeout, a.Rollback.Policy.Timeout = 5*time.Second, 5*time.Second
		a.Do = func(ctx context.Context, _ string) (string, error) { return "", checkpoints(ctx) }
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error { return checkpoints(ctx) }
		wf := r.Sequence(a, r.Plain("B").Fails(errBoom))
		slowWrites(r.Worker(), 6*time.Second)
		id := wf.Start()
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantError(r.Failure(id), errBoom)
		r.WantCalls("A", "B", "undo A")
	})
}

func TestAttemptThatCheckpointsStillTimesOutOnItsOwnWork(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		a.Policy.Timeout = 5 * time.Second
		a.Do = func(ctx context.Context, _ string) (string, error) {
			began := time.Now()
			derived, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			r.Must(runtime.Checkpoint(ctx, 1))
			<-derived.Done()
			if took := time.Since(began); took != 11*time.Second {
				t.Errorf("it was cancelled after %s, of which it waited 6s for the store", took)
			}
			for _, c := range []context.Context{ctx, derived} {
				if !errors.Is(c.Err(), context.DeadlineExceeded) || !errors.Is(context.Cause(c), runtime.ErrAttemptTimeout) {
					t.Errorf("the error is %v, and the cause %v", c.Err(), context.Cause(c))
				}
			}
			return "", ctx.Err()
		}
		wf := r.Sequence(a)
		slowWrites(r.Worker(), 6*time.Second)
		r.WantError(r.Failure(wf.Start()), runtime.ErrAttemptTimeout)
	})
}

func TestWorkerIsReadyOnlyWhileItGetsThroughToItsStore(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		r.WantError(runtime.NewWorker(r.Store()).Ready(), nil, "not running")
		w := r.Worker()
		time.Sleep(time.Minute)
		r.Must(w.Ready())

		slowWrites(w, 8*time.Second)
		_, err := runtime.NewClient(r.Store()).Start(r.Ctx, wf.Name, "", runtime.WithID("a"))
		r.Must(err)
		time.Sleep(4 * time.Second)
		r.Must(w.Ready())
		time.Sleep(2 * time.Second)
		r.WantError(w.Ready(), nil, "cannot write", "has not answered")
		r.Result("a")
		r.Must(w.Ready())

		w.Partition()
		time.Sleep(6 * time.Second)
		r.WantError(w.Ready(), nil, "cannot look for work", "the network is down")
		time.Sleep(time.Minute)
		r.WantError(w.Ready(), nil, "no lease")
		w.Stop()
		r.WantError(w.Ready(), nil, "not running")
	})
}
