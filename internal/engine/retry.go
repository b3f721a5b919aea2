package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// longestDelay keeps a policy with no cap from overflowing.
const longestDelay = 100 * 365 * 24 * time.Hour

// retryOrFail decides whether a failed attempt, at a step or at its rollback, is retried, and when. It records the decision,
// so that the next attempt keeps its time whichever worker makes it.
func (m *Machine) retryOrFail(o *op, id AttemptID, result AttemptResult, flags history.Flags) {
	policy, retried, failed := o.policyOf(id.Undo), history.AttemptErrored, history.StepErrored
	if id.Undo {
		retried, failed = history.RollbackAttemptErrored, history.RollbackStepErrored
	}
	failures := id.Number - o.triesOf(id.Undo).beforeRetry
	wait := max(0, result.RetryAfter)
	if !result.Exact {
		wait = retryDelay(*policy, failures, m.attempt(o, id.Undo).Key)
	}
	hasDeadline, timeLeft := policy.Deadline > 0, m.timeLeftAfter(o, id.Undo, result.Elapsed)
	outOfRetries := policy.Retries >= 0 && failures > policy.Retries

	e := history.Event{Kind: failed, Op: o.Op, Attempt: id.Number, Err: result.Err, Flags: flags}
	switch {
	case result.Final, !o.needsAttempt(id.Undo): // a step that was cancelled needs no further attempt
	case outOfRetries && (!hasDeadline || timeLeft > 0): // the deadline has played no part
	case hasDeadline && timeLeft <= wait:
		e.Err = m.deadlineError(o, id.Undo, result.Err)
	default:
		e.Kind, e.Due = retried, m.now.Add(wait)
		if hasDeadline {
			e.TimeLeft = timeLeft - wait
		}
		// The failure also records the next offer, so that a step which polls adds nothing else to its history.
		isOffered := o.remote != nil && !m.onHold()
		e.Flags |= history.Offered.If(isOffered)
		if m.recordRetry(o.triesOf(id.Undo), &e); isOffered {
			m.noteNewOffer(o)
		}
		return
	}
	m.recordInPlace(&e)
}

// retryDelay returns how long to wait after the nth failure of the attempts that have the given idempotency key.
func retryDelay(p history.Policy, n int, key string) time.Duration {
	d := float64(p.Delay)
	switch p.Backoff {
	case history.Linear:
		d *= float64(n)
	case history.Exponential:
		d = math.Ldexp(d, n-1)
	}
	if p.MaxDelay > 0 {
		d = min(d, float64(p.MaxDelay))
	}
	return time.Duration(min(d*(1+p.Jitter*chance(key, n)), float64(longestDelay)))
}

// chance returns the nth of a series of numbers from 0 up to 1. It is derived from a key, which is random, so the engine needs
// no random numbers of its own.
func chance(key string, n int) float64 {
	sum := sha256.Sum256([]byte(key + "#" + strconv.Itoa(n)))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}
