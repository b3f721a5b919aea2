package retention

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// One transaction deletes at most this many instances, and stops adding more at this many appends.
const (
	maxInstances = 100
	maxAppends   = 2000
)

// Periods say for how long things are kept. Zero keeps them for ever.
type Periods struct {
	// Success and Failure count from the end of an instance, or of an earlier run.
	Success, Failure time.Duration
	// Keys counts from when the message that has the key was accepted or, for a call, from its reply.
	Keys time.Duration
}

// Sweeper is the service that deletes the instances, earlier runs and message keys whose time is up.
type Sweeper struct {
	Store   storage.Direct
	Periods Periods
	Logger  *slog.Logger
}

// Interval returns how long to wait between sweeps, or zero if there is nothing to sweep.
func (s Sweeper) Interval() (interval time.Duration) {
	for _, period := range [...]time.Duration{s.Periods.Success, s.Periods.Failure, s.Periods.Keys} {
		if period > 0 {
			interval = min(cmp.Or(interval, time.Minute), max(period/4, 100*time.Millisecond))
		}
	}
	return interval
}

// Sweep deletes all that the workflows have whose period is over.
func (s Sweeper) Sweep(ctx context.Context, workflows []string, now time.Time) error {
	err := s.deleteInstances(ctx, workflows, now)
	for i := 0; i < len(workflows) && err == nil; i++ {
		err = s.expire(ctx, workflows[i], now)
	}
	return err
}

// deleteInstances deletes the instances whose period is over and that a Guard lets go.
func (s Sweeper) deleteInstances(ctx context.Context, workflows []string, now time.Time) error {
	deleted := 0
	for _, class := range [...]struct {
		period time.Duration
		storage.Selection
	}{
		{s.Periods.Success, storage.Selection{Statuses: []storage.Status{storage.Complete}}},
		{s.Periods.Failure, storage.Selection{Statuses: []storage.Status{storage.Complete}, IsUnsettled: true}},
		{s.Periods.Failure, storage.Selection{Statuses: []storage.Status{storage.Errored, storage.Cancelled, storage.Terminated}}},
	} {
		cutoff := now.Add(-class.period)
		f := storage.Filter{Selection: class.Selection, UpdatedBefore: cutoff}
		f.Workflows, f.Until = workflows, cutoff
		for more := class.period > 0 && len(workflows) > 0; more; {
			page, err := s.Store.List(ctx, f, maxInstances)
			if err != nil {
				return err
			}
			n, err := s.discard(ctx, page, now)
			if deleted += n; err != nil {
				return err
			}
			if more = len(page) == maxInstances; more {
				f.After = new(page[len(page)-1].Position())
			}
		}
	}
	if deleted > 0 {
		s.Logger.Debug("saga: deleted old instances", "instances", deleted)
	}
	return nil
}

// keepsForEffects reports whether an instance stays because an effect needs a person. It stays for good if a rollback has failed, and
// otherwise for the period of failures.
func (s Sweeper) keepsForEffects(ctx context.Context, row *storage.Instance, now time.Time) (bool, error) {
	isPastFailurePeriod := s.Periods.Failure > 0 && row.Updated.Before(now.Add(-s.Periods.Failure))
	switch {
	case isPastFailurePeriod && row.Status != storage.Terminated: // its outcome would show a rollback that has failed
		return false, nil
	case !isPastFailurePeriod && row.Rollback.IsUnsettled():
		return true, nil
	}
	left, err := LeftoversOf(ctx, s.Store, row)
	return left.HasFailedUndo || left.Objection != "" && !isPastFailurePeriod, err
}

func (s Sweeper) discard(ctx context.Context, page []storage.Instance, now time.Time) (deleted int, err error) {
	var (
		guard   = Guard{Store: s.Store}
		batch   []storage.Instance
		appends int64
	)
	for i, row := range page {
		objection, err := guard.Check(ctx, &row)
		// A terminated instance that no worker has seen yet was last written long before it ended.
		isKept := objection != "" || !row.IsAtRest()
		if err == nil && !isKept {
			isKept, err = s.keepsForEffects(ctx, &row, now)
		}
		if err != nil {
			return deleted, err
		}
		if !isKept {
			batch, appends = append(batch, row), appends+row.Seq
		}
		if len(batch) > 0 && (appends >= maxAppends || i == len(page)-1) {
			ids, err := s.Store.Delete(ctx, batch)
			if deleted += len(ids); err != nil {
				return deleted, err
			}
			batch, appends = nil, 0
		}
	}
	return deleted, nil
}
