package engine

import "github.com/sagagen/saga/internal/history"

// topic is what a wait asks for: any event of a name, or only those of the name that have a key.
type topic struct {
	name, key string
	isKeyed   bool
}

// listener is what an open wait or select asks for. It comes from the running code and not from the history, so a case that a
// deployment adds to a select is heard at once.
type listener struct {
	op    int
	cases []listenedCase
	// hasTimeout is false for a select that has no timer among its cases.
	hasTimeout bool
}

type listenedCase struct {
	topic
	undo       string
	undoPolicy history.Policy
}

// matcher decides which wait takes which event. An event goes to the oldest wait that asks for it, and a wait that asks for
// several kinds takes the oldest event that it can have.
//
// Only code can tell an event's key, so each machine builds its own matcher. The queues are trimmed when they are next read.
type matcher struct {
	received  *received
	events    map[topic][]int // the numbers of unread events, oldest first; a keyed one is also under its name alone
	waits     map[topic][]*op // oldest first
	listeners map[int]*listener
}

// addEvent lists an unread event under a topic, and returns the wait that may now take it, or nil.
func (t *matcher) addEvent(topic topic, n int) *op {
	put(&t.events, topic, append(t.events[topic], n))
	return t.oldestWait(topic)
}

// addWait lists an open wait, unless it has been listed before.
func (t *matcher) addWait(o *op, l *listener) {
	if t.listeners[o.Op] != nil {
		return
	}
	put(&t.listeners, o.Op, l)
	for _, c := range l.cases {
		put(&t.waits, c.topic, append(t.waits[c.topic], o))
	}
}

// removeWait forgets a wait that has ended, and returns those that were next in line and have an event to take.
func (t *matcher) removeWait(o *op) (successors []*op) {
	l := t.listeners[o.Op]
	if l == nil {
		return nil
	}
	delete(t.listeners, o.Op)
	for _, c := range l.cases {
		if next, n := t.oldestWait(c.topic), t.oldestEvent(c.topic); next != nil && n > 0 {
			successors = append(successors, next)
		}
	}
	return successors
}

func (t *matcher) oldestWait(topic topic) *op { return firstWanted(t.waits, topic, (*op).open) }

func (t *matcher) oldestEvent(topic topic) int {
	return firstWanted(t.events, topic, t.received.isUnread)
}

// firstWanted trims one of the queues, and returns its first element or the zero value.
func firstWanted[T any](queues map[topic][]T, topic topic, isWanted func(T) bool) (first T) {
	queue := fromFirst(queues[topic], isWanted)
	if len(queue) == 0 {
		delete(queues, topic)
		return first
	}
	queues[topic] = queue
	return queue[0]
}

// timesOut reports whether an open wait has a timeout, which is its Due.
func (t *matcher) timesOut(o *op) bool {
	l := t.listeners[o.Op]
	return !o.Due.IsZero() && (l == nil || l.hasTimeout)
}

// eventFor returns the number of the event that an open wait would take, and the case that asks for it. The number is 0 if
// there is none, if an older wait comes first, or if it was sent after the wait's timeout.
func (t *matcher) eventFor(o *op) (oldest int, chosen listenedCase) {
	l := t.listeners[o.Op]
	if l == nil {
		return 0, chosen
	}
	for _, c := range l.cases {
		n := t.oldestEvent(c.topic)
		if n == 0 || t.oldestWait(c.topic) != o {
			continue
		}
		if oldest == 0 || n < oldest {
			oldest, chosen = n, c
		}
	}
	if oldest > 0 && t.timesOut(o) && t.received.event(oldest).Due.After(o.Due) {
		return 0, chosen
	}
	return oldest, chosen
}

// ending returns the event that ends a wait which is due: it takes its event, or else times out.
func (t *matcher) ending(o *op) history.Event {
	n, chosen := t.eventFor(o)
	if n == 0 {
		return history.Event{Kind: history.WaitTimedOut, Op: o.Op}
	}
	e := history.NewWaitCompleted(o.Op, n)
	if o.Kind == history.SelectStarted {
		e.Name, e.Undo, e.UndoPolicy = chosen.name, chosen.undo, chosen.undoPolicy
	}
	return e
}
