package engine

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// AttemptResult is how an attempt ended: with an Output, with an Err, or Unfit. The zero value says that the attempt never
// began, and so is to be launched again.
type AttemptResult struct {
	Output payload.Value
	Err    *history.Error

	// Elapsed is how long the attempt has run, less its waits for checkpoints. Only one that has a Timeout need say.
	Elapsed time.Duration

	// What the error says about retries.
	Final      bool // there must be no retry
	RetryAfter time.Duration
	Exact      bool // RetryAfter is set, and replaces the policy's delay

	// Unfit is why this worker's code cannot run the attempt at all. It makes the run stuck.
	Unfit error
}

// Returned reports that an attempt's body has returned.
func (m *Machine) Returned(id AttemptID, result AttemptResult, now time.Time) {
	m.now = now
	o := m.state.op(id.Op)
	if !m.isCurrent(id) {
		if !id.Undo {
			m.returnedLate(o, id, result.Output)
		}
		return
	}
	m.endAttempt(o, id.Undo)
	m.recordResult(o, id, result)
}

func (m *Machine) recordResult(o *op, id AttemptID, result AttemptResult) {
	switch output := result.Output; {
	case !m.wantsResult(o, id):
	case output.JSON != nil && id.Undo:
		m.record(history.Event{Kind: history.RollbackStepCompleted, Op: o.Op, Attempt: id.Number, Payload: output.JSON})
	case output.JSON != nil:
		m.record(history.Event{Kind: history.StepCompleted, Op: o.Op, Attempt: id.Number, Payload: output.JSON, Stamp: output.Stamp})
	case result.Err != nil:
		m.retryOrFail(o, id, result, 0)
	case result.Unfit != nil && o.needsAttempt(id.Undo) && m.fault == nil:
		m.fault = &fault{err: result.Unfit, op: id.Op}
	}
}

// wantsResult reports whether the current attempt's result is to be recorded. It is not once the run has ended, or an operator
// has skipped the rollback. That of a cancelled step is, because the step's rollback will be given it.
func (m *Machine) wantsResult(o *op, id AttemptID) bool {
	return m.state.end == nil && (!id.Undo || o.needsAttempt(true))
}

// returnedLate notes the return of an attempt at a step that had timed out or been abandoned. Only a rollback cares: it need
// wait no longer, and its handler is given the output.
func (m *Machine) returnedLate(o *op, id AttemptID, output payload.Value) {
	m.activityOf(o).stillRunning--
	m.stillRunning--
	if m.state.end != nil || o.Undo == "" {
		return
	}
	if output.JSON != nil || !m.amendTimeout(o, id.Number) {
		m.record(history.Event{Kind: history.AttemptReturned, Op: o.Op, Attempt: id.Number, Payload: output.JSON, Stamp: output.Stamp})
	}
}

// TimedOut reports that an attempt's time is up though its body has not returned. Returned follows when it does.
func (m *Machine) TimedOut(id AttemptID, x Expiry, now time.Time) {
	m.now = now
	if !m.isCurrent(id) {
		return
	}
	o := m.state.op(id.Op)
	if id.Undo {
		m.endAttempt(o, true)
	} else {
		m.leaveRunning(o)
	}
	if rollbackMustWait(o, id) {
		m.stillRunningUntil = now.Add(m.cfg.Grace)
	}
	if m.wantsResult(o, id) {
		m.recordExpiry(o, id, x)
	}
}

// rollbackMustWait reports whether it matters that an attempt whose time is up may still be running.
func rollbackMustWait(o *op, id AttemptID) bool { return !id.Undo && o.Undo != "" }

func (m *Machine) recordExpiry(o *op, id AttemptID, x Expiry) {
	result := AttemptResult{Err: m.expiryError(o, id.Undo, x), Elapsed: x.Elapsed}
	m.retryOrFail(o, id, result, history.StillRunning.If(rollbackMustWait(o, id)))
}

// Checkpoint records an attempt's progress for the next attempt.
func (m *Machine) Checkpoint(id AttemptID, c Checkpoint, now time.Time) error {
	m.now = now
	if m.state.end != nil || !m.isCurrent(id) {
		return fmt.Errorf("%w: the attempt has ended", ErrCancelled)
	}
	if !id.Undo && m.state.size >= history.MaxRun {
		return errRunTooLarge
	}
	m.record(history.NewCheckpointed(id.Op, id.Undo, c.GoType, c.Value, 0))
	return nil
}

// Inherit follows NewMachine, and records what previous owners have left behind. taken says that the instance was taken from
// its last worker, and losses is how many workers were lost with it since an Output last had Progress.
func (m *Machine) Inherit(taken bool, losses int) {
	m.recordLostAttempts(taken)
	m.openInquiry(losses)
}

// recordLostAttempts records the attempts that may still be running elsewhere. Only steps that have a rollback matter, since
// only a rollback waits for such attempts. Those on queues were not with the lost owner.
func (m *Machine) recordLostAttempts(taken bool) {
	if m.state.end != nil || !taken && !m.state.ownerLost {
		return
	}
	for _, o := range m.state.ops {
		if o.Kind != history.StepStarted || o.Undo == "" || o.remote != nil {
			continue
		}
		if o.open() && !o.tries.due.After(m.now) {
			m.record(history.Event{Kind: history.AttemptLost, Op: o.Op, Attempt: o.tries.failed + 1})
		} else if o.stillRunning > 0 {
			m.record(history.Event{Kind: history.AttemptLost, Op: o.Op, Attempt: o.tries.last})
		}
	}
}
