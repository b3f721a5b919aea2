package engine

import (
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Workflow is the code that a machine runs.
type Workflow struct {
	// Run is the function, between encoded payloads.
	Run     func(Context, payload.Value) (payload.Value, error)
	Timeout time.Duration
	Flags   history.Flags // Parallel and KeepGoing

	// RunsOnce says that the function must not be replayed, because it calls a test's mocks. Its instances stay in memory.
	RunsOnce bool

	// Probe says why an attempt could not run, without running it.
	Probe func(Attempt) error
	// QueueOf returns the queue of a handler that the code leaves to other workers, or "". It is nil if there is no such handler.
	QueueOf func(handler string, undo bool) string
	// IsPinned says that a run stays on the version that begins it. CheckInput, which only such a workflow needs, says why this
	// code could not read an input.
	IsPinned   bool
	CheckInput func(payload.Value) error
	// Events are those that the workflow lists.
	Events EventList
}

// EventList judges the events that reach a workflow.
type EventList interface {
	// Reject says why an event that has just come must be turned away, since it never fitted the workflow.
	Reject(e *history.Event) error
	// CheckListed says why an event that was accepted for the workflow is unknown to this code.
	CheckListed(e *history.Event) error
	// CheckReadable says why a wait could not take an event.
	CheckReadable(e *history.Event) error
	// Examine looks inside an event, if its type has a key or a check.
	Examine(e *history.Event) Findings
}

// Findings are what a workflow's code makes of an event that no wait has taken yet.
type Findings struct {
	Key    string
	HasKey bool
	// Invalid is why the workflow must never see the event. Unclear is why this code cannot tell that, or its key.
	Invalid, Unclear error
}

// Watchdog tells a machine when workflow code has run for too long without waiting.
type Watchdog interface {
	Arm() <-chan time.Time
	Disarm()
}

// Config is what a machine needs besides a history.
type Config struct {
	ID       string
	Workflow *Workflow
	// Package is the digest of the code's package. A run that the machine begins is that package's from then on.
	Package string
	// Version is that of the worker, if it has one.
	Version string
	// Refers says that another worker may have the code that this one lacks, so a fault is not recorded before Concede.
	Refers bool
	// Limited says that a run which needs admission must wait for Admit. The limits themselves are the caller's business.
	Limited bool
	// Grace is how long a rollback waits for an attempt that may still be running.
	Grace    time.Duration
	Watchdog Watchdog
	Logger   *slog.Logger
	Warner   *payload.Warner
}

// Machine drives one run. It is not safe for concurrent use. Its caller goes round this loop:
//
//  1. Tell the machine what has happened, with Receive, Returned, TimedOut, Delivered and the like.
//  2. Call Advance, which takes one turn and answers with an Output.
//  3. Make the Output's events durable. If a message overtakes them, go back to 1: the next Output has them again.
//  4. Call Stored, and carry out the Actions that it returns.
//  5. Call Launch while the Status says that an attempt is ready, and then wait for news or for the Status's Wake.
type Machine struct {
	state *State
	cfg   Config
	now   time.Time
	// inboxChecked is a time before which no message was sent that the machine has not received.
	inboxChecked time.Time

	// Everything below is lost with the process, and is worked out again by the next machine that has the run.

	code     *runner    // nil once the workflow has failed or the run has ended
	retired  []recorded // what that code was fed, if an order about its compensation could resume it
	fault    *fault     // why the run cannot go on with this worker's code
	verified bool       // the run was not stuck, or its handlers have since been checked against this worker's code
	planned  bool       // the instance's own rollback has been started, or there was nothing to undo
	retryNow bool       // an operator has asked for a stuck run to be tried again
	admitted bool       // the run is past its workflow's limits, or has none

	inquiry      inquiry
	reportedHold time.Time // the end of the latest hold that the parent has been told of

	activities []activity // by op number, from 1
	reviews    []*op      // the ops that have changed, and that reviewNext has yet to look at
	agenda     agenda
	matcher    matcher
	toDrive    agenda      // the scopes' rollbacks that may have something to do, oldest first; the entries have no times
	ready      []AttemptID // the attempts that Launch can start, without their numbers
	toOffer    []*op       // those whose next attempts may have to be put on queues
	unstored   []*op       // those that have had an offer since the last write
	inFlight   int         // how many launched attempts the machine is waiting for
	reported   bool        // the deliveries that follow the end have been queued

	// stillRunning counts the attempts in this process that timed out or were abandoned, and have not returned.
	// stillRunningUntil is when the grace period of the latest one that has a rollback ends.
	stillRunning      int
	stillRunningUntil time.Time

	pending Output // what has been decided and is not yet durable
	actions Actions
}

// activity is what this machine is doing about an op, which no history records.
type activity struct {
	step, rollback attemptActivity
	// stillRunning counts the attempts at the step, in this process, that timed out or were abandoned and have not returned.
	stillRunning int
	offer        offerActivity
	reviewing    bool // the op is in Machine.reviews
	delivered    deliveryStage
	owedAt       int // where the latest delivery to the child was put in Actions.Deliveries
}

// attemptActivity says whether the next attempt is in Machine.ready, or has been launched and is awaited.
type attemptActivity struct{ queued, running bool }

// activityOf returns a pointer that is good until the next op starts.
func (m *Machine) activityOf(o *op) *activity {
	for len(m.activities) < o.Op {
		push(&m.activities, activity{})
	}
	return &m.activities[o.Op-1]
}

func (m *Machine) attemptsOf(o *op, undo bool) *attemptActivity {
	if undo {
		return &m.activityOf(o).rollback
	}
	return &m.activityOf(o).step
}

// NewMachine returns a machine for a run, given its events and the state that Fold has made of them. The machine keeps that
// state up to date. It runs no code yet.
func NewMachine(cfg Config, state *State, events []history.Event, now time.Time) *Machine {
	m := &Machine{state: state, cfg: cfg, now: now, verified: state.Stuck == nil, admitted: !cfg.Limited || !state.NeedsAdmission()}
	m.matcher.received = &state.received
	if state.failure == nil && state.end == nil {
		m.loadCode(events)
		m.examineUnread()
	} else if len(state.marks.failures) > 0 {
		m.loadCode(events)
		m.Close()
	}
	m.scheduleTimeout()
	m.reviewAll()
	return m
}

func (m *Machine) loadCode(events []history.Event) {
	m.code = newRunner(&m.cfg, m.state.Start)
	for i := range events {
		// No code has seen the events that were recorded during the current pause, so those are not a replay.
		m.feed(&events[i], i+1, !m.state.paused || i < m.state.pausedAt)
	}
}

// Rerun discards the run's coroutines, to be replayed from events, its whole history. Attempts go on undisturbed.
func (m *Machine) Rerun(events []history.Event) {
	if m.code != nil && !m.onHold() {
		m.Close()
		m.loadCode(events)
	}
}

// Runaway is workflow code that would not yield, and is still running.
type Runaway struct {
	Reason error
	Ended  <-chan struct{} // closed when the code has ended
}

// Close unwinds the run's coroutines, without waiting for them. It returns nil unless one of them has run away.
func (m *Machine) Close() *Runaway {
	if m.code == nil {
		return nil
	}
	if len(m.state.marks.failures) > 0 {
		m.retired = m.code.fed
	}
	ended := m.code.evict()
	m.code = nil
	if m.fault == nil || !m.fault.runaway {
		return nil
	}
	return &Runaway{Reason: m.fault.err, Ended: ended}
}
