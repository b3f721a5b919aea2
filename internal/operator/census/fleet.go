package census

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Unfinished returns the statuses of the instances that have not ended.
func Unfinished() []runtime.Status {
	return slices.DeleteFunc(runtime.Statuses(), runtime.Status.Ended)
}

// Unserved adds up attempts that have no worker, whether or not they are due.
func Unserved(attempts ...runtime.UnservedAttempts) (sum Amount) {
	for _, u := range attempts {
		sum.N, sum.More = sum.N+u.Waiting+u.Delayed, sum.More || u.More
	}
	return sum
}

// Queues returns the names of the queues that a worker serves, in order.
func Queues(w runtime.WorkerInfo) []string { return slices.Sorted(maps.Keys(w.Queues)) }

// IsServed reports whether a live worker can take an attempt.
func IsServed(workers []runtime.WorkerInfo, a runtime.QueuedAttempt) bool {
	return slices.ContainsFunc(workers, func(w runtime.WorkerInfo) bool { return w.CanTake(a.Queue, a.Handler, a.Version) })
}

// Versions returns, in order, those of the workers that have the workflow, or any workflow if the name is empty.
func Versions(workers []runtime.WorkerInfo, workflow string) (versions []string) {
	for _, w := range workers {
		if w.Version != "" && (slices.Contains(w.Workflows, workflow) || workflow == "" && len(w.Workflows) > 0) {
			versions = append(versions, w.Version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// MissingVersion returns the version whose workers an instance needs next, if none of them is alive. Otherwise it returns "".
func MissingVersion(workers []runtime.WorkerInfo, i runtime.Instance) string {
	version := cmp.Or(i.MovingTo, i.Version)
	hasWork := !i.Status.Ended() || i.MovingTo != "" || i.Rollback != nil && i.Rollback.Outcome == runtime.OutcomeFailed
	if !hasWork || slices.Contains(Versions(workers, i.Workflow), version) {
		return ""
	}
	return version
}
