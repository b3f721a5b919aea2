package interp

import (
	"fmt"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// callSubflow gives a subflow what the action's expressions see, which in a foreach includes the state's data.
func (r *run) callSubflow(ctx runtime.Context, a *model.Action, in input) (any, error) {
	if r.Rules == model.Format1Rules {
		return r.subflow(ctx, a, Input{Data: in.own})
	}
	given, lent, hasFilter := Input{Data: in.visible}, in.stateFields(), a.Filter.Select != nil
	if len(lent) > 0 && r.Definitions[a.Subflow.Workflow] {
		given.Loan = &Loan{Fields: lent, StaysInOutput: hasFilter}
	}
	result, err := r.subflow(ctx, a, given)
	if given.Loan == nil && !hasFilter { // a Go workflow knows nothing of loans
		result = borrow(in.visible, lent).takeOutOf(result)
	}
	return result, err
}

// subflow tells the child the correlation values, unless it is written in Go and would not expect them.
func (r *run) subflow(ctx runtime.Context, a *model.Action, given Input) (result any, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.current.acted = true
	if r.Listeners[a.Subflow.Workflow] {
		given.Known = r.mail.known
	}
	given.HasMask = r.hasMask && r.Definitions[a.Subflow.Workflow]
	c := interpreter.ChildCall{Name: a.Subflow.Workflow, Input: given, Detached: a.Outlives, IsLoose: true}
	switch {
	case a.Outlives:
		return nil, interpreter.Child(ctx, c, nil)
	case a.Async:
		r.background.start(r.background.subflows(), func(ctx runtime.Context) error {
			_, err := child(ctx, c)
			return err
		})
		return nil, nil
	}
	err = within(ctx, a.Timeout, fmt.Sprintf("the subflow %q", c.Name), func(ctx runtime.Context) (err error) {
		result, err = child(ctx, c)
		return err
	})
	return result, err
}

// child waits for a child to end, also when it is cut off: the scope cancels it, and waits while it compensates. One that
// has ended by itself is committed, since only compensatedBy says how to undo it.
func child(ctx runtime.Context, c interpreter.ChildCall) (any, error) {
	var (
		result  jq.Value
		failure error
	)
	_ = runtime.Scope(ctx, func(ctx runtime.Context) error { // it returns failure, or nil
		if failure = interpreter.Child(ctx, c, &result); failure != nil && ctx.Err() != nil {
			return failure
		}
		runtime.Commit(runtime.WithoutCancel(ctx))
		return nil
	})
	if failure != nil {
		return nil, fmt.Errorf("subflow %q: %w", c.Name, failure)
	}
	return result.V, nil
}

// background is the async actions that are under way.
type background struct {
	base    runtime.Context // outlasts the state that starts one
	futures []runtime.Awaitable
	cancels []func()
}

// subflows returns a context that finish cancels.
func (b *background) subflows() runtime.Context {
	ctx, cancel := runtime.WithCancel(b.base)
	b.cancels = append(b.cancels, cancel)
	return ctx
}

func (b *background) start(ctx runtime.Context, f func(runtime.Context) error) {
	b.futures = append(b.futures, runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, _ error) {
		if err := f(ctx); err != nil && ctx.Err() == nil {
			runtime.Logger(ctx).Warn("an async action failed", "error", err)
		}
		return none, nil
	}))
}

// finish cancels the subflows, and waits for them and for the functions.
func (b *background) finish(ctx runtime.Context) {
	for _, cancel := range b.cancels {
		cancel()
	}
	_ = runtime.All(runtime.WithoutCancel(ctx), b.futures...) // none fails
	b.futures, b.cancels = nil, nil
}
