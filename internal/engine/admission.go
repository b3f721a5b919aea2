package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

// NeedsAdmission reports whether the run has yet to get past its workflow's limits. One that continues another has.
func (s *State) NeedsAdmission() bool {
	return s.queued && !s.cancelled && s.failure == nil && s.end == nil
}

// Bar keeps a run that needs admission from going on until Admit. The limits themselves are the caller's business.
func (m *Machine) Bar() { m.barred = true }

// Barred reports whether only admission keeps the run from going on, and from when it can be asked for.
func (m *Machine) Barred() (bool, time.Time) {
	from := m.Start.Due
	if m.turn.After(from) {
		from = m.turn
	}
	return m.awaitsAdmission() && !m.paused && m.fault == nil, from
}

func (m *Machine) awaitsAdmission() bool { return m.barred && m.NeedsAdmission() }

// Admit lets the run go on.
func (m *Machine) Admit() { m.barred = false }

// Postpone records that the run has been given a turn at a later time.
func (m *Machine) Postpone(turn time.Time) {
	m.record(history.Event{Kind: history.WorkflowQueued, Due: turn})
}

// Turn returns the time of the latest Postpone, or the zero time.
func (s *State) Turn() time.Time { return s.turn }

// MayRun reports whether an attempt that was launched, and then kept waiting, is still to begin.
func (m *Machine) MayRun(id AttemptID) bool {
	return !m.held() && m.end == nil && m.current(id) && m.op(id.Op).wanted(id.Undo)
}
