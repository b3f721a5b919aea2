package engine

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// agenda is a heap of what is to happen, earliest first. When workers have been delayed, events and timers therefore still
// reach the workflow in the order in which they would have on time. Entries are not removed when an op changes, so each is
// checked against [Machine.due] before it is used.
type agenda []entry

// entry is when an op needs attention. Op 0 stands for the workflow's timeout.
type entry struct {
	at time.Time
	op int
}

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(entry)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(a[i].at.Compare(a[j].at), cmp.Compare(a[i].op, a[j].op)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (m *Machine) scheduleTimeout() {
	if !m.state.deadline.IsZero() {
		heap.Push(&m.agenda, entry{at: m.state.deadline})
	}
}

// review queues an op that has changed, for reviewNext to look at in this turn or the next.
func (m *Machine) review(o *op) {
	if a := m.activityOf(o); !a.reviewing {
		a.reviewing = true
		m.reviews = append(m.reviews, o)
	}
}

func (m *Machine) reviewAll() {
	for _, o := range m.state.ops {
		if o.open() || o.undo != nil {
			m.review(o)
		}
	}
}

// reviewNext looks at an op whose state has changed, and does or schedules what it needs.
func (m *Machine) reviewNext() {
	o := pop(&m.reviews)
	m.activityOf(o).reviewing = false
	m.reviewPlanOf(o)
	if isWait(o.Event) && !o.open() {
		for _, next := range m.matcher.removeWait(o) {
			m.review(next)
		}
	}
	if o.Kind == history.ChildStarted {
		m.reviewChild(o)
		return
	}
	if o.Kind == history.SendStarted {
		m.reviewSend(o)
		return
	}
	m.queueAttempt(o)
	if o.Kind == history.StepStarted {
		m.windDownStep(o)
	}
	if at, ok := m.due(o); ok {
		heap.Push(&m.agenda, entry{at, o.Op})
	}
}

// due returns when the op next needs attention, and false if the passing of time will not change it. A nil op stands for the
// workflow's timeout, which applies only while the function is running and has not been cancelled.
func (m *Machine) due(o *op) (time.Time, bool) {
	switch {
	case o == nil:
		return m.state.deadline, m.code != nil && m.code.result == nil && !m.state.timedOut && !m.state.cancelled
	case o.open() && o.Kind == history.TimerStarted:
		return o.Due, true
	case o.open() && isWait(o.Event):
		if n, _ := m.matcher.eventFor(o); n > 0 {
			return m.state.received.event(n).Due, true
		}
		return o.Due, m.matcher.timesOut(o)
	}
	return m.attemptDue(o)
}

// nextDue drops entries that are out of date, and returns the time of the first that is not.
func (m *Machine) nextDue() time.Time {
	for len(m.agenda) > 0 {
		first := m.agenda[0]
		at, ok := m.due(m.state.op(first.op))
		if ok && at.Equal(first.at) {
			return at
		}
		heap.Pop(&m.agenda)
		if ok {
			heap.Push(&m.agenda, entry{at, first.op})
		}
	}
	return time.Time{}
}

// isTimeout reports whether an op is on the agenda for something that a message could prevent: a timer, the timeout of a
// wait or, for a nil op, that of the workflow.
func (m *Machine) isTimeout(o *op) bool {
	switch {
	case o == nil:
		return true
	case isWait(o.Event):
		n, _ := m.matcher.eventFor(o)
		return o.open() && n == 0
	}
	return o.Kind == history.TimerStarted
}

// fireNext does the first thing on the agenda, if it is due by the given time. A timeout also waits until the inbox has been
// checked at or after its time, so that it never beats a message that was sent before it.
func (m *Machine) fireNext(until time.Time) bool {
	at := m.nextDue()
	if len(m.agenda) == 0 || at.After(until) {
		return false
	}
	if at.After(m.inboxChecked) && m.isTimeout(m.state.op(m.agenda[0].op)) {
		m.pending.NeedsInboxCheck = true
		return false
	}
	switch o := m.state.op(heap.Pop(&m.agenda).(entry).op); {
	case o == nil:
		m.record(history.Event{Kind: history.WorkflowTimedOut})
	case o.open() && o.Kind == history.TimerStarted:
		m.record(history.Event{Kind: history.TimerFired, Op: o.Op})
	case o.open() && isWait(o.Event):
		m.record(m.matcher.ending(o))
	default: // an attempt is due, or a grace period has ended
		m.review(o)
	}
	return true
}
