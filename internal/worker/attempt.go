package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

var errEvicted = errors.New("saga: the worker no longer has the instance")

// launch starts the machine's next attempt in a slot that the caller has taken.
func (x *execution) launch() {
	if !x.alive() {
		<-x.slots
		x.machine.Launch()
		return
	}
	start := x.machine.Start
	info := &attempt.Info{Attempt: x.machine.Launch(), InstanceID: x.row.ID, Workflow: start.Name, Metadata: start.Metadata, Warner: &x.warner}
	id := info.AttemptID
	info.Save = func(ctx context.Context, c engine.Checkpoint) error { return x.checkpoint(ctx, id, c) }
	ctx, cancel := context.WithCancelCause(attempt.With(x.attempts, info))
	info.Cancel = cancel
	if x.cancels == nil {
		x.cancels = map[engine.AttemptID]context.CancelCauseFunc{}
	}
	x.cancels[id] = cancel
	go func() {
		engine.GrowStack()
		defer cancel(nil)
		if l := x.limiterFor(info); l != nil {
			x.superviseLimited(ctx, info, l)
		} else {
			x.supervise(ctx, info)
		}
	}()
}

func (x *execution) interrupt() {
	for _, id := range x.machine.Interrupts() {
		if cancel := x.cancels[id]; cancel != nil {
			cancel(engine.ErrCancelled)
		}
	}
}

// supervise runs an attempt and reports its timeout, if it comes to that, and then its end. The slot is freed by
// whichever is first: a body that hangs must not keep its own rollback from running.
func (x *execution) supervise(ctx context.Context, info *attempt.Info) {
	id := info.AttemptID
	var first sync.Once
	timedOut := func() {
		<-ctx.Done() // its own timer may be a moment behind
		<-x.slots
		if !x.draining() {
			x.post(func() { x.machine.TimedOut(id, x.tick()) })
		}
	}
	var deadline time.Time
	if info.Timeout > 0 {
		deadline = time.Now().Add(info.Timeout)
		var stop context.CancelFunc
		ctx, stop = context.WithDeadlineCause(ctx, deadline, engine.ErrAttemptTimeout)
		defer stop()
		defer time.AfterFunc(info.Timeout, func() { first.Do(timedOut) }).Stop()
	}
	// A mock that is called wrongly ends the goroutine. That is not worth a retry.
	outcome := engine.Outcome{Final: true}
	returned := false
	defer func() {
		if !returned {
			outcome.Err = history.Errorf("%s ended its goroutine without returning", info.Handler)
		}
		if !deadline.IsZero() && !time.Now().Before(deadline) {
			first.Do(timedOut)
		}
		first.Do(func() { <-x.slots })
		// During a shutdown, an error may be the shutdown's doing. The attempt runs again elsewhere.
		if x.draining() {
			outcome.Err = nil
		}
		x.returned(id, outcome)
	}()
	outcome = x.call(ctx, info)
	returned = true
}

func (x *execution) returned(id engine.AttemptID, outcome engine.Outcome) {
	x.post(func() {
		delete(x.cancels, id)
		x.machine.Returned(id, outcome, x.tick())
	})
}

func (x *execution) call(ctx context.Context, info *attempt.Info) engine.Outcome {
	body, err := x.workflow.body(&info.Attempt)
	if err != nil {
		return engine.Outcome{Unfit: err}
	}
	var (
		value any
		unfit error
		done  bool
	)
	next := x.guarded(info, func(ctx context.Context) (err error) {
		args := attempt.NewArgs(&info.Attempt, info.Warner)
		value, err = body(ctx, args)
		unfit, done = args.Err(), err == nil
		return err
	})
	for i := len(x.Middleware) - 1; i >= 0; i-- {
		middleware, inner := x.Middleware[i], next
		next = x.guarded(info, func(ctx context.Context) error { return middleware(ctx, inner) })
	}
	err = next(ctx)
	if unfit = cmp.Or(unfit, info.Misfit()); unfit != nil {
		return engine.Outcome{Unfit: unfit}
	}
	if err != nil {
		return failure(err)
	}
	null := payload.Value{JSON: history.Payload("null")}
	if !done { // middleware stood in for the body
		return engine.Outcome{Output: null}
	}
	what := "the output of " + info.Handler
	output, err := history.NewValue(what, value)
	switch {
	case err == nil:
		info.Warner.CheckText(what, value, output.JSON)
		return engine.Outcome{Output: output}
	case info.Undo: // it has undone the step, and nothing reads what it returned
		x.Logger.Warn("saga: a rollback's output is not stored", "instance", info.InstanceID, "error", err)
		return engine.Outcome{Output: null}
	}
	return engine.Outcome{Err: history.Capture(err), Final: true}
}

func failure(err error) engine.Outcome {
	out := engine.Outcome{Err: history.Capture(err)}
	func() {
		defer func() { _ = recover() }() // a nil pointer in an error can panic in Unwrap
		out.Final = errors.As(err, new(*attempt.Final))
		if delayed := (*attempt.Delayed)(nil); errors.As(err, &delayed) {
			out.RetryAfter, out.Exact = delayed.Delay, true
		}
	}()
	return out
}

// guarded turns a panic of f into its error.
func (x *execution) guarded(info *attempt.Info, f func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		defer func() {
			p := recover()
			if p == nil {
				return
			}
			x.Logger.Error("saga: an attempt panicked", "instance", info.InstanceID, "handler", info.Handler, "panic", p, "stack", string(debug.Stack()))
			if cause, ok := p.(error); ok {
				err = fmt.Errorf("%s panicked: %w", info.Handler, cause)
			} else {
				err = fmt.Errorf("%s panicked: %v", info.Handler, p)
			}
		}()
		return f(ctx)
	}
}

// checkpoint returns once c is durable.
func (x *execution) checkpoint(ctx context.Context, id engine.AttemptID, c engine.Checkpoint) error {
	saved := make(chan error, 1)
	x.post(func() {
		if err := x.machine.Checkpoint(id, c, x.tick()); err != nil {
			saved <- err
		} else {
			x.saves = append(x.saves, saved)
		}
	})
	select {
	case err := <-saved:
		return err
	case <-x.done:
		return errEvicted
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
