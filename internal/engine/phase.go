package engine

import "time"

// Phase is what a run that has not ended is doing.
type Phase uint8

// The phases, in the order in which they take precedence.
const (
	Paused Phase = iota
	Stuck
	RollingBack
	Queued
	Running
	Waiting
)

// Phase returns what the run is doing.
func (m *Machine) Phase() Phase {
	switch {
	case m.paused:
		return Paused
	case m.fault != nil:
		return Stuck
	case m.awaitsAdmission():
		return Queued
	case m.failure != nil || len(m.plans) > 0 || m.compensation.open:
		return RollingBack
	case m.began == nil:
		return Queued
	case m.inFlight > 0 || m.Ready():
		return Running
	}
	return Waiting
}

// Busy returns whether attempts are out whose results the caller should stay for, and, if only attempts that were given
// up are, until when.
func (m *Machine) Busy() (busy bool, until time.Time) {
	switch {
	case m.end != nil:
		return false, until
	case m.inFlight > 0:
		return true, until
	case m.strayCount > 0 && m.strayUntil.After(m.now):
		return true, m.strayUntil
	}
	return false, until
}

// Listening reports whether the run waits for an event or a child, which could come at any moment.
func (m *Machine) Listening() bool {
	for _, waits := range m.waits {
		if len(waits) > 0 {
			return !m.held()
		}
	}
	return m.end == nil && !m.held() && (m.openKids > 0 || len(m.plans) > 0 && m.nextDue().IsZero())
}

// Wake returns when Advance next has something to do, or the zero time if only a message or a result can change that.
func (m *Machine) Wake() time.Time {
	switch {
	case m.end != nil || m.paused:
		return time.Time{}
	case m.fault != nil && m.retryNow:
		return m.now
	case m.fault != nil:
		return StuckRetry(m.backoffSince, m.now)
	case m.awaitsAdmission():
		if _, from := m.Barred(); from.After(m.now) {
			return from
		}
		return time.Time{}
	case m.began == nil && m.failure == nil:
		return m.Start.Due
	}
	return m.nextDue()
}
