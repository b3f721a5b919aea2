package suite

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// around declares a workflow that runs a step, a child with its name as its id, and another step.
func around(r *rig.Rig, name string, before *rig.Step, child *rig.Workflow, after *rig.Step) *rig.Workflow {
	return r.Workflow(name, func(ctx runtime.Context, in string) (string, error) {
		if _, err := before.Run(ctx); err != nil {
			return "", err
		}
		if _, err := child.Child(ctx, in, runtime.WithID(child.Name)); err != nil {
			return "", err
		}
		return after.Run(ctx)
	})
}

func TestFailingParentUndoesCompletedChildrenToAnyDepthThroughACrash(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		g1, g2 := r.Step("G1"), r.Step("G2")
		g2.Undo = func(_ context.Context, _ string, _ *string, cause error) error {
			if !errors.Is(cause, errBoom) {
				t.Errorf("the grandchild's handler got the cause %v", cause)
			}
			return nil
		}
		restore := hangUndo(g1)
		child := around(r, "Child", r.Step("C1"), sequence(r, "Grandchild", g1, g2), r.Step("C2"))
		parent := around(r, "Parent", r.Step("P1"), child, r.Step("P2").Fails(errBoom))
		w := r.Worker()
		id := parent.Start()
		r.AwaitCall("undo G1", 1)
		w.Crash()
		restore()
		r.Worker()
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("P2", "C2", "G2", "G1", "G1", "C1", "P1")
		for _, id := range []string{"Child", "Grandchild"} {
			if instance := r.Describe(id); instance.Status != runtime.StatusCancelled || instance.Rollback.Outcome != runtime.OutcomeComplete {
				t.Errorf("%s is %+v", id, instance)
			}
		}
	})
}

func TestUndoCancelsARunningChild(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		parent := around(r, "Parent", r.Step("P1"), sequence(r, "Child", r.Step("A"), r.Step("B").WaitsAt(r.Gate())), r.Step("P2"))
		r.Worker()
		id := parent.Start()
		r.AwaitCall("B", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantCalls("P1", "A", "B", "undo B", "undo A", "undo P1")
		r.WantError(r.Failure("Child"), runtime.ErrCancelled)
	})
}

func TestChildUndoneBeforeItsCreationNeverStartsThoughTheCreationLandsLate(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		parent := around(r, "Parent", r.Step("P1"), sequence(r, "Child", r.Step("A")), r.Step("P2"))
		w := r.Worker()
		late := make(chan storage.Write, 1)
		var once sync.Once
		w.Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			if batch[0].ID != "Child" {
				return write()
			}
			once.Do(func() { late <- batch[0] })
			return nil, errors.New("no reply")
		})
		id := parent.Start()
		creation := <-late
		w.Crash()
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.Worker()
		wantOutcome(r, id, runtime.OutcomeComplete)
		if results, err := r.DB().Write(r.Ctx, []storage.Write{creation}); err != nil || results[0].Status == storage.Applied {
			t.Errorf("the late creation: %+v, %v", results, err)
		}
		r.WantError(r.Failure("Child"), runtime.ErrCancelled)
		r.WantCalls("P1", "undo P1")
	})
}

func TestChildUndoneWhileItIsQueuedRunsNothing(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		child := sequence(r, "Child", r.Step("A"))
		parent := around(r, "Parent", r.Step("P1"), child, r.Step("P2"))
		child.Unregistered = true
		r.Worker()
		id := parent.Start()
		r.AwaitStatus("Child", runtime.StatusQueued)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.Until("the undo to reach the child", func() bool {
			rows, err := r.DB().Get(r.Ctx, []string{"Child"})
			return err == nil && rows[0].InboxSent > 0
		})
		child.Unregistered = false
		r.Worker()
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantCalls("P1", "undo P1")
	})
}

