package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Closing is how a run would end now. It is only a proposal until it is durable, because a message that is on its way
// in, a cancellation above all, takes precedence.
type Closing struct {
	Events []history.Event
	// Next is the start of the next run, with the events that it inherits, if the workflow continues as new.
	Next []history.Event
	// Unread is how many events will now never be read.
	Unread int
	// Reports is set if deliveries follow the end.
	Reports bool
}

// QueueNextRun has the next run ask for admission, which one that continues another otherwise need not.
func (c *Closing) QueueNextRun() {
	c.Next = append(c.Next, history.Event{Kind: history.WorkflowQueued, Time: c.Next[0].Time})
}

// closing returns nil if the run cannot end yet.
func (m *Machine) closing() *Closing {
	if m.state.end != nil || m.held() || m.state.openSteps > 0 || len(m.actions.Deliveries) > 0 {
		return nil
	}
	last := history.Event{Time: m.now}
	switch {
	case m.state.failure != nil:
		if m.state.awaitsTurn() {
			return nil
		}
		for _, p := range m.state.plans {
			if !p.errored {
				return nil
			}
		}
		last.Kind, last.Err = history.WorkflowErrored, m.state.failure.Err
		if m.state.failure.Flags.Has(history.ByCancel) {
			last.Kind = history.WorkflowCancelled
		}
	case m.code.result == nil || m.state.openKids > 0 || len(m.state.plans) > 0:
		return nil
	case m.code.result.next != nil:
		last.Kind = history.WorkflowContinued
		return &Closing{Events: []history.Event{last}, Next: m.nextRun(m.code.result.next)}
	default:
		last.Kind = history.WorkflowCompleted
		last.SetValue(m.code.result.output)
	}
	unread := m.unreadNotes()
	return &Closing{Events: append(unread, last), Unread: len(unread), Reports: m.state.parented()}
}

func (m *Machine) unreadNotes() (notes []history.Event) {
	for _, n := range m.state.unreadEvents() {
		notes = append(notes, history.Event{Kind: history.EventUnread, Time: m.now, Name: m.state.events[n-1].Name, N: n})
	}
	return notes
}

func (m *Machine) nextRun(next *continuation) []history.Event {
	start := *m.state.Start
	start.Time, start.Due, start.Flags = m.now, time.Time{}, start.Flags&^history.Restarted
	start.Name, start.Package = next.workflow, next.pkg
	start.SetValue(next.input)
	start.N, start.Key = start.N+1, deriveKey(start.Key, "next")
	events := []history.Event{start}
	for _, n := range m.state.unreadEvents() {
		e := *m.state.events[n-1]
		e.Time = m.now
		events = append(events, e)
	}
	return events
}
