package serverless

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/interp"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/script"
)

// Register adds each definition to a worker, as the workflow that its id names, and declares its schedule. It adds none
// if the worker has one of those names, or if Check finds anything but a missing subflow: that may be written in Go, or
// be another worker's, and so is only logged.
func (d *Definitions) Register(w *runtime.Worker) error {
	host, problems := interpreter.HostOf(w), d.unmet()
	scripts := d.scriptRunner(host)
	workflows := make([]interpreter.Workflow, len(d.set.Workflows))
	for i, wf := range d.set.Workflows {
		var err error
		if host.Has(wf.ID) {
			problems = append(problems, wf.At.Problemf("the worker already has a workflow %q", wf.ID))
		} else if workflows[i], err = d.workflow(host, scripts, wf); err != nil {
			problems = append(problems, wf.At.Problemf("%v", err))
		}
	}
	if err := asError(problems); err != nil {
		return err
	}
	for i, wf := range d.set.Workflows {
		host.Register(workflows[i])
		switch {
		case wf.Schedule == nil || d.noSchedules:
		case wf.StartEvents() != nil: // instances would pile up, and each would take the next event; Warnings says so
		default:
			if err := declare(w, wf); err != nil {
				problems = append(problems, wf.Schedule.At.Problemf("%v", err))
			}
		}
	}
	for _, p := range d.Warnings() {
		host.Logger.Warn("saga: a definition may not do what was meant", "warning", p.String())
	}
	for _, t := range d.foreignTargets() {
		if !host.Has(t.Workflow) {
			host.Logger.Warn("saga: a definition names a workflow that this worker does not have, and will wait for one that does",
				"workflow", t.Workflow, "at", t.At.String())
		}
	}
	return asError(problems)
}

func (d *Definitions) workflow(host interpreter.Host, scripts script.Runner, wf *model.Workflow) (registered interpreter.Workflow, err error) {
	runner := &call.Runner{
		Secret: d.lookUpSecret, Settings: d.settings, Log: host.Logger,
		Resolve: func(job *call.Job) (call.Handler, error) { return d.resolve(job, scripts, host.Logger) },
	}
	registered = interpreter.Workflow{Name: wf.ID, EventTypes: map[string]reflect.Type{}}
	for _, f := range wf.Called() {
		if f.Expr == nil {
			registered.Handlers = append(registered.Handlers, interpreter.Handler{Names: []string{f.Name}, Policy: firstPolicy(wf, f), Body: runner.Body})
		}
	}
	for _, s := range wf.States {
		if s.CompensatedBy != "" {
			registered.Compensations = append(registered.Compensations, interpreter.Compensation{State: s.Name, By: s.CompensatedBy})
		}
	}
	// The fallback runs the interpreter's own steps, and the functions that only the definitions of older instances have.
	own := map[string]interpreter.Body{interp.SubscribeStep: subscriber(host), interp.ProduceStep: d.produce}
	registered.Fallback = func(ctx context.Context, args *interpreter.Args) (any, error) {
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
	registered.Run, err = d.workflowFunction(wf)
	return registered, err
}

// firstPolicy is what operators are shown of a function: the policy of the first action that calls it.
func firstPolicy(wf *model.Workflow, f *model.Function) (p history.Policy) {
	if a, ok := lists.Find(wf.Actions(), func(a *model.Action) bool { return a.Function == f.Name }); ok {
		p = (&call.Job{Retry: a.Retry}).Policy()
		if p.Timeout = a.Timeout; a.Retry != nil {
			p.Backoff, p.MaxDelay, p.Jitter = backoffOf(a.Retry), longestWait(a.Retry), a.Retry.Jitter
		}
	}
	return p
}

// backoffOf says how a retry's waits grow. The step's own policy does not know, since each attempt chooses its wait.
func backoffOf(r *model.Retry) history.Backoff {
	switch {
	case r.Multiplier > 0 && r.Multiplier != 1:
		return history.Exponential
	case r.Increment > 0:
		return history.Linear
	}
	return history.Constant
}

func longestWait(r *model.Retry) time.Duration {
	if r.Attempts == 0 {
		return r.Wait(math.MaxInt32, 0)
	}
	return r.Wait(max(r.Attempts-1, 1), 0)
}

// workflowFunction returns the workflow's function. The runs that have today's definition share one decoded copy of it, and
// so its compiled expressions.
func (d *Definitions) workflowFunction(wf *model.Workflow) (func(runtime.Context, json.RawMessage) (any, error), error) {
	pinned := interp.Pinned{Workflow: wf, CompensateOnError: d.compensateOnError, Listeners: map[string]bool{}, Definitions: map[string]bool{}}
	for _, t := range wf.Targets() {
		child := d.set.Find(t.Workflow)
		if child == nil {
			continue
		}
		pinned.Definitions[child.ID] = true
		if len(child.Events)+len(child.Targets()) > 0 {
			pinned.Listeners[child.ID] = true
		}
	}
	today, err := history.Marshal("the definition", pinned)
	if err != nil {
		return nil, err
	}
	shared := &interp.Pinned{}
	return func(ctx runtime.Context, input json.RawMessage) (any, error) {
		def := shared
		if stored := interpreter.Pin(ctx, today); !bytes.Equal(stored, today) {
			def = &interp.Pinned{}
			interpreter.Decode(ctx, "the definition of "+wf.ID, stored, def)
		}
		var in interp.Input
		interpreter.Decode(ctx, "the input of "+wf.ID, input, &in)
		return interp.Run(ctx, def, in)
	}, json.Unmarshal(today, shared)
}

func subscriber(host interpreter.Host) interpreter.Body {
	return func(ctx context.Context, args *interpreter.Args) (any, error) {
		var change correlate.Change
		if args.Params(&change); args.Err() != nil {
			return nil, args.Err()
		}
		return nil, change.Apply(ctx, host.Store, runtime.Step(ctx).InstanceID)
	}
}

var errNoSink = errors.New("there is no sink; give --sink, or in Go WithSink or WithSinkURL")

// produce gives the event the step's key for its id, so that a receiver can tell a repeat.
func (d *Definitions) produce(ctx context.Context, args *interpreter.Args) (any, error) {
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
