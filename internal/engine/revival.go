package engine

import "github.com/sagagen/saga/internal/history"

// This file lets a run that has ended roll back after all.

// amendment is the undoing of single steps of a run that has completed or was terminated. Meanwhile the run counts as one that has
// failed, so that no code runs. Then it ends as it had before. A compensation that is resumed is an amendment too, but there the code
// runs, and so the run counts as one that has not failed.
type amendment struct {
	end, failure *history.Event // those that the run had
}

// revive applies an UndoOrdered, or a parent's request that stems from one, to a run that has ended.
func (s *State) revive(isWhole bool) error {
	if s.end == nil {
		return errOutOfPlace
	}
	s.clearUpAfterTermination()
	s.stoppedByParent, s.isReopened, s.isOrdered = false, true, true
	if isWhole && s.failure != nil {
		s.end = nil
		s.cancelOpenOps(s.failure)
	} else {
		s.reopen()
	}
	return nil
}

// beginAmendment does nothing to a run that has failed and has rolled back, since that ends the same way again by itself.
func (s *State) beginAmendment() {
	if s.end == nil || s.end.Kind != history.WorkflowCompleted && !s.isTerminated() {
		return
	}
	s.amendment = &amendment{end: s.end, failure: s.failure}
	s.failure = &history.Event{Kind: history.WorkflowFailing, Time: s.end.Time}
	s.cancelOpenOps(s.failure)
}

// endAmendment gives the run back the failure that it had, if any.
func (s *State) endAmendment() {
	if s.amendment != nil {
		s.failure, s.amendment = s.amendment.failure, nil
	}
}

// closeLastDeliveries follows an operator's order about a terminated run, which is accepted only once a worker has made the run's
// last deliveries. They must not be made again: a detached child that has since been deleted would run twice.
func (s *State) closeLastDeliveries() {
	for _, o := range s.ops {
		if s.isTerminated() && (o.Kind == history.SendStarted || o.detached()) {
			s.close(o)
		}
	}
}

// clearUpAfterTermination dissolves the rollbacks that a termination has cut off, so that their steps can be in a new one.
func (s *State) clearUpAfterTermination() {
	if !s.isTerminated() {
		return
	}
	s.closeLastDeliveries()
	for _, o := range s.ops {
		switch {
		case o.plan != nil:
			o.plan.completed = true
		case o.open() && o.Kind == history.StepStarted && o.Undo != "" && !o.lost:
			o.lost, o.graceFrom = true, s.end.Time // nothing has waited for its attempt
		}
		if o.undo != nil && !o.undoIs(undoDone) && !o.undoIs(undoSkipped) {
			if o.undo.hasBegun() {
				o.cutOffUndo = &o.undo.tries
			}
			if o.undo = nil; o.isEligible() {
				s.eligibleOps++
			}
		}
	}
	s.plans, s.activePlans, s.failedUndos = nil, nil, nil
	s.retryRound++ // a child takes only a request of a later round than it has had
}
