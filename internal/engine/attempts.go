package engine

import (
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// AttemptID names one attempt at a step or at its rollback.
type AttemptID struct {
	Op     int
	Undo   bool
	Number int
}

// Attempt is all that running one needs.
type Attempt struct {
	AttemptID
	Handler    string
	Key        string // the idempotency key
	RunKey     string // the key of the run that made the call; after a restart from a step, that can be an earlier run
	Count      int
	Timeout    time.Duration
	Params     payload.Value
	Checkpoint Checkpoint

	// For a rollback.
	Forward Forward
	Cause   *history.Error
}

// Checkpoint is the progress that an attempt has stored for the next.
type Checkpoint struct {
	payload.Value
	GoType string // the name of its type, which no signature shows
}

// Forward is what a rollback knows of the step that it undoes.
type Forward struct {
	Name    string
	Key     string
	Attempt int
	Output  payload.Value
	Err     *history.Error
}

func (o *op) triesOf(undo bool) *tries {
	if undo {
		return &o.undo.tries
	}
	return &o.tries
}

// wanted reports whether the step, or its rollback, still needs an attempt to succeed.
func (o *op) wanted(undo bool) bool {
	if undo {
		return o.undo != nil && o.undo.phase == undoRunning && o.Kind != history.ChildStarted
	}
	return o.Kind == history.StepStarted && o.open() && o.cancel == nil
}

func stepKey(run string, op int) string { return run + "-" + strconv.Itoa(op) }

func (m *Machine) attempt(o *op, undo bool) Attempt {
	t := o.triesOf(undo)
	a := Attempt{
		AttemptID: AttemptID{o.Op, undo, t.failed + 1},
		Handler:   o.Name, Key: stepKey(m.state.keyOf(o), o.Op), RunKey: m.state.keyOf(o), Count: o.count,
		Timeout: o.Policy.Timeout, Params: o.Value(),
	}
	if t.checkpoint != nil {
		a.Checkpoint = Checkpoint{Value: t.checkpoint.Value(), GoType: t.checkpoint.Name}
	}
	if undo {
		a.Forward = Forward{Name: o.Name, Key: a.Key, Attempt: max(1, o.tries.last), Output: o.output, Err: o.err}
		a.Handler, a.Key, a.Timeout, a.Cause = o.Undo, a.Key+"-undo", o.UndoPolicy.Timeout, o.undo.plan.Err
	}
	return a
}

// reviewAttempts queues an attempt that is due, and winds down a step that nothing waits for.
func (m *Machine) reviewAttempts(o *op) {
	for _, undo := range [...]bool{false, true} {
		if !o.wanted(undo) {
			continue
		}
		if a := m.attemptsOf(o, undo); !a.running && !a.queued && !o.triesOf(undo).due.After(m.now) {
			a.queued = true
			m.ready = append(m.ready, AttemptID{Op: o.Op, Undo: undo})
		}
	}
	if o.Kind != history.StepStarted {
		return
	}
	at, waiting := m.graceEnds(o)
	switch {
	case waiting && !at.After(m.now):
		number := o.tries.last
		if m.attemptsOf(o, false).running {
			number = o.tries.failed + 1
			m.interrupt(o, false)
			m.giveUp(o)
		}
		m.record(history.Event{Kind: history.AttemptAbandoned, Op: o.Op, Attempt: number})
	case !o.open() || o.cancel == nil:
	case m.attemptsOf(o, false).running:
		m.interrupt(o, false)
	default:
		err := history.Capture(ErrCancelled)
		if o.tries.err != nil {
			err = history.Errorf("%w while it waited to retry after: %w", ErrCancelled, o.tries.err)
		}
		m.record(history.Event{Kind: history.StepErrored, Op: o.Op, Attempt: o.tries.last, Err: err})
	}
}

// graceEnds returns when to stop waiting for a step's attempts, if anything waits for them.
func (m *Machine) graceEnds(o *op) (time.Time, bool) {
	var from time.Time
	switch {
	case m.attemptsOf(o, false).running && o.cancel != nil:
		from = o.cancel.Time
	case o.out() && o.undo != nil && !o.open():
		from = o.strayAt
	default:
		return from, false
	}
	// An attempt in this process can still be heard from, so it gets the whole period from the rollback's start.
	if o.undo != nil && (m.attemptsOf(o, false).running || m.activityOf(o).localStrays > 0) && from.Before(o.undo.plan.Time) {
		from = o.undo.plan.Time
	}
	return from.Add(m.cfg.Grace), true
}

func (m *Machine) attemptDue(o *op) (time.Time, bool) {
	for _, undo := range [...]bool{false, true} {
		if o.wanted(undo) {
			a := m.attemptsOf(o, undo)
			return o.triesOf(undo).due, !a.running && !a.queued
		}
	}
	return m.graceEnds(o)
}

// hasReadyAttempt reports whether an attempt can start. It drops the queued ones that are no longer wanted.
func (m *Machine) hasReadyAttempt() bool {
	if m.held() || m.state.end != nil {
		return false
	}
	for ; len(m.ready) > 0; m.ready = m.ready[1:] {
		id := m.ready[0]
		o := m.state.op(id.Op)
		if o.wanted(id.Undo) {
			return true
		}
		m.attemptsOf(o, id.Undo).queued = false
	}
	return false
}

// Launch returns the next attempt, which the caller must run and report on. The latest Status must say that one is Ready.
func (m *Machine) Launch() Attempt {
	id := m.ready[0]
	m.ready = m.ready[1:]
	o := m.state.op(id.Op)
	*m.attemptsOf(o, id.Undo) = attemptActivity{running: true}
	m.inFlight++
	return m.attempt(o, id.Undo)
}

func (m *Machine) interrupt(o *op, undo bool) {
	m.actions.Interrupts = append(m.actions.Interrupts, AttemptID{o.Op, undo, o.triesOf(undo).failed + 1})
}

// current reports whether the machine is waiting for this very attempt.
func (m *Machine) current(id AttemptID) bool {
	o := m.state.op(id.Op)
	return m.attemptsOf(o, id.Undo).running && o.triesOf(id.Undo).failed+1 == id.Number
}

func (m *Machine) land(o *op, undo bool) {
	m.attemptsOf(o, undo).running = false
	m.inFlight--
	m.review(o)
}

// giveUp stops waiting for the running attempt at a step, whose body has not returned.
func (m *Machine) giveUp(o *op) {
	m.land(o, false)
	m.activityOf(o).localStrays++
	m.strayCount++
}
