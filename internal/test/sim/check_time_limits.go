package sim

import (
	"errors"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// Rare situations around heartbeats and deadlines.
const (
	fellSilent      = "an attempt that misses its heartbeat"
	keptAlive       = "an attempt that succeeds only because of its heartbeats"
	cutOff          = "an attempt that is running at its deadline"
	noTimeToRetry   = "a retry that would come after the deadline"
	deadlineExcused = "an attempt that begins after its deadline has passed by the clock"
)

const (
	// countedLag is how overdue an attempt can be, and still have that count towards its deadline.
	countedLag = time.Second
	// longestRetryAfter bounds the wait that a body asks for.
	longestRetryAfter = 3 * time.Second
)

// spending bounds how much of a deadline the failed attempts and the waits after them have used.
type spending struct {
	least, most time.Duration
	since       time.Time // when the first of them began
}

func (o *op) policy(undo bool) *history.Policy {
	if undo {
		return &o.UndoPolicy
	}
	return &o.Policy
}

// beat notes a heartbeat. It is called with the lock held.
func (c *call) beat() { c.silenced, c.lastBeat = c.silence(), time.Now() }

// silence returns when the call had first gone without a heartbeat for too long, or the zero time if it has not so far.
func (c *call) silence() time.Time {
	limit := c.op.policy(c.undo).Heartbeat
	if !c.silenced.IsZero() || limit == 0 || c.isSaving || !c.ended.IsZero() || time.Since(c.lastBeat) < limit {
		return c.silenced
	}
	return c.lastBeat.Add(limit)
}

// expiry returns when the call's time is up, by its timeout, its deadline or its silence.
func (c *call) expiry() time.Time {
	if silence := c.silence(); !silence.IsZero() && silence.Before(c.deadline) {
		return silence
	}
	return c.deadline
}

// elapsed returns how long a call that has failed had run by then, less the time that its checkpoint took.
func (c *call) elapsed() time.Duration {
	until := c.expiry()
	if !c.ended.IsZero() && c.ended.Before(until) {
		until = c.ended
	}
	return max(0, until.Sub(c.began)-c.saving)
}

// longestWait bounds the wait that would follow the call's failure.
func (c *call) longestWait() time.Duration {
	if c.verdict == declinesWithDelay {
		return longestRetryAfter
	}
	policy := c.op.policy(c.undo)
	return time.Duration(float64(min(policy.Delay<<min(c.attempt-1, 20), policy.MaxDelay)) * (1 + policy.Jitter))
}

// checkTimeGiven requires that an attempt gets what is left of its deadline: trouble has used none of it, and no failure was free.
func (g *ledger) checkTimeGiven(c *call) {
	policy, spent := c.op.policy(c.undo), &c.op.attempts(c.undo).spent
	if policy.Deadline == 0 {
		return
	}
	if spent.since.IsZero() {
		spent.since = time.Now()
	}
	g.reachIf(time.Since(spent.since) > policy.Deadline, deadlineExcused)
	least, most := min(policy.Timeout, policy.Deadline-spent.most), min(policy.Timeout, policy.Deadline-spent.least)
	if given := time.Until(c.deadline); given < least || given > most {
		g.violate("deadline", "%s: attempt %d is given %s, and should have from %s to %s", c.op, c.attempt, given, least, most)
	}
}

// spend accounts for the failure of a call, and reports whether that ends the op by its deadline.
func (g *ledger) spend(c *call, e *history.Event) (isAtDeadline bool) {
	policy, a := c.op.policy(c.undo), c.op.attempts(c.undo)
	timedOut := errors.Is(e.Err, runtime.ErrAttemptTimeout)
	g.reachIf(timedOut && c.expiry().Before(c.deadline), fellSilent)
	if isAtDeadline = errors.Is(e.Err, runtime.ErrStepDeadline); policy.Deadline == 0 && !isAtDeadline {
		return false
	}
	used, wait := c.elapsed(), c.longestWait()
	a.spent.least += used - time.Microsecond
	if !e.Due.IsZero() {
		wait = e.Due.Sub(e.Time)
		a.spent.least += wait
	}
	if lag := e.Time.Sub(a.notBefore) - used; !a.notBefore.IsZero() && lag <= countedLag+maxLag {
		a.spent.most += max(0, lag)
	}
	a.spent.most += used + wait + 2*time.Microsecond
	switch {
	case isAtDeadline && (policy.Deadline == 0 || a.spent.most < policy.Deadline), !e.Due.IsZero() && a.spent.least >= policy.Deadline:
		g.violate("deadline", "%s records %s with %q, after %+v of %s", c.op, e.Kind, e.Err, a.spent, policy.Deadline)
	case isAtDeadline && timedOut:
		g.reached[cutOff]++
	case isAtDeadline:
		g.reached[noTimeToRetry]++
	}
	return isAtDeadline
}

// checkAlive requires that a call whose success counts has not missed its heartbeat. A worker that is shutting down records no
// failure, and so no silence. The success that follows is then true and overrules nothing, so it is better kept than repeated.
func (g *ledger) checkAlive(c *call) {
	limit := c.op.policy(c.undo).Heartbeat
	if g.reachIf(limit > 0 && c.takes > limit, keptAlive); !c.silenced.IsZero() && (c.by.stopped.IsZero() || c.silenced.Before(c.by.stopped)) {
		g.violate("time", "%s completes with attempt %d, which has missed its heartbeat", c.op, c.attempt)
	}
}
