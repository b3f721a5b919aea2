package engine

import (
	"cmp"

	"github.com/sagagen/saga/internal/history"
)

// receiveEvent takes an event from the inbox. It is turned away, or kept for a wait.
func (m *Machine) receiveEvent(msg *history.Event) {
	events := m.cfg.Workflow.Events
	found := Findings{Invalid: events.Reject(msg)}
	if found.Invalid == nil {
		found = events.Examine(msg)
	}
	if found.Invalid != nil {
		m.reject(msg, 0, found.Invalid)
		return
	}
	m.record(history.Event{
		Kind: history.EventReceived, Name: msg.Name, Payload: msg.Payload, Stamp: msg.Stamp, Accepted: msg.Accepted, Call: msg.Call, Due: msg.Time,
		Order: msg.Order.Unpaced(),
	})
	if m.state.end != nil {
		m.recordUnread()
		return
	}
	m.offer(len(m.state.received.events), found)
}

// examineUnread looks at the events that an earlier machine has received and no wait has taken. Its code may have been
// unable to read them, or have had other rules for them.
func (m *Machine) examineUnread() {
	for _, n := range m.state.received.unreadNumbers() {
		e := m.state.received.event(n)
		if found := m.cfg.Workflow.Events.Examine(e); found.Invalid != nil {
			m.reject(e, n, found.Invalid)
		} else {
			m.offer(n, found)
		}
	}
}

// reject turns away the unread event that has the number n, or with 0 one that has just come.
func (m *Machine) reject(e *history.Event, n int, reason error) {
	stored := history.Capture(reason)
	m.record(history.NewEventRejected(e, n, stored))
	m.reply(e, history.Reply{Outcome: history.Rejected, Err: stored})
}

// offer lets waits take an unread event.
//
// If this code does not know the event or cannot examine it, the run is stuck instead, so that newer code can take it. Going on
// without the event could time out the wait that it was meant for.
func (m *Machine) offer(n int, found Findings) {
	s, e := m.state, m.state.received.event(n)
	if err := cmp.Or(m.cfg.Workflow.Events.CheckListed(e), found.Unclear); err != nil {
		isGoingForward := s.failure == nil && !s.cancelled && !s.timedOut
		if isGoingForward && m.fault == nil {
			m.fault = &fault{err: err}
		}
		return
	}
	topics := []topic{{name: e.Name}}
	if found.HasKey {
		topics = append(topics, topic{name: e.Name, key: found.Key, isKeyed: true})
	}
	for _, t := range topics {
		if o := m.matcher.addEvent(t, n); o != nil {
			m.review(o)
		}
	}
}

// recordUnread records that no wait will take the events that are still unread.
func (m *Machine) recordUnread() {
	m.pending.Replies = append(m.pending.Replies, m.state.received.repliesToUnread()...)
	for _, e := range m.unreadRecords() {
		m.record(e)
	}
}
