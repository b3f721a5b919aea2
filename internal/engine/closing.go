package engine

import (
	"github.com/sagagen/saga/internal/history"
)

// Closing is how a run would end now. It is only a proposal until it is durable, because a message that reaches the
// inbox first, such as a cancellation, takes precedence.
type Closing struct {
	Events []history.Event
	// Next is the start of the next run, with the events that it inherits, if the workflow continues as new.
	Next []history.Event
	// Unread is how many events will now never be read.
	Unread int
	// Replies tell the callers whose calls will now never be answered.
	Replies []history.Reply
	// Reports says that the instance must tell its parent of its end.
	Reports bool
}

// Kind returns that of the event which ends the run.
func (c *Closing) Kind() history.Kind { return c.Events[len(c.Events)-1].Kind }

// QueueNextRun has the next run ask for admission, which one that continues another otherwise need not.
func (c *Closing) QueueNextRun() {
	c.Next = append(c.Next, history.Event{Kind: history.WorkflowQueued, Time: c.Next[0].Time})
}

// closing returns how the run would end now, or nil if it cannot end yet.
func (m *Machine) closing() *Closing {
	s := m.state
	if s.end != nil || m.onHold() || s.openSteps > 0 || len(m.actions.Deliveries) > 0 {
		return nil
	}
	last := history.Event{Time: m.now}
	switch {
	case s.failure != nil && (s.awaitsParent() || s.activePlan() != nil):
		return nil
	case s.isResumed() && (m.code.result == nil || s.openChildren > 0 || len(s.plans) > 0):
		return nil
	case s.amendment != nil:
		last.Kind, last.Err, last.Flags = s.amendment.end.Kind, s.amendment.end.Err, history.Restored
		last.SetValue(s.amendment.end.Value())
	case s.failure != nil && s.failure.Flags.Has(history.ByCancel):
		last.Kind, last.Err = history.WorkflowCancelled, s.failure.Err
	case s.failure != nil:
		last.Kind, last.Err = history.WorkflowErrored, s.failure.Err
	case m.code.result == nil || s.openChildren > 0 || len(s.plans) > 0:
		return nil
	case m.code.result.next != nil:
		last.Kind = history.WorkflowContinued
		return &Closing{Events: []history.Event{last}, Next: m.nextRun(m.code.result.next), Replies: s.received.repliesToUnanswered(nil)}
	default:
		last.Kind = history.WorkflowCompleted
		last.SetValue(m.code.result.output)
	}
	unread := m.unreadRecords()
	var failure *history.Ending
	if s.failure != nil && len(s.received.unanswered) > 0 {
		failure = &history.Ending{Kind: last.Kind, Err: last.Err, Rollback: s.Report()}
	}
	replies := append(s.received.repliesToUnanswered(failure), s.received.repliesToUnread()...)
	return &Closing{Events: append(unread, last), Unread: len(unread), Replies: replies, Reports: s.isAttachedChild()}
}

// unreadRecords returns an EventUnread for each event that no wait has taken.
func (m *Machine) unreadRecords() (records []history.Event) {
	for _, n := range m.state.received.unreadNumbers() {
		records = append(records, history.NewEventUnread(m.state.received.event(n).Name, n, m.now))
	}
	return records
}

// nextRun returns the first events of the run that continues this one: its start, the published state, and the events that are
// still unread.
func (m *Machine) nextRun(next *continuation) []history.Event {
	start := m.state.Start.NextRun(deriveKey(m.state.Start.Key, "next"), m.now)
	start.Flags &^= history.Restarted
	start.Name, start.Package, start.Metadata = next.workflow, next.pkg, m.state.metadata
	start.ConcurrencyKey = m.state.concurrencyKey
	start.SetValue(next.input)
	events := []history.Event{start}
	if state := m.state.PublishedState(); state.JSON != nil {
		events = append(events, history.Event{Kind: history.Published, Time: m.now, Name: StateKey, Payload: state.JSON, Stamp: state.Stamp})
	}
	for _, n := range m.state.received.unreadNumbers() {
		e := *m.state.received.event(n)
		e.Time = m.now
		events = append(events, e)
	}
	return events
}
