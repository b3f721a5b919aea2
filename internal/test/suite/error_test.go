package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

var errCardDeclined = errors.New("the card was declined")

type gatewayError struct{ status int }

func (e *gatewayError) Error() string { return "the gateway refused" }

func (e *gatewayError) Is(target error) bool {
	return target == errCardDeclined && e.status == 402 || target == runtime.ErrNotFound && e.status == 404
}

func TestWhatAnIsMethodMatchesInAStepItMatchesEverywhere(t *testing.T) {
	answers := func(err error) string {
		return fmt.Sprint(errors.Is(err, errCardDeclined), errors.Is(err, runtime.ErrNotFound), errors.Is(err, errBoom))
	}
	for _, status := range []int{402, 404, 500} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				original := fmt.Errorf("charging: %w", &gatewayError{status})
				want := answers(original)
				check := func(where string, err error) {
					if got := answers(err); got != want {
						t.Errorf("%s the answers are %s, and in the step %s", where, got, want)
					}
				}
				gate := r.Gate()
				charge, pause := r.Step("Charge").Fails(original), r.Plain("Pause").WaitsAt(gate)
				charge.Undo = func(ctx context.Context, _ string, _ *string, cause error) error {
					check("for the rollback's cause", cause)
					check("for Forward.Err", runtime.Step(ctx).Forward.Err)
					return nil
				}
				child := r.Workflow("Child", func(ctx runtime.Context, _ string) (string, error) {
					_, failure := charge.Run(ctx)
					check("in the workflow", failure)
					if _, err := pause.Run(ctx); err != nil {
						return "", err
					}
					return "", fmt.Errorf("paying: %w", failure)
				})
				parent := r.Workflow("Parent", func(ctx runtime.Context, _ string) (string, error) {
					_, err := child.Child(ctx, "in")
					check("in the parent", err)
					return "", err
				})
				first := r.Worker()
				id := parent.Start()
				r.AwaitCall("Pause", 1)
				first.Crash()
				gate.Open()
				r.Worker()
				check("in the client", r.Failure(id))
				r.WantUndone("Charge")
			})
		})
	}
}
