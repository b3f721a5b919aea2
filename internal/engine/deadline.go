package engine

import (
	"cmp"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// A deadline is not a time on the clock, but a budget that attempts and the waits between them use up. Time in which an attempt
// was due and could not run therefore costs nothing, whatever the reason: an outage, a pause, a fault, a hold or a worker's
// limits. Nor does an attempt that is lost with its worker. Each failure that is retried says how much is left.

// ordinaryLag is how late a retry can be for no other reason than that a worker takes time to get to it. Such a delay counts,
// or quick retries would go on for many times their deadline.
const ordinaryLag = time.Second

// Expiry is how an attempt's time has run out.
type Expiry struct {
	// Elapsed is as in AttemptResult.
	Elapsed time.Duration
	// IsSilence says that the attempt has missed its heartbeat, and not reached its Timeout.
	IsSilence bool
}

func (o *op) policyOf(undo bool) *history.Policy {
	if undo {
		return &o.UndoPolicy
	}
	return &o.Policy
}

// timeLeft returns how much of the deadline the next attempt has, or 0 if there is no deadline.
func (o *op) timeLeft(undo bool) time.Duration {
	return cmp.Or(o.triesOf(undo).timeLeft, o.policyOf(undo).Deadline)
}

// attemptTimeout returns how long the next attempt may run, or 0 if there is no limit.
func (o *op) attemptTimeout(undo bool) time.Duration {
	timeout, left := o.policyOf(undo).Timeout, o.timeLeft(undo)
	if timeout > 0 && left > 0 {
		return min(timeout, left)
	}
	return max(timeout, left)
}

// timeLeftAfter returns how much of the deadline is left now that an attempt has failed, after running for so long.
func (m *Machine) timeLeftAfter(o *op, undo bool, elapsed time.Duration) time.Duration {
	left, due := o.timeLeft(undo)-elapsed, o.triesOf(undo).due
	if lag := m.now.Sub(due) - elapsed; !due.IsZero() && 0 < lag && lag <= ordinaryLag {
		return left - lag
	}
	return left
}

// expiryError returns the error of an attempt whose time has run out.
func (m *Machine) expiryError(o *op, undo bool, x Expiry) *history.Error {
	policy, handler, earlier := o.policyOf(undo), m.attempt(o, undo).Handler, o.triesOf(undo).err
	switch isAtTimeout := policy.Timeout > 0 && x.Elapsed >= policy.Timeout; {
	case x.IsSilence:
		return history.Errorf("%w: %s sent no heartbeat for %s", ErrAttemptTimeout, handler, policy.Heartbeat)
	case isAtTimeout || policy.Deadline == 0:
		return history.Errorf("%w: %s took longer than %s", ErrAttemptTimeout, handler, policy.Timeout)
	case earlier == nil:
		return history.Errorf("%w: %s was cut off", ErrAttemptTimeout, handler)
	}
	// The earlier error is not wrapped. Code would take it for the outcome of this attempt, which is unknown.
	return history.Errorf("%w: %s was cut off, and the attempt before had failed with: %s", ErrAttemptTimeout, handler, earlier.Message)
}

// deadlineError returns the error of a step or a rollback that has no time for another attempt after last.
func (m *Machine) deadlineError(o *op, undo bool, last *history.Error) *history.Error {
	return history.Errorf("%w: %s has not succeeded within %s: %w", ErrStepDeadline, m.attempt(o, undo).Handler, o.policyOf(undo).Deadline, last)
}
