package suite

import (
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// The worker learns of another process's message by polling, and so usually after a timeout that follows closely on it.
func TestTimeoutYieldsToAnEventThatWasAcknowledgedBeforeIt(t *testing.T) {
	const limit = 1500 * time.Millisecond // short enough for the instance to stay in memory
	for name, declare := range map[string]func(*rig.Rig, *rig.Event) *rig.Workflow{
		"a wait's timeout": func(r *rig.Rig, paid *rig.Event) *rig.Workflow {
			return r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return paid.Wait(ctx, runtime.Timeout(limit)) })
		},
		"a timer": func(r *rig.Rig, paid *rig.Event) *rig.Workflow {
			race := func(ctx runtime.Context, _ string) (string, error) {
				wait := runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return paid.Wait(ctx) })
				timer := runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return "", runtime.Sleep(ctx, limit) })
				if first, err := runtime.First(ctx, wait, timer); err != nil || first == 1 {
					return "", errBoom
				}
				return wait.Get(ctx)
			}
			return r.Workflow("W", race)
		},
		"the workflow's timeout": func(r *rig.Rig, paid *rig.Event) *rig.Workflow {
			wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return paid.Wait(ctx) })
			wf.Timeout = limit
			return wf
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				wf := declare(r, r.Event("Paid"))
				r.Worker()
				outside := runtime.NewClient(r.Store())

				early := wf.Start()
				time.Sleep(limit - time.Microsecond)
				r.Must(outside.Send(r.Ctx, early, "Paid", "in time"))
				if got := r.Result(early); got != "in time" {
					t.Errorf("the result is %q", got)
				}

				late := wf.Start()
				time.Sleep(limit + time.Microsecond)
				_ = outside.Send(r.Ctx, late, "Paid", "too late") // the instance may have ended
				r.AwaitFailure(late)
			})
		})
	}
}

func TestCancellationWithinACoolingOffPeriodIsRefunded(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = charge.Run(ctx)
			if err := runtime.Sleep(ctx, 1100*time.Millisecond); err != nil {
				return "", err
			}
			runtime.Commit(ctx)
			return "", runtime.Sleep(ctx, time.Hour)
		})
		r.Worker()
		id := wf.Start()
		time.Sleep(1100*time.Millisecond - time.Microsecond)
		r.Must(runtime.NewClient(r.Store()).Cancel(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantUndone("Charge")
	})
}
