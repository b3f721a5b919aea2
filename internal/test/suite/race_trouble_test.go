package suite

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// Operators are told that a rollback is failing if an instance is rolling back and its summary has a step's error.
func TestARetriedStepDoesNotPassForTheRollbackOfAnotherBranch(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		busy, declined, undoing := r.Step("Busy").Fails(errors.New("busy")), r.Step("Declined").Fails(errors.New("declined")), r.Gate()
		busy.Policy.Retries, busy.Policy.Delay = 1, time.Minute
		declined.Undo = func(context.Context, string, *string, error) error {
			<-undoing.Opened
			return nil
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return runtime.Race(ctx, declined.Run, func(ctx runtime.Context) (string, error) {
				if err := runtime.Sleep(ctx, time.Second); err != nil {
					return "", err
				}
				return busy.Run(ctx)
			})
		})
		r.Worker()
		wf.Start()
		want := func(status runtime.Status, step string) {
			t.Helper()
			time.Sleep(5 * time.Second)
			page, err := r.Admin().List(r.Ctx, runtime.Filter{}, "", 1)
			r.Must(err)
			if got := page.Instances[0]; got.Status != status || got.Step != step {
				t.Errorf("it is %s at %q, want %s at %q", got.Status, got.Step, status, step)
			}
		}
		want(runtime.StatusRollingBack, "")
		undoing.Open()
		want(runtime.StatusWaiting, "Busy")
	})
}
