package engine

import (
	"math/bits"

	"github.com/sagagen/saga/internal/history"
)

// This file keeps a step or a rollback that is retried for days from filling its history. After the first few dozen, a failure
// is recorded only when the number of the attempt has doubled. Those in between are a series, of which only the latest is
// stored, beside the history. They are as durable as the others and have the same effect on the state, so no rule of retries
// needs to know the difference.

// Retry is an unrecorded failure, to be stored in place of the one that its series has had so far.
type Retry struct {
	Series int
	Event  *history.Event
	// IsAmendment says that an earlier Retry had the same failure.
	IsAmendment bool
}

// series is what the state knows of the failures since the latest one in the history.
type series struct {
	number int            // the place of that one in the history, from 1; 0 if there is none
	latest *history.Event // nil if there has been no failure since
}

// recordedEvents returns how many events the run has in its history.
func (s *State) recordedEvents() int { return s.pos - s.unrecorded }

// noteRetry applies the failure of an attempt that is to be followed by another.
func (s *State) noteRetry(t *tries, e *history.Event) {
	t.failed, t.due, t.timeLeft, t.err = e.Attempt, e.Due, e.TimeLeft, e.Err
	if e.IsUnrecorded() {
		t.series.latest = e
	} else {
		t.series = series{number: s.recordedEvents()}
	}
}

// awaitsReturn reports whether the latest failure is a timeout whose body has not been seen to return. A rollback would have to
// wait for that body, so the failure must not be replaced.
func (s series) awaitsReturn() bool {
	return s.latest != nil && s.latest.Flags.Has(history.StillRunning)
}

// recordRetry is record for the failure of an attempt that is to be followed by another.
func (m *Machine) recordRetry(t *tries, e *history.Event) {
	hasDoubled := bits.OnesCount(uint(e.Attempt)) == 1
	if e.Attempt <= history.RecordedAttempts || hasDoubled || t.series.number == 0 || t.series.awaitsReturn() {
		m.recordInPlace(e)
		return
	}
	e.SetUnrecorded(m.state.Start.Key, m.state.recordedEvents())
	m.apply(e)
	m.pending.Retries = append(m.pending.Retries, Retry{Series: t.series.number, Event: e})
	m.react(e)
}

// amendTimeout is for an attempt that has timed out, and has now returned with no output. If its failure is unrecorded, that is
// stored again as one that has left nothing running, which spares the history an event. It reports whether it was.
func (m *Machine) amendTimeout(o *op, attempt int) bool {
	s := &o.tries.series
	if !o.isAwaited() || !s.awaitsReturn() || s.latest.Attempt != attempt {
		return false
	}
	amended := *s.latest
	amended.Flags &^= history.StillRunning
	s.latest = &amended
	o.stillRunning--
	m.pending.Retries = append(m.pending.Retries, Retry{Series: s.number, Event: &amended, IsAmendment: true})
	return true
}
