package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// This file is the one account of what a run's effects have come to. An effect is a step, a wait or a child that has a rollback,
// or a visit to a state that has a compensation.

// Fate is what has become of an effect.
type Fate string

// The fates.
const (
	Kept       Fate = "kept"
	Committed  Fate = "committed"
	Undoing    Fate = "undoing"
	Undone     Fate = "undone"
	Skipped    Fate = "skipped"
	UndoFailed Fate = "undo_failed"
	Left       Fate = "left"
)

// IsUnsettled reports whether an effect needs a person.
func (f Fate) IsUnsettled() bool { return f == UndoFailed || f == Left }

// Effect is one entry in a run's account.
type Effect struct {
	Name  string
	Count int // it is the nth of its name
	Op    int // 0 for a state
	Fate  Fate
	// Undo names the rollback's handler, or the state that compensates. Child is a child's id.
	Undo, Child string
	// Err is the reason for a skip, or the rollback's latest error, or else the error of the step itself.
	Err *history.Error

	startPos int
	visit    int // for a state, its index among the run's visits
}

// Effects returns the run's effects in the order of their starts. end is the kind of the event that ends the run, or 0 if it goes on.
// That need not be in the history yet.
func (s *State) Effects(end history.Kind) (effects []Effect) {
	for e := range s.eachEffect(end) {
		effects = append(effects, e)
	}
	slices.SortStableFunc(effects, func(a, b Effect) int { return cmp.Compare(a.startPos, b.startPos) })
	return effects
}

func (s *State) eachEffect(end history.Kind) func(yield func(Effect) bool) {
	return func(yield func(Effect) bool) {
		for _, o := range s.ops {
			if o.isEffect() && !yield(s.effectOf(o, end)) {
				return
			}
		}
		for i := range s.marks.visits {
			if s.marks.visits[i].isEffect() && !yield(s.effectOfVisit(i, end)) {
				return
			}
		}
	}
}

func (s *State) effectOfVisit(index int, end history.Kind) Effect {
	v := &s.marks.visits[index]
	if end == 0 && s.amendment != nil && !v.isPlanned { // no compensation will reach it, so it stays as the earlier end has left it
		end = s.amendment.end.Kind
	}
	e := v.effect(end)
	e.visit = index
	return e
}

// EndKind returns the kind of the event that has ended the run, or 0.
func (s *State) EndKind() history.Kind {
	if s.end == nil {
		return 0
	}
	return s.end.Kind
}

// isEffect leaves out a step that never left its queue, and a child whose id was taken. Neither has begun.
func (o *op) isEffect() bool {
	neverBegan := o.nothingToUndo && (o.Kind == history.StepStarted || o.hasTakenID())
	return undoable(o.Event) && !neverBegan
}

func (o *op) hasTakenID() bool {
	return !o.created && o.err != nil && errors.Is(o.err.AsError(), ErrAlreadyExists)
}

func (s *State) effectOf(o *op, end history.Kind) Effect {
	e := Effect{Name: o.Name, Count: o.count, Op: o.Op, Fate: s.fateOf(o, end), Undo: o.Undo, Child: o.Instance, Err: o.err, startPos: o.startPos}
	switch {
	case e.Fate == Undone:
		e.Err = nil
	case o.undo != nil && o.undo.tries.err != nil:
		e.Err = o.undo.tries.err
	}
	return e
}

func (s *State) fateOf(o *op, end history.Kind) Fate {
	switch {
	case o.undoIs(undoFailed), o.wasGivenUp():
		return UndoFailed
	case o.undoIs(undoSkipped), o.withSkips && !o.withLeftovers:
		return Skipped
	case o.undoIs(undoDone) && o.withLeftovers:
		return Left
	case o.undoIs(undoDone), o.nothingToUndo && !o.withLeftovers:
		return Undone
	case o.undo != nil && end == 0:
		return Undoing
	case o.undo != nil: // the rollback has stopped before it
		return Left
	case end == 0 && s.amendment != nil:
		return o.fateWithNoRollback(s.amendment.end.Kind)
	case end == 0 && s.failure != nil && !o.committed:
		return Undoing
	}
	return o.fateWithNoRollback(end)
}

// fateWithNoRollback returns the fate of an effect that is in no plan.
func (o *op) fateWithNoRollback(end history.Kind) Fate {
	isIdleWait := isWait(o.Event) && o.taken == nil && o.cutOffUndo == nil
	switch {
	case end != 0 && o.mayHaveActedUnseen():
		return Left
	case o.committed:
		return Committed
	case end == 0, isSuccess(end), isIdleWait:
		return Kept
	}
	return Left
}

// mayHaveActedUnseen reports, for a run that has ended, whether a step or a child has failed, was cancelled, never answered or
// has left something.
func (o *op) mayHaveActedUnseen() bool {
	didNotSucceed := (o.err != nil || o.cancel != nil) && !o.nothingToUndo
	return !isWait(o.Event) && (didNotSucceed || o.withLeftovers || o.abandoned || o.open())
}

func isSuccess(end history.Kind) bool {
	return end == history.WorkflowCompleted || end == history.WorkflowContinued
}

// Leftovers is what lists show of the effects of a run that has ended.
type Leftovers struct {
	HasSkipped bool
	// HasKeptState says that a visit to a state is kept. No rollback can undo that once the run has ended.
	HasKeptState bool
	// Unsettled is the last started effect that needs a person. Its Fate is empty if there is none.
	Unsettled Effect
}

// Leftovers takes end as Effects does.
func (s *State) Leftovers(end history.Kind) (l Leftovers) {
	for e := range s.eachEffect(end) {
		l.HasSkipped = l.HasSkipped || e.Fate == Skipped
		l.HasKeptState = l.HasKeptState || e.Fate == Kept && e.Op == 0
		if e.Fate.IsUnsettled() && e.startPos > l.Unsettled.startPos {
			l.Unsettled = e
		}
	}
	return l
}
