package bulk

import (
	"context"
	"slices"
)

// GiveUnrecorded gives a job's first n orders and forgets them, as a process does that dies before it has stored the job again.
func (r *Runner) GiveUnrecorded(ctx context.Context, n int) {
	before, admin := slices.Clone(r.entries), backendOf(r.selection.admin).WithOrderKey(orderKey(r.ID))
	for i := range n {
		r.give(ctx, admin, i, new(tally))
	}
	r.entries = before
}

// Keep sets how many jobs are kept.
func (js *Jobs) Keep(n int) { js.kept = n }
