package gen

import (
	"context"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/admission"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/runtime"
)

// Body decodes its arguments, returns a.Err if that is not nil, and otherwise calls the user's method.
type Body func(ctx context.Context, a *Args) (any, error)

// Handler is a Body under its durable names.
type Handler struct{ h registry.Handler }

// newHandler returns the handler h, whose Body reads the parameters of step, unless that is nil.
func newHandler(h, step *Step, undoes []string, b Body) Handler {
	var params shape.Params
	if step != nil {
		params = shape.Params{Names: step.Params, Dropped: step.Dropped, Moved: step.Moved}
	}
	body := func(ctx context.Context, a *attempt.Args) (any, error) {
		a.Declare(&params, undoes)
		return b(ctx, (*Args)(a))
	}
	return Handler{registry.Handler{Names: h.names(), Undoes: undoes, Policy: h.Policy.stored(), Body: body, Output: h.outputShape()}}
}

// Forward returns the handler of a step.
func Forward(s *Step, b Body) Handler { return newHandler(s, s, nil, b) }

// Undo returns the handler of a step's rollback.
func Undo(s *Step, b Body) Handler { return newHandler(s.Rollback, s, s.names(), b) }

// UndoEvent returns the handler of an event's rollback. Its Body reads the event with Output.
func UndoEvent(e *Event, b Body) Handler { return newHandler(e.Rollback, nil, []string{e.Name}, b) }

// Register adds a workflow to a worker. It panics if the worker has one of that name.
func Register[In, Out any](w *runtime.Worker, wf *Workflow, f func(runtime.Context, In) (Out, error), handlers ...[]Handler) {
	registered := &registry.Workflow{Name: wf.Name, Aliases: wf.Aliases, Package: wf.Package, Input: reflect.TypeFor[In](), EventTypes: map[string]reflect.Type{}}
	registered.Timeout, registered.Concurrency, registered.Pace = wf.Timeout, wf.Concurrency, admission.PaceOf(wf.Rate, wf.RatePeriod)
	registered.Flags = history.Parallel.If(wf.ParallelRollback) | history.KeepGoing.If(wf.ContinueOnRollbackFailure)
	registered.StartRules, registered.IsPinned = wf.startRules(), wf.Pinned
	input, output := "the input of "+wf.Name, "the output of "+wf.Name
	registered.Run = func(ctx engine.Context, stored payload.Value) (payload.Value, error) {
		var in In
		engine.Decode(ctx, input, stored, &in)
		out, err := f(runtime.Context(ctx), in)
		if err != nil {
			return payload.Value{}, err
		}
		return engine.Encode(ctx, output, storable(out))
	}
	registered.EventRules = map[string]registry.EventRules{}
	for _, e := range wf.Events {
		registered.EventTypes[e.Name], registered.EventRules[e.Name] = e.Type, e.rules()
	}
	for _, h := range slices.Concat(handlers...) {
		registered.Handlers = append(registered.Handlers, h.h)
	}
	worker.Open((*worker.Worker)(w)).Register(registered)
}

// Args are the stored arguments of a handler.
type Args attempt.Args

// Params decodes the step's parameters. One that was not stored stays zero.
func (a *Args) Params(ptrs ...any) { (*attempt.Args)(a).Params(ptrs...) }

// Cause returns, in a rollback, the error that the rollback is for.
func (a *Args) Cause() error { return (*attempt.Args)(a).Cause() }

// Err is not nil if the method must not be called.
func (a *Args) Err() error { return (*attempt.Args)(a).Err() }

// Output returns, in a rollback, the step's output, or nil if it stored none.
func Output[Out any](a *Args) *Out {
	// A step that had no result when it ran has stored nil, and so has one that returned a nil interface.
	stored := (*attempt.Args)(a).StoredOutput()
	if stored.JSON == nil || stored.IsAbsent() && reflect.TypeFor[Out]().Kind() != reflect.Interface {
		return nil
	}
	return new(PointerOutput[Out](a))
}

// PointerOutput is Output for an Out that is itself a pointer.
func PointerOutput[Out any](a *Args) Out {
	var out Out
	(*attempt.Args)(a).Output(&out)
	return out
}
