package engine

import "github.com/sagagen/saga/internal/history"

// This file is a child's side of its dealings with its parent. children.go has the parent's side.

// awaitsParent reports whether the instance is a child that its parent has stopped, and that has steps to undo when the
// parent's rollback reaches it.
func (s *State) awaitsParent() bool {
	return s.stoppedByParent && !s.rollbackHalted() && s.eligibleOps > 0
}

// receiveUndo takes the parent's request to roll back. The request is valid in every state, and reportEnd answers it.
func (m *Machine) receiveUndo(msg *history.Event) {
	s, round := m.state, msg.RetryRound()
	if s.undoRequest != nil && s.undoRequest.RetryRound() >= round {
		return
	}
	m.record(history.NewUndoRequested(round, msg.Err))
	m.reported = false
	switch {
	case s.end == nil && s.failure == nil: // it is running
		m.cancel(0)
	case s.isTerminated(): // it cannot be undone
	case s.failure != nil: // it has a rollback of its own, which is retried when the parent's is
		if round > 0 {
			m.retryRollback()
		}
	case s.eligibleOps > 0: // it has completed, and is reopened
		m.record(history.Event{Kind: history.WorkflowFailing, Err: msg.Err, Flags: history.ByCancel})
	}
}

// reportEnd queues what an instance that has ended owes its parent and, if it was terminated, its children and the
// recipients of its sends.
func (m *Machine) reportEnd() {
	s := m.state
	ending := s.Ending()
	if m.reported || ending == nil {
		return
	}
	m.reported, m.actions.Deliveries = true, nil
	if s.isTerminated() {
		m.terminateChildren()
		m.oweOpenSends()
	}
	if !s.isAttachedChild() {
		return
	}
	notUndone := m.whyNotUndone()
	switch ending.Kind {
	case history.WorkflowCompleted:
		m.tellParent(history.Event{Kind: history.ChildCompleted, Payload: ending.Output.JSON, Stamp: ending.Output.Stamp})
	case history.WorkflowTerminated:
		m.tellParent(history.Event{Kind: history.ChildErrored, Err: notUndone})
	default:
		m.tellParent(history.Event{Kind: history.ChildErrored, Err: ending.Err, Flags: history.NothingToUndo.If(notUndone == nil)})
	}
	if s.undoRequest != nil {
		m.tellParent(history.NewChildUndone(s.undoRequest.RetryRound(), notUndone))
	}
}

// reportHold tells the parent of a time for which this run or a descendant is held back, so that the parent's timeout leaves
// it out too. A repeat changes nothing there.
func (m *Machine) reportHold() {
	s := m.state
	isNews := s.excusedUntil.After(later(m.now, m.reportedHold))
	if isNews && s.isAttachedChild() && s.end == nil {
		m.reportedHold = s.excusedUntil
		m.tellParent(history.NewChildHeldBack(m.now, s.excusedUntil))
	}
}

// whyNotUndone returns why a child that has ended could not undo all its steps, or nil if nothing stood in the way.
func (m *Machine) whyNotUndone() *history.Error {
	switch s := m.state; {
	case s.isTerminated():
		return history.Errorf("%w: the child %q was stopped with no rollback", ErrTerminated, m.cfg.ID)
	case len(s.failedUndos) > 0:
		first := s.failedUndos[0]
		return history.Errorf("in the child %q, the rollback of %s failed: %w", m.cfg.ID, first.Name, first.undo.tries.err)
	case len(s.marks.failures) > 0:
		first := s.marks.failures[0]
		return history.Errorf("in the child %q, the compensation of %s failed: %w", m.cfg.ID, first.Step, first.Err)
	}
	return nil
}

func (m *Machine) tellParent(msg history.Event) {
	msg.Time, msg.Link, msg.Op = m.now, m.state.Start.Link, m.state.Start.Op
	m.owe(Delivery{To: m.state.Start.Instance, Message: &msg, Key: messageKey(&msg)})
}
