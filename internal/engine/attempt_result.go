package engine

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// AttemptResult is how an attempt ended: with an Output or an Err, or else with neither, as if it had never run.
type AttemptResult struct {
	Output payload.Value
	Err    *history.Error

	Final      bool // do not retry
	RetryAfter time.Duration
	Exact      bool // RetryAfter is set

	// Unfit is why this worker's code cannot run the attempt at all.
	Unfit error
}

// Returned reports that an attempt's body has returned.
func (m *Machine) Returned(id AttemptID, out AttemptResult, now time.Time) {
	m.now = now
	o := m.state.op(id.Op)
	if !m.current(id) {
		if !id.Undo {
			m.activityOf(o).localStrays--
			m.strayCount--
			if m.state.end == nil && o.Undo != "" {
				m.record(history.Event{Kind: history.AttemptReturned, Op: o.Op, Attempt: id.Number, Payload: out.Output.JSON, Stamp: out.Output.Stamp})
			}
		}
		return
	}
	m.land(o, id.Undo)
	switch {
	case m.state.end != nil || id.Undo && !o.wanted(true):
	case out.Output.JSON != nil && id.Undo:
		m.record(history.Event{Kind: history.RollbackStepCompleted, Op: o.Op, Attempt: id.Number, Payload: out.Output.JSON})
	case out.Output.JSON != nil:
		m.record(history.Event{Kind: history.StepCompleted, Op: o.Op, Attempt: id.Number, Payload: out.Output.JSON, Stamp: out.Output.Stamp})
	case out.Err != nil:
		m.attemptFailed(o, id, out, 0)
	case out.Unfit != nil && o.wanted(id.Undo) && m.fault == nil:
		m.fault = handlerFault(id.Op, out.Unfit)
	}
}

// TimedOut reports that an attempt's time is up though its body has not returned. Returned follows when it does.
func (m *Machine) TimedOut(id AttemptID, now time.Time) {
	m.now = now
	if !m.current(id) {
		return
	}
	o := m.state.op(id.Op)
	a := m.attempt(o, id.Undo)
	if id.Undo {
		m.land(o, true)
	} else if m.giveUp(o); o.Undo != "" {
		m.strayUntil = now.Add(m.cfg.Grace)
	}
	if m.state.end == nil && (!id.Undo || o.wanted(true)) {
		err := history.Errorf("%w: %s took longer than %s", ErrAttemptTimeout, a.Handler, a.Timeout)
		m.attemptFailed(o, id, AttemptResult{Err: err}, history.StillRunning.If(!id.Undo && o.Undo != ""))
	}
}

func (m *Machine) attemptFailed(o *op, id AttemptID, out AttemptResult, flags history.Flags) {
	e := history.Event{Op: o.Op, Attempt: id.Number, Err: out.Err, Flags: flags}
	policy, again, last := o.Policy, history.AttemptErrored, history.StepErrored
	if id.Undo {
		policy, again, last = o.UndoPolicy, history.RollbackAttemptErrored, history.RollbackStepErrored
	}
	n := id.Number - o.triesOf(id.Undo).forgiven
	switch {
	case out.Final || !o.wanted(id.Undo) || policy.Retries >= 0 && n > policy.Retries:
		e.Kind = last
	case out.Exact:
		e.Kind, e.Due = again, m.now.Add(max(0, out.RetryAfter))
	default:
		e.Kind, e.Due = again, m.now.Add(retryDelay(policy, n, m.attempt(o, id.Undo).Key))
	}
	m.record(e)
}

// Checkpoint records an attempt's progress for the next attempt.
func (m *Machine) Checkpoint(id AttemptID, c Checkpoint, now time.Time) error {
	m.now = now
	if m.state.end != nil || !m.current(id) {
		return fmt.Errorf("%w: the attempt has ended", ErrCancelled)
	}
	if !id.Undo && m.state.size >= history.MaxRun {
		return errRunTooLarge
	}
	m.record(history.Event{Kind: history.Checkpointed, Op: id.Op, Name: c.GoType, Payload: c.JSON, Stamp: c.Stamp, Flags: history.OnUndo.If(id.Undo)})
	return nil
}

// Inherit records the attempts that a previous owner may have left running, if the instance was taken from one.
func (m *Machine) Inherit(taken bool) {
	if m.state.end != nil || !taken && !m.state.ownerLost {
		return
	}
	for _, o := range m.state.ops {
		if o.Kind != history.StepStarted || o.Undo == "" {
			continue
		}
		if o.open() && !o.tries.due.After(m.now) {
			m.record(history.Event{Kind: history.AttemptLost, Op: o.Op, Attempt: o.tries.failed + 1})
		} else if o.strays > 0 {
			m.record(history.Event{Kind: history.AttemptLost, Op: o.Op, Attempt: o.tries.last})
		}
	}
}
