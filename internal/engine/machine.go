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
}

// Watchdog tells a machine when workflow code has held on to its turn for too long.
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

	// Everything below is lost with the process, and is worked out again by the next machine that has the run.

	code     *runner // nil once the workflow has failed
	fault    *fault  // why the run cannot go on with this worker's code
	verified bool    // a run that was stuck has been checked against this worker's code
	planned  bool    // the instance's own rollback has been looked for
	retryNow bool    // an operator has asked for a stuck run to be tried again
	admitted bool    // the run is past its workflow's limits, or has none

	activities []activity // by op number, from 1
	reviews    []*op
	agenda     agenda
	ready      []AttemptID // without their numbers
	inFlight   int
	strayCount int
	strayUntil time.Time
	reported   bool // the deliveries that follow the end have been queued

	pending Output // what has been decided and is not yet durable
	actions Actions
}

// activity is what this machine is doing about an op, which no history records.
type activity struct {
	step, rollback attemptActivity
	// localStrays counts the attempts in this process that were given up and have not returned.
	localStrays int
	reviewing   bool
	delivered   deliveryStage
}

type attemptActivity struct{ queued, running bool }

// activityOf returns a pointer that is good until the next op starts.
func (m *Machine) activityOf(o *op) *activity {
	if missing := o.Op - len(m.activities); missing > 0 {
		m.activities = append(m.activities, make([]activity, missing)...)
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
	if state.failure == nil && state.end == nil {
		m.loadCode(events)
	}
	for _, e := range state.UnreadEvents() {
		m.stickIfUnlisted(e)
	}
	m.scheduleTimeout()
	m.reviewAll()
	return m
}

func (m *Machine) loadCode(events []history.Event) {
	m.code = newRunner(m.cfg, m.state.Start)
	for i := range events {
		// Code did not see what arrived during a pause, so that is not a replay.
		m.feed(&events[i], i+1, !m.state.paused || i < m.state.pausedAt)
	}
}

// Rerun discards the run's coroutines, to be replayed from events, its whole history. Attempts go on undisturbed.
func (m *Machine) Rerun(events []history.Event) {
	if m.code != nil && !m.held() {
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
	ended := m.code.evict()
	m.code = nil
	if m.fault == nil || !m.fault.runaway {
		return nil
	}
	return &Runaway{Reason: m.fault.err, Ended: ended}
}

// settle works until nothing is left to do, taking from the agenda what is due by the given time.
func (m *Machine) settle(until time.Time) {
	for m.state.end == nil {
		if len(m.reviews) > 0 {
			m.reviewNext()
		} else if !m.runCode() && !m.handleFault() && (m.held() || !m.driveRollbacks() && !m.fireNext(until)) {
			return
		}
	}
	m.reportEnd()
}

// held reports whether the run may only record the results of what is already under way.
func (m *Machine) held() bool { return m.state.paused || m.fault != nil || m.awaitsAdmission() }

// runCode gives workflow code one turn, and reports whether there was one to give.
func (m *Machine) runCode() bool {
	if m.code == nil || m.held() {
		return false
	}
	if m.state.began == nil {
		return m.begin()
	}
	turn, ran := m.takeTurn(m.now)
	if !ran {
		return m.afterCode()
	}
	if turn.fault != nil {
		m.fault = turn.fault
		return true
	}
	for _, e := range turn.commands {
		m.adopt(e)
	}
	for _, c := range turn.cancels {
		if o := m.state.op(c.Op); o.open() && o.cancel == nil {
			m.record(c)
		}
	}
	return true
}

func (m *Machine) begin() bool {
	if m.state.cancelled {
		m.fail(nil)
		return true
	}
	if m.state.Start.Due.After(m.now) {
		return false
	}
	began := history.Event{Kind: history.RunBegan, N: Semantics, Flags: m.cfg.Workflow.Flags}
	if m.cfg.Package != m.state.Start.Package {
		began.Package = m.cfg.Package
	}
	if timeout := m.cfg.Workflow.Timeout; timeout > 0 {
		began.Due = m.now.Add(timeout)
	}
	m.record(began)
	return true
}

// afterCode deals with what code that has seen all its inputs has left behind.
func (m *Machine) afterCode() bool {
	for _, e := range m.code.published {
		if string(m.state.Published[e.Name]) != string(e.Payload) {
			m.record(e)
		}
	}
	m.code.published = nil
	result := m.code.result
	switch {
	case result == nil:
		return false
	case result.err != nil || m.state.cancelled || m.state.timedOut:
		m.fail(result.err)
	case result.next != nil && len(m.state.eligible()) > 0:
		m.fault = m.uncommitted()
	default:
		return false
	}
	return true
}

// record adds an event to the history.
func (m *Machine) record(e history.Event) { m.adopt(&e) }

// adopt is record for an event that is on the heap already.
func (m *Machine) adopt(e *history.Event) {
	e.Time = m.now
	if !e.Due.IsZero() {
		e.Due = e.Due.Truncate(time.Microsecond).UTC()
	}
	if err := m.state.apply(e); err != nil {
		panic("saga: the engine recorded " + e.Kind.String() + ", but " + err.Error())
	}
	m.pending.Events = append(m.pending.Events, e)
	if m.code != nil {
		m.feed(e, m.state.pos, false)
	}
	m.react(e)
}

// feed passes an event on to the runner: an old one in any case, a new one unless it came from there.
func (m *Machine) feed(e *history.Event, pos int, replay bool) {
	switch {
	case isInput(e.Kind) && !e.Flags.Has(history.Marked):
		in := input{Event: e, pos: pos, value: e.Value(), replay: replay}
		if e.Kind == history.WaitCompleted {
			in.value = m.state.events[e.N-1].Value()
		}
		m.code.inputs = append(m.code.inputs, in)
	case !isCommand(e.Kind) && !e.Flags.Has(history.Marked):
		return
	case !m.code.begun:
		m.code.recorded = append(m.code.recorded, recorded{e, pos})
	}
	m.code.fed = append(m.code.fed, recorded{e, pos})
}

// react arranges for what follows from a new event.
func (m *Machine) react(e *history.Event) {
	switch e.Kind {
	case history.AttemptLost, history.WorkflowStuck, history.WorkflowRecovered, history.RunBegan, history.StepStarted,
		history.Checkpointed, history.EventReceived, history.WorkflowResumed:
	default:
		m.pending.Progress = true
	}
	switch e.Kind {
	case history.RunBegan, history.WorkflowRecovered:
		m.scheduleTimeout()
	case history.WorkflowFailing:
		m.Close()
		m.reported = false
		m.reviewAll()
	case history.RollbackRetried, history.RollbackStepSkipped:
		m.reported = false
		m.reviewAll()
	case history.RollbackStarted:
		for _, n := range e.Ops {
			m.review(m.state.op(n))
		}
	case history.EventReceived:
		for _, o := range m.state.waits[e.Name] {
			m.review(o)
		}
	case history.WaitCompleted, history.EventUnread, history.EventRejected:
		m.pending.Consumed++
	default:
		if o := m.state.op(e.Op); o != nil {
			m.review(o)
		}
	}
}
