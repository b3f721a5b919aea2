package runtime

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// maxPage is the most instances that one call of List returns.
	maxPage = 1000
	// maxSearched is the most instances whose errors one call of List reads.
	maxSearched = 4000
)

// Filter picks instances. Each field that is set narrows it.
type Filter struct {
	Workflow string   // its aliases count too
	Version  string   // as in Summary
	Statuses []Status // any of them
	Rollback Outcome
	Step     string // as in Summary
	// Unsettled and Skipped ask for instances that have ended with such an effect.
	Unsettled, Skipped bool
	// Error is text that Summary.Err or StepErr must contain. Cause is a message from which one of them may differ only in its
	// numbers and ids. No index has errors, so other fields should narrow the search where they can.
	Error, Cause string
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
	// Unsettled and Skipped say that it has ended with such an effect. Skipped is not set while a rollback has failed.
	Unsettled, Skipped bool
	// Revision changes with its run, and with its status, outcome or failing step, and with each order once it has ended, but not
	// while it merely makes progress. It is for Admin.IfUnchanged.
	Revision string
	// Version is the only one whose workers take the instance, or is empty. During a move it may be the new one already.
	Version string

	// Step is the failing step: the one whose rollback has failed or is being retried, or else the one that cannot run, is
	// being retried or has failed the workflow. StepErr is the latest error of that rollback or those retries. If the instance
	// has ended with an effect that is left, they are the last such step and its own error.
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
//
// With an Error or a Cause, one call looks at no more than 4,000 instances. A page can then be short or empty and still have a Next.
func (a *Admin) List(ctx context.Context, f Filter, cursor string, limit int) (Page, error) {
	filter, err := a.filter(ctx, &f)
	if err == nil && limit < 1 {
		err = invalid(fmt.Errorf("the limit is %d, and must be at least 1", limit))
	}
	if err == nil && cursor != "" {
		filter.After, err = parseCursor(cursor)
	}
	limit = min(limit, maxPage)
	var (
		rows []storage.Instance
		next *storage.Position
	)
	if err == nil {
		rows, next, err = a.search(ctx, filter, a.errorSearch(&f), limit)
	}
	if err != nil {
		return Page{}, fmt.Errorf("list instances: %w", err)
	}
	var page Page
	if next != nil {
		page.Next = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d/%s", next.Created, next.ID))
	}
	for _, r := range rows {
		err, stepErr := instance.ReadNote(r.Note, a.c.codecs)
		page.Instances = append(page.Instances, Summary{
			ID: r.ID, Workflow: r.Workflow, Parent: r.Parent, Status: Status(r.Status), Rollback: Outcome(r.Rollback.Plain()), Err: err.AsError(),
			Unsettled: r.Rollback.IsUnsettled(), Skipped: r.Rollback.HasSkipped(), Revision: revisionOf(&r),
			Version: r.Version, Step: r.Step, StepErr: stepErr.AsError(), Created: r.Created, Updated: r.Updated,
		})
	}
	return page, nil
}

func (a *Admin) errorSearch(f *Filter) *instance.ErrorSearch {
	return &instance.ErrorSearch{Text: f.Error, Gist: instance.Gist(f.Cause), Codecs: a.c.codecs}
}

// search returns up to limit rows that match, and where to go on, which is nil if there are no more.
func (a *Admin) search(ctx context.Context, f storage.Filter, errs *instance.ErrorSearch, limit int) (found []storage.Instance, next *storage.Position, err error) {
	for want, searched := limit+1, 0; searched < maxSearched; want = maxPage {
		rows, err := a.c.store.List(ctx, f, want)
		if err != nil {
			return nil, nil, err
		}
		for i := range rows {
			if errs.Finds(rows[i].Note) {
				if len(found) == limit {
					return found, f.After, nil
				}
				found = append(found, rows[i])
			}
			f.After = new(rows[i].Position())
		}
		if searched += len(rows); len(rows) < want {
			return found, nil, nil
		}
	}
	return found, f.After, nil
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
	out.IsUnsettled, out.HasSkipped, out.MayHaveError = f.Unsettled, f.Skipped, f.Error != "" || f.Cause != ""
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
