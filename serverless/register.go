package serverless

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/interp"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Register adds each definition to a worker, as the workflow that its id names, and declares its schedule. It adds none
// if the worker has one of those names, or if Check finds anything but a missing subflow: that may be written in Go, or
// be another worker's, and so is only logged.
func (d *Definitions) Register(w *runtime.Worker) error {
	core, problems := worker.Open((*worker.Worker)(w)), d.unmet()
	workflows := make([]*worker.Workflow, len(d.set.Workflows))
	for i, wf := range d.set.Workflows {
		var err error
		if core.Lookup(wf.ID) != nil {
			problems = append(problems, wf.At.Problemf("the worker already has a workflow %q", wf.ID))
		} else if workflows[i], err = d.workflow(core, wf); err != nil {
			problems = append(problems, wf.At.Problemf("%v", err))
		}
	}
	if err := asError(problems); err != nil {
		return err
	}
	for i, wf := range d.set.Workflows {
		switch core.Register(workflows[i]); {
		case wf.Schedule == nil || d.noSchedules:
		case wf.StartEvents() != nil: // instances would pile up, and each would take the next event
			core.Logger.Warn("saga: a definition that events start is not also started by its schedule", "at", wf.Schedule.At.String())
		default:
			if err := declare(w, wf); err != nil {
				problems = append(problems, wf.Schedule.At.Problemf("%v", err))
			}
		}
	}
	for _, t := range d.foreignTargets() {
		if core.Lookup(t.Workflow) == nil {
			core.Logger.Warn("saga: a definition names a workflow that this worker does not have, and will wait for one that does",
				"workflow", t.Workflow, "at", t.At.String())
		}
	}
	return asError(problems)
}

func (d *Definitions) workflow(core *worker.Core, wf *model.Workflow) (registered *worker.Workflow, err error) {
	runner := &call.Runner{Secret: d.lookUpSecret, Resolve: func(job *call.Job) (call.Handler, error) { return d.resolve(job, core.Logger) }}
	registered = &worker.Workflow{Name: wf.ID, Input: reflect.TypeFor[json.RawMessage](), EventTypes: map[string]reflect.Type{}}
	for _, f := range wf.Called() {
		if f.Expr == nil {
			registered.Handlers = append(registered.Handlers, worker.Handler{Names: []string{f.Name}, Policy: firstPolicy(wf, f), Body: runner.Body})
		}
	}
	// The fallback runs the interpreter's own steps, and the functions that only the definitions of older instances have.
	own := map[string]attempt.Body{interp.SubscribeStep: subscriber(core), interp.ProduceStep: d.produce}
	registered.Fallback = func(ctx context.Context, args *attempt.Args) (any, error) {
		if body := own[args.Handler()]; body != nil {
			return body(ctx, args)
		}
		return runner.Body(ctx, args)
	}
	for name, e := range wf.Events {
		if !e.Produced {
			registered.EventTypes[name] = reflect.TypeFor[jq.Value]()
		}
	}
	registered.Run, err = d.interpreter(wf)
	return registered, err
}

// firstPolicy is what operators are shown of a function: the policy of the first action that calls it.
func firstPolicy(wf *model.Workflow, f *model.Function) (p history.Policy) {
	for _, a := range wf.Actions() {
		if a.Function == f.Name {
			p = (&call.Job{Retry: a.Retry}).Policy()
			p.Timeout = a.Timeout
			break
		}
	}
	return p
}

// interpreter returns the workflow's function. The runs that have today's definition share one decoded copy of it, and
// so its compiled expressions.
func (d *Definitions) interpreter(wf *model.Workflow) (func(engine.Context, payload.Value) (payload.Value, error), error) {
	pinned := interp.Pinned{Workflow: wf, CompensateOnError: d.compensateOnError, Listeners: map[string]bool{}}
	for _, t := range wf.Targets() {
		if child := d.set.Find(t.Workflow); child != nil && len(child.Events)+len(child.Targets()) > 0 {
			pinned.Listeners[child.ID] = true
		}
	}
	today, err := history.Marshal("the definition", pinned)
	if err != nil {
		return nil, err
	}
	shared := &interp.Pinned{}
	return func(ctx engine.Context, input payload.Value) (payload.Value, error) {
		var (
			stored json.RawMessage
			in     interp.Input
		)
		engine.Pin(ctx, func() (any, error) { return today, nil }, &stored)
		def := shared
		if !bytes.Equal(stored, today) {
			def = &interp.Pinned{}
			engine.Decode(ctx, "the definition of "+wf.ID, payload.Value{JSON: stored}, def)
		}
		// A definition takes any JSON, whatever type wrote it.
		engine.Decode(ctx, "the input of "+wf.ID, payload.Value{JSON: input.JSON}, &in)
		output, err := interp.Run(runtime.Context(ctx), def, in)
		if err != nil {
			return payload.Value{}, err
		}
		return engine.Encode(ctx, "the output of "+wf.ID, output)
	}, json.Unmarshal(today, shared)
}

func subscriber(core *worker.Core) attempt.Body {
	return func(ctx context.Context, args *attempt.Args) (any, error) {
		var change correlate.Change
		if args.Params(&change); args.Err() != nil {
			return nil, args.Err()
		}
		return nil, change.Apply(ctx, core.Store, runtime.Step(ctx).InstanceID)
	}
}

var errNoSink = errors.New("there is no sink; give --sink, or in Go WithSink or WithSinkURL")

// produce gives the event the step's key for its id, so that a receiver can tell a repeat.
func (d *Definitions) produce(ctx context.Context, args *attempt.Args) (any, error) {
	var e cloudevent.Event
	if args.Params(&e); d.sink == nil {
		return nil, args.Unfit(fmt.Errorf("an event cannot be produced: %w", errNoSink))
	}
	if args.Err() != nil {
		return nil, args.Err()
	}
	e["id"] = runtime.Step(ctx).IdempotencyKey
	return nil, d.sink(ctx, newEvent(e))
}
