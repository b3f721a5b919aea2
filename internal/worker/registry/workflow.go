package registry

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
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

	// Add fills in the rest.

	// Definition and Variant are what the worker publishes about the workflow.
	Definition    definition.Workflow
	Variant       definition.Variant
	PackageDigest string
	// HasNamesake is set while a live worker is known to have another package's workflow of the same name, and HasAdopted
	// once this one has taken over an instance of another package.
	HasNamesake, HasAdopted atomic.Bool

	byName map[handlerName][]Handler
}

// Handler is the body of a step or of a rollback.
type Handler struct {
	Names  []string // the durable name, then its aliases
	Undoes []string // for a rollback: the names of its step
	Policy history.Policy
	Body   attempt.Body
}

type handlerName struct {
	name string
	undo bool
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

func (wf *Workflow) index() {
	wf.byName = map[handlerName][]Handler{}
	def := definition.Workflow{
		Name: wf.Name, Aliases: wf.Aliases, Input: shape.Of(wf.Input).Outline(), Timeout: wf.Timeout,
		Parallel: wf.Flags.Has(history.Parallel), KeepGoing: wf.Flags.Has(history.KeepGoing), Concurrency: wf.Concurrency, Pace: wf.Pace,
	}
	for _, h := range wf.Handlers {
		published, names := definition.Handler{Name: h.Names[0], Policy: h.Policy}, &def.Steps
		if h.Undoes != nil {
			published.Undoes, names = h.Undoes[0], &def.Rollbacks
		}
		def.Handlers = append(def.Handlers, published)
		for _, name := range h.Names {
			key := handlerName{name, h.Undoes != nil}
			if wf.byName[key] == nil {
				*names = append(*names, name)
			}
			wf.byName[key] = append(wf.byName[key], h)
		}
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
	wf.Variant = wf.Variant.WithStartRules(wf.StartRules)
	wf.PackageDigest = definition.PackageDigest(wf.Package)
	wf.Events = eventList{wf}
	wf.Probe = func(a engine.Attempt) error { return wf.CheckAttempt(&a, nil) }
}

// CheckAttempt says why an attempt could not run, without running it.
func (wf *Workflow) CheckAttempt(a *engine.Attempt, warner *payload.Warner) error {
	h, err := wf.HandlerFor(a)
	if err != nil {
		return err
	}
	return attempt.Probe(h.Body, a, warner)
}

// HandlerFor finds an attempt's handler. A method that undoes several steps has a handler for each.
func (wf *Workflow) HandlerFor(a *engine.Attempt) (Handler, error) {
	handlers := wf.byName[handlerName{a.Handler, a.Undo}]
	undoesTheStep := func(h Handler) bool { return slices.Contains(h.Undoes, a.Forward.Name) }
	switch own := slices.IndexFunc(handlers, undoesTheStep); {
	case own >= 0:
		return handlers[own], nil
	case len(handlers) == 1:
		return handlers[0], nil
	case len(handlers) > 1:
		// The step has chosen another rollback since, and the method's other steps may differ in their parameters.
		fits := func(h Handler) bool { return attempt.Probe(h.Body, a, nil) == nil }
		return handlers[max(0, slices.IndexFunc(handlers, fits))], nil
	case wf.Fallback != nil && !a.Undo:
		return Handler{Names: []string{a.Handler}, Body: wf.Fallback}, nil
	}
	what := "the step " + a.Handler
	if a.Undo {
		what = fmt.Sprintf("%s, the rollback of %s", a.Handler, a.Forward.Name)
	}
	return Handler{}, fmt.Errorf("the workflow %s has no handler for %s: restore it, or give its successor aliases=%s", wf.Name, what, a.Handler)
}

// MayRun reports whether the workflow may have a step or a rollback whose present durable name is the given one.
func (wf *Workflow) MayRun(name string) bool {
	return wf.Fallback != nil || slices.ContainsFunc(wf.Handlers, func(h Handler) bool { return h.Names[0] == name })
}

// Missing returns those of the names for which the workflow has no handler.
func (wf *Workflow) Missing(steps, rollbacks []string) (names []string) {
	for undo, list := range map[bool][]string{false: steps, true: rollbacks} {
		for _, name := range list {
			if wf.byName[handlerName{name, undo}] == nil && (undo || wf.Fallback == nil) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
