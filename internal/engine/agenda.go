package engine

import (
	"container/heap"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// agenda orders what is to happen by when it is due. After a delay, events and timers therefore reach the workflow in
// the order in which they would have without it. An entry can be out of date; due is the judge of that.
type agenda []entry

// entry with no op stands for the workflow's timeout.
type entry struct {
	at time.Time
	op int
}

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(entry)) }

func (a agenda) Less(i, j int) bool {
	if c := a[i].at.Compare(a[j].at); c != 0 {
		return c < 0
	}
	return a[i].op < a[j].op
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
	o := m.reviews[0]
	m.reviews, m.activityOf(o).reviewing = m.reviews[1:], false
	if o.Kind == history.ChildStarted {
		m.reviewChild(o)
		return
	}
	m.reviewAttempts(o)
	if at, ok := m.due(o); ok {
		heap.Push(&m.agenda, entry{at, o.Op})
	}
}

// due returns when the op next needs attention. The nil op is the workflow's timeout.
func (m *Machine) due(o *op) (time.Time, bool) {
	switch {
	case o == nil:
		return m.state.deadline, m.code != nil && m.code.result == nil && !m.state.timedOut && !m.state.cancelled
	case o.open() && o.Kind == history.TimerStarted:
		return o.Due, true
	case o.open() && o.Kind == history.WaitStarted:
		if n := m.eventFor(o); n > 0 {
			return m.state.events[n-1].Due, true
		}
		return o.Due, !o.Due.IsZero()
	}
	return m.attemptDue(o)
}

// eventFor returns the number of the event that a wait would get, if one was sent in time.
func (m *Machine) eventFor(o *op) int {
	if queue := m.state.unread[o.Name]; len(queue) > 0 && (o.Due.IsZero() || !m.state.events[queue[0]-1].Due.After(o.Due)) {
		return queue[0]
	}
	return 0
}

// nextDue drops entries that are out of date, and returns the time of the first that is not.
func (m *Machine) nextDue() time.Time {
	for len(m.agenda) > 0 {
		first := m.agenda[0]
		at, ok := m.due(m.state.op(first.op))
		if ok && at.Equal(first.at) {
			return at
		}
		if heap.Pop(&m.agenda); ok {
			heap.Push(&m.agenda, entry{at, first.op})
		}
	}
	return time.Time{}
}

// fireNext does the first thing on the agenda, if it is due by the given time.
func (m *Machine) fireNext(until time.Time) bool {
	if at := m.nextDue(); len(m.agenda) == 0 || at.After(until) {
		return false
	}
	switch o := m.state.op(heap.Pop(&m.agenda).(entry).op); {
	case o == nil:
		m.record(history.Event{Kind: history.WorkflowTimedOut})
	case o.open() && o.Kind == history.TimerStarted:
		m.record(history.Event{Kind: history.TimerFired, Op: o.Op})
	case o.open() && o.Kind == history.WaitStarted:
		if n := m.eventFor(o); n > 0 {
			m.record(history.Event{Kind: history.WaitCompleted, Op: o.Op, N: n})
		} else {
			m.record(history.Event{Kind: history.WaitTimedOut, Op: o.Op})
		}
	default:
		m.review(o)
	}
	return true
}
