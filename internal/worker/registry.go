package worker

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
)

// Workflow is a workflow with its handlers.
type Workflow struct {
	engine.Workflow
	Name    string
	Aliases []string
	// Package is the import path of the code, if that says.
	Package    string
	Input      reflect.Type
	EventTypes map[string]reflect.Type
	Handlers   []Handler
	// Concurrency is the most instances under one key that have started and not ended, and Pace the least time between
	// two starts. Zero is no limit.
	Concurrency int
	Pace        time.Duration
	// Fallback, if set, runs the steps that have no handler.
	Fallback attempt.Body

	definition    definition.Workflow
	variant       definition.Variant
	packageDigest string
	// hasNamesake is set while a live worker is known to have another package's workflow of the same name.
	hasNamesake atomic.Bool
	hasAdopted  atomic.Bool // it has taken over an instance of another package
	byName      map[handlerName][]Handler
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

type registry struct {
	mu     sync.RWMutex
	byName map[string]*Workflow // aliases too
	names  []string
	all    []*Workflow // in the order of their registration
}

// Register adds a workflow, before or during Run. It panics if one of its names is taken.
func (w *Core) Register(wf *Workflow) {
	wf.index()
	names := wf.names()
	r := &w.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		if err := history.CheckName("the name of a workflow", name); err != nil {
			panic(err)
		}
		if r.byName[name] != nil {
			panic(fmt.Sprintf("saga: the workflow %s is registered twice on one worker", name))
		}
	}
	if r.byName == nil {
		r.byName = map[string]*Workflow{}
	}
	for _, name := range names {
		r.byName[name] = wf
	}
	r.names = slices.Concat(r.names, names)
	r.all = append(r.all, wf)
	w.Store.Signal()
}

// Lookup returns the workflow with this name or alias, or nil.
func (w *Core) Lookup(name string) *Workflow {
	w.registry.mu.RLock()
	defer w.registry.mu.RUnlock()
	return w.registry.byName[name]
}

func (r *registry) workflows() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.names
}

// since returns the workflows that were registered after the first n.
func (r *registry) since(n int) []*Workflow {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.all[n:]
}

// Definition returns what the worker publishes about the workflow.
func (wf *Workflow) Definition() *definition.Workflow { return &wf.definition }

// Variant returns what the workflow takes on this worker.
func (wf *Workflow) Variant() definition.Variant { return wf.variant }

// HasNamesake reports whether a live worker is known to have another package's workflow of the same name.
func (wf *Workflow) HasNamesake() bool { return wf.hasNamesake.Load() }

// IsOf reports whether the workflow may be the one that a package means, given the digest of its path.
func (wf *Workflow) IsOf(digest string) bool {
	return digest == "" || wf.packageDigest == "" || digest == wf.packageDigest
}

func (wf *Workflow) index() {
	wf.byName = map[handlerName][]Handler{}
	def := definition.Workflow{
		Name: wf.Name, Aliases: wf.Aliases, Input: shape.Of(wf.Input).Outline(), Timeout: wf.Timeout,
		Parallel: wf.Flags.Has(history.Parallel), KeepGoing: wf.Flags.Has(history.KeepGoing), Concurrency: wf.Concurrency, Pace: wf.Pace,
	}
	for _, h := range wf.Handlers {
		published := definition.Handler{Name: h.Names[0], Policy: h.Policy}
		if h.Undoes != nil {
			published.Undoes = h.Undoes[0]
		}
		def.Handlers = append(def.Handlers, published)
		for _, name := range h.Names {
			key := handlerName{name, h.Undoes != nil}
			if wf.byName[key] = append(wf.byName[key], h); len(wf.byName[key]) > 1 {
				continue
			}
			if key.undo {
				def.Rollbacks = append(def.Rollbacks, name)
			} else {
				def.Steps = append(def.Steps, name)
			}
		}
	}
	events := map[string]*shape.Shape{}
	for _, name := range slices.Sorted(maps.Keys(wf.EventTypes)) {
		def.Events = append(def.Events, definition.NewEvent(name, wf.EventTypes[name]))
		events[name] = shape.Of(wf.EventTypes[name])
	}
	wf.definition, wf.variant = def, definition.NewVariant(wf.Package, shape.Of(wf.Input), events)
	wf.packageDigest = definition.PackageDigest(wf.Package)
	wf.Events = eventList{wf}
	wf.Probe = func(a engine.Attempt) error { return wf.probe(&a, nil) }
}

// names returns the workflow's name and its aliases.
func (wf *Workflow) names() []string { return append([]string{wf.Name}, wf.Aliases...) }

// probe says why an attempt could not run, without running it.
func (wf *Workflow) probe(a *engine.Attempt, warner *payload.Warner) error {
	body, err := wf.body(a)
	if err != nil {
		return err
	}
	return attempt.Probe(body, a, warner)
}

// body finds an attempt's handler. A method that undoes several steps has a body for each.
func (wf *Workflow) body(a *engine.Attempt) (attempt.Body, error) {
	handlers := wf.byName[handlerName{a.Handler, a.Undo}]
	for _, h := range handlers {
		if slices.Contains(h.Undoes, a.Forward.Name) {
			return h.Body, nil
		}
	}
	if len(handlers) > 1 {
		// The step has chosen another rollback since, and the method's other steps may differ in their parameters.
		fits := func(h Handler) bool { return attempt.Probe(h.Body, a, nil) == nil }
		return handlers[max(0, slices.IndexFunc(handlers, fits))].Body, nil
	}
	if len(handlers) > 0 {
		return handlers[0].Body, nil
	}
	if wf.Fallback != nil && !a.Undo {
		return wf.Fallback, nil
	}
	what := "the step " + a.Handler
	if a.Undo {
		what = fmt.Sprintf("%s, the rollback of %s", a.Handler, a.Forward.Name)
	}
	return nil, fmt.Errorf("the workflow %s has no handler for %s: restore it, or give its successor aliases=%s", wf.Name, what, a.Handler)
}
