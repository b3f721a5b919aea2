package effects

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Call is one rollback that an undo would run.
type Call struct {
	Run *instance.Run
	Op  int
}

// PlanUndo returns the rollbacks that an order would run, in order, with those of each child in that child's place. The order is to
// undo one op of the run, or with 0 all of it.
func (f Family) PlanUndo(ctx context.Context, run *instance.Run, op int) ([]Call, error) {
	ops, err := run.State.PlanUndo(op)
	if err != nil {
		return nil, object("%v", err)
	}
	if run.State.UndoesResult(ops) {
		if err := f.checkAncestors(ctx, run.State.Start); err != nil {
			return nil, err
		}
	}
	return f.expand(ctx, run, ops)
}

// checkAncestors goes up for as long as each has completed, since its own parent has then taken it for a success in turn.
func (f Family) checkAncestors(ctx context.Context, start *history.Event) error {
	for start.Instance != "" && !start.Flags.Has(history.Detached) {
		parent, err := instance.ReadCurrent(ctx, f.Store, start.Instance, nil)
		switch {
		case parent == nil:
			return err
		case parent.State == nil:
			return object("the history of its ancestor %q cannot be read, so nothing says whether that relies on it", parent.ID)
		case !parent.State.ReliesOn(start):
			return nil
		case !parent.Status.Ended():
			return object("its ancestor %q is %s, and relies on it; cancel that instead", parent.ID, parent.Status)
		case parent.Status != storage.Complete:
			return nil
		}
		start = parent.State.Start
	}
	return nil
}

func (f Family) expand(ctx context.Context, run *instance.Run, ops []int) (calls []Call, err error) {
	children := map[int]engine.Trace{}
	for _, t := range run.State.Traces() {
		if t.Child != "" {
			children[t.Op] = t
		}
	}
	for _, op := range ops {
		more := []Call{{run, op}}
		if t, isChild := children[op]; isChild {
			if more, err = f.expandChild(ctx, &t); err != nil {
				return nil, err
			}
		}
		calls = append(calls, more...)
	}
	return calls, nil
}

func (f Family) expandChild(ctx context.Context, t *engine.Trace) ([]Call, error) {
	run, isOwn, err := f.child(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case !isOwn && !t.WasCreated: // its parent was terminated first
		return nil, nil
	case run == nil:
		return nil, object("the child %q has been deleted, so its steps cannot be undone", t.Child)
	case !isOwn:
		return nil, object("the id of the child %q has been reused, so its steps cannot be undone", t.Child)
	case !run.Status.Ended():
		return nil, object("the child %q is %s", t.Child, run.Status)
	case run.Status == storage.Terminated && !run.IsAtRest():
		return nil, &Objection{Reason: fmt.Sprintf("no worker has finished with the child %q yet", t.Child), IsPassing: true}
	}
	ops, err := run.State.OnRequest()
	if err != nil {
		return nil, object("the child %q cannot be undone: %v", t.Child, err)
	}
	return f.expand(ctx, run, ops)
}
