// Package executor runs attempts at steps and rollbacks: an attempt goes in, and its result comes out. It owns the limits on
// how many run at once, their timeouts, the middleware, and what a panic means. It must not know of the store, or decide
// whether an attempt is retried.
package executor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// Config is an executor's settings.
type Config struct {
	MaxAttempts int
	StepLimits  map[string]StepLimit // by the durable name of a step or a rollback
	Middleware  []Middleware
}

// Executor runs the attempts of all of a worker's instances.
type Executor struct {
	slots    chan struct{} // holds one value for each running attempt
	limiters map[string]*limiter
	caller   caller
}

// New returns an executor that has no attempts.
func New(cfg Config, logger *slog.Logger) *Executor {
	e := &Executor{slots: make(chan struct{}, max(0, cfg.MaxAttempts)), limiters: map[string]*limiter{}, caller: caller{cfg.Middleware, logger}}
	for name, limit := range cfg.StepLimits {
		e.limiters[name] = newLimiter(limit)
	}
	return e
}

// Job is an attempt with all that running it needs.
type Job struct {
	Info *attempt.Info
	Body attempt.Body
	// Name is the present durable name of the handler, under which it may have a StepLimit.
	Name string
	// Stopping ends when the worker begins to shut down.
	Stopping context.Context
	Owner    Owner
}

// Owner is told what becomes of an attempt, on the attempt's goroutine.
type Owner interface {
	// MayRun reports whether an attempt that has waited under a StepLimit is still wanted.
	MayRun(ctx context.Context, id engine.AttemptID) bool
	// TimedOut says that an attempt's time is up. Returned still follows when its body returns.
	TimedOut(id engine.AttemptID)
	Returned(id engine.AttemptID, result engine.AttemptResult)
}

// Slots returns the channel on which a send takes a slot for one attempt. Waiters are served in order.
func (e *Executor) Slots() chan<- struct{} { return e.slots }

// FreeSlot gives back a slot that was taken and will not be used.
func (e *Executor) FreeSlot() { <-e.slots }

// Run runs a job in a slot that the caller has taken, and returns once the owner has its result.
func (e *Executor) Run(ctx context.Context, job Job) {
	if l := e.limiters[job.Name]; l != nil {
		e.runLimited(ctx, job, l)
	} else {
		e.supervise(ctx, job)
	}
}

// supervise frees the slot at the attempt's timeout or at its end, whichever is first. A body that hangs must not keep its
// own rollback from running.
func (e *Executor) supervise(ctx context.Context, job Job) {
	info := job.Info
	var freeSlot sync.Once
	timedOut := func() {
		<-ctx.Done() // its own timer may be a moment behind
		e.FreeSlot()
		if job.Stopping.Err() == nil {
			job.Owner.TimedOut(info.AttemptID)
		}
	}
	var deadline time.Time
	if info.Timeout > 0 {
		deadline = time.Now().Add(info.Timeout)
		var stop context.CancelFunc
		ctx, stop = context.WithDeadlineCause(ctx, deadline, engine.ErrAttemptTimeout)
		defer stop()
		defer time.AfterFunc(info.Timeout, func() { freeSlot.Do(timedOut) }).Stop()
	}

	// The result is reported in a deferred function, because a mock that is called wrongly ends the goroutine.
	var result engine.AttemptResult
	returned := false
	defer func() {
		if !returned {
			result = engine.AttemptResult{Err: history.Errorf("%s ended its goroutine without returning", info.Handler), Final: true}
		}
		if !deadline.IsZero() && !time.Now().Before(deadline) {
			freeSlot.Do(timedOut)
		}
		freeSlot.Do(e.FreeSlot)
		if job.Stopping.Err() != nil {
			result.Err = nil // the shutdown may have caused it, so the attempt runs again elsewhere
		}
		job.Owner.Returned(info.AttemptID, result)
	}()
	result = e.caller.call(ctx, info, job.Body)
	returned = true
}
