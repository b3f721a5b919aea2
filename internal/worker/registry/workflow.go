package registry

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
	"github.com/sagagen/saga/internal/worker/admission"
)

// Workflow is a workflow with its handlers.
type Workflow struct {
	engine.Workflow
	Name    string
	Aliases []string
	// Package is the import path of the code. It is empty if the code does not say.
	Package    string
	Input      reflect.Type
	EventTypes map[string]reflect.Type
	// EventRules may leave out the events that have none.
	EventRules map[string]EventRules
	Handlers   []Handler
	// Concurrency is the most instances under one key that have started and not ended, and Pace the least time between
	// two starts. Zero is no limit.
	Concurrency int
	Pace        time.Duration
	StartRules  definition.StartRules
	// Fallback, which only an interpreter has, runs the steps that have no handler.
	Fallback attempt.Body
	// Compensations, which only an interpreter has too, are for operators to see.
	Compensations []definition.Compensation

	// Add fills in the rest.

	// Definition and Variant are what the worker publishes about the workflow.
	Definition    definition.Workflow
	Variant       definition.Variant
	PackageDigest string
	// HasNamesake is set while a live worker is known to have another package's workflow of the same name, and HasAdopted
	// once this one has taken over an instance of another package.
	HasNamesake, HasAdopted atomic.Bool

	local  handlerSet
	queues map[handlerName]string // of the handlers that it leaves to other workers
	// outputShapes has the JSON of each step's Output, by each of its names, from when it is first needed.
	outputShapes map[string]func() []byte
}

// Names returns the workflow's name and its aliases.
func (wf *Workflow) Names() []string { return append([]string{wf.Name}, wf.Aliases...) }

// Limits returns the limits that the workflow's instances must get past.
func (wf *Workflow) Limits() admission.Limits {
	return admission.Limits{Workflow: wf.Name, Concurrency: wf.Concurrency, Pace: wf.Pace}
}

// ConcurrencyKey returns the key that the workflow takes from a stored input. It is empty only if the workflow takes none.
func (wf *Workflow) ConcurrencyKey(stored payload.Value) (string, error) {
	if wf.StartRules.Key == "" {
		return "", nil
	}
	input := reflect.New(wf.Input)
	if err := payload.Decode(stored, input.Interface(), nil); err != nil {
		return "", fmt.Errorf("the input of %s gives no concurrency key, since it does not decode: %w", wf.Name, err)
	}
	return wf.StartRules.KeyOf(wf.Name, input.Elem().Interface())
}

// IsOf reports whether the workflow may be the one that a package means, given the digest of its path.
func (wf *Workflow) IsOf(digest string) bool {
	return digest == "" || wf.PackageDigest == "" || digest == wf.PackageDigest
}

func (wf *Workflow) index(version string) {
	wf.local, wf.queues, wf.outputShapes = handlerSet{}, map[handlerName]string{}, map[string]func() []byte{}
	def := definition.Workflow{
		Name: wf.Name, Aliases: wf.Aliases, Input: shape.Of(wf.Input).Outline(), Timeout: wf.Timeout,
		Parallel: wf.Flags.Has(history.Parallel), KeepGoing: wf.Flags.Has(history.KeepGoing), Concurrency: wf.Concurrency, Pace: wf.Pace,
		Pinned: wf.IsPinned, Compensations: wf.Compensations,
	}
	for _, h := range wf.Handlers {
		published, names := definition.Handler{Name: h.Names[0], Policy: h.Policy, Queue: h.Queue}, &def.Steps
		if h.Undoes != nil {
			published.Undoes, names = h.Undoes[0], &def.Rollbacks
		}
		def.Handlers = append(def.Handlers, published)
		for _, name := range h.Names {
			if !slices.Contains(*names, name) {
				*names = append(*names, name)
			}
		}
		wf.addHandler(h)
	}
	if len(wf.queues) > 0 {
		wf.QueueOf = func(handler string, undo bool) string { return wf.queues[handlerName{handler, undo}] }
	}
	wf.CheckInput = func(input payload.Value) error {
		if err := payload.Readable(input, wf.Input); err != nil {
			return fmt.Errorf("the input of %s does not decode: %w", wf.Name, err)
		}
		return nil
	}
	events := map[string]*shape.Shape{}
	var nilable []string
	for _, name := range slices.Sorted(maps.Keys(wf.EventTypes)) {
		def.Events = append(def.Events, definition.NewEvent(name, wf.EventTypes[name]))
		events[name] = shape.Of(wf.EventTypes[name])
		if t := wf.EventTypes[name]; t != nil && t.Kind() == reflect.Pointer {
			nilable = append(nilable, name)
		}
	}
	wf.Definition, wf.Variant = def, definition.NewVariant(wf.Package, shape.Of(wf.Input), events, nilable...).WithRules(wf.publishedRules())
	wf.Variant = wf.Variant.WithStartRules(wf.StartRules).WithVersion(version, def.Pinned)
	wf.PackageDigest = definition.PackageDigest(wf.Package)
	wf.Events = eventList{wf}
	wf.Probe = func(a engine.Attempt) error { return wf.CheckAttempt(&a, nil) }
}

func (wf *Workflow) addHandler(h Handler) {
	if h.Queue == "" {
		wf.local.add(h)
	}
	outputShape := sync.OnceValue(func() []byte {
		data, _ := h.Output.MarshalWithPointers() // cannot fail: shapes are plain data
		return data
	})
	for _, name := range h.Names {
		if h.Queue != "" {
			wf.queues[handlerName{name, h.Undoes != nil}] = h.Queue
		}
		if h.Undoes == nil && h.Output != nil {
			wf.outputShapes[name] = outputShape
		}
	}
}

// OutputShape returns the JSON of the shape into which the workflow will read an attempt's output, or nil if it does not say.
func (wf *Workflow) OutputShape(a *engine.Attempt) []byte {
	if encode := wf.outputShapes[a.Handler]; encode != nil && !a.Undo {
		return encode()
	}
	return nil
}

// CheckAttempt says why an attempt could not run here, without running it. One that has a queue is another worker's business.
func (wf *Workflow) CheckAttempt(a *engine.Attempt, warner *payload.Warner) error {
	if a.Queue != "" {
		return nil
	}
	h, err := wf.HandlerFor(a)
	if err != nil {
		return err
	}
	return attempt.Probe(h.Body, a, warner)
}

// HandlerFor finds the handler of an attempt that has no queue.
func (wf *Workflow) HandlerFor(a *engine.Attempt) (Handler, error) {
	if h, isFound := wf.local.find(a); isFound {
		return h, nil
	}
	if wf.Fallback != nil && !a.Undo {
		return Handler{Names: []string{a.Handler}, Body: wf.Fallback}, nil
	}
	what := "the step " + a.Handler
	if a.Undo {
		what = fmt.Sprintf("%s, the rollback of %s", a.Handler, a.Forward.Name)
	}
	return Handler{}, fmt.Errorf("the workflow %s has no handler for %s: restore it, or give its successor aliases=%s", wf.Name, what, a.Handler)
}

func (wf *Workflow) mayRun(name string) bool {
	return wf.Fallback != nil || slices.ContainsFunc(wf.Handlers, func(h Handler) bool { return h.Names[0] == name && h.Queue == "" })
}

// Missing returns those of the names for which the workflow has no handler.
func (wf *Workflow) Missing(steps, rollbacks []string) (names []string) {
	for undo, list := range map[bool][]string{false: steps, true: rollbacks} {
		for _, name := range list {
			if key := (handlerName{name, undo}); wf.local[key] == nil && wf.queues[key] == "" && (undo || wf.Fallback == nil) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
