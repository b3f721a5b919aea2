package engine

import (
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// This file decides whether an operator may retry or take over one effect, and carries out the taking over.

// CheckSkip says why an operator cannot take over an effect. Otherwise it returns the kind of the message that does so.
func (s *State) CheckSkip(e *Effect) (history.Kind, error) {
	switch _, canRetry, canSkip := s.Allows(e); {
	case canRetry:
		return history.RollbackStepSkipped, nil
	case canSkip:
		return history.EffectSkipped, nil
	case e.Fate == UndoFailed && e.Op == 0:
		return 0, s.checkResumable()
	case e.Fate == Undoing:
		return 0, fmt.Errorf("the rollback of %s (call %d) is under way or to come, and has not failed", e.Name, e.Count)
	}
	return 0, fmt.Errorf("%s (call %d) is %s", e.Name, e.Count, e.Fate)
}

// CheckRetry says why an effect is not one whose rollback has failed or is being retried.
func (s *State) CheckRetry(e *Effect) error {
	switch kind, err := s.CheckSkip(e); {
	case kind == history.RollbackStepSkipped || err != nil:
		return err
	case e.Op == 0:
		return s.whyStateIsNotRetried(e)
	case s.op(e.Op).wasGivenUp():
		return s.op(e.Op).givenUpError()
	case s.hasFailureToResolve():
		return fmt.Errorf("it is the rollback of %s that has failed", s.failedUndos[0].Name)
	}
	return fmt.Errorf("%s (call %d) has no rollback under way; undo it instead", e.Name, e.Count)
}

func (s *State) whyStateIsNotRetried(e *Effect) error {
	if s.mayResume() {
		return fmt.Errorf("it is the compensation of %s that has failed", s.marks.failures[0].Step)
	}
	if len(s.marks.failures) > 0 {
		return s.checkResumable()
	}
	return fmt.Errorf("the compensation of %s (call %d) has not failed, and a definition that has ended cannot begin one", e.Name, e.Count)
}

// Allows reports which orders about an effect the history allows.
func (s *State) Allows(e *Effect) (undo, retry, skip bool) {
	o := s.op(e.Op)
	isBlocked := s.marks.seen || s.hasFailureToResolve()
	undo = s.end != nil && !isBlocked && (e.Fate == Kept || e.Fate.IsUnsettled()) && !o.undoIs(undoDone)
	if o == nil {
		retry = s.isStateObstacle(&s.marks.visits[e.visit])
	} else {
		retry = s.isObstacle(o) && !s.isTerminated()
	}
	return undo, retry, retry || s.end != nil && e.Fate.IsUnsettled()
}

// skipEffect takes an operator's order to take over a state, or an unsettled effect that no rollback is held up by.
func (m *Machine) skipEffect(msg *history.Event) {
	if m.state.marks.isCompensating {
		m.settle(msg.Time) // the marks must say how far the compensation has really got
	}
	for e := range m.state.eachEffect(m.state.EndKind()) {
		if e.Op != msg.Op || e.Op == 0 && (e.Name != msg.Name || e.Count != msg.Visit()) {
			continue
		}
		switch kind, err := m.state.CheckSkip(&e); {
		case kind == history.EffectSkipped:
			skipped := *msg
			skipped.Key = ""
			m.record(skipped)
		case kind == history.RollbackStepSkipped && e.Op == 0:
			m.skipCompensation(msg)
		case kind == history.RollbackStepSkipped:
			m.skipRollback(msg)
		default:
			m.record(history.NewOrderRefused(msg, err))
		}
		return
	}
}

// applySkip applies an EffectSkipped.
func (s *State) applySkip(e *history.Event) error {
	s.closeLastDeliveries()
	o := s.op(e.Op)
	if o == nil {
		return s.marks.skip(e, s.pos)
	}
	if o.undo == nil {
		s.endEligibility(o)
		o.undo = &undo{plan: &plan{Event: e, completed: true}}
	}
	o.undo.phase, o.undo.tries.err, o.undo.wasGivenUp = undoSkipped, e.Err, false
	s.failedUndos = slices.DeleteFunc(s.failedUndos, func(f *op) bool { return f == o })
	return nil
}
