// Package census adds up a store's instances and workers by workflow, for the command line, the dashboard and the
// gauges of package telemetry. It works on what a runtime.Admin has returned, and must not read a store itself.
package census

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// Amount is a sum of counts.
type Amount struct {
	N int
	// More says that a count stopped at its limit, so that N is a lower bound.
	More bool
}

// Plus returns the amount with more counts added.
func (a Amount) Plus(counts ...runtime.Count) Amount {
	for _, c := range counts {
		a.N, a.More = a.N+c.N, a.More || c.More
	}
	return a
}

// String writes the amount, with a plus sign after a lower bound.
func (a Amount) String() string {
	if a.More {
		return format.Number(a.N) + "+"
	}
	return format.Number(a.N)
}

// Workflow is how one workflow stands.
type Workflow struct {
	runtime.WorkflowInfo
	// Published says that some worker has had the workflow. Otherwise only its name is known, from its instances.
	Published bool
	Workers   int
	Counts    map[runtime.Status]Amount
}

// ByWorkflow returns every workflow that is published or has instances, in the order of their names. What was started
// under an alias in infos counts for its workflow, as it does in a filter.
func ByWorkflow(infos []runtime.WorkflowInfo, counts []runtime.Count, workers []runtime.WorkerInfo) []*Workflow {
	named := map[string]*Workflow{}
	add := func(info runtime.WorkflowInfo, published bool) {
		w := &Workflow{info, published, Workers(workers, info.Name), map[runtime.Status]Amount{}}
		for _, name := range append([]string{info.Name}, info.Aliases...) {
			named[name] = w
		}
	}
	for _, info := range infos {
		add(info, true)
	}
	for _, c := range counts {
		if named[c.Workflow] == nil {
			add(runtime.WorkflowInfo{Name: c.Workflow}, false)
		}
		sums := named[c.Workflow].Counts
		sums[c.Status] = sums[c.Status].Plus(c)
	}
	return slices.Compact(slices.SortedFunc(maps.Values(named), func(a, b *Workflow) int { return cmp.Compare(a.Name, b.Name) }))
}

// Unserved reports whether instances are waiting for a worker that is not there.
func (w *Workflow) Unserved() bool {
	return w.Workers == 0 && slices.ContainsFunc(runtime.Statuses(), func(s runtime.Status) bool { return !s.Ended() && w.Counts[s].N > 0 })
}

// Rollbacks counts the steps that have one, and the states that have a compensation.
func (w *Workflow) Rollbacks() int {
	return len(w.Compensations) + lists.Count(w.Steps, func(step runtime.HandlerInfo) bool { return step.Rollback != nil })
}

// Workers counts the workers that have a workflow.
func Workers(workers []runtime.WorkerInfo, workflow string) int {
	return lists.Count(workers, func(w runtime.WorkerInfo) bool { return slices.Contains(w.Workflows, workflow) })
}

// Named returns the workflow that has a name, as its own or as an alias.
func Named(infos []runtime.WorkflowInfo, name string) (runtime.WorkflowInfo, bool) {
	return lists.Find(infos, func(info runtime.WorkflowInfo) bool { return info.Name == name || slices.Contains(info.Aliases, name) })
}
