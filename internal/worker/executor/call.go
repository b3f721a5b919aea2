package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Middleware wraps every attempt.
type Middleware func(ctx context.Context, next func(context.Context) error) error

// caller calls a body through the middleware, and turns what happens into an attempt's result.
type caller struct {
	middleware []Middleware
	logger     *slog.Logger
}

var nullOutput = engine.AttemptResult{Output: payload.Value{JSON: history.Payload("null")}}

func (c caller) call(ctx context.Context, info *attempt.Info, body attempt.Body) engine.AttemptResult {
	var (
		value     any
		unfit     error
		succeeded bool
	)
	next := c.recovering(info, func(ctx context.Context) (err error) {
		args := attempt.NewArgs(&info.Attempt, info.Warner)
		value, err = body(ctx, args)
		unfit, succeeded = args.Err(), err == nil
		return err
	})
	for _, middleware := range slices.Backward(c.middleware) {
		inner := next
		next = c.recovering(info, func(ctx context.Context) error { return middleware(ctx, inner) })
	}
	err := next(ctx)
	switch unfit = cmp.Or(unfit, info.Misfit()); {
	case unfit != nil:
		return engine.AttemptResult{Unfit: unfit}
	case err != nil:
		return failure(err)
	case !succeeded:
		return nullOutput // middleware has stood in for the body
	}
	return c.success(info, value)
}

func (c caller) success(info *attempt.Info, value any) engine.AttemptResult {
	what := "the output of " + info.Handler
	output, err := history.NewValue(what, value)
	switch {
	case err == nil:
		info.Warner.CheckText(what, value, output.JSON)
		return engine.AttemptResult{Output: output}
	case info.Undo: // it has undone the step, and nothing reads what it returned
		c.logger.Warn("saga: a rollback's output is not stored", "instance", info.InstanceID, "error", err)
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

// recovering turns a panic of f into its error.
func (c caller) recovering(info *attempt.Info, f func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		defer func() {
			p := recover()
			if p == nil {
				return
			}
			c.logger.Error("saga: an attempt panicked", "instance", info.InstanceID, "handler", info.Handler, "panic", p, "stack", string(debug.Stack()))
			if cause, ok := p.(error); ok {
				err = fmt.Errorf("%s panicked: %w", info.Handler, cause)
			} else {
				err = fmt.Errorf("%s panicked: %v", info.Handler, p)
			}
		}()
		return f(ctx)
	}
}
