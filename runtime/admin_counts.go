package runtime

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Count is the number of instances that have the same workflow, status, rollback outcome and failing step.
type Count struct {
	Workflow string
	Status   Status
	Rollback Outcome
	Step     string
	N        int
	// More says that counting stopped at the limit, so there may be more than N.
	More bool
	// Unsettled and Skipped are how many of them have ended with such an effect.
	Unsettled, Skipped int
}

// Counts counts the instances that match, in order of workflow and status. Its cost grows with what it counts, so a
// positive limit stops it there: in each group, or in all if the filter has an IDPrefix, Metadata, an Error or a Cause. The last
// two also cost a look at each instance that has an error and matches the rest.
func (a *Admin) Counts(ctx context.Context, f Filter, limit int) ([]Count, error) {
	limit = countLimit(limit)
	var (
		tallies []storage.Tally
		cut     bool
	)
	filter, err := a.filter(ctx, &f)
	switch {
	case err != nil:
	case filter.Prefix == "" && filter.Labels == nil && !filter.MayHaveError:
		tallies, err = a.c.store.Count(ctx, filter.Selection, limit+1)
	default:
		tallies, cut, err = a.countByListing(ctx, filter, a.errorSearch(&f), limit)
	}
	if err != nil {
		return nil, fmt.Errorf("count instances: %w", err)
	}
	return countsOf(tallies, limit, cut), nil
}

// countLimit returns the limit at which counting stops, given a caller's. One more can be counted, to see if there are more.
func countLimit(limit int) int {
	if limit <= 0 || limit >= math.MaxInt32 {
		return math.MaxInt32 - 1
	}
	return limit
}

// countsOf adds up the groups that differ only in their versions and in the marks of their outcomes.
func countsOf(tallies []storage.Tally, limit int, isCut bool) []Count {
	sums := map[storage.Group]Count{}
	for _, t := range tallies {
		g := storage.Group{Workflow: t.Workflow, Status: t.Status, Rollback: t.Rollback.Plain(), Step: t.Step}
		sum := sums[g]
		if sum.N += t.N; t.Rollback.IsUnsettled() {
			sum.Unsettled += t.N
		}
		if t.Rollback.HasSkipped() {
			sum.Skipped += t.N
		}
		sums[g] = sum
	}
	counts := make([]Count, 0, len(sums))
	for _, g := range slices.SortedFunc(maps.Keys(sums), storage.Group.Compare) {
		sum := sums[g]
		counts = append(counts, Count{
			Workflow: g.Workflow, Status: Status(g.Status), Rollback: Outcome(g.Rollback), Step: g.Step,
			N: min(sum.N, limit), More: isCut || sum.N > limit, Unsettled: min(sum.Unsettled, limit), Skipped: min(sum.Skipped, limit),
		})
	}
	return counts
}

// countByListing is for the filters that the store cannot count by. cut reports that more than limit instances match.
func (a *Admin) countByListing(ctx context.Context, f storage.Filter, errs *instance.ErrorSearch, limit int) (tallies []storage.Tally, cut bool, err error) {
	sizes := map[storage.Group]int{}
	for more := true; more && !cut; more = f.After != nil {
		var rows []storage.Instance
		if rows, f.After, err = a.search(ctx, f, errs, min(limit+1, maxPage)); err != nil {
			return nil, false, err
		}
		cut = len(rows) > limit
		for _, row := range rows[:min(len(rows), limit)] {
			sizes[row.Group()]++
			limit--
		}
	}
	for g, n := range sizes {
		tallies = append(tallies, storage.Tally{Group: g, N: n})
	}
	return tallies, cut, nil
}
