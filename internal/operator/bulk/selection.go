package bulk

import (
	"context"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/runtime"
)

const pageSize = 1000

// Target is an instance as a person has seen it.
type Target struct {
	ID string
	// Revision and Step are the Summary's. With no revision the instance is acted on however it stands.
	Revision, Step string
}

// TargetOf returns the target for an instance in a list.
func TargetOf(s runtime.Summary) Target { return Target{s.ID, s.Revision, s.Step} }

// Selection is the very instances that an action is about to be done to. No other is ever added, and one that has changed by its
// turn is left alone.
type Selection struct {
	Action  Action
	Targets []Target // newest first
	// Filter is nil if a person has picked the instances. Otherwise a target must still match it when its turn comes.
	Filter *runtime.Filter
	// Unsuited counts the instances that match and were left out, though their status is one that the action can suit.
	Unsuited int

	admin *runtime.Admin
	guard *retention.Guard
}

// IDs returns those of the targets.
func (s *Selection) IDs() []string {
	return lists.Map(s.Targets, func(t Target) string { return t.ID })
}

// Select finds the instances that match the filter and that the action suits. It changes nothing.
func Select(ctx context.Context, admin *runtime.Admin, f runtime.Filter, action Action) (*Selection, error) {
	s, _, err := SelectUpTo(ctx, admin, f, action, 0)
	return s, err
}

// SelectUpTo is Select for the newest instances, if limit is positive. It reports whether there are more.
func SelectUpTo(ctx context.Context, admin *runtime.Admin, f runtime.Filter, action Action, limit int) (s *Selection, more bool, err error) {
	s = &Selection{Action: action, Filter: new(f), admin: admin}
	if len(f.Statuses) == 0 { // there is no need to read the instances that the action cannot suit
		f.Statuses = action.Statuses()
	}
	for cursor, isFirst := "", true; isFirst || cursor != ""; isFirst = false {
		page, err := admin.List(ctx, f, cursor, pageSize)
		if err != nil {
			return nil, false, err
		}
		for _, i := range page.Instances {
			switch suits, err := s.admits(ctx, i); {
			case err != nil:
				return nil, false, err
			case !suits:
				s.Unsuited++
			case !hasCause(s.Filter, i):
			case limit > 0 && len(s.Targets) == limit:
				return s, true, nil
			default:
				s.Targets = append(s.Targets, TargetOf(i))
			}
		}
		cursor = page.Next
	}
	return s, false, nil
}

// Pick returns a selection of instances that a person has named. Whatever keeps the action from one that has not changed is
// reported as a failure.
func Pick(admin *runtime.Admin, targets []Target, action Action) *Selection {
	return &Selection{Action: action, Targets: targets, admin: admin}
}

// hasCause narrows a filter that has a step and a cause. A list also finds the cause in the workflow's own error, but an instance whose
// refund fails with another error than was asked for must not be skipped because its shipping had failed with that one.
func hasCause(f *runtime.Filter, i runtime.Summary) bool {
	if f.Cause == "" || f.Step == "" || i.StepErr == nil || i.Status == runtime.StatusStuck {
		return true
	}
	return instance.Gist(i.StepErr.Error()) == instance.Gist(f.Cause)
}
