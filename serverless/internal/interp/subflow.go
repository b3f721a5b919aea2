package interp

import (
	"fmt"
	"maps"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// callSubflow gives a subflow what the action's expressions see, which in a foreach includes the state's data.
func (r *run) callSubflow(ctx runtime.Context, a *model.Action, in input) (any, error) {
	if r.Rules == model.Format1Rules {
		return r.subflow(ctx, a, in.own)
	}
	result, err := r.subflow(ctx, a, in.visible)
	if a.Filter.Select == nil {
		result = withoutStateData(result, in)
	}
	return result, err
}

// withoutStateData takes the unchanged fields of the state's data out of the output of an iteration's subflow. Otherwise
// each result would have a copy of the whole collection. An output that lacks any of those fields was shaped by the subflow,
// and is left as it is.
func withoutStateData(output any, in input) any {
	fields, isObject := output.(map[string]any)
	if !isObject {
		return output
	}
	own, _ := in.own.(map[string]any)
	visible, _ := in.visible.(map[string]any)
	rest := maps.Clone(fields)
	for key, given := range visible { // the order does not change the outcome
		if _, isOwn := own[key]; isOwn {
			continue
		}
		returned, isThere := fields[key]
		if !isThere {
			return output
		}
		if jq.Equal(given, returned) {
			delete(rest, key)
		}
	}
	return rest
}

// subflow tells the child the correlation values, unless it is written in Go and would not expect them.
func (r *run) subflow(ctx runtime.Context, a *model.Action, data any) (result any, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.current.acted = true
	c := interpreter.ChildCall{Name: a.Subflow.Workflow, Input: Input{Data: data}, Detached: a.Outlives, IsLoose: true}
	if r.Listeners[c.Name] {
		c.Input = Input{Data: data, Carried: Carried{Known: r.mail.known}}
	}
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
