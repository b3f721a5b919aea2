package runtime

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// maxPage is the most instances that one call of List returns.
const maxPage = 1000

// Filter picks instances. Each field that is set narrows it.
type Filter struct {
	Workflow string   // its aliases count too
	Version  string   // as in Summary
	Statuses []Status // any of them
	Rollback Outcome
	Step     string // as in Summary
	// Since and Until bound the time of creation. Until is not included.
	Since, Until time.Time
	IDPrefix     string
	Metadata     map[string]string // all of it
}

// Summary is an instance as a list shows it. Its errors have only the beginnings of their messages.
type Summary struct {
	ID, Workflow, Parent string
	Status               Status
	Rollback             Outcome // empty until the instance has ended, and if it had nothing to undo
	Err                  error   // why the workflow failed or is stuck
	// Version is the only one whose workers take the instance, or is empty. During a move it may be the new one already.
	Version string

	// Step is the failing step: the one whose rollback has failed or is being retried, or else the one that cannot run, is
	// being retried or has failed the workflow. StepErr is the latest error of that rollback or those retries.
	Step    string
	StepErr error

	Created, Updated time.Time
}

// Page is part of a list.
type Page struct {
	Instances []Summary
	// Next is the cursor for the next page. It is empty on the last.
	Next string
}

// List returns the instances that match, newest first: up to limit of them, and at most 1,000. cursor is empty or a
// Page.Next. Paging misses and repeats no instance that matches throughout, whatever changes meanwhile.
func (a *Admin) List(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	filter, err := a.filter(ctx, &f)
	if err == nil && limit < 1 {
		err = invalid(fmt.Errorf("the limit is %d, and must be at least 1", limit))
	}
	if err == nil && cursor != "" {
		filter.After, err = parseCursor(cursor)
	}
	limit = min(limit, maxPage)
	var rows []storage.Instance
	if err == nil {
		rows, err = a.c.store.List(ctx, filter, limit+1)
	}
	if err != nil {
		return Page{}, fmt.Errorf("list instances: %w", err)
	}
	var page Page
	if len(rows) > limit {
		rows = rows[:limit]
		last := rows[limit-1].Position()
		page.Next = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d/%s", last.Created, last.ID))
	}
	for _, r := range rows {
		err, stepErr := instance.ReadNote(r.Note, a.c.codecs)
		page.Instances = append(page.Instances, Summary{
			ID: r.ID, Workflow: r.Workflow, Parent: r.Parent, Status: Status(r.Status), Rollback: Outcome(r.Rollback), Err: err.AsError(),
			Version: r.Version, Step: r.Step, StepErr: stepErr.AsError(), Created: r.Created, Updated: r.Updated,
		})
	}
	return page, nil
}

func parseCursor(cursor string) (*storage.Position, error) {
	text, badText := base64.RawURLEncoding.DecodeString(cursor)
	number, id, _ := strings.Cut(string(text), "/")
	created, badNumber := strconv.ParseInt(number, 10, 64)
	if errors.Join(badText, badNumber, checkID(id)) != nil {
		return nil, invalid(fmt.Errorf("%.80q is not a cursor from an earlier page", cursor))
	}
	return &storage.Position{Created: created, ID: id}, nil
}

