package suite

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestShutdownInMidStepRefundsNobody(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		a, b, cleanUp := r.Step("A"), r.Step("B").WaitsAt(gate), r.Step("CleanUp")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (out string, err error) {
			finished := false
			defer func() {
				if _ = recover(); !finished {
					_, _ = cleanUp.Run(ctx)
					err = errBoom
				}
			}()
			out, err = rig.InOrder(ctx, a, b)
			finished = true
			return out, err
		})
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("B", 1)
		w.Stop()
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "step_started B")
		gate.Open()
		r.Worker()
		r.Result(id)
		r.WantCalls("A", "B", "B")
	})
}

func TestDrainLetsAnAttemptFinishAndStartsNoOther(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := r.Sequence(r.Step("A").WaitsAt(gate), r.Step("B"))
		w := runtime.NewWorker(r.Store(), runtime.WithDrain(time.Minute))
		r.Register(w)
		ctx, stop := context.WithCancel(r.Ctx)
		stopped := make(chan error)
		id := wf.Start()
		go func() { stopped <- w.Run(ctx) }()
		r.AwaitCall("A", 1)
		stop()
		gate.Open()
		r.Must(<-stopped)
		r.WantCalls("A")
		r.Worker() // which need not wait for a lease to end
		r.Result(id)
		r.WantCalls("A", "B")
	})
}

func TestShutdownDoesNotWaitForAnIdleInstance(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", runtime.Sleep(ctx, time.Second) })
		w := r.Worker(runtime.WithDrain(time.Minute))
		wf.Start()
		time.Sleep(time.Second / 2)
		began := time.Now()
		if w.Stop(); time.Since(began) > 0 {
			t.Errorf("the shutdown took %s", time.Since(began))
		}
	})
}

func TestShutdownGivesUpOnAnAttemptThatIgnoresItsContext(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		gate, deaf := r.Gate(), r.Step("A")
		defer gate.Open()
		deaf.Do = func(context.Context, string) (string, error) {
			<-gate.Opened
			return "", nil
		}
		wf := r.Sequence(deaf)
		w := r.Worker(runtime.WithDrain(5 * time.Second))
		wf.Start()
		r.AwaitCall("A", 1)
		began := time.Now()
		if w.Stop(); time.Since(began) != 11*time.Second {
			t.Errorf("the shutdown took %s, want twice the drain period and a second", time.Since(began))
		}
	})
}

func TestDatabaseErrorsAndLostRepliesLeaveNoTrace(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Sequence(r.Step("A"), r.Step("B"))
		var n atomic.Int32
		r.Worker().Intercept(func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			switch n.Add(1) % 3 {
			case 1:
				return nil, errors.New("connection refused")
			case 2:
				_, err := write()
				return nil, errors.Join(err, errors.New("the reply was lost"))
			}
			return write()
		})
		id, err := runtime.NewClient(r.Store()).Start(r.Ctx, "W", "")
		r.Must(err)
		r.Result(id)
		r.WantCalls("A", "B")
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "step_started B", "step_completed B", "workflow_completed")
	})
}

func TestWorkerThatLostAnInstanceWritesNothingMore(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Step("A")
		a.Do = func(context.Context, string) (string, error) {
			<-gate.Opened
			return "", errBoom
		}
		wf := r.Sequence(a, r.Step("B").WaitsAt(r.Gate()))
		frozen := r.Worker(runtime.WithMaxInstances(1))
		id := wf.Start()
		r.AwaitCall("A", 1)
		frozen.Intercept(func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			results, err := write()
			r.Note("fenced: %v", err == nil && results[0].Status == storage.Fenced)
			return results, err
		})
		frozen.Expire()
		a.Do = func(context.Context, string) (string, error) { return "", nil }
		r.Worker()
		r.AwaitCall("B", 1)
		gate.Open()
		r.AwaitCall("fenced: true", 1)
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "step_started B")
	})
}

