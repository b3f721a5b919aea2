package census

import (
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Rollbacks counts a workflow's ended instances by what has become of their effects.
type Rollbacks struct {
	// RolledBack have failed or were cancelled, and their rollbacks have succeeded with nothing skipped or left.
	RolledBack Amount
	Failed     Amount
	// Unsettled includes Failed. An instance can be both Skipped and Unsettled.
	Skipped, Unsettled Amount
}

// RollbacksOf takes the counts of all instances, and those for Filter.Unsettled. Only the second say how many are in both Skipped and
// Unsettled.
func (w *Workflow) RollbacksOf(all, unsettled []runtime.Count) (r Rollbacks) {
	add := func(to *Amount, c runtime.Count, n int) {
		if c.N = n; n > 0 && (c.Workflow == w.Name || slices.Contains(w.Aliases, c.Workflow)) {
			*to = to.Plus(c)
		}
	}
	both := map[runtime.Count]int{}
	group := func(c runtime.Count) runtime.Count {
		return runtime.Count{Workflow: c.Workflow, Status: c.Status, Rollback: c.Rollback, Step: c.Step}
	}
	for _, c := range unsettled {
		both[group(c)] = c.Skipped
		add(&r.Unsettled, c, c.N)
		if c.Rollback == runtime.OutcomeFailed {
			add(&r.Failed, c, c.N)
		}
	}
	for _, c := range all {
		add(&r.Skipped, c, c.Skipped)
		if hasRolledBack(c) {
			add(&r.RolledBack, c, c.N-c.Skipped-c.Unsettled+both[group(c)])
		}
	}
	return r
}

// hasRolledBack leaves out a complete or terminated instance, of which only single steps have been undone.
func hasRolledBack(c runtime.Count) bool {
	return c.Rollback == runtime.OutcomeComplete && (c.Status == runtime.StatusErrored || c.Status == runtime.StatusCancelled)
}
