package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Receive takes one message from the inbox. Its Time is when it was sent. A message that no longer applies is dropped.
func (m *Machine) Receive(msg history.Event, now time.Time) {
	m.now = now
	if msg.Time.After(now) {
		msg.Time = now
	}
	m.inboxChecked = later(m.inboxChecked, msg.Time) // messages come in the order of their times
	switch msg.Kind {
	case history.EventReceived:
		m.receiveEvent(&msg)
	case history.EventRejected: // the caller has discarded a damaged message
		m.record(msg)
	case history.AttemptReported:
		m.receiveReport(&msg)
	case history.MoveRequested, history.WorkflowMoved:
		m.receiveMove(&msg)
	case history.ChildCompleted, history.ChildErrored, history.ChildUndone, history.ChildHeldBack:
		o := m.state.op(msg.Op)
		isFromOwnChild := o != nil && o.Kind == history.ChildStarted && msg.Link == m.state.keyOf(o)
		if isFromOwnChild && msg.Flags.Has(history.Ordered) {
			m.noteChildUndoneApart(o, &msg)
		} else if isFromOwnChild && m.state.end == nil {
			m.settle(msg.Time) // a timer that was due first wins its race with the child
			m.receiveFromChild(o, &msg)
		}
	default:
		if m.state.isMeantBy(&msg) {
			m.receiveControl(&msg)
		}
	}
}

// isMeantBy reports whether a message that controls a run is for this one. A parent's message is meant for its own child,
// and another instance may have that child's id.
func (s *State) isMeantBy(msg *history.Event) bool {
	return msg.Link == "" || msg.Link == s.Start.Link && msg.Op == s.Start.Op
}

// Supersedes reports whether a message makes it safe to discard a damaged one that came before it.
//
// A run that is going to be undone has no more use for an event or a child's result. During a rollback the damaged message
// may say that an operator has refunded by hand, or how a child's rollback has ended. Only an order about that rollback
// then supersedes it.
func (s *State) Supersedes(msg *history.Event) bool {
	switch msg.Kind {
	case history.WorkflowTerminated, history.RollbackRetried, history.RollbackStepSkipped:
		return s.isMeantBy(msg)
	case history.CancelRequested, history.UndoRequested:
		return s.isMeantBy(msg) && !s.RollbackOpen()
	}
	return false
}

// receiveControl takes a message by which a client, an operator or the parent controls the run.
func (m *Machine) receiveControl(msg *history.Event) {
	switch kind := msg.Kind; {
	case kind == history.UndoRequested:
		m.receiveUndo(msg)
	case kind == history.UndoOrdered:
		m.receiveUndoOrder(msg)
	case kind == history.OrderRefused: // the caller has found fault with an order
		m.record(*msg)
	case kind == history.EffectSkipped:
		m.skipEffect(msg)
	case kind == history.RollbackStepSkipped:
		m.skipRollback(msg)
	case m.state.isTerminated(): // nothing below applies to an instance that was terminated
	case kind == history.RollbackRetried:
		m.retryRollback(msg.Order)
	case m.state.end != nil: // nothing below applies to one that has ended
	case kind == history.CancelRequested:
		m.cancel(msg.Flags&history.Deferred, msg.Order)
	case kind == history.WorkflowTerminated:
		m.recordUnread()
		terminated := &history.Ending{Kind: kind, Err: m.state.Failure()}
		m.pending.Replies = append(m.pending.Replies, m.state.received.repliesToUnanswered(terminated)...)
		for o := range m.state.offered {
			m.recall(o, Drop)
		}
		m.record(history.Event{Kind: kind, Order: msg.Order.Unpaced()})
		m.Close()
	case kind == history.WorkflowPaused && !m.state.paused:
		m.record(history.Event{Kind: kind, Order: msg.Order.Unpaced()})
	case kind == history.WorkflowResumed && m.state.paused:
		m.record(history.Event{Kind: kind, Order: msg.Order})
	case kind == history.WorkflowResumed: // resuming a stuck run has it tried again at once
		m.retryNow = m.fault != nil
		if m.state.suspicion.isHeld(m.now) || msg.Order != nil && m.state.Stuck != nil {
			m.record(history.Event{Kind: kind, Order: msg.Order})
		}
	}
}

// cancel records a cancellation, unless it would change nothing. A cancellation never reaches a rollback, so it does nothing
// to a workflow that has failed. The exception is a child that awaits its parent, which then rolls back without waiting.
func (m *Machine) cancel(flags history.Flags, order *history.Order) {
	isFirst := m.state.failure == nil && !m.state.cancelled && !m.state.isResumed()
	endsWaitForParent := m.state.stoppedByParent && !flags.Has(history.Deferred)
	if isFirst || endsWaitForParent {
		m.record(history.Event{Kind: history.CancelRequested, Flags: flags, Order: order})
	}
}
