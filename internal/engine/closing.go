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

// Closing returns nil if the run cannot end yet.
func (m *Machine) Closing() *Closing {
	if m.end != nil || m.held() || m.openSteps > 0 || len(m.deliveries) > 0 {
		return nil
	}
	last := history.Event{Time: m.now}
	switch {
	case m.failure != nil:
		if m.awaitsTurn() {
			return nil
		}
		for _, p := range m.plans {
			if !p.errored {
				return nil
			}
		}
		last.Kind, last.Err = history.WorkflowErrored, m.failure.Err
		if m.failure.Flags.Has(history.ByCancel) {
			last.Kind = history.WorkflowCancelled
		}
	case m.code.result == nil || m.openKids > 0 || len(m.plans) > 0:
		return nil
	case m.code.result.next != nil:
		last.Kind = history.WorkflowContinued
		return &Closing{Events: []history.Event{last}, Next: m.nextRun(m.code.result.next)}
	default:
		last.Kind = history.WorkflowCompleted
		last.SetValue(m.code.result.output)
	}
	unread := m.unreadNotes()
	return &Closing{Events: append(unread, last), Unread: len(unread), Reports: m.parented()}
}

// Closed reports that a Closing is durable.
func (m *Machine) Closed(c *Closing) {
	for i := range c.Events {
		m.adopt(&c.Events[i])
	}
	m.Take()
	m.Close()
	m.reportEnd()
}

func (m *Machine) unreadNotes() (notes []history.Event) {
	for _, n := range m.unreadEvents() {
		notes = append(notes, history.Event{Kind: history.EventUnread, Time: m.now, Name: m.events[n-1].Name, N: n})
	}
	return notes
}

func (m *Machine) nextRun(next *continuation) []history.Event {
	start := *m.Start
	start.Time, start.Due, start.Flags = m.now, time.Time{}, start.Flags&^history.Restarted
	start.Name, start.Package = next.workflow, next.pkg
	start.SetValue(next.input)
	start.N, start.Key = start.N+1, deriveKey(start.Key, "next")
	events := []history.Event{start}
	for _, n := range m.unreadEvents() {
		e := *m.events[n-1]
		e.Time = m.now
		events = append(events, e)
	}
	return events
}
