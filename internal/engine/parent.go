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
	request := history.NewUndoRequested(round, msg.Err)
	request.Order, request.Flags, m.reported = msg.Order.Unpaced(), msg.Flags&history.KeepGoing, false
	if msg.Flags.Has(history.Ordered) && s.end != nil {
		// The history has the flag only if the request revives the run.
		ops, err := s.OnRequest()
		mustFail := s.failure == nil
		if err == nil && (len(ops) > 0 || s.isTerminated() || mustFail && s.eligibleOps > 0) {
			request.Flags = history.Ordered
			m.record(request)
			m.undoOnOrder(ops, msg.Err, mustFail, msg.Order)
			return
		}
	}
	m.record(request)
	switch {
	case s.end == nil && s.failure == nil: // it is running
		m.cancel(0, nil)
	case s.isTerminated(), s.amendment != nil && s.amendment.end.Kind == history.WorkflowTerminated: // it cannot be undone
	case s.failure != nil && s.amendment == nil, s.mayResume(): // it has a rollback of its own, which is retried when the parent's is
		if round > 0 {
			m.retryRollback(nil)
		}
	case s.eligibleOps > 0 || len(s.plans) > 0: // it has completed, and is reopened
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
	var remarks history.Flags
	// A child that has completed stands as a whole, unless its parent has asked for more.
	isRolledBack := notUndone == nil && (ending.Kind != history.WorkflowCompleted || s.undoRequest != nil)
	if isRolledBack {
		left := s.Leftovers(ending.Kind)
		remarks = history.WithSkips.If(left.HasSkipped) | history.WithLeftovers.If(left.Unsettled.Fate != "" || left.HasKeptState || s.HasEarlierEffects())
	}
	switch ending.Kind {
	case history.WorkflowCompleted:
		m.tellParent(history.Event{Kind: history.ChildCompleted, Payload: ending.Output.JSON, Stamp: ending.Output.Stamp})
	case history.WorkflowTerminated:
		m.tellParent(history.Event{Kind: history.ChildErrored, Err: notUndone})
	default:
		m.tellParent(history.Event{Kind: history.ChildErrored, Err: ending.Err, Flags: history.NothingToUndo.If(notUndone == nil) | remarks})
	}
	if s.undoRequest != nil {
		answer := history.NewChildUndone(s.undoRequest.RetryRound(), notUndone)
		answer.Flags = remarks
		m.tellParent(answer)
	}
	willAskAgain := s.undoRequest != nil && !s.undoRequest.Flags.Has(history.KeepGoing)
	if isRolledBack && (s.wasAttendedTo || s.isReopened && !willAskAgain) {
		// The parent has heard of an earlier end, and its account would go on saying that the child stands.
		m.tellParent(history.Event{Kind: history.ChildUndone, Flags: history.Ordered | remarks})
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
