package suite

import (
	"slices"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// stopInSecondStep leaves an instance that has completed A and started B, with no worker.
func stopInSecondStep(r *rig.Rig) (id string, wf *rig.Workflow, a, b *rig.Step) {
	gate := r.Gate()
	a, b = r.Step("A"), r.Step("B").WaitsAt(gate)
	wf = r.Sequence(a, b)
	w := r.Worker()
	id = wf.Start()
	r.AwaitCall("B", 1)
	w.Stop()
	gate.Open()
	return id, wf, a, b
}

func TestCodeThatDoesNotMatchItsHistoryIsStuckAndHeals(t *testing.T) {
	type code = func(ctx runtime.Context, a, other *rig.Step) (string, error)
	for name, c := range map[string]struct {
		code code
		says []string
	}{
		"another step": {
			func(ctx runtime.Context, a, other *rig.Step) (string, error) { return rig.InOrder(ctx, a, other) },
			[]string{"has the step B as call 2", "has the step Other there, at code.go:"},
		},
		"early return": {
			func(ctx runtime.Context, a, _ *rig.Step) (string, error) { return a.Run(ctx) },
			[]string{"has the step B as call 2", "returns after the step A"},
		},
		"early error": {
			func(runtime.Context, *rig.Step, *rig.Step) (string, error) { return "", errBoom },
			[]string{"has the step A as call 1", "returns after its start"},
		},
		"panic": {
			func(runtime.Context, *rig.Step, *rig.Step) (string, error) { panic("ouch") },
			[]string{"panicked at stuck_test.go:", "ouch"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				id, wf, a, _ := stopInSecondStep(r)
				good, other := wf.Func, r.Step("Other")
				wf.Func = func(ctx runtime.Context, _ string) (string, error) { return c.code(ctx, a, other) }
				bad := r.Worker()
				r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, c.says...)
				bad.Stop()

				wf.Func = good
				r.Worker()
				r.Result(id)
				r.WantCalls("A", "B", "B")
				r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "step_started B",
					"workflow_stuck", "workflow_recovered", "step_completed B", "workflow_completed")
			})
		})
	}
}

func TestPanicKeepsTheResultBeforeItAndDiscardsItsOwnTurn(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, wrong, b := r.Step("A"), r.Step("Wrong"), r.Step("B")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			runtime.Go(ctx, wrong.Run)
			panic("ouch")
		})
		bad := r.Worker()
		id := wf.Start()
		r.AwaitStatus(id, runtime.StatusStuck)
		bad.Stop()
		wf.Func = func(ctx runtime.Context, _ string) (string, error) { return rig.InOrder(ctx, a, b) }
		r.Worker()
		r.Must(r.Admin().Resume(r.Ctx, id))
		r.Result(id)
		r.WantCalls("A", "B")
	})
}

func TestCancelRollsBackAStuckInstanceWithoutItsCode(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id, wf, _, _ := stopInSecondStep(r)
		wf.Func = func(runtime.Context, string) (string, error) { panic("ouch") }
		r.Worker()
		r.AwaitStatus(id, runtime.StatusStuck)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("A", "B", "undo B", "undo A")
		if lines := rig.Lines(r.History(id)); !slices.Contains(lines, "code_abandoned") {
			t.Errorf("the history is %q", lines)
		}
	})
}

// touchy is an error that cannot be compared with others.
type touchy struct{}

func (touchy) Error() string { return "touchy" }
func (touchy) Is(error) bool { panic("ouch") }

func TestErrorWhoseMethodPanicsStillRollsBack(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a := r.Step("A").WaitsAt(r.Gate())
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = a.Run(ctx)
			return "", touchy{}
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("A", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled, "touchy")
		r.WantUndone("A")
	})
}
