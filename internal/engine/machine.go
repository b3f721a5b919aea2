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
	Warner   *payload.Warner
	Grace    time.Duration
	Watchdog Watchdog
	Logger   *slog.Logger
}

// Machine drives one run. Its caller feeds it, calls Advance, and makes what Take returns durable before it acts on
// anything else that the machine says. It is not safe for concurrent use.
type Machine struct {
	*State
	cfg Config
	now time.Time

	code     *runner // nil once the workflow has failed
	fault    *fault  // why the run cannot go on with this worker's code
	verified bool    // a run that was stuck has been checked against this worker's code
	planned  bool    // the instance's own rollback has been looked for
	retryNow bool
	barred   bool
	pkg      string // the digest of the code's package

	reviews    []*op
	agenda     agenda
	ready      []AttemptID // without their numbers
	inFlight   int
	strayCount int
	strayUntil time.Time
	interrupts []AttemptID
	deliveries []Delivery
	reported   bool // the deliveries that follow the end have been queued

	batch Batch
}

// Batch is what has happened since the last Take.
type Batch struct {
	Events   []*history.Event
	Consumed int  // how many events sent from outside are no longer unread
	Progress bool // the run has moved on, and not only changed hands
}

// Load returns a machine for a run's history. It runs no code.
func Load(cfg Config, events []history.Event, now time.Time) (*Machine, error) {
	state, err := Fold(events)
	if err != nil {
		return nil, err
	}
	m := &Machine{State: state, cfg: cfg, now: now, verified: state.Stuck == nil}
	if m.failure == nil && m.end == nil {
		m.loadCode(events)
	}
	for _, e := range m.UnreadEvents() {
		m.stickIfUnlisted(e)
	}
	m.scheduleTimeout()
	m.reviewAll()
	return m, nil
}

func (m *Machine) loadCode(events []history.Event) {
	m.code = newRunner(m.cfg, m.Start)
	for i := range events {
		// Code did not see what arrived during a pause, so that is not a replay.
		m.feed(&events[i], i+1, !m.paused || i < m.pausedAt)
	}
}

// SetPackage gives the digest of the code's package. A run that the machine begins is that package's from then on.
func (m *Machine) SetPackage(digest string) { m.pkg = digest }

// Rerun discards the run's coroutines, to be replayed from events, its whole history. Attempts go on undisturbed.
func (m *Machine) Rerun(events []history.Event) {
	if m.code != nil && !m.held() {
		m.Close()
		m.loadCode(events)
	}
}

// Close unwinds the run's coroutines, and returns a channel that is closed when the last has ended.
func (m *Machine) Close() <-chan struct{} {
	code := m.code
	if m.code = nil; code == nil {
		return nil
	}
	return code.evict()
}

// Advance does all that is due at the time now.
func (m *Machine) Advance(now time.Time) {
	m.now = now
	m.settle(now)
}

// settle works until nothing is left to do, taking from the agenda what is due by the given time.
func (m *Machine) settle(until time.Time) {
	for m.end == nil {
		if len(m.reviews) > 0 {
			m.reviewNext()
		} else if !m.runCode() && !m.handleFault() && (m.held() || !m.driveRollbacks() && !m.fireNext(until)) {
			return
		}
	}
	m.reportEnd()
}

// held reports whether the run may only record the results of what is already under way.
func (m *Machine) held() bool { return m.paused || m.fault != nil || m.awaitsAdmission() }

// runCode gives workflow code one turn, and reports whether there was one to give.
func (m *Machine) runCode() bool {
	if m.code == nil || m.held() {
		return false
	}
	if m.began == nil {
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
		if o := m.op(c.Op); o.open() && o.cancel == nil {
			m.record(c)
		}
	}
	return true
}

func (m *Machine) begin() bool {
	if m.cancelled {
		m.fail(nil)
		return true
	}
	if m.Start.Due.After(m.now) {
		return false
	}
	began := history.Event{Kind: history.RunBegan, N: Semantics, Flags: m.cfg.Workflow.Flags}
	if m.pkg != m.Start.Package {
		began.Package = m.pkg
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
		if string(m.Published[e.Name]) != string(e.Payload) {
			m.record(e)
		}
	}
	m.code.published = nil
	result := m.code.result
	switch {
	case result == nil:
		return false
	case result.err != nil || m.cancelled || m.timedOut:
		m.fail(result.err)
	case result.next != nil && len(m.eligible()) > 0:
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
	if err := m.apply(e); err != nil {
		panic("saga: the engine recorded " + e.Kind.String() + ", but " + err.Error())
	}
	m.batch.Events = append(m.batch.Events, e)
	if m.code != nil {
		m.feed(e, m.pos, false)
	}
	m.react(e)
}

// feed passes an event on to the runner: an old one in any case, a new one unless it came from there.
func (m *Machine) feed(e *history.Event, pos int, replay bool) {
	switch {
	case isInput(e.Kind) && !e.Flags.Has(history.Marked):
		in := input{Event: e, pos: pos, value: e.Value(), replay: replay}
		if e.Kind == history.WaitCompleted {
			in.value = m.events[e.N-1].Value()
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
		m.batch.Progress = true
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
			m.review(m.op(n))
		}
	case history.EventReceived:
		for _, o := range m.waits[e.Name] {
			m.review(o)
		}
	case history.WaitCompleted, history.EventUnread, history.EventRejected:
		m.batch.Consumed++
	default:
		if o := m.op(e.Op); o != nil {
			m.review(o)
		}
	}
}

// Take returns what must be written, and forgets it.
func (m *Machine) Take() Batch {
	b := m.batch
	m.batch = Batch{}
	return b
}
