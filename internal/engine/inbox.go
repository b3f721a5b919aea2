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
	switch msg.Kind {
	case history.EventReceived:
		m.receiveEvent(&msg)
	case history.ChildCompleted, history.ChildErrored, history.ChildUndone:
		if o := m.state.op(msg.Op); o != nil && o.Kind == history.ChildStarted && msg.Link == m.state.keyOf(o) && m.state.end == nil {
			m.settle(msg.Time) // a timer that was due first wins its race with the child
			m.receiveFromChild(o, &msg)
		}
	default:
		// What names a parent is for that parent's child only, not for another instance with the child's id.
		if msg.Link == "" || msg.Link == m.state.Start.Link && msg.Op == m.state.Start.Op {
			m.receiveOrder(&msg)
		}
	}
}

func (m *Machine) receiveEvent(msg *history.Event) {
	if err := m.cfg.Workflow.Events.Reject(msg); err != nil {
		m.record(history.Event{Kind: history.EventRejected, Name: msg.Name, Payload: msg.Payload, Err: history.Capture(err)})
		return
	}
	m.record(history.Event{Kind: history.EventReceived, Name: msg.Name, Payload: msg.Payload, Stamp: msg.Stamp, Accepted: msg.Accepted, Due: msg.Time})
	if m.state.end != nil {
		m.recordUnread()
	}
	m.stickIfUnlisted(msg)
}

// stickIfUnlisted leaves the run to other code if it has an unread event that this code does not know. Going on without
// the event could time out the wait that it was meant for.
func (m *Machine) stickIfUnlisted(e *history.Event) {
	isGoingForward := m.state.end == nil && m.state.failure == nil && !m.state.cancelled && !m.state.timedOut
	if !isGoingForward || m.fault != nil {
		return
	}
	if err := m.cfg.Workflow.Events.CheckListed(e); err != nil {
		m.fault = &fault{err: err}
	}
}

func (m *Machine) recordUnread() {
	for _, e := range m.unreadNotes() {
		m.record(e)
	}
}

func (m *Machine) receiveOrder(msg *history.Event) {
	terminated := m.state.end != nil && m.state.end.Kind == history.WorkflowTerminated
	switch kind := msg.Kind; {
	case kind == history.UndoRequested:
		m.receiveUndo(msg)
	case terminated:
	case kind == history.RollbackRetried:
		m.retryRollback()
	case kind == history.RollbackStepSkipped:
		m.skipRollback(msg)
	case m.state.end != nil:
	case kind == history.CancelRequested:
		m.cancel(msg.Flags & history.Deferred)
	case kind == history.WorkflowTerminated:
		m.recordUnread()
		m.record(history.Event{Kind: kind})
		m.Close()
	case kind == history.WorkflowPaused && !m.state.paused, kind == history.WorkflowResumed && m.state.paused:
		m.record(history.Event{Kind: kind})
	case kind == history.WorkflowResumed:
		m.retryNow = m.fault != nil
	}
}

// cancel does nothing to a workflow that has failed, since a cancellation never reaches a rollback. It does let one
// begin that waits for the parent.
func (m *Machine) cancel(flags history.Flags) {
	if m.state.failure == nil && !m.state.cancelled || m.state.stopped && flags == 0 {
		m.record(history.Event{Kind: history.CancelRequested, Flags: flags})
	}
}
