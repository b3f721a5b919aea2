package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// NeedsAdmission reports whether the run has yet to get past its workflow's limits. A run that is cancelled need not, since
// all that it can do is end.
func (s *State) NeedsAdmission() bool {
	return s.queued && !s.cancelled && s.failure == nil && s.end == nil
}

// admissionFrom returns the earliest time at which the run may ask for admission.
func (s *State) admissionFrom() time.Time {
	return later(s.reservation, s.Start.Due)
}

func (m *Machine) awaitsAdmission() bool { return !m.admitted && m.state.NeedsAdmission() }

// Admit lets the run go on.
func (m *Machine) Admit() { m.admitted = true }

// Postpone records that the run has a reservation for a later time, under its workflow's rate. If the Status has a Pace, the
// reservation is the run's turn under that, and the zero time stands for now.
func (m *Machine) Postpone(reservation time.Time) {
	kind := history.WorkflowQueued
	if m.paceToBook() > 0 {
		kind = history.OrderPaced
	}
	m.record(history.Event{Kind: kind, Due: reservation})
}

// Reservation returns the time of the latest Postpone, or the zero time.
func (s *State) Reservation() time.Time { return s.reservation }

// ConcurrencyKey returns the key under which the workflow's concurrency limit counts the run.
func (s *State) ConcurrencyKey() string { return s.concurrencyKey }

// SetConcurrencyKey records that a run which awaits admission has another key than its start says.
func (m *Machine) SetConcurrencyKey(key string) {
	m.record(history.Event{Kind: history.WorkflowQueued, Due: m.state.reservation, ConcurrencyKey: key})
}

// TurnAway fails a run that awaits admission, and can never get it.
func (m *Machine) TurnAway(reason error) {
	if m.awaitsAdmission() {
		m.fail(reason)
	}
}
