package sagatest

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// maxAttempts ends a case in which a call with no deadline never succeeds. A century of them would take minutes.
const maxAttempts = 1000

// point is what happened at a site in one trial.
type point struct {
	site
	id     string // of the instance
	fault  Fault  // its Kind is empty if there is none
	struck bool

	reached     time.Time
	cancellable bool // the instance was going forward
}

// call is the point of a step or of a rollback.
type call struct {
	point
	policy history.Policy // the step's, or the rollback's

	attempts  int
	succeeded atomic.Bool // its body has returned nil
	failedAt  int         // how many calls had started when the step failed for good; 0 if it has not
}

func (c *call) canFailForGood() bool { return c.policy.Retries >= 0 || c.policy.Deadline > 0 }

// newPoint must be called with the lock held.
func (r *trial) newPoint(at site, id string) point {
	p := point{site: at, id: id, reached: time.Now()}
	for _, f := range r.faults {
		if f.site() == at {
			p.fault = f
		}
	}
	return p
}

// opKey finds a call in the current run of an instance.
type opKey struct {
	id   string
	op   int
	undo bool
}

// track learns of each call from the history, and so before its first attempt.
func (r *trial) track(_ context.Context, id string, state *engine.State, e *history.Event) {
	start, count := state.Subject(e.Op)
	if start == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	instance := numbered(r.name(id), "@", state.Start.Run())
	switch e.Kind {
	case history.ChildStarted:
		if _, taken := r.names[start.Instance]; !taken {
			r.names[start.Instance] = instance + "/" + numbered(start.Name, "#", count)
		}
	case history.StepErrored:
		r.byOp[opKey{id, e.Op, false}].failedAt = len(r.calls)
	case history.StepStarted, history.RollbackStepStarted:
		at := site{instance, start.Name, count, e.Kind == history.RollbackStepStarted}
		key := opKey{id, e.Op, at.rollback}
		if old := r.byOp[key]; old != nil && old.site == at && at.rollback {
			return // an operator has retried it
		}
		c := &call{point: r.newPoint(at, id), policy: start.Policy}
		if at.rollback {
			c.policy = start.UndoPolicy
		}
		c.cancellable = state.Failure() == nil
		r.calls, r.byOp[key] = append(r.calls, c), c
	}
}

// inject is the middleware that makes faults happen.
func (r *trial) inject(ctx context.Context, next func(context.Context) error) error {
	info := attempt.From(ctx)
	r.running.Add(1)
	defer r.running.Add(-1)
	if info.Queue != "" { // it can be claimed as soon as it is stored, which is before track is told of it
		time.Sleep(time.Nanosecond)
	}
	c, attempts := r.countAttempt(info)
	if attempts > maxAttempts && c.policy.Deadline == 0 {
		r.host.halt(fmt.Errorf("%s has not succeeded in %d attempts", c.site, maxAttempts))
		return errCrashed
	}
	if time.Sleep(c.latency()); r.host.crashed(ctx) {
		return errCrashed
	}
	if !c.fault.Kind.early() || !r.strike(&c.point) {
		if err := next(ctx); err != nil || r.host.crashed(ctx) {
			return err
		}
		c.succeeded.Store(true)
		if !r.strike(&c.point) {
			return nil
		}
	}
	switch c.fault.Kind {
	case CancelBefore, CancelDuring, CancelAfter:
		return r.cancelAttempt(ctx, &c.point, next)
	case CrashBefore, CrashAfter:
		r.host.crash()
		return errCrashed
	case RunsTwice:
		// A step is retried if it can be, as when a reply is lost. For a rollback, FailsAfter does that.
		if c.rollback || c.policy.Retries >= 0 && info.Number > c.policy.Retries {
			return next(attempt.With(ctx, info.Again()))
		}
	default:
		if !c.rollback && c.canFailForGood() {
			return runtime.NonRetryable(ErrInjected)
		}
	}
	return ErrInjected
}

// latency is how long an attempt takes to reach its body: under a millisecond, and different for each site. Calls that
// start together then run one after the other, in the same order every time, where the Go scheduler would choose.
func (s site) latency() time.Duration {
	return 1 + time.Duration(crc32.ChecksumIEEE([]byte(s.String())))%time.Millisecond
}

func (r *trial) countAttempt(info *attempt.Info) (c *call, attempts int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c = r.byOp[opKey{info.InstanceID, info.Op, info.Undo}]
	if c.attempts++; c.attempts == 1 {
		c.reached = time.Now().Add(c.latency())
	}
	return c, c.attempts
}

// strike reports whether the point has a fault that is still to happen, and takes it as happening now.
func (r *trial) strike(p *point) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.fault.Kind == "" || p.struck {
		return false
	}
	p.struck, r.struck = true, append(r.struck, p.fault)
	return true
}
