// Package registry holds the code that a worker has: its workflows and their handlers, and those for queues, by durable name. It must not call
// the store, or know of any instance.
package registry

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Registry is a set of workflows that only grows. It is safe for concurrent use.
type Registry struct {
	// Version is the worker's, or empty. It must not change once anything has been added.
	Version string

	mu     sync.RWMutex
	byName map[string]*Workflow // aliases too
	names  []string
	all    []*Workflow

	served   map[string]handlerSet // by queue
	queues   []string
	revision int
}

// Add adds a workflow. It panics if one of its names is taken.
func (r *Registry) Add(wf *Workflow) {
	wf.index(r.Version)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range wf.Names() {
		if err := history.CheckName("the name of a workflow", name); err != nil {
			panic(err)
		}
		if longest := storage.MaxLine - len(storage.LineOf("", "v")) + 1 - history.MaxVersion; wf.IsPinned && len(name) > longest {
			panic(fmt.Sprintf("saga: the name of the workflow %s is %d bytes, and with versions=pinned the limit is %d", name, len(name), longest))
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
	r.revision++
}

// Revision is a number that rises with each addition.
func (r *Registry) Revision() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.revision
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
