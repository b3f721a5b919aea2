// Package executor runs attempts at steps and rollbacks: an attempt goes in, and its result comes out. It owns the limits on
// how many run at once, the order in which they get their turns, their timeouts, the middleware, and what a panic means. It
// must not know of the store, or decide whether an attempt is retried.
package executor

import (
	"context"
	"log/slog"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
)

// Config is an executor's settings.
type Config struct {
	MaxAttempts int
	StepLimits  map[string]StepLimit // by the durable name of a step or a rollback
	Middleware  []Middleware
}

// Executor runs the attempts of all of a worker's instances. A job is submitted and is granted a turn, at once or later. Its
// owner then calls either Start or Withdraw. A job that waits has no goroutine, and its timeout has not started.
type Executor struct {
	*scheduler
	*isolator
	middleware []Middleware
	logger     *slog.Logger
}

// New returns an executor that has no attempts.
func New(cfg Config, logger *slog.Logger) *Executor {
	s := newScheduler(cfg)
	return &Executor{scheduler: s, isolator: &isolator{turns: s, stage: make(chan struct{}, 1)}, middleware: cfg.Middleware, logger: logger}
}

// Class says how urgent a job is.
type Class uint8

// The classes, from the most urgent to the least.
const (
	Alone    Class = iota // its owner has the worker to itself
	OnTrial               // its owner is watched for a short time, in which the attempt has to run
	Rollback              // its run is rolling back
	Midway                // its run has effects already
	First                 // its run has done nothing yet
)

// Job is an attempt with all that running it needs.
type Job struct {
	Info attempt.Info
	Body attempt.Body
	// Name is the present durable name of the handler, under which it may have a StepLimit.
	Name string
	// Workflow is the present name of the workflow. Workflows share the turns equally.
	Workflow string
	Class    Class
	// Stopping ends when the worker begins to shut down.
	Stopping context.Context
	Owner    Owner

	turn turn
}

// Limit returns, for a job that has been submitted, the name of its StepLimit. It is empty if there is none.
func (j *Job) Limit() string { return j.turn.limiter.name }

// Owner is told what becomes of a job, on any goroutine. Its methods must not call the executor, and only Checkpoint
// may wait.
type Owner interface {
	// Granted says that a job which had to wait has its turn.
	Granted(job *Job)
	// TimedOut says that an attempt's time is up. Returned still follows when its body returns.
	TimedOut(id engine.AttemptID, x engine.Expiry)
	Returned(id engine.AttemptID, result engine.AttemptResult)
	// Checkpoint returns once c is durable.
	Checkpoint(ctx context.Context, id engine.AttemptID, c engine.Checkpoint) error
}

// Start runs a job that was granted a turn, on a goroutine of its own and under a context that derives from parent. It returns
// the function that cancels that context.
func (e *Executor) Start(parent context.Context, job *Job) context.CancelCauseFunc {
	r := &run{executor: e, job: job}
	ctx, cancel := context.WithCancelCause(attempt.With(parent, &job.Info))
	r.limit.Context, job.Info.Cancel, job.Info.Supervisor = ctx, cancel, r
	go r.toEnd()
	return cancel
}
