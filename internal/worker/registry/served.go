package registry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// This file has the handlers with which a worker serves queues. They belong to no workflow.

// Serve adds handlers for the attempts on a queue. It panics if the name is not valid, or the queue has one of the steps already.
func (r *Registry) Serve(queue string, handlers []Handler) {
	if err := history.CheckLabel("saga: the name of a queue", queue); err != nil {
		panic(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	set := handlerSet{}
	maps.Copy(set, r.served[queue]) // a set never changes once it is in use
	for _, h := range handlers {
		for _, name := range h.Names {
			isSame := func(other Handler) bool { return h.Undoes == nil || other.Undoes[0] == h.Undoes[0] }
			if slices.ContainsFunc(set[handlerName{name, h.Undoes != nil}], isSame) {
				panic(fmt.Sprintf("saga: %s is served twice on the queue %s of one worker", name, queue))
			}
		}
		set.add(h)
	}
	if r.served == nil {
		r.served = map[string]handlerSet{}
	}
	r.served[queue] = set
	r.queues = slices.Sorted(maps.Keys(r.served))
	r.revision++
}

// Queues returns the queues that are served, in order. The caller must not change the slice.
func (r *Registry) Queues() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.queues
}

func (r *Registry) servedOn(queue string) handlerSet {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.served[queue]
}

// ServedNames returns the names and aliases of the handlers for a queue, in order.
func (r *Registry) ServedNames(queue string) (names []string) {
	for key := range r.servedOn(queue) {
		names = append(names, key.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ServedAs reports whether the worker takes the attempts of a route, and returns the present name of their handler. One that has
// a version leaves those of a run which is pinned to another, since it might read the same numbers differently.
func (r *Registry) ServedAs(route storage.Route) (name string, isServed bool) {
	handlers := r.servedOn(route.Queue)[handlerName{route.Handler, route.Undo}]
	if len(handlers) == 0 || !route.Admits(r.Version) {
		return "", false
	}
	return handlers[0].Names[0], true
}

// ServedHandlerFor finds the handler of an attempt on a queue.
func (r *Registry) ServedHandlerFor(a *engine.Attempt) (Handler, error) {
	if h, isFound := r.servedOn(a.Queue).find(a); isFound {
		return h, nil
	}
	return Handler{}, fmt.Errorf("it does not serve %s on the queue %s", a.Handler, a.Queue)
}

// MayRun reports whether the worker may run a step or a rollback whose present durable name is the given one.
func (r *Registry) MayRun(name string) bool {
	for _, queue := range r.Queues() {
		set := r.servedOn(queue)
		for _, h := range slices.Concat(set[handlerName{name, false}], set[handlerName{name, true}]) {
			if h.Names[0] == name {
				return true
			}
		}
	}
	return slices.ContainsFunc(r.All(), func(wf *Workflow) bool { return wf.mayRun(name) })
}
