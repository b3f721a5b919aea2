package sagatest

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// A workflow may go on waiting for an event that was lost or late, and that is no bug. It is cancelled, as an operator would
// cancel it, if it still waits after longestWait or after mostTimeouts. No send is held up for longer than longestWait either.
const (
	longestWait  = 365 * 24 * time.Hour
	mostTimeouts = 100
)

// waiter is what a trial knows of one instance's sleeps and waits.
type waiter struct {
	open map[int]wait // by op
	// hadDeadline has the events that it has waited for with a timeout, or beside a timer.
	hadDeadline map[string]bool
	// late has a channel for each event whose send is held up. It is closed once the send is too late.
	late     map[string]chan struct{}
	hasEnded bool
	// isForsaken says that an event for it was lost or late, and timeouts is how many deadlines have passed since.
	isForsaken bool
	timeouts   int
}

// wait is a sleep, a wait for an event, or a Select.
type wait struct {
	events      []string
	hasDeadline bool
}

// waiterOf must be called with the lock held.
func (r *trial) waiterOf(id string) *waiter {
	if r.waiting[id] == nil {
		r.waiting[id] = &waiter{open: map[int]wait{}, hadDeadline: map[string]bool{}, late: map[string]chan struct{}{}}
	}
	return r.waiting[id]
}

// awaited returns the events that the instance is waiting for.
func (w *waiter) awaited() (events []string) {
	for _, open := range w.open {
		events = append(events, open.events...)
	}
	return events
}

func (w *waiter) begin(e *history.Event) {
	w.open[e.Op] = wait{strings.FieldsFunc(e.Name, func(r rune) bool { return r == ',' }), !e.Due.IsZero()}
	for _, open := range w.open {
		if open.hasDeadline {
			for _, event := range w.awaited() {
				w.hadDeadline[event] = true
			}
			return
		}
	}
}

// timeOut reports whether the instance has now waited in vain too often.
func (w *waiter) timeOut(op int) (isHopeless bool) {
	awaited := w.awaited()
	delete(w.open, op)
	w.release(func(event string) bool { return slices.Contains(awaited, event) })
	if w.isForsaken && len(awaited) > 0 {
		w.timeouts++
	}
	return w.timeouts >= mostTimeouts
}

func (w *waiter) release(isTooLate func(event string) bool) {
	for event, held := range w.late {
		if isTooLate(event) {
			close(held)
			delete(w.late, event)
		}
	}
}

// trackWaits learns of sleeps and waits from the history, and makes the cancellations that strike them.
func (r *trial) trackWaits(_ context.Context, id string, state *engine.State, e *history.Event) {
	begun, isHopeless := r.noteWait(id, state, e)
	switch {
	case begun != nil && r.strike(begun):
		r.cancel(begun)
	case isHopeless:
		_ = r.client.Cancel(context.Background(), id)
	}
}

// noteWait returns the point of the wait that e begins, if it begins one.
func (r *trial) noteWait(id string, state *engine.State, e *history.Event) (begun *point, isHopeless bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch w := r.waiterOf(id); e.Kind {
	case history.TimerStarted, history.WaitStarted, history.SelectStarted:
		w.begin(e)
		begun = new(r.newPoint(r.nextSite(numbered(r.name(id), "@", state.Start.Run()), nameOfWait(e)), id))
		begun.cancellable = state.Failure() == nil
		r.waits = append(r.waits, begun)
	case history.TimerFired, history.WaitTimedOut:
		isHopeless = w.timeOut(e.Op)
	case history.TimerCancelled, history.WaitCancelled, history.WaitCompleted:
		delete(w.open, e.Op)
	case history.WorkflowStarted, history.WorkflowContinued:
		clear(w.open)
		w.hasEnded = false
	case history.WorkflowCompleted, history.WorkflowErrored, history.WorkflowCancelled, history.WorkflowTerminated:
		clear(w.open)
		w.hasEnded = true
		w.release(func(string) bool { return true })
	}
	return begun, isHopeless
}

// nameOfWait returns the name of the function that the workflow has called.
func nameOfWait(start *history.Event) string {
	switch start.Kind {
	case history.TimerStarted:
		return "Sleep"
	case history.SelectStarted:
		return "Select"
	}
	return "WaitFor" + start.Name
}

// awaitTimeout returns once a deadline has passed while the instance waits for the event, or the instance has ended.
func (r *trial) awaitTimeout(id, event string) {
	r.mu.Lock()
	w := r.waiterOf(id)
	if w.late[event] == nil {
		w.late[event] = make(chan struct{})
	}
	tooLate := w.late[event]
	w.release(func(string) bool { return w.hasEnded })
	r.mu.Unlock()
	select {
	case <-tooLate:
	case <-r.over.Done():
	case <-time.After(longestWait):
	}
}

// forsake notes that an instance has missed an event, so that it does not wait for ever.
func (r *trial) forsake(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.waiterOf(id)
	w.isForsaken = true
	time.AfterFunc(longestWait, func() {
		r.mu.Lock()
		isWaiting := len(w.awaited()) > 0
		r.mu.Unlock()
		if isWaiting {
			_ = r.client.Cancel(context.Background(), id)
		}
	})
}
