package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Middleware wraps every attempt.
type Middleware func(ctx context.Context, next func(context.Context) error) error

// call takes a job's body through the middleware, and turns what happens into an attempt's result.
type call struct {
	executor *Executor
	job      *Job

	// What came of the body when it last ran. Middleware may run it any number of times.
	value     any
	unfit     error
	succeeded bool
}

var nullOutput = engine.AttemptResult{Output: payload.Value{JSON: history.Payload("null")}}

// from calls the middleware from the ith on, and the body inside it. A panic becomes the error of the one that panicked.
func (c *call) from(ctx context.Context, i int) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = c.panicked(p)
		}
	}()
	if middleware := c.executor.middleware; i < len(middleware) {
		return middleware[i](ctx, func(ctx context.Context) error { return c.from(ctx, i+1) })
	}
	args := attempt.NewArgs(&c.job.Info.Attempt, c.job.Info.Warner)
	c.value, err = c.job.Body(ctx, args)
	c.unfit, c.succeeded = args.Err(), err == nil
	return err
}

func (c *call) panicked(p any) error {
	info := &c.job.Info
	c.executor.logger.Error("saga: an attempt panicked", "instance", info.InstanceID, "handler", info.Handler, "panic", p, "stack", string(debug.Stack()))
	if cause, ok := p.(error); ok {
		return fmt.Errorf("%s panicked: %w", info.Handler, cause)
	}
	return fmt.Errorf("%s panicked: %v", info.Handler, p)
}

// result is given what the outermost middleware has returned.
func (c *call) result(err error) engine.AttemptResult {
	switch unfit := cmp.Or(c.unfit, c.job.Info.Misfit()); {
	case unfit != nil:
		return engine.AttemptResult{Unfit: unfit}
	case err != nil:
		return failure(err)
	case !c.succeeded:
		return nullOutput // middleware has stood in for the body
	}
	return c.success()
}

func (c *call) success() engine.AttemptResult {
	info, value := &c.job.Info, c.value
	what := "the output of " + info.Handler
	output, err := history.NewValue(what, value)
	switch {
	case err == nil:
		info.Warner.CheckText(what, value, output.JSON)
		return engine.AttemptResult{Output: output}
	case info.Undo: // it has undone the step, and nothing reads what it returned
		c.executor.logger.Warn("saga: a rollback's output is not stored", "instance", info.InstanceID, "error", err)
		return nullOutput
	}
	return engine.AttemptResult{Err: history.Capture(err), Final: true}
}

func failure(err error) (result engine.AttemptResult) {
	result.Err = history.Capture(err)
	defer func() { _ = recover() }() // a nil pointer in an error can panic in Unwrap
	result.Final = errors.As(err, new(*attempt.Final))
	if delayed, ok := errors.AsType[*attempt.Delayed](err); ok {
		result.RetryAfter, result.Exact = delayed.Delay, true
	}
	return result
}
