package effects

import (
	"context"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// CheckRestart says why an ended run must not be followed by next, which engine.Restart has made of it. Force overrules every
// objection but one: the result of a child that was undone is never used again.
func (f Family) CheckRestart(ctx context.Context, old *instance.Run, next *engine.State, isForced bool) (err error) {
	for _, t := range old.State.Traces() {
		switch fate, isCarried := next.Carries(&t); {
		case isCarried:
			err = f.checkReused(ctx, &t, fate, isForced)
		case !isForced:
			err = f.checkRepeated(ctx, old.ID, &t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkReused is for what the new run takes over. fate is the one that it has there.
func (f Family) checkReused(ctx context.Context, t *engine.Trace, fate engine.Fate, isForced bool) error {
	if fate == engine.Undoing && !isForced {
		return object("the compensation of %s would run again, under a new idempotency key; force the restart if it has had no effect", t.Name)
	}
	if fate != engine.Kept && fate != engine.Committed {
		return nil
	}
	if t.Fate == engine.Skipped && !isForced {
		return object("an operator has taken over %s, and may have undone it by hand; force the restart if its result still holds", t.Name)
	}
	if t.Fate == engine.Skipped {
		return f.checkNothingUndone(ctx, t)
	}
	return f.checkResultHolds(ctx, t, isForced)
}

// checkNothingUndone is for a child whose rollback was skipped. Force vouches for what that has left, and not for what it has undone.
func (f Family) checkNothingUndone(ctx context.Context, t *engine.Trace) error {
	if t.Child == "" || !t.HasSucceeded {
		return nil
	}
	run, isOwn, err := f.child(ctx, t)
	if !isOwn {
		return err
	}
	if !run.Status.Ended() || run.State.HasRolledBackAResult() {
		return object("the child %q has been undone in part, so its result cannot be used again; restart from there", t.Child)
	}
	for _, inner := range run.State.Traces() {
		if inner.Stands {
			if err := f.checkNothingUndone(ctx, &inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkResultHolds says why the result of a child cannot be used again. That rests on the results of its own children too.
func (f Family) checkResultHolds(ctx context.Context, t *engine.Trace, isForced bool) error {
	if t.Child == "" || !t.HasSucceeded {
		return nil
	}
	run, isOwn, err := f.child(ctx, t)
	switch {
	case err != nil:
		return err
	case isOwn && (run.Status != storage.Complete || run.State.HasUndoneResult()):
		return object("the child %q has been undone or restarted since, so its result cannot be used again; restart from there", t.Child)
	case !isForced && (!isOwn || run.State.Start.Flags.Has(history.Restarted)):
		return object("the child %q has been deleted, replaced or restarted since, so nothing says whether it was undone first; "+
			"force the restart if its result still holds", t.Child)
	case !isOwn:
		return nil
	}
	for _, inner := range run.State.Traces() {
		if inner.Fate == engine.Kept || inner.Fate == engine.Committed {
			if err := f.checkResultHolds(ctx, &inner, isForced); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRepeated is for what the new run will do again.
func (f Family) checkRepeated(ctx context.Context, parent string, t *engine.Trace) error {
	if err := checkSettled(parent, t); err != nil || t.Child == "" {
		return err
	}
	run, isOwn, err := f.child(ctx, t)
	if run == nil {
		return err
	}
	if t.HasChosenID(parent) && !mayBeReused(run, t.Reuse) {
		return object("its child %s has the id %q, which is taken, so the new run would fail there; "+
			"delete that instance first, or force the restart if the child will get another id", t.Name, t.Child)
	}
	if !isOwn {
		return nil
	}
	return f.checkDescendants(ctx, run)
}

func mayBeReused(run *instance.Run, policy history.Reuse) bool {
	return run.Status.Ended() && (policy == history.ReuseEnded || policy == history.ReuseFailed && run.Status != storage.Complete)
}

func (f Family) checkDescendants(ctx context.Context, run *instance.Run) error {
	for _, t := range run.State.Traces() {
		if err := checkSettled(run.ID, &t); err != nil {
			return err
		}
		if t.Child == "" {
			continue
		}
		child, isOwn, err := f.child(ctx, &t)
		if isOwn {
			err = f.checkDescendants(ctx, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkSettled(id string, t *engine.Trace) error {
	switch t.Fate {
	case engine.Skipped:
		return object("the rollback of %s in %q was skipped, so its effect may still stand; force the restart to repeat it all the same", t.Name, id)
	case engine.Left, engine.UndoFailed:
		return object("the effect of %s in %q may still stand; undo it first, or force the restart to repeat it all the same", t.Name, id)
	}
	return nil
}
