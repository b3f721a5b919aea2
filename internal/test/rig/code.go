package rig

import (
	"context"
	"reflect"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// Step is a step from a string to a string, as sagagen would wire it. By default it has a rollback named "Undo" plus its
// own name, neither is retried, and it returns its name plus "-out". Change its fields before a worker starts.
type Step struct {
	gen.Step
	Do   func(ctx context.Context, in string) (string, error)
	Undo func(ctx context.Context, in string, out *string, cause error) error
	// Unregistered leaves the step's handlers off the workers that start from now on.
	Unregistered bool
}

var once = gen.Policy{Delay: time.Millisecond, Backoff: gen.Constant, MaxDelay: time.Hour, Timeout: 10 * time.Minute}

// Step declares a step with a rollback.
func (r *Rig) Step(name string) *Step {
	s := &Step{Step: gen.Step{Name: name, Policy: once, Rollback: &gen.Step{Name: "Undo" + name, Policy: once}}}
	s.Do = func(context.Context, string) (string, error) { return name + "-out", nil }
	s.Undo = func(context.Context, string, *string, error) error { return nil }
	r.steps = append(r.steps, s)
	return s
}

// Plain declares a step with no rollback.
func (r *Rig) Plain(name string) *Step {
	s := r.Step(name)
	s.Rollback = nil
	return s
}

// Fails makes every attempt at the step return err.
func (s *Step) Fails(err error) *Step {
	s.Do = func(context.Context, string) (string, error) { return "", err }
	return s
}

// WaitsAt makes the step's attempts wait until the gate opens, or fail when their context ends.
func (s *Step) WaitsAt(g Gate) *Step {
	name := s.Name
	s.Do = func(ctx context.Context, _ string) (string, error) {
		select {
		case <-g.Opened:
			return name + "-out", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return s
}

// Call runs the step from workflow code.
func (s *Step) Call(ctx runtime.Context, in string, opts ...runtime.StepOption) (string, error) {
	return gen.Call[string](ctx, &s.Step, opts, in)
}

// Run is Call with the input "in", as runtime.Go takes it.
func (s *Step) Run(ctx runtime.Context) (string, error) { return s.Call(ctx, "in") }

// InOrder runs steps one after the other, up to the first error, and returns the last output.
func InOrder(ctx runtime.Context, steps ...*Step) (out string, err error) {
	for _, s := range steps {
		if out, err = s.Run(ctx); err != nil {
			break
		}
	}
	return out, err
}

// Event is an event whose payload is a string. It has no rollback until it is given one.
type Event struct {
	gen.Event
	undo func(ctx context.Context, ev *string, cause error) error
}

// Event declares an event, which every workflow lists.
func (r *Rig) Event(name string) *Event {
	e := &Event{Event: gen.Event{Name: name, Type: reflect.TypeFor[string]()}}
	r.events = append(r.events, e)
	return e
}

// Call declares an event that has a string for its reply, and that every workflow lists.
func (r *Rig) Call(name string) *Event {
	e := r.Event(name)
	e.Reply = reflect.TypeFor[string]()
	return e
}

// Answer returns the case of a Select in which f answers the call.
func (e *Event) Answer(f func(ctx runtime.Context, in string) (string, error)) runtime.Case {
	return gen.OnCall(&e.Event, f)
}

// Ask makes the call through a client, and waits for the reply.
func (e *Event) Ask(ctx context.Context, c runtime.Client, id, in string, opts ...runtime.SendOption) (string, error) {
	return gen.Ask[string](ctx, gen.Get[string](c, id), &e.Event, in, opts)
}

// UndoneBy gives the event a rollback.
func (e *Event) UndoneBy(undo func(ctx context.Context, ev *string, cause error) error) *Event {
	e.Rollback, e.undo = &gen.Step{Name: "Undo" + e.Name, Policy: once}, undo
	return e
}

// Wait waits for the event in workflow code.
func (e *Event) Wait(ctx runtime.Context, opts ...runtime.WaitOption) (string, error) {
	return gen.Wait[string](ctx, &e.Event, opts)
}

// Send sends the event to an instance from workflow code.
func (e *Event) Send(ctx runtime.Context, id, ev string) error {
	return gen.Send(ctx, &e.Event, id, ev)
}

// Workflow is a workflow from a string to a string, with all the rig's steps and events. A worker keeps the Func that
// it had when the worker started, so changing it and starting another worker is a deployment.
type Workflow struct {
	gen.Workflow
	Func func(ctx runtime.Context, in string) (string, error)
	// Schedules are declared, with the input "in", on the workers that start from now on.
	Schedules []runtime.Schedule
	// Unregistered leaves the workflow off the workers that start from now on.
	Unregistered bool

	r *Rig
}

// Workflow declares a workflow.
func (r *Rig) Workflow(name string, f func(ctx runtime.Context, in string) (string, error)) *Workflow {
	wf := &Workflow{Workflow: gen.Workflow{Name: name}, Func: f, r: r}
	r.workflows = append(r.workflows, wf)
	return wf
}

// Sequence declares the workflow "W", which runs the steps in order.
func (r *Rig) Sequence(steps ...*Step) *Workflow {
	return r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return InOrder(ctx, steps...) })
}

// Start starts an instance with the input "in" through Rig.Client, and returns its id.
func (wf *Workflow) Start(opts ...runtime.StartOption) string {
	wf.r.T.Helper()
	id, err := wf.r.Client().Start(wf.r.Ctx, wf.Name, "in", opts...)
	wf.r.Must(err)
	return id
}

// StartWith starts an instance as a generated client does.
func (wf *Workflow) StartWith(c runtime.Client, in string, opts ...runtime.StartOption) error {
	_, err := gen.Start[string](wf.r.Ctx, c, &wf.Workflow, in, opts)
	return err
}

// OrStart returns the option by which a send starts an instance with the input, if there is none.
func (wf *Workflow) OrStart(in string) runtime.SendOption {
	def := wf.Workflow
	for _, e := range wf.r.events {
		def.Events = append(def.Events, &e.Event)
	}
	return gen.OrStart(&def, in)
}

// Child runs the workflow as a child.
func (wf *Workflow) Child(ctx runtime.Context, in string, opts ...runtime.ChildOption) (string, error) {
	return gen.Child[string](ctx, &wf.Workflow, in, opts)
}

// Continue returns the error that continues as a new run of the workflow.
func (wf *Workflow) Continue(ctx runtime.Context, in string) error {
	return gen.Continue(ctx, &wf.Workflow, in)
}

// Register adds the rig's workflows, as they are now, to a worker.
func (r *Rig) Register(w *runtime.Worker) {
	var handlers []gen.Handler
	for _, s := range r.steps {
		switch {
		case s.Unregistered:
		case s.Queue != "":
			handlers = append(handlers, gen.Remote(&s.Step)...)
		default:
			handlers = append(handlers, r.handlers(*s)...)
		}
	}
	var events []*gen.Event
	for _, e := range r.events {
		if events = append(events, &e.Event); e.Rollback != nil {
			handlers = append(handlers, gen.UndoEvent(&e.Event, r.undoBody(e.Name, func(ctx context.Context, _ string, ev *string, cause error) error {
				return e.undo(ctx, ev, cause)
			})))
		}
	}
	for _, wf := range r.workflows {
		if def := wf.Workflow; !wf.Unregistered {
			def.Events = events
			gen.Register(w, &def, wf.Func, handlers)
			for _, s := range wf.Schedules {
				r.Must(gen.Schedule(w, &def, s, "in", nil))
			}
		}
	}
}

func (r *Rig) handlers(s Step) []gen.Handler {
	handlers := []gen.Handler{gen.Forward(&s.Step, func(ctx context.Context, a *gen.Args) (any, error) {
		var in string
		if a.Params(&in); a.Err() != nil {
			return nil, a.Err()
		}
		r.Note("%s", s.Name)
		return s.Do(ctx, in)
	})}
	if s.Rollback != nil {
		handlers = append(handlers, gen.Undo(&s.Step, r.undoBody(s.Name, s.Undo)))
	}
	return handlers
}

func (r *Rig) undoBody(name string, undo func(context.Context, string, *string, error) error) gen.Body {
	return func(ctx context.Context, a *gen.Args) (any, error) {
		var in string
		a.Params(&in)
		out := gen.Output[string](a)
		if a.Err() != nil {
			return nil, a.Err()
		}
		r.Note("undo %s", name)
		return nil, undo(ctx, in, out, a.Cause())
	}
}
