package engine

import "github.com/sagagen/saga/internal/history"

// received is what a history says of the events that were sent to its run. They are numbered from 1, in the order in which they
// came, and each is unread until a wait takes it.
type received struct {
	events  []*history.Event
	isTaken []bool
	settled int // the first so many are all taken
	unread  int
	// mostUnread is the most that have been unread at once.
	mostUnread int
	// unanswered has the calls that were taken and have no reply yet, by the op that took each.
	unanswered map[int]*history.Event
	calls      map[string]bool // the Call of every event that has one
}

func (r *received) add(e *history.Event) {
	r.events, r.isTaken = append(r.events, e), append(r.isTaken, false)
	if e.Call != "" {
		put(&r.calls, e.Call, true)
	}
	r.unread++
	r.mostUnread = max(r.mostUnread, r.unread)
}

// event returns the EventReceived that has the number n.
func (r *received) event(n int) *history.Event { return r.events[n-1] }

func (r *received) isUnread(n int) bool { return 1 <= n && n <= len(r.events) && !r.isTaken[n-1] }

// take removes event n, which must have the given name, from the unread ones.
func (r *received) take(name string, n int) error {
	if !r.isUnread(n) || r.event(n).Name != name {
		return errOutOfPlace
	}
	r.isTaken[n-1] = true
	r.unread--
	for r.settled < len(r.events) && r.isTaken[r.settled] {
		r.settled++
	}
	return nil
}

// unreadNumbers returns the numbers of all unread events, oldest first.
func (r *received) unreadNumbers() (numbers []int) {
	for n := r.settled + 1; len(numbers) < r.unread; n++ {
		if r.isUnread(n) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// isWait reports whether a start event is that of a wait or of a select.
func isWait(start *history.Event) bool {
	return start.Kind == history.WaitStarted || start.Kind == history.SelectStarted
}

// chosenWait returns what a select has become by taking an event. From then on it counts as the wait for that event, and has
// that event's rollback.
func chosenWait(start, completed *history.Event) *history.Event {
	wait := *start
	wait.Kind, wait.Name, wait.Undo, wait.UndoPolicy = history.WaitStarted, completed.Name, completed.Undo, completed.UndoPolicy
	return &wait
}

// completeWait applies a WaitCompleted.
func (s *State) completeWait(o *op, e *history.Event) error {
	if o.Kind == history.SelectStarted {
		o.Event = chosenWait(o.Event, e)
		s.register(o)
	}
	if err := s.received.take(o.Name, e.EventNumber()); err != nil {
		return err
	}
	event := s.received.event(e.EventNumber())
	if event.Call != "" {
		put(&s.received.unanswered, o.Op, event)
	}
	o.output, o.taken = event.Value(), event
	s.close(o)
	return nil
}

// TakenBy returns the EventReceived that a wait or a select has taken, or nil.
func (s *State) TakenBy(op int) *history.Event {
	if o := s.op(op); o != nil {
		return o.taken
	}
	return nil
}

// HasReceivedCall reports whether the run has an event with the given Call.
func (s *State) HasReceivedCall(key string) bool { return s.received.calls[key] }

// Unread returns how many of the run's events no wait has taken.
func (s *State) Unread() int { return s.received.unread }

// UnreadEvents returns the events that a wait of this run may yet take, oldest first.
func (s *State) UnreadEvents() (events []*history.Event) {
	if s.end != nil || s.failure != nil {
		return nil
	}
	for _, n := range s.received.unreadNumbers() {
		events = append(events, s.received.event(n))
	}
	return events
}
