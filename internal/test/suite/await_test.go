package suite

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestAwaitMakesALockThatIsTakenInOrder(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		work := r.Plain("Work")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (log string, err error) {
			isLocked := false
			_, err = runtime.Map(ctx, []int{1, 2, 3}, 0, func(ctx runtime.Context, n int) (string, error) {
				if err := runtime.Await(ctx, func() bool { return !isLocked }); err != nil {
					return "", err
				}
				isLocked, log = true, log+fmt.Sprint("(", n)
				defer func() { isLocked, log = false, log+")" }()
				return work.Run(ctx)
			})
			return log, err
		})
		r.Worker()
		if got := r.Result(wf.Start()); got != "(1)(2)(3)" {
			t.Errorf("the lock was held as %s", got)
		}
	})
}

func TestAwaitSeesWhatAnotherAwaitHasChanged(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (log string, err error) {
			turn := 0
			for _, n := range []int{3, 1, 2} {
				runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
					err = runtime.Await(ctx, func() bool { return turn == n })
					turn, log = turn+1, log+fmt.Sprint(n)
					return none, err
				})
			}
			turn = 1
			err = runtime.Await(ctx, func() bool { return turn == 4 })
			return log, err
		})
		r.Worker()
		id := wf.Start()
		if got := r.Result(id); got != "123" {
			t.Errorf("the order was %s", got)
		}
		r.WantHistory(id, "workflow_started", "workflow_completed")
	})
}

func TestAwaitEndsWithItsContext(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		debit := r.Step("Debit")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := debit.Run(ctx)
			return "", errors.Join(err, runtime.Await(ctx, func() bool { return false }))
		})
		wf.Timeout = time.Minute
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrWorkflowTimeout)
		r.WantUndone("Debit")
	})
}

func TestConditionThatWaitsOrPanicsMakesTheInstanceStuck(t *testing.T) {
	for want, misbehave := range map[string]func(runtime.Context){
		"may only look at variables": func(ctx runtime.Context) { _ = runtime.Sleep(ctx, time.Second) },
		"a bug":                      func(runtime.Context) { panic("a bug") },
	} {
		t.Run(want, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					isLate := false
					runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
						defer func() { isLate = true }()
						return none, runtime.Sleep(ctx, time.Second)
					})
					return "", runtime.Await(ctx, func() bool {
						if isLate {
							misbehave(ctx)
						}
						return false
					})
				})
				r.Worker()
				r.WantError(r.AwaitStatus(wf.Start(), runtime.StatusStuck).Err, nil, "await_test.go", want)
			})
		})
	}
}
