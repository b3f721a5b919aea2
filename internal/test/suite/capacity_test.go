package suite

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestPastTheLimitInstancesStayQueuedAndRunOldestFirst(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Plain("A")
		var order []string
		a.Do = func(ctx context.Context, _ string) (string, error) {
			<-gate.Opened
			order = append(order, runtime.Step(ctx).InstanceID)
			return "", nil
		}
		wf := r.Sequence(a)
		r.Worker(runtime.WithMaxInstances(1))
		ids := []string{"first", "z", "y", "x", "w"}
		for _, id := range ids {
			wf.Start(runtime.WithID(id))
			r.AwaitCall("A", 1)
			if r.Source == "" {
				time.Sleep(time.Millisecond) // in virtual time they would be equally old
			}
		}
		for _, id := range ids[1:] {
			if status := r.Describe(id).Status; status != runtime.StatusQueued {
				t.Errorf("%s is %s", id, status)
			}
		}
		gate.Open()
		for _, id := range ids {
			r.Result(id)
		}
		if !slices.Equal(order, ids) {
			t.Errorf("they ran in the order %q", order)
		}
	})
}

func TestAttemptsPastTheLimitWaitWithoutUsingUpTheirTimeout(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		a.Policy.Timeout = 2 * time.Second
		a.Do = func(context.Context, string) (string, error) {
			time.Sleep(time.Second)
			return "", nil
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := runtime.Map(ctx, make([]string, 10), 0, func(ctx runtime.Context, in string) (string, error) { return a.Call(ctx, in) })
			return "", err
		})
		r.Worker(runtime.WithMaxRunningAttempts(3))
		began, took := time.Now(), time.Duration(0)
		for _, id := range []string{wf.Start(), wf.Start(), wf.Start()} {
			r.Result(id)
			took = max(took, timeOf(r, id, "workflow_completed").Sub(began))
		}
		if took != 10*time.Second {
			t.Errorf("30 attempts of a second each, 3 at a time, took %s", took)
		}
	})
}

func TestBusyInstanceDoesNotStarveTheQueue(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var served atomic.Bool
		work := r.Plain("Work")
		work.Do = func(context.Context, string) (string, error) {
			time.Sleep(time.Second)
			return strconv.FormatBool(served.Load()), nil
		}
		busy := r.Workflow("Busy", func(ctx runtime.Context, _ string) (out string, err error) {
			for out != "true" && err == nil {
				out, err = work.Run(ctx)
			}
			return out, err
		})
		quick := r.Workflow("Quick", func(runtime.Context, string) (string, error) { served.Store(true); return "", nil })
		r.Worker(runtime.WithMaxInstances(1))
		id, began := busy.Start(), time.Now()
		if r.Result(quick.Start()); time.Since(began) > 12*time.Second {
			t.Errorf("the queued instance waited for %s", time.Since(began))
		}
		r.Result(id)
	})
}

func TestParentsOnAFullWorkerMakeRoomForTheirChildren(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("A"))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			_, err := child.Child(ctx, in)
			return "", errors.Join(err, errBoom)
		})
		r.Worker(runtime.WithMaxInstances(1), runtime.WithMaxRunningAttempts(1))
		for _, id := range []string{parent.Start(), parent.Start()} {
			r.AwaitFailure(id)
		}
		r.WantUndone("A", "A")
	})
}
