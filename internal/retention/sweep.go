package retention

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// One transaction deletes at most this many instances, and stops adding more at this many appends.
const (
	maxInstances = 100
	maxAppends   = 2000
)

// Periods say for how long instances are kept after they have ended. Zero keeps them for ever.
type Periods struct{ Success, Failure time.Duration }

// Interval returns how long to wait between sweeps.
func (p Periods) Interval() time.Duration {
	interval := time.Minute
	for _, period := range [...]time.Duration{p.Success, p.Failure} {
		if period > 0 {
			interval = min(interval, max(period/4, 100*time.Millisecond))
		}
	}
	return interval
}

// Sweep deletes the instances of the workflows whose period is over and that a Guard lets go, and returns how many.
func Sweep(ctx context.Context, st storage.Direct, workflows []string, p Periods, now time.Time) (deleted int, err error) {
	for _, class := range [...]struct {
		period   time.Duration
		statuses []storage.Status
	}{
		{p.Success, []storage.Status{storage.Complete}},
		{p.Failure, []storage.Status{storage.Errored, storage.Cancelled, storage.Terminated}},
	} {
		cutoff := now.Add(-class.period)
		f := storage.Filter{Selection: storage.Selection{Workflows: workflows, Statuses: class.statuses, Until: cutoff}, UpdatedBefore: cutoff}
		for more := class.period > 0 && len(workflows) > 0; more; {
			page, err := st.List(ctx, f, maxInstances)
			if err != nil {
				return deleted, err
			}
			n, err := discard(ctx, st, page)
			if deleted += n; err != nil {
				return deleted, err
			}
			if more = len(page) == maxInstances; more {
				f.After = new(page[len(page)-1].Position())
			}
		}
	}
	return deleted, nil
}

func discard(ctx context.Context, st storage.Direct, page []storage.Instance) (deleted int, err error) {
	var (
		guard   = Guard{Store: st}
		batch   []storage.Instance
		appends int64
	)
	for i, row := range page {
		objection, err := guard.Check(ctx, &row)
		if err != nil {
			return deleted, err
		}
		// A terminated instance that no worker has seen yet was last written long before it ended.
		if objection == "" && Settled(&row) {
			batch, appends = append(batch, row), appends+row.Seq
		}
		if len(batch) > 0 && (appends >= maxAppends || i == len(page)-1) {
			ids, err := st.Delete(ctx, batch)
			if deleted += len(ids); err != nil {
				return deleted, err
			}
			batch, appends = nil, 0
		}
	}
	return deleted, nil
}
