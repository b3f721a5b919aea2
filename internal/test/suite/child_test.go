package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func idempotencyKey(ctx context.Context, _ string) (string, error) {
	return runtime.Step(ctx).IdempotencyKey, nil
}

// sequence declares a workflow that runs the steps in order.
func sequence(r *rig.Rig, name string, steps ...*rig.Step) *rig.Workflow {
	wf := r.Sequence(steps...)
	wf.Name = name
	return wf
}

func TestChildRunsOnWhicheverWorkerHasItAndInheritsMetadata(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Do = func(ctx context.Context, _ string) (string, error) {
			return fmt.Sprint(runtime.Step(ctx).Metadata), nil
		}
		child := sequence(r, "Child", a)
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			return child.Child(ctx, in, runtime.WithMetadata(map[string]string{"own": "2"}))
		})
		parent.Unregistered = true
		r.Worker()
		parent.Unregistered, child.Unregistered = false, true
		r.Worker()
		for _, id := range []string{"short", strings.Repeat("x", 255)} {
			parent.Start(runtime.WithID(id), runtime.WithMetadata(map[string]string{"tenant": "1"}))
			if got := r.Result(id); got != "map[own:2 tenant:1]" {
				t.Errorf("the child's step saw %s", got)
			}
			r.WantHistory(id, "workflow_started", "child_started Child", "child_completed Child", "workflow_completed")
			if instance := r.Describe(r.History(id)[1].Child); instance.Parent != id || instance.Workflow != "Child" {
				t.Errorf("the child is %+v", instance)
			}
		}
	})
}

func TestChildsErrorReachesItsParentAfterItsOwnRollback(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("A").Fails(errBoom))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			_, err := child.Child(ctx, in)
			return fmt.Sprint(errors.Is(err, errBoom)), nil
		})
		r.Worker()
		id := parent.Start()
		if got := r.Result(id); got != "true" || r.Describe(id).Unresolved != nil {
			t.Errorf("the parent matched the error: %s; unresolved: %q", got, r.Describe(id).Unresolved)
		}
		r.WantCalls("A", "undo A")
	})
}

func TestChildWithATakenIDFailsAndLeavesTheOtherInstanceAlone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("A"))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			return child.Child(ctx, in, runtime.WithID("taken"))
		})
		r.Worker()
		r.Result(child.Start(runtime.WithID("taken")))
		r.WantError(r.Failure(parent.Start()), runtime.ErrAlreadyExists, `"taken"`)
		r.Result("taken")
		r.WantCalls("A")
	})
}

func TestChildIsStartedOnceAndHeardOfWhereverTheWorkerCrashes(t *testing.T) {
	for name, at := range map[string]func(storage.Write) bool{
		"after the child's creation": func(w storage.Write) bool { return w.Create && w.ID == "child" },
		"after the child's end":      func(w storage.Write) bool { return w.Final && w.ID == "child" },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				child := sequence(r, "Child", r.Step("A"))
				parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
					return child.Child(ctx, in, runtime.WithID("child"))
				})
				w := r.Worker()
				crashed := crashAfter(r, w, at)
				id := parent.Start()
				crashed()
				r.Worker()
				if got := r.Result(id); got != "A-out" {
					t.Errorf("the result is %q", got)
				}
				r.WantHistory("child", "workflow_started", "step_started A", "step_completed A", "workflow_completed")
			})
		})
	}
}

// crashAfter has the worker hear of no write from the first that matches on, and returns a function that waits for that
// write and then crashes the worker.
func crashAfter(r *rig.Rig, w *rig.Worker, at func(storage.Write) bool) (await func()) {
	var reached atomic.Bool
	w.Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		if reached.Load() {
			return nil, errors.New("cut off")
		}
		results, err := write()
		if err == nil && slices.ContainsFunc(batch, at) {
			reached.Store(true)
			r.Note("crash")
			return nil, errors.New("cut off")
		}
		return results, err
	})
	return func() {
		r.AwaitCall("crash", 1)
		w.Crash()
	}
}

func TestDetachedChildIsNeitherAwaitedNorUndone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		child := sequence(r, "Child", r.Step("A").WaitsAt(gate))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			_, err := child.Child(ctx, in, runtime.Detached(), runtime.WithID("child"))
			return "", errors.Join(err, errBoom)
		})
		r.Worker()
		if failure := r.Failure(parent.Start()); failure.Rollback != nil {
			t.Errorf("the parent was rolled back: %v", failure)
		}
		gate.Open()
		r.Result("child")
		r.WantCalls("A")
	})
}

func TestWithCancelCancelsAChild(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev, child := r.Event("E"), sequence(r, "Child", r.Step("A").WaitsAt(r.Gate()))
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			inner, cancel := runtime.WithCancel(ctx)
			defer cancel()
			runtime.Go(inner, func(ctx runtime.Context) (string, error) { return child.Child(ctx, in, runtime.WithID("child")) })
			return ev.Wait(ctx)
		})
		r.Worker()
		id := parent.Start()
		r.AwaitCall("A", 1)
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		r.Result(id)
		r.WantCalls("A", "undo A")
		if status, unresolved := r.Describe("child").Status, r.Describe(id).Unresolved; status != runtime.StatusCancelled || unresolved != nil {
			t.Errorf("the child is %s, and %q are unresolved", status, unresolved)
		}
	})
}

func TestParentHearsFromTheLastRunOfAChild(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var child *rig.Workflow
		child = r.Workflow("Child", func(ctx runtime.Context, in string) (string, error) {
			if len(in) < 4 {
				return "", child.Continue(ctx, in+"+")
			}
			return in, nil
		})
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) { return child.Child(ctx, in) })
		r.Worker()
		if got := r.Result(parent.Start()); got != "in++" {
			t.Errorf("the result is %q", got)
		}
	})
}

func TestMapKeepsOrderAndLimitAndStopsAtAnError(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		child := r.Workflow("Child", func(_ runtime.Context, in string) (string, error) {
			if in == "!" {
				return "", errBoom
			}
			return strings.ToUpper(in), nil
		})
		r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			out, err := runtime.Map(ctx, strings.Split(in, ""), 3, func(ctx runtime.Context, item string) (string, error) {
				return child.Child(ctx, item)
			})
			return strings.Join(out, ""), err
		})
		r.Worker()
		start := func(in string) string {
			id, err := r.Client().Start(r.Ctx, "Parent", in)
			r.Must(err)
			return id
		}
		id := start("abcdefgh")
		if got, none := r.Result(id), r.Result(start("")); got != "ABCDEFGH" || none != "" {
			t.Errorf("the results are %q and %q", got, none)
		}
		open, most := 0, 0
		for _, line := range rig.Lines(r.History(id)) {
			open += map[string]int{"child_started Child": 1, "child_completed Child": -1}[line]
			most = max(most, open)
		}
		if most != 3 {
			t.Errorf("%d children ran at once", most)
		}

		id = start("!!!abc")
		r.WantError(r.Failure(id), errBoom)
		if lines := rig.Lines(r.History(id)); count(lines, "child_started Child") != 3 || count(lines, "child_errored Child") != 3 {
			t.Errorf("the history is %q", lines)
		}
	})
}
