package engine

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// visit is what an interpreter's marks say of one stay in a state.
type visit struct {
	name, undo      string
	count, startPos int

	hasExited bool
	// isListed says that a compensation would include the visit. One that has failed is not included, whatever it has done.
	isListed  bool
	didNotAct bool
	isPlanned bool // a compensation has included it, and phase says how far that has got
	phase     undoPhase
	err       *history.Error
	hasBegun  bool // its compensation has been started, even if that is to be retried now
	skippedAt int  // the position of the order that has skipped it
}

func (v *visit) isEffect() bool { return v.isPlanned || v.isListed || v.undo != "" && !v.didNotAct }

func (v *visit) is(phase undoPhase) bool { return v.isPlanned && v.phase == phase }

func (v *visit) effect(end history.Kind) Effect {
	e := Effect{Name: v.name, Count: v.count, Fate: Left, Undo: v.undo, Err: v.err, startPos: v.startPos}
	switch {
	case v.is(undoFailed):
		e.Fate = UndoFailed
	case v.is(undoSkipped):
		e.Fate = Skipped
	case v.is(undoDone):
		e.Fate, e.Err = Undone, nil
	case v.isPlanned && end == 0:
		e.Fate = Undoing
	case v.isPlanned: // the compensation has stopped before it
	case end == 0, isSuccess(end) && v.isListed && v.err == nil:
		e.Fate = Kept
	}
	return e
}

// applyToVisits applies a mark that is at the given position.
func (k *marks) applyToVisits(e *history.Event, pos int) {
	switch e.Kind {
	case history.StateEntered:
		put(&k.counts, e.Name, k.counts[e.Name]+1)
		k.visits = append(k.visits, visit{name: e.Name, undo: e.Undo, count: k.counts[e.Name], startPos: pos})
	case history.StateExited:
		if n := len(k.visits); n > 0 && k.visits[n-1].name == e.Name {
			v := &k.visits[n-1]
			v.hasExited, v.isListed, v.didNotAct, v.err = true, e.Undo != "", e.Flags.Has(history.NothingToUndo), e.Err
		}
	case history.RollbackStarted:
		for i := k.planned; i < len(k.visits); i++ {
			k.visits[i].isPlanned = k.visits[i].isListed
		}
		k.planned, k.compensating = len(k.visits), len(k.visits)
	case history.RollbackStepStarted:
		k.startCompensation(e)
	case history.RollbackStepCompleted, history.RollbackStepErrored:
		if k.compensating < len(k.visits) && k.visits[k.compensating].is(undoRunning) {
			v := &k.visits[k.compensating]
			if v.phase = undoDone; e.Kind == history.RollbackStepErrored {
				v.phase, v.err = undoFailed, e.Err
			}
		}
	}
}

// startCompensation finds the visit that is compensated next.
//
// The marks of format 1 say neither which visit that is, nor which states have a compensation. A compensation goes backwards, so
// it is one before the last. Any visit to the state will do, but one that has succeeded is preferred.
func (k *marks) startCompensation(e *history.Event) {
	candidates := k.visits
	if e.Visit() == 0 {
		candidates = k.visits[:k.compensating]
	}
	for _, fits := range [...]func(v *visit) bool{
		func(v *visit) bool { return v.count == e.Visit() },
		func(v *visit) bool { return v.is(undoPending) && v.isListed },
		func(v *visit) bool { return !v.isPlanned && v.undo == "" && v.err == nil },
		func(v *visit) bool { return !v.isPlanned && v.undo == "" },
	} {
		for i := range slices.Backward(candidates) {
			if v := &k.visits[i]; v.name == e.Name && fits(v) {
				v.isPlanned, v.hasBegun, v.phase, k.compensating = true, true, undoRunning, i
				return
			}
		}
	}
}

// forgetFailures follows an order to run the failed compensations again.
func (k *marks) forgetFailures() {
	k.failures = nil
	for i := range k.visits {
		if v := &k.visits[i]; v.is(undoFailed) {
			v.phase = undoPending
		}
	}
}

// visit returns the nth visit to a state, or nil.
func (k *marks) visit(state string, n int) *visit {
	if i := slices.IndexFunc(k.visits, func(v visit) bool { return v.name == state && v.count == n }); i >= 0 {
		return &k.visits[i]
	}
	return nil
}

// skip applies the EffectSkipped or the RollbackStepSkipped of a state, which is at the given position.
func (k *marks) skip(e *history.Event, pos int) error {
	v := k.visit(e.Name, e.Visit())
	if v == nil {
		return errOutOfPlace
	}
	if v.is(undoFailed) {
		k.failures = slices.DeleteFunc(k.failures, func(f history.UndoReport) bool { return f.Err == v.err })
	}
	v.isPlanned, v.phase, v.err, v.skippedAt = true, undoSkipped, e.Err, pos
	k.skips = append(k.skips, history.UndoReport{Step: v.name, Err: e.Err})
	return nil
}
