package bulk

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
)

// backend is what the client of an Admin has beyond runtime.Client.
type backend interface {
	Backend() (*hub.Hub, []history.Codec)
	WithOrderKey(key string) *runtime.Admin
}

func backendOf(admin *runtime.Admin) backend { return admin.Client().(backend) }

// order does the action to one target. The error matches runtime.ErrChanged if the instance is no longer the one that was selected.
func (s *Selection) order(ctx context.Context, admin *runtime.Admin, t Target) error {
	if s.Filter != nil {
		if err := s.checkStillMatches(ctx, t.ID); err != nil {
			return err
		}
	}
	err := s.Action.on(t).Do(admin.IfUnchanged(t.Revision), ctx, t.ID)
	if t.Revision != "" && s.hasMovedOn(ctx, t, err) {
		return runtime.ErrChanged
	}
	return err
}

// checkStillMatches looks at what a revision leaves out. An instance that has healed while it runs, or that fails for another cause
// now, keeps its revision.
func (s *Selection) checkStillMatches(ctx context.Context, id string) error {
	st, codecs := backendOf(s.admin).Backend()
	row, err := instance.Row(ctx, instance.Retrying(st), id)
	if row == nil {
		return cmp.Or(err, runtime.ErrChanged)
	}
	f := s.Filter
	_, stepErr := instance.ReadNote(row.Note, codecs)
	now := runtime.Summary{Status: runtime.Status(row.Status), StepErr: stepErr.AsError()}
	errs := instance.ErrorSearch{Text: f.Error, Gist: instance.Gist(f.Cause), Codecs: codecs}
	hasStatus := len(f.Statuses) == 0 || slices.Contains(f.Statuses, now.Status)
	if !hasStatus || row.Step != cmp.Or(f.Step, row.Step) || row.Version != cmp.Or(f.Version, row.Version) || !errs.Finds(row.Note) || !hasCause(f, now) {
		return runtime.ErrChanged
	}
	return nil
}

// hasMovedOn reports whether an action has failed only because the instance has changed, as when a rollback that was being retried
// has just succeeded by itself. Some refusals come before the revision is looked at.
func (s *Selection) hasMovedOn(ctx context.Context, t Target, failure error) bool {
	if errors.Is(failure, runtime.ErrNotFound) {
		return true
	}
	if !errors.Is(failure, runtime.ErrRefused) && !errors.Is(failure, runtime.ErrFinished) || errors.Is(failure, runtime.ErrChanged) {
		return false
	}
	i, err := s.admin.Client().Describe(ctx, t.ID)
	return err == nil && i.Revision != t.Revision && !s.Action.Suits(SummaryOf(i))
}
