// Package registry holds the code that a worker has: its workflows and their handlers, by durable name. It must not call
// the store, or know of any instance.
package registry

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sagagen/saga/internal/history"
)

// Registry is a set of workflows that only grows. It is safe for concurrent use.
type Registry struct {
	mu     sync.RWMutex
	byName map[string]*Workflow // aliases too
	names  []string
	all    []*Workflow
}

// Add adds a workflow. It panics if one of its names is taken.
func (r *Registry) Add(wf *Workflow) {
	wf.index()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range wf.Names() {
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
	for _, name := range wf.Names() {
		r.byName[name] = wf
	}
	r.names, r.all = slices.Concat(r.names, wf.Names()), append(r.all, wf)
}

// Lookup returns the workflow with this name or alias, or nil.
func (r *Registry) Lookup(name string) *Workflow {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byName[name]
}

// Names returns the names and aliases of all the workflows. The caller must not change the slice.
func (r *Registry) Names() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.names
}

// All returns the workflows in the order in which they were added. The caller must not change the slice.
func (r *Registry) All() []*Workflow {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.all
}
