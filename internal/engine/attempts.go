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
	Undo   bool // it is an attempt at the rollback
	Number int  // from 1
}

// Attempt has all that a worker needs to run one attempt.
type Attempt struct {
	AttemptID
	Handler    string
	Queue      string        // empty for an attempt that runs on its instance's worker
	Key        string        // the idempotency key
	RunKey     string        // the key of the run that made the call; after a restart from a step, that can be an earlier run
	Count      int           // the step is the nth of its name in the run
	Timeout    time.Duration // the policy's, or what is left of its deadline if that is less
	Heartbeat  time.Duration
	Params     payload.Value
	Checkpoint Checkpoint
	Due        time.Time // since when it could have run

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
	Began   time.Time // no attempt at the step was earlier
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

// needsAttempt reports whether the step, or with undo its rollback, has yet to succeed and should be tried. A child's
// rollback is a delivery, and has no attempts.
func (o *op) needsAttempt(undo bool) bool {
	if undo {
		return o.undoIs(undoRunning) && o.Kind != history.ChildStarted
	}
	return o.Kind == history.StepStarted && o.isAwaited()
}

// stepKey returns a step's idempotency key, given the key of its run.
func stepKey(run string, op int) string { return run + "-" + strconv.Itoa(op) }

// attempt describes the attempt at a step, or at its rollback, that is running or would run next.
func (m *Machine) attempt(o *op, undo bool) Attempt {
	t, first := o.triesOf(undo), o
	if o.Kind == history.StepStarted && o.Repeats() != 0 {
		first = m.state.op(o.Repeats())
	}
	a := Attempt{
		AttemptID: AttemptID{o.Op, undo, t.failed + 1},
		Handler:   o.Name, Queue: m.queueOf(o, undo), Key: stepKey(m.state.keyOf(first), first.Op), RunKey: m.state.keyOf(o), Count: o.count,
		Timeout: o.attemptTimeout(undo), Heartbeat: o.policyOf(undo).Heartbeat, Params: o.Value(), Due: later(o.Time, t.due),
	}
	if t.checkpoint != nil {
		a.Checkpoint = Checkpoint{Value: t.checkpoint.Value(), GoType: t.checkpoint.Name}
	}
	if undo {
		a.Forward = Forward{Name: o.Name, Key: a.Key, Began: o.Time, Attempt: max(1, o.tries.last), Output: o.output, Err: o.err}
		a.Handler, a.Key, a.Cause = o.Undo, a.Key+"-undo", o.undo.plan.Err
		a.Due = later(a.Due, o.undo.plan.Time)
	}
	return a
}

// nextAttempt says whether an op needs an attempt, and if so whether that is at its rollback. It never needs both, because a
// rollback starts only when the step has ended.
func (o *op) nextAttempt() (undo, isNeeded bool) {
	if o.needsAttempt(false) {
		return false, true
	}
	return true, o.needsAttempt(true)
}

// queueAttempt makes an op's next attempt ready for Launch, if one is due and is to run on this worker.
func (m *Machine) queueAttempt(o *op) {
	undo, isNeeded := o.nextAttempt()
	if o.remote != nil || m.needsOffer(o) {
		m.reviewOffer(o)
		return
	}
	if a := m.attemptsOf(o, undo); isNeeded && !a.running && !a.queued && !o.triesOf(undo).due.After(m.now) {
		a.queued = true
		m.ready = append(m.ready, AttemptID{Op: o.Op, Undo: undo})
	}
}

// windDownStep brings to an end a step that was cancelled or that a rollback is waiting for. A running attempt is
// interrupted, and is abandoned if it outlasts the grace period.
func (m *Machine) windDownStep(o *op) {
	graceEnd, inGrace := m.graceEnds(o)
	isRunning := m.attemptsOf(o, false).running
	switch {
	case inGrace && !graceEnd.After(m.now):
		number := o.tries.last
		if isRunning {
			number = o.tries.failed + 1
			m.interrupt(o, false)
			m.leaveRunning(o)
		}
		m.record(history.Event{Kind: history.AttemptAbandoned, Op: o.Op, Attempt: number})
	case !o.open() || o.cancel == nil: // it has ended, or is still wanted
	case isRunning:
		m.interrupt(o, false)
	case o.isOffered(): // it is never abandoned while a worker has it, and a report will say when none has
	case o.remote != nil && !o.remote.mayHaveBegun:
		err := history.Errorf("%w before any worker took it from the queue %s", ErrCancelled, o.remote.queue)
		m.record(history.Event{Kind: history.StepErrored, Op: o.Op, Err: err, Flags: history.NothingToUndo})
	default:
		err := history.Capture(ErrCancelled)
		if o.tries.err != nil {
			err = history.Errorf("%w while it waited to retry after: %w", ErrCancelled, o.tries.err)
		}
		m.record(history.Event{Kind: history.StepErrored, Op: o.Op, Attempt: o.tries.last, Err: err})
	}
}

// graceEnds returns when to stop waiting for a step's attempts, and false if nothing is waiting for them. The grace period
// applies to the running attempt of a cancelled step, and to the still-running attempts of a step that is to be undone.
func (m *Machine) graceEnds(o *op) (time.Time, bool) {
	a := m.activityOf(o)
	var from time.Time
	switch {
	case a.step.running && o.cancel != nil:
		from = o.cancel.Time
	case o.mayStillRun() && o.undo != nil && !o.open():
		from = o.graceFrom
	default:
		return from, false
	}
	// An attempt in this process can still be heard from, so it gets the whole period from the rollback's start.
	isInThisProcess := a.step.running || a.stillRunning > 0
	if isInThisProcess && o.undo != nil && from.Before(o.undo.plan.Time) {
		from = o.undo.plan.Time
	}
	return from.Add(m.cfg.Grace), true
}

// attemptDue returns when an op's next attempt is to be queued, or else when its grace period ends.
func (m *Machine) attemptDue(o *op) (time.Time, bool) {
	if undo, isNeeded := o.nextAttempt(); isNeeded {
		a := m.attemptsOf(o, undo)
		return o.triesOf(undo).due, !a.running && !a.queued && !m.needsOffer(o)
	}
	return m.graceEnds(o)
}

// hasReadyAttempt reports whether an attempt can start. It drops the queued ones that are no longer wanted.
func (m *Machine) hasReadyAttempt() bool {
	if m.onHold() || m.state.end != nil {
		return false
	}
	for ; len(m.ready) > 0; pop(&m.ready) {
		id := m.ready[0]
		o := m.state.op(id.Op)
		if o.needsAttempt(id.Undo) {
			return true
		}
		m.attemptsOf(o, id.Undo).queued = false
	}
	return false
}

// Launch returns the next attempt, which the caller must run and report on. The latest Status must say that one is Ready.
func (m *Machine) Launch() Attempt {
	id := pop(&m.ready)
	o := m.state.op(id.Op)
	*m.attemptsOf(o, id.Undo) = attemptActivity{running: true}
	m.inFlight++
	return m.attempt(o, id.Undo)
}

func (m *Machine) interrupt(o *op, undo bool) {
	m.actions.Interrupts = append(m.actions.Interrupts, AttemptID{o.Op, undo, o.triesOf(undo).failed + 1})
}

// isCurrent reports whether the machine is waiting for this very attempt. It is not if the attempt has timed out or been
// abandoned.
func (m *Machine) isCurrent(id AttemptID) bool {
	o := m.state.op(id.Op)
	return m.attemptsOf(o, id.Undo).running && o.triesOf(id.Undo).failed+1 == id.Number
}

// endAttempt stops waiting for the running attempt at a step or at its rollback.
func (m *Machine) endAttempt(o *op, undo bool) {
	m.attemptsOf(o, undo).running = false
	m.inFlight--
	m.review(o)
}

// leaveRunning is endAttempt for an attempt at a step whose body has not returned. It counts as still running until it does.
func (m *Machine) leaveRunning(o *op) {
	m.endAttempt(o, false)
	m.activityOf(o).stillRunning++
	m.stillRunning++
}

// Confirm is for an attempt that was launched, and then had to wait for its turn. It reports whether the attempt should still
// begin, and describes it anew: the step that a rollback undoes may have returned its output meanwhile.
func (m *Machine) Confirm(id AttemptID) (_ Attempt, isWanted bool) {
	o := m.state.op(id.Op)
	return m.attempt(o, id.Undo), !m.onHold() && m.state.end == nil && m.isCurrent(id) && o.needsAttempt(id.Undo)
}
