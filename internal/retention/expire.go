package retention

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// MinKeyPeriod is the least that Periods.Keys may be, unless it is zero. A client repeats a send whose reply was lost, and
// only the key keeps that from being a second event.
const MinKeyPeriod = time.Hour

// expire deletes the earlier runs, message keys and replies whose period is over, whether or not their instances have ended.
//
// It needs no Guard. A run continues as new only when it has nothing left to undo and owes no delivery, and a restart
// copies what it keeps into the new run. So rollbacks, restarts, parents and children all go by the current run.
func (s Sweeper) expire(ctx context.Context, workflow string, now time.Time) (err error) {
	for _, class := range [...]struct {
		kind   storage.ExpiryKind
		period time.Duration
	}{
		{storage.SuccessfulRuns, s.Periods.Success}, {storage.FailedRuns, s.Periods.Failure},
		{storage.MessageKeys, s.Periods.Keys}, {storage.RepliedCalls, s.Periods.Keys},
	} {
		e := storage.Expiry{Kind: class.kind, Workflow: workflow, Before: now.Add(-class.period)}
		for more := class.period > 0; more; more = !e.From.IsZero() {
			if e.From, err = s.Store.Expire(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}
