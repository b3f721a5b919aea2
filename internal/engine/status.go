package engine

import (
	"time"

	"github.com/sagagen/saga/internal/history"
)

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

// Status says what a run is doing, and what it is waiting for.
type Status struct {
	Phase Phase
	// Ending is nil unless the instance has ended.
	Ending *history.Ending
	// Wake is when Advance next has something to do. It is zero if only a message or an attempt's result can change that.
	Wake time.Time

	// Ready says that Launch has an attempt to start, and Owes that there are deliveries to make.
	Ready, Owes bool
	// Busy says that attempts are running whose results are worth staying for. If all of them have timed out or been
	// abandoned, BusyUntil is when they are no longer worth it.
	Busy      bool
	BusyUntil time.Time
	// Midway says that a step or a child has completed, so the run has effects that a timeout would undo.
	Midway bool
	// Listening says that the run waits for an event, a child or an attempt on a queue, which could come at any moment.
	Listening bool

	// AwaitsAdmission says that only its workflow's limits keep the run from going on, and AdmissionFrom when it may ask.
	AwaitsAdmission bool
	AdmissionFrom   time.Time

	// Pace, if it is positive, says that the worker must book the run's turn among orders of that pace, and call Postpone.
	Pace time.Duration

	// NeedsIsolation says that the run is suspected of crashing its workers, and waits for BeginTrial. OnTrial says that it
	// is being watched, and must stay on this worker until that is over.
	NeedsIsolation, OnTrial bool
	// IsUnable says that this worker's code cannot go on with the run, and that the history does not say so. The worker must leave
	// the run to another, or call Concede.
	IsUnable bool
	// IsMoving says that the run must go to a worker of the State's Destination.
	IsMoving bool
}

// Status returns what the run is doing now.
func (m *Machine) Status() Status {
	s := Status{
		Ending: m.state.Ending(), Ready: m.hasReadyAttempt(), Owes: len(m.actions.Deliveries) > 0, Listening: m.isListening(),
		AwaitsAdmission: m.awaitsAdmission() && !m.state.paused && m.fault == nil && !m.belongsElsewhere(), AdmissionFrom: m.state.admissionFrom(),
		Midway: m.state.hasEffects, NeedsIsolation: m.needsIsolation(), OnTrial: m.inquiry.hasTrial(),
		IsUnable: m.mayReferFault(), IsMoving: m.belongsElsewhere(), Pace: m.paceToBook(),
	}
	s.Phase, s.Wake = m.phase(s.Ready), m.wake()
	switch {
	case m.state.end != nil:
	case m.inFlight > 0:
		s.Busy = true
	case m.stillRunning > 0 && m.stillRunningUntil.After(m.now):
		s.Busy, s.BusyUntil = true, m.stillRunningUntil
	}
	return s
}

func (m *Machine) phase(isReady bool) Phase {
	switch s := m.state; {
	case s.paused:
		return Paused
	case m.fault != nil && !m.mayReferFault(), s.Stuck != nil && (m.fault != nil || m.belongsElsewhere()):
		return Stuck
	case m.awaitsAdmission():
		return Queued
	case s.failure != nil || len(s.plans) > 0 || s.marks.isCompensating:
		return RollingBack
	case s.began == nil:
		return Queued
	case m.inFlight > 0 || isReady:
		return Running
	}
	return Waiting
}

func (m *Machine) isListening() bool {
	s := m.state
	if m.onHold() {
		return false
	}
	if s.openWaits > 0 || s.openOffers > 0 {
		return true
	}
	// A rollback that has nothing on the agenda is waiting for a child to undo itself.
	return s.end == nil && (s.openChildren > 0 || len(s.plans) > 0 && m.nextDue().IsZero())
}

func (m *Machine) wake() time.Time {
	switch s, q := m.state, &m.inquiry; {
	case q.stage == onTrial && (m.nextDue().IsZero() || q.trialEnds.Before(m.nextDue())):
		return q.trialEnds
	case q.stage == trialRecorded || q.stage == trialStored:
		return m.now
	case s.end != nil || s.paused || m.belongsElsewhere() || m.mayReferFault():
		return time.Time{}
	case m.fault != nil && m.retryNow:
		return m.now
	case q.stage == awaitingTrial && s.suspicion.isHeld(m.now):
		return s.suspicion.heldUntil
	case m.fault != nil:
		return stuckRetry(s.backoffSince, m.now)
	case m.awaitsAdmission():
		if from := s.admissionFrom(); from.After(m.now) {
			return from
		}
		return time.Time{}
	case s.awaitsTurn():
		return later(s.turn.at, m.now)
	case q.stage == awaitingTrial:
		return m.now
	case s.began == nil && s.failure == nil:
		return s.Start.Due
	}
	return m.nextDue()
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
