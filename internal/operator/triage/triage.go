// Package triage finds what needs a person, for the command line and the dashboard. It groups such instances by
// workflow, step and error, and names the action that usually helps. It also picks out the work that has no worker, and says how
// each version stands.
//
// The caller decides how much is counted and read, and in which order it is shown. The package changes nothing in a
// store, and must not know about terminals or HTTP.
package triage

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

// Kind is a way in which an instance needs a person. Its value is the one in the command line's JSON.
type Kind string

// The kinds of trouble.
const (
	RollbackFailed Kind = "rollback_failed"
	Stuck          Kind = "stuck"
	// By default a handler is retried for a day before it fails, and an outage should show long before that.
	RollbackRetrying Kind = "rollback_retrying"
	// Unsettled is an effect that is left, in an instance whose rollback has not failed. Only GroupUnsettled finds it.
	Unsettled Kind = "unsettled"
)

// Remedy returns the action that usually helps, once the cause is fixed.
func (k Kind) Remedy() bulk.Action {
	switch k {
	case Stuck:
		return bulk.Resume
	case Unsettled:
		return bulk.UndoUnsettled("")
	}
	return bulk.RetryRollback
}

// Trouble is the instances of one workflow that have the same kind of trouble at the same step.
type Trouble struct {
	Kind Kind
	// Filter selects the instances, and names their workflow and step.
	Filter runtime.Filter
	Amount census.Amount

	// Explain sets the rest.
	Causes  []*Cause  // the commonest first
	Sampled int       // how many instances Causes come from
	Latest  time.Time // the latest update of those
}

// Cause is the errors that differ only in their numbers and ids.
type Cause struct {
	Message, Example string // the error and the id of the newest instance
	N                int
	// Filter is the trouble's, narrowed to this cause.
	Filter runtime.Filter
}

// Group picks the troubles out of the counts for a filter, the largest first.
func Group(within runtime.Filter, counts []runtime.Count) (troubles []*Trouble) {
	type key struct {
		kind           Kind
		workflow, step string
	}
	found := map[key]*Trouble{}
	for _, c := range counts {
		t := &Trouble{Filter: within}
		t.Filter.Workflow, t.Filter.Step = c.Workflow, c.Step
		switch {
		case c.Rollback == runtime.OutcomeFailed && c.Status != runtime.StatusTerminated:
			t.Kind, t.Filter.Rollback = RollbackFailed, c.Rollback
		case c.Status == runtime.StatusStuck:
			t.Kind, t.Filter.Statuses = Stuck, []runtime.Status{c.Status}
		case c.Status == runtime.StatusRollingBack && c.Step != "":
			t.Kind, t.Filter.Statuses = RollbackRetrying, []runtime.Status{c.Status}
		default:
			continue
		}
		k := key{t.Kind, c.Workflow, c.Step}
		if found[k] == nil {
			found[k], troubles = t, append(troubles, t)
		}
		found[k].Amount = found[k].Amount.Plus(c)
	}
	slices.SortStableFunc(troubles, func(a, b *Trouble) int { return b.Amount.N - a.Amount.N })
	return troubles
}

// GroupUnsettled picks the unsettled effects out of the counts for a filter, the largest group first. It leaves out failed rollbacks,
// which Group finds. An instance counts under the step of its last unsettled effect.
func GroupUnsettled(within runtime.Filter, counts []runtime.Count) (groups []*Trouble) {
	type key struct{ workflow, step string }
	found := map[key]*Trouble{}
	for _, c := range counts {
		if c.Unsettled == 0 || c.Rollback == runtime.OutcomeFailed {
			continue
		}
		t := found[key{c.Workflow, c.Step}]
		if t == nil {
			t = &Trouble{Kind: Unsettled, Filter: within}
			t.Filter.Workflow, t.Filter.Step, t.Filter.Unsettled, t.Filter.Statuses = c.Workflow, c.Step, true, nil
			found[key{c.Workflow, c.Step}], groups = t, append(groups, t)
		}
		// A filter cannot leave out failed rollbacks, but they seldom have the same status.
		if !slices.Contains(t.Filter.Statuses, c.Status) {
			t.Filter.Statuses = append(t.Filter.Statuses, c.Status)
		}
		c.N = c.Unsettled
		t.Amount = t.Amount.Plus(c)
	}
	slices.SortStableFunc(groups, func(a, b *Trouble) int { return b.Amount.N - a.Amount.N })
	return groups
}

// Explain finds the causes in a list of instances that match the trouble's filter, newest first.
func (t *Trouble) Explain(instances []runtime.Summary) {
	byGist := map[string]*Cause{}
	for _, s := range instances {
		// A filter also matches a workflow's aliases, and it cannot ask for the instances that have no step.
		if s.Workflow != t.Filter.Workflow || s.Step != t.Filter.Step {
			continue
		}
		if t.Kind == Unsettled && s.Rollback == runtime.OutcomeFailed {
			continue
		}
		t.Sampled++
		if s.Updated.After(t.Latest) {
			t.Latest = s.Updated
		}
		err := s.StepErr
		if t.Kind == Stuck {
			err = cmp.Or(s.Err, err)
		}
		if err == nil {
			continue
		}
		key := instance.Gist(err.Error())
		if byGist[key] == nil {
			byGist[key] = &Cause{Message: err.Error(), Example: s.ID, Filter: t.Filter}
			byGist[key].Filter.Cause = err.Error()
			t.Causes = append(t.Causes, byGist[key])
		}
		byGist[key].N++
	}
	slices.SortStableFunc(t.Causes, func(a, b *Cause) int { return b.N - a.N })
}

// Harmless reports whether Explain has found only rollbacks that are under way and have met no error. They need nobody.
func (t *Trouble) Harmless() bool { return t.Kind == RollbackRetrying && len(t.Causes) == 0 }

// Partial reports whether some instances' errors were not read.
func (t *Trouble) Partial() bool { return t.Amount.More || t.Sampled < t.Amount.N }

// Commonest returns the first n causes, and how many instances have one of the others.
func (t *Trouble) Commonest(n int) (causes []*Cause, others int) {
	n = min(n, len(t.Causes))
	for _, c := range t.Causes[n:] {
		others += c.N
	}
	return t.Causes[:n], others
}

// Overdue reports whether a schedule's next firing is so late that no worker can be keeping the schedule.
func Overdue(s runtime.ScheduleInfo) bool {
	return len(s.Next) > 0 && time.Since(s.Next[0]) > 10*time.Second
}
