package timeline

import (
	"github.com/sagagen/saga/runtime"
)

// readQueueEvent takes the news of an attempt on a queue. None of it ends the lane, or uses up a retry.
func readQueueEvent(r *Row, e *runtime.HistoryEvent) {
	l := r.lane(e.IsRollback)
	if r.Queue = e.Queue; l == nil || !l.open() {
		return
	}
	switch l.isWithdrawn = e.Kind == runtime.AttemptWithdrawn; {
	case e.Kind == runtime.AttemptLost:
		l.finish(e.Time, Interrupted, e.Err)
		number := l.Tries()
		l.begin(e.Time, Running)
		l.last().First, l.last().N = number, number
	case e.Kind == runtime.AttemptOffered && len(l.Attempts) > 1:
		l.last().Start = later(l.last().Start, e.Due)
		l.last().End = later(l.last().End, l.last().Start)
	}
}

// markUnneeded is for a step that no worker ever took. Neither it nor its rollback has run, and the row must not look as if they had.
func markUnneeded(r *Row, e *runtime.HistoryEvent) {
	r.Do.cut(e.Time, Interrupted)
	r.Do.Phase, r.Do.last().Phase, r.Do.last().Err = Interrupted, Interrupted, nil // its error is the cancellation, and no failure
	r.Do.Note = "No worker ever took it from its queue, so it has not run."
	r.Undo = &Lane{Phase: Unneeded}
}

// ShowWaiting marks the lanes whose attempts wait for a worker. A history cannot tell those from the ones that are running.
func (t *Timeline) ShowWaiting(attempts []runtime.QueuedAttempt) {
	waiting := map[int]runtime.QueuedAttempt{}
	for _, a := range attempts {
		if a.State == runtime.AttemptWaiting {
			waiting[a.Call] = a
		}
	}
	for _, r := range t.Rows {
		if a, ok := waiting[r.Call]; ok && r.Kind == Step {
			r.lane(a.IsRollback).hold(Queued)
		}
	}
}

// lane returns nil for a rollback that no plan has.
func (r *Row) lane(isRollback bool) *Lane {
	if isRollback {
		return r.Undo
	}
	return &r.Do
}

// hold gives a lane that seems to be running the phase in which it really is. l may be nil.
func (l *Lane) hold(phase Phase) {
	if l != nil && l.Phase == Running {
		l.Phase, l.last().Phase = phase, phase
	}
}
