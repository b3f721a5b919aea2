// Package interpreter is the one seam between the core and code that runs workflows from definitions, such as package
// serverless. It is to an interpreter what package gen is to generated code, but it is untyped, and adds what a workflow
// that compensates by itself needs: marks, and steps that are awaited when they are cancelled. Timers, coroutines and
// scopes come from package runtime, as they do for any workflow. It must not know any language of definitions.
package interpreter

import (
	"encoding/json"
	"log/slog"
	"reflect"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/runtime"
)

// StepCall is a call of a step.
type StepCall = engine.StepCall

// ChildCall is a call of a child workflow.
type ChildCall = engine.ChildCall

// Handler is a step's Body under its name.
type Handler = registry.Handler

// Compensation names a state, and the state that undoes it.
type Compensation = definition.Compensation

// Body makes one attempt at a step.
type Body = attempt.Body

// Args are the stored arguments of an attempt.
type Args = attempt.Args

// Final is what runtime.NonRetryable wraps an error in.
type Final = attempt.Final

// Delayed is what runtime.RetryAfter wraps an error in.
type Delayed = attempt.Delayed

// ScheduledAtKey is the key of the metadata that holds, in RFC 3339, the time for which a schedule started an instance.
const ScheduledAtKey = schedule.ScheduledAtKey

// Workflow is a definition that is ready to run.
type Workflow struct {
	Name string
	// Run is the workflow's function. It takes any JSON as its input, whatever type wrote it.
	Run        func(ctx runtime.Context, input json.RawMessage) (output any, err error)
	EventTypes map[string]reflect.Type
	Handlers   []Handler
	// Fallback runs the steps that have no handler. Operators are not shown those.
	Fallback Body
	// Compensations are only shown to operators.
	Compensations []Compensation
}

// Host is what an interpreter may use of a worker.
type Host struct {
	Store  *hub.Hub
	Codecs []history.Codec
	Logger *slog.Logger
	core   *worker.Core
}

// HostOf returns w as a Host.
func HostOf(w *runtime.Worker) Host {
	core := worker.Open((*worker.Worker)(w))
	return Host{Store: core.Store, Codecs: core.Config.Codecs, Logger: core.Config.Logger, core: core}
}

// Has reports whether the worker has a workflow with this name or alias.
func (h Host) Has(workflow string) bool { return h.core.Registry.Lookup(workflow) != nil }

// OnStop has f called each time that the worker stops, after its attempts and before its Run returns.
func (h Host) OnStop(f func()) { h.core.OnStop(f) }

// Register adds a workflow to the worker. It panics if the worker has one of that name.
func (h Host) Register(wf Workflow) {
	registered := &registry.Workflow{
		Name: wf.Name, Input: reflect.TypeFor[json.RawMessage](), EventTypes: wf.EventTypes, Handlers: wf.Handlers, Fallback: wf.Fallback,
		Compensations: wf.Compensations,
	}
	registered.Run = func(ctx engine.Context, input payload.Value) (payload.Value, error) {
		output, err := wf.Run(runtime.Context(ctx), input.JSON)
		if err != nil {
			return payload.Value{}, err
		}
		stored, err := engine.Encode(ctx, "the output of "+wf.Name, output)
		return stored.Loosened(), err // a parent in Go may want only a part of it
	}
	h.core.Register(registered)
}

// Pin records today's definition in a new run, and returns the definition that the run has recorded. A run thus keeps
// the one that it started with.
func Pin(ctx runtime.Context, today json.RawMessage) (recorded json.RawMessage) {
	engine.Pin(engine.Context(ctx), func() (any, error) { return today, nil }, &recorded)
	return recorded
}

// Decode decodes stored JSON, which what names in messages. If it does not fit, the run is stuck and Decode does not return.
func Decode(ctx runtime.Context, what string, stored json.RawMessage, ptr any) {
	engine.Decode(engine.Context(ctx), what, payload.Value{JSON: stored}, ptr)
}

// Step runs a step and decodes its output into out.
func Step(ctx runtime.Context, s StepCall, out any) error {
	return engine.Step(engine.Context(ctx), s, out)
}

// Wait waits for an event, with no timeout, and decodes it into out.
func Wait(ctx runtime.Context, event string, out any) error {
	return engine.Wait(engine.Context(ctx), engine.WaitCall{Name: event}, out)
}

// Child runs a child workflow and decodes its output into out. For a detached one it waits only until it exists.
func Child(ctx runtime.Context, c ChildCall, out any) error {
	return engine.Child(engine.Context(ctx), c, out)
}

// Mark records, for those who read the history, how far the workflow is with its own compensation.
// It fails only if the value cannot be stored.
func Mark(ctx runtime.Context, kind history.Kind, name string, value any, cause error) error {
	return engine.Mark(engine.Context(ctx), kind, name, value, cause)
}

// Visit names the nth stay in a state.
type Visit = engine.Visit

// MarkVisit is Mark for the start or the end of one visit's compensation.
func MarkVisit(ctx runtime.Context, kind history.Kind, v Visit, cause error) error {
	return engine.MarkVisit(engine.Context(ctx), kind, v, cause)
}

// Order is what an operator wants of a compensation.
type Order = engine.Order

// TakeOrders has handle called for each order about a compensation, also after the workflow's function has returned.
func TakeOrders(ctx runtime.Context, handle func(runtime.Context, Order)) {
	engine.TakeOrders(engine.Context(ctx), func(ctx engine.Context, o Order) { handle(runtime.Context(ctx), o) })
}

// Stay is what the marks of a state say about its compensation.
type Stay = engine.Stay

// MarkState is Mark for entering or leaving a state.
func MarkState(ctx runtime.Context, kind history.Kind, s Stay, value any, cause error) error {
	return engine.MarkState(engine.Context(ctx), kind, s, value, cause)
}

// Continue returns the error that ends this run and starts another, of the named workflow.
func Continue(ctx runtime.Context, workflow string, input any) error {
	return engine.ContinueLoosely(engine.Context(ctx), workflow, input)
}
