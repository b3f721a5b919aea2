package gen

import (
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/runtime"
)

func (e *Event) rules() registry.EventRules {
	rules := registry.EventRules{Reply: e.Reply, Key: e.Key}
	if e.Validate != nil {
		rules.Validate = *e.Validate
	}
	return rules
}

// check says why an event must not be sent.
func (e *Event) check(ev any) error {
	return history.Invalid(e.rules().Check(e.Name, ev))
}

// waitCall returns a wait for any event of this type.
func (e *Event) waitCall() engine.WaitCall {
	call := engine.WaitCall{Name: e.Name}
	call.Undo, call.UndoPolicy = e.Rollback.registration()
	return call
}

// keyedWaitCall returns a wait for an event that has the key.
func (e *Event) keyedWaitCall(key any) engine.WaitCall {
	text, err := payload.KeyText(key)
	if err != nil {
		panic("saga: a wait for " + e.Name + ": " + err.Error())
	}
	call := e.waitCall()
	call.Key = &text
	return call
}

// Wait waits for an event in workflow code.
func Wait[E any](ctx runtime.Context, e *Event, opts []runtime.WaitOption) (E, error) {
	return wait[E](ctx, e, e.waitCall(), opts)
}

// WaitKey is Wait for an event that has the key, which is a string or an integer.
func WaitKey[E any](ctx runtime.Context, e *Event, key any, opts []runtime.WaitOption) (E, error) {
	return wait[E](ctx, e, e.keyedWaitCall(key), opts)
}

func wait[E any](ctx runtime.Context, e *Event, call engine.WaitCall, opts []runtime.WaitOption) (E, error) {
	call.Timeout = option.Apply(option.Call{Policy: history.Policy{Timeout: e.Timeout}}, opts).Policy.Timeout
	var ev E
	err := engine.Wait(engine.Context(ctx), call, &ev)
	return ev, err
}

// On returns the case of a Select for an event.
func On[E any](e *Event, f func(runtime.Context, E) error) runtime.Case {
	return onEvent(e.waitCall(), f)
}

// OnKey is On for an event that has the key.
func OnKey[E any](e *Event, key any, f func(runtime.Context, E) error) runtime.Case {
	return onEvent(e.keyedWaitCall(key), f)
}

// OnCall returns the case of a Select for an event that has a reply.
func OnCall[E, R any](e *Event, f func(runtime.Context, E) (R, error)) runtime.Case {
	return onCall(e.waitCall(), f)
}

// OnCallKey is OnCall for a call that has the key.
func OnCallKey[E, R any](e *Event, key any, f func(runtime.Context, E) (R, error)) runtime.Case {
	return onCall(e.keyedWaitCall(key), f)
}

func onEvent[E any](call engine.WaitCall, f func(runtime.Context, E) error) runtime.Case {
	return runtime.Case(engine.OnEvent(call, func(ctx engine.Context, stored payload.Value) error {
		return f(runtime.Context(ctx), decodeEvent[E](ctx, call.Name, stored))
	}))
}

func onCall[E, R any](call engine.WaitCall, f func(runtime.Context, E) (R, error)) runtime.Case {
	return runtime.Case(engine.OnCall(call, func(ctx engine.Context, stored payload.Value) (any, error) {
		return f(runtime.Context(ctx), decodeEvent[E](ctx, call.Name, stored))
	}))
}

func decodeEvent[E any](ctx engine.Context, name string, stored payload.Value) (ev E) {
	engine.Decode(ctx, "the event "+name, stored, &ev)
	return ev
}
