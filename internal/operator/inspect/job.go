package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/runtime"
)

// sampleSize is how many instances of each fate a job's report names unasked.
const sampleSize = 100

// JobEntries returns all of a job's instances that have a fate. With the empty one, it returns the first of those that need a person
// or whose handlers are failing.
func JobEntries(ctx context.Context, jobs *bulk.Jobs, j bulk.Job, fate bulk.Fate) ([]bulk.Entry, error) {
	switch {
	case fate == "":
		return jobs.Entries(ctx, j, sampleSize, append(lists.Filter(bulk.Fates(), bulk.Fate.NeedsPerson), bulk.Retrying)...)
	case !slices.Contains(bulk.Fates(), fate):
		return nil, fmt.Errorf("%w: %.80q is not an outcome; there are %v", runtime.ErrInvalid, fate, bulk.Fates())
	}
	return jobs.Entries(ctx, j, 0, fate)
}