func TestChildsFailedRollbackFailsItsParentsAndIsRetriedFromThere(t *testing.T) {
	for name, childFails := range map[string]bool{"completed child": false, "failed child": true} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				a := r.Step("A")
				if childFails {
					a.Fails(errBoom)
				}
				mend := breakUndo(a)
				parent := around(r, "Parent", r.Step("P1"), sequence(r, "Child", a), r.Plain("P2").Fails(errBoom))
				r.Worker()
				id := parent.Start()
				rollback := wantOutcome(r, id, runtime.OutcomeFailed)
				if r.WantError(rollback.Err, errUndo, `in the child "Child", the rollback of A`); rollback.Step != "Child" {
					t.Errorf("the rollback is %+v", rollback)
				}
				r.Must(r.Admin().RetryRollback(r.Ctx, id))
				wantOutcome(r, id, runtime.OutcomeFailed)
				mend()
				r.Must(r.Admin().RetryRollback(r.Ctx, id))
				wantOutcome(r, id, runtime.OutcomeComplete)
				wantOutcome(r, "Child", runtime.OutcomeComplete)
				r.WantUndone("A", "A", "A", "P1")
			})
		})
	}
}

func TestTerminatedOrDeletedChildFailsItsParentsRollback(t *testing.T) {
	for _, how := range []string{"stopped with no rollback", "has been deleted"} {
		t.Run(how, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				gate := r.Gate()
				a, p2 := r.Step("A"), r.Plain("P2").WaitsAt(r.Gate())
				if how != "has been deleted" {
					a.WaitsAt(gate)
				}
				parent := around(r, "Parent", r.Step("P1"), sequence(r, "Child", a), p2)
				r.Worker()
				id := parent.Start()
				if r.AwaitCall("A", 1); how == "has been deleted" {
					r.AwaitCall("P2", 1)
					r.Must(errors.Join(r.Admin().Delete(r.Ctx, "Child", runtime.Force()), r.Client().Cancel(r.Ctx, id)))
				} else {
					r.Must(r.Admin().Terminate(r.Ctx, "Child"))
				}
				r.WantError(wantOutcome(r, id, runtime.OutcomeFailed).Err, nil, how)
				r.Must(r.Admin().SkipRollback(r.Ctx, id, "by hand"))
				wantOutcome(r, id, runtime.OutcomeComplete)
				r.WantUndone("P1")
			})
		})
	}
}

func TestWhatAChildCommittedStaysDone(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a := r.Step("A")
		child := r.Workflow("Child", func(ctx runtime.Context, _ string) (string, error) {
			defer runtime.Commit(ctx)
			return a.Run(ctx)
		})
		parent := around(r, "Parent", r.Step("P1"), child, r.Plain("P2").Fails(errBoom))
		r.Worker()
		wantOutcome(r, parent.Start(), runtime.OutcomeComplete)
		r.WantUndone("P1")
		r.Result("Child")
	})
}

func TestFailingParentStopsARunningChildAtOnceAndUndoesItInItsTurn(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, later := r.Gate(), r.Step("Later")
		mend := breakUndo(later)
		grandchild := sequence(r, "Grandchild", r.Step("G1").WaitsAt(r.Gate()), r.Step("G2"))
		child, trigger := around(r, "Child", r.Step("C1"), grandchild, r.Step("C2")), r.Plain("Trigger").WaitsAt(gate)
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return child.Child(ctx, in, runtime.WithID("Child")) })
			_, _ = rig.InOrder(ctx, later, trigger)
			return "", errBoom
		})
		w := r.Worker()
		id := parent.Start()
		r.AwaitCall("G1", 1)
		gate.Open()
		wantOutcome(r, id, runtime.OutcomeFailed)
		r.AwaitEvent("Grandchild", "step_errored G1")
		r.AwaitParked("Child")
		r.AwaitParked("Grandchild")
		r.WantUndone("Later")

		w.Crash()
		mend()
		r.Worker()
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("Later", "Later", "G1", "C1")
	})
}

func TestCancelLetsAStoppedChildRollBackWithoutItsParent(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		child, ev := sequence(r, "Child", r.Step("A").WaitsAt(r.Gate())), r.Event("E")
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			_, _ = child.Child(ctx, in, runtime.WithID("Child"))
			return ev.Wait(runtime.WithoutCancel(ctx))
		})
		r.Worker()
		id := parent.Start()
		r.AwaitCall("A", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.AwaitStatus("Child", runtime.StatusRollingBack)
		r.AwaitParked("Child")
		r.WantUndone()
		r.Must(r.Client().Cancel(r.Ctx, "Child"))
		wantOutcome(r, "Child", runtime.OutcomeComplete)
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		wantOutcome(r, id, runtime.OutcomeComplete)
		r.WantUndone("A")
	})
}