func (a *Admin) filter(ctx context.Context, f *Filter) (storage.Filter, error) {
	out := storage.Filter{
		Selection: storage.Selection{Version: f.Version, Rollback: storage.RollbackOutcome(f.Rollback), Step: f.Step, Since: f.Since, Until: f.Until},
		Prefix:    f.IDPrefix, Labels: storage.LabelsOf(f.Metadata),
	}
	for _, status := range f.Statuses {
		if !slices.Contains(Statuses(), status) {
			return out, invalid(fmt.Errorf("%.80q is not a status; there are %v", status, Statuses()))
		}
		out.Statuses = append(out.Statuses, storage.Status(status))
	}
	if err := history.CheckVersion(f.Version); f.Version != "" && err != nil {
		return out, invalid(err)
	}
	switch {
	case f.Rollback != "" && f.Rollback != OutcomeComplete && f.Rollback != OutcomeFailed:
		return out, invalid(fmt.Errorf("%.80q is not a rollback's outcome; there are complete and failed", f.Rollback))
	case len(out.Labels) < len(f.Metadata):
		return out, invalid(fmt.Errorf("metadata whose key begins with %q cannot be searched for", storage.UnlistedPrefix))
	case max(len(f.Workflow), len(f.Step), len(f.IDPrefix)) > history.MaxName:
		return out, invalid(fmt.Errorf("%w: the limit for an id or a name is %d bytes", ErrTooLarge, history.MaxName))
	case f.Workflow == "":
		return out, nil
	}
	def, err := a.c.directory.Definition(ctx, f.Workflow)
	if out.Workflows = []string{f.Workflow}; def != nil {
		out.Workflows = append([]string{def.Name}, def.Aliases...)
	}
	return out, err
}

// Count is the number of instances that have the same workflow, status, rollback outcome and failing step.
type Count struct {
	Workflow string
	Status   Status
	Rollback Outcome
	Step     string
	N        int
	// More says that counting stopped at the limit, so there may be more than N.
	More bool
}

// Counts counts the instances that match, in order of workflow and status. Its cost grows with what it counts, so a
// positive limit stops it there: in each group, or in all if the filter has an IDPrefix or Metadata.
func (a *Admin) Counts(ctx context.Context, f Filter, limit int) ([]Count, error) {
	limit = countLimit(limit)
	var (
		tallies []storage.Tally
		cut     bool
	)
	filter, err := a.filter(ctx, &f)
	switch {
	case err != nil:
	case filter.Prefix == "" && filter.Labels == nil:
		tallies, err = a.c.store.Count(ctx, filter.Selection, limit+1)
	default:
		tallies, cut, err = a.countByListing(ctx, filter, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("count instances: %w", err)
	}
	tallies = mergeVersions(tallies)
	counts := make([]Count, len(tallies))
	for i, t := range tallies {
		counts[i] = Count{t.Workflow, Status(t.Status), Outcome(t.Rollback), t.Step, min(t.N, limit), cut || t.N > limit}
	}
	return counts, nil
}

// countLimit returns the limit at which counting stops, given a caller's. One more can be counted, to see if there are more.
func countLimit(limit int) int {
	if limit <= 0 || limit >= math.MaxInt32 {
		return math.MaxInt32 - 1
	}
	return limit
}

// mergeVersions adds up the groups that differ only in their versions. The order of groups puts those next to each other.
func mergeVersions(tallies []storage.Tally) (merged []storage.Tally) {
	for _, t := range tallies {
		t.Version = ""
		if last := len(merged) - 1; last >= 0 && merged[last].Group == t.Group {
			merged[last].N += t.N
		} else {
			merged = append(merged, t)
		}
	}
	return merged
}

// countByListing is for the filters that the store cannot count by. cut reports that more than limit instances match.
func (a *Admin) countByListing(ctx context.Context, f storage.Filter, limit int) (tallies []storage.Tally, cut bool, err error) {
	sizes := map[storage.Group]int{}
	for more := true; more && !cut; {
		want := min(limit+1, maxPage)
		rows, err := a.c.store.List(ctx, f, want)
		if err != nil {
			return nil, false, err
		}
		more, cut = len(rows) == want, len(rows) > limit
		if more {
			f.After = new(rows[want-1].Position())
		}
		for _, row := range rows[:min(len(rows), limit)] {
			sizes[row.Group()]++
			limit--
		}
	}
	for _, g := range slices.SortedFunc(maps.Keys(sizes), storage.Group.Compare) {
		tallies = append(tallies, storage.Tally{Group: g, N: sizes[g]})
	}
	return tallies, cut, nil
}