func TestWorkerCancelsItsAttemptsWhenItsLeaseIsGoneAndTakesANewOne(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Step("A")
		wait := a.WaitsAt(gate).Do
		a.Do = func(ctx context.Context, in string) (string, error) {
			defer r.Note("returned")
			return wait(ctx, in)
		}
		wf := r.Sequence(a)
		w := r.Worker(runtime.WithLease(2*time.Second), runtime.WithMaxInstances(1))
		id := wf.Start()
		r.AwaitCall("A", 1)
		w.Expire()
		r.AwaitCall("returned", 1)
		gate.Open()
		r.Result(id)
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "workflow_completed")
	})
}

func TestWorkersShareAStoreAndClaimOnlyWhatTheyHave(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return a.Call(ctx, ctx.InstanceID()) })
		foreign := r.Workflow("Foreign", wf.Func)
		foreign.Unregistered = true
		unclaimed := foreign.Start()
		const n = 40
		for i := range n {
			wf.Start(runtime.WithID(strconv.Itoa(i)))
		}
		for range 3 {
			r.Worker(runtime.WithMaxInstances(4))
		}
		for i := range n {
			r.Result(strconv.Itoa(i))
		}
		r.WantCalls(slices.Repeat([]string{"A"}, n)...)
		if rows, err := r.DB().Get(r.Ctx, []string{unclaimed}); err != nil || rows[0].Epoch != 0 || rows[0].Status != storage.Queued {
			t.Errorf("the instance of a workflow that no worker has is %+v (%v)", rows, err)
		}
	})
}

func TestRunRefusesWrongOptionsASecondRunAndAClosedStore(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Sequence()
		r.WantError(runtime.NewWorker(r.Store(), runtime.WithLease(0)).Run(r.Ctx), nil, "WithLease(0s)")
		r.WantError(runtime.NewWorker(r.Store(), runtime.WithPollInterval(0)).Run(r.Ctx), nil, "WithPollInterval(0s)")
		r.WantError(runtime.NewWorker(r.Store(), runtime.WithPollInterval(time.Minute)).Run(r.Ctx), nil, "WithPollInterval(1m0s)")
		r.WantError(runtime.NewWorker(r.Store(), runtime.WithMaxMemory(512)).Run(r.Ctx), nil, "WithMaxMemory(512)", "in bytes")
		r.WantError(runtime.NewWorker(r.Store(), runtime.WithMaxInstances(0)).Run(r.Ctx), nil, "WithMaxInstances(0)")
		w := r.Worker()
		r.WantError(w.Run(r.Ctx), nil, "already running")
		func() {
			defer func() {
				if p := recover(); p != "saga: the workflow W is registered twice on one worker" {
					t.Errorf("registering twice: %v", p)
				}
			}()
			r.Register(w.Worker)
		}()
		w.Stop()
		r.Must(r.DB().Close())
		r.WantError(runtime.NewWorker(r.Store()).Run(r.Ctx), nil, "closed")
	})
}

func TestCutOffWorkerCancelsItsAttemptBeforeItsLeaseEndsAndAnotherTakesOverSoonAfter(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		const lease = 15 * time.Second
		a, began := r.Step("A"), time.Now()
		cancelledAfter := make(chan time.Duration, 1)
		a.Do = func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			cancelledAfter <- time.Since(began)
			return "", ctx.Err()
		}
		wf := r.Sequence(a)
		w := r.Worker(runtime.WithLease(lease))
		id := wf.Start()
		r.AwaitCall("A", 1)
		w.Partition()
		a.Do = idempotencyKey
		r.Worker()
		r.Result(id)
		cancelled, moved := <-cancelledAfter, timeOf(r, id, "step_completed A").Sub(began)
		if cancelled < lease/2 || cancelled >= lease || moved < lease || moved > lease+3*time.Second {
			t.Errorf("the attempt was cancelled after %s, and ran elsewhere after %s", cancelled, moved)
		}
	})
}
