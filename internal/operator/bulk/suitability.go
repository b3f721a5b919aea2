package bulk

import (
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Statuses returns those in which an instance can suit the action.
func (a Action) Statuses() []runtime.Status {
	return slices.DeleteFunc(runtime.Statuses(), func(s runtime.Status) bool {
		return !slices.ContainsFunc([]runtime.Summary{
			{Status: s}, {Status: s, Unsettled: s.Ended()}, {Status: s, Unsettled: s.Ended(), Rollback: runtime.OutcomeFailed},
		}, a.Suits)
	})
}

// SuitsSome reports whether the action suits any of the instances in a count.
func (a Action) SuitsSome(c runtime.Count) bool {
	s := runtime.Summary{Workflow: c.Workflow, Status: c.Status, Rollback: c.Rollback, Step: c.Step, Skipped: c.Skipped == c.N}
	unsettled := s
	unsettled.Unsettled = true
	return c.Unsettled < c.N && a.Suits(s) || c.Unsettled > 0 && a.Suits(unsettled)
}

// SummaryOf returns as much of what a list would show of an instance as Suits goes by.
func SummaryOf(i runtime.Instance) runtime.Summary {
	s := runtime.Summary{ID: i.ID, Workflow: i.Workflow, Parent: i.Parent, Status: i.Status, Revision: i.Revision, Version: i.Version}
	if !i.Status.Ended() {
		return s
	}
	if i.Rollback != nil && i.Status != runtime.StatusTerminated {
		s.Rollback = i.Rollback.Outcome
	}
	s.Unsettled = i.Unsettled() || s.Rollback == runtime.OutcomeFailed
	s.Skipped = slices.ContainsFunc(i.Effects, func(e runtime.Effect) bool { return e.State == runtime.EffectSkipped })
	return s
}
