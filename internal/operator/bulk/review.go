package bulk

import (
	"cmp"
	"context"
	"errors"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/runtime"
)

// Review is Pick for a question. It leaves out the instances that the action does not suit, and counts apart those that have changed
// since they were seen. A target with no revision gets its present one.
func Review(ctx context.Context, admin *runtime.Admin, targets []Target, action Action) (s *Selection, changed int, err error) {
	s = Pick(admin, nil, action)
	for _, t := range targets {
		i, err := admin.Client().Describe(ctx, t.ID)
		if errors.Is(err, runtime.ErrNotFound) || err == nil && i.Revision != cmp.Or(t.Revision, i.Revision) {
			changed++
			continue
		}
		suits := false
		if t.Revision = i.Revision; err == nil {
			suits, err = s.admits(ctx, SummaryOf(i))
		}
		switch {
		case err != nil:
			return nil, 0, err
		case suits:
			s.Targets = append(s.Targets, t)
		default:
			s.Unsuited++
		}
	}
	return s, changed, nil
}

// admits reports whether the action applies to an instance, and is not known to be refused.
func (s *Selection) admits(ctx context.Context, i runtime.Summary) (bool, error) {
	isNamed := s.Action.SuitsIfNamed && (s.Filter == nil || len(s.Filter.Statuses) > 0)
	if !isNamed && !s.Action.Suits(i) || s.Action.SuitsVersion != nil && !s.Action.SuitsVersion(i.Version) {
		return false, nil
	}
	// A summary does not show that an ancestor may still undo a child, nor what a worker of format 1 has left in a terminated instance.
	if s.Action.Name != deleteName || s.Action.Args.Force || i.Parent == "" && i.Status != runtime.StatusTerminated {
		return true, nil
	}
	st, _ := backendOf(s.admin).Backend()
	row, err := instance.Row(ctx, st, i.ID)
	if row == nil {
		return false, err
	}
	if s.guard == nil {
		s.guard = &retention.Guard{Store: st}
	}
	if objection, err := s.guard.Check(ctx, row); err != nil || objection != "" && objection != retention.NotAtRest {
		return false, err
	}
	left, err := retention.LeftoversOf(ctx, st, row)
	return left.Objection == "", err
}
