package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// diamond declares a workflow that runs First, then n steps side by side, then Last, which fails.
func diamond(r *rig.Rig, n int) (wf *rig.Workflow, middle []*rig.Step, all []*rig.Step) {
	first, last := r.Step("First"), r.Step("Last").Fails(errBoom)
	for i := range n {
		middle = append(middle, r.Step(fmt.Sprint("M", i)))
	}
	wf = r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		_, _ = first.Run(ctx)
		_, _ = runtime.Map(ctx, middle, 0, func(ctx runtime.Context, s *rig.Step) (string, error) { return s.Run(ctx) })
		return last.Run(ctx)
	})
	wf.ParallelRollback = true
	return wf, middle, append([]*rig.Step{first, last}, middle...)
}

func TestOverlappingStepsAreUndoneSideBySideBetweenTheirNeighbours(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf, middle, all := diamond(r, 8)
		for _, s := range all {
			s.Undo = func(context.Context, string, *string, error) error {
				time.Sleep(time.Second)
				return nil
			}
		}
		r.Worker()
		id := wf.Start()
		r.AwaitFailure(id)
		want := map[string]time.Duration{"rollback_step_completed Last": 1, "rollback_step_started First": 2, "rollback_completed": 3}
		for _, s := range middle {
			want["rollback_step_started "+s.Name], want["rollback_step_completed "+s.Name] = 1, 2
		}
		for line, seconds := range want {
			if got := timeOf(r, id, line).Sub(timeOf(r, id, "rollback_started")); got != seconds*time.Second {
				t.Errorf("%s came %s into the rollback, want %ds", line, got, seconds)
			}
		}
	})
}

func TestParallelRollbackGoesOnAfterACrash(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf, middle, _ := diamond(r, 3)
		restore := []func(){hangUndo(middle[0]), hangUndo(middle[2])}
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("undo M0", 1)
		r.AwaitCall("undo M2", 1)
		r.AwaitEvent(id, "rollback_step_completed M1")
		w.Crash()
		restore[0]()
		restore[1]()
		r.Worker()
		wantOutcome(r, id, runtime.OutcomeComplete)
		calls := r.Calls()
		if count(calls, "undo M0") != 2 || count(calls, "undo M1") != 1 || count(calls, "undo M2") != 2 ||
			calls[5] != "undo Last" || slices.Index(calls, "undo First") != len(calls)-1 {
			t.Errorf("calls: %q", calls)
		}
	})
}

func TestWhenABranchFailsRunningHandlersFinishAndNoNewOneStarts(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf, middle, _ := diamond(r, 2)
		mend := breakUndo(middle[0])
		middle[1].Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			<-gate.Opened
			return ctx.Err()
		}
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "rollback_step_errored M0")
		gate.Open()
		rollback, lines := wantOutcome(r, id, runtime.OutcomeFailed), rig.Lines(r.History(id))
		if rollback.Step != "M0" || !slices.Contains(lines, "rollback_step_completed M1") || slices.Contains(lines, "rollback_step_started First") {
			t.Errorf("the history is %q", lines)
		}
		mend()
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		if calls := r.Calls(); !slices.Equal(calls[len(calls)-2:], []string{"undo M0", "undo First"}) {
			t.Errorf("calls: %q", calls)
		}
	})
}

func TestLongStepIsUndoneBesideTheChainThatItOverlapped(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		forward, backward := r.Gate(), r.Gate()
		long, a, b := r.Step("Long").WaitsAt(forward), r.Step("A"), r.Step("B")
		b.Undo = func(context.Context, string, *string, error) error {
			<-backward.Opened
			return nil
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			f := runtime.Go(ctx, long.Run)
			_, _ = rig.InOrder(ctx, a, b)
			return "", errors.Join(runtime.All(ctx, f), errBoom)
		})
		wf.ParallelRollback = true
		r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "step_completed B")
		forward.Open()
		r.AwaitEvent(id, "rollback_step_completed Long")
		if lines := rig.Lines(r.History(id)); slices.Contains(lines, "rollback_step_started A") {
			r.T.Errorf("A did not wait for B: %q", lines)
		}
		backward.Open()
		wantOutcome(r, id, runtime.OutcomeComplete)
	})
}
