package main

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// troubleKind is a way in which an instance needs a person.
type troubleKind struct {
	name, title string
	remedy      string // a command
}

var (
	rollbackFailed = troubleKind{"rollback_failed", "Failed rollbacks", "retry-rollback"}
	stuck          = troubleKind{"stuck", "Stuck instances", "resume"}
	// By default a handler is retried for a day, and an outage should show long before that.
	rollbackRetrying = troubleKind{"rollback_retrying", "Rollbacks that are being retried", "retry-rollback"}
)

// trouble is the instances of one workflow that have the same kind of trouble at the same step.
type trouble struct {
	kind   troubleKind
	filter runtime.Filter
	amount amount
	read   int // how many of them the causes come from
	causes []*cause
}

// cause is an error that instances share, but for its particulars.
type cause struct {
	message, example string // of the newest
	n                int
}

// findTroubles picks the troubles out of the counts for a filter, largest first, and reads their errors.
func findTroubles(ctx context.Context, admin *runtime.Admin, within runtime.Filter, counts []runtime.Count) (troubles []*trouble, err error) {
	for _, c := range counts {
		t := &trouble{filter: within}
		t.filter.Workflow, t.filter.Step = c.Workflow, c.Step
		switch {
		case c.Rollback == runtime.OutcomeFailed && c.Status != runtime.StatusTerminated:
			t.kind, t.filter.Rollback = rollbackFailed, c.Rollback
		case c.Status == runtime.StatusStuck:
			t.kind, t.filter.Statuses = stuck, []runtime.Status{c.Status}
		case c.Status == runtime.StatusRollingBack && c.Step != "":
			t.kind, t.filter.Statuses = rollbackRetrying, []runtime.Status{c.Status}
		default:
			continue
		}
		same := func(u *trouble) bool {
			return u.kind == t.kind && u.filter.Workflow == c.Workflow && u.filter.Step == c.Step
		}
		if i := slices.IndexFunc(troubles, same); i >= 0 {
			t = troubles[i]
		} else {
			troubles = append(troubles, t)
		}
		t.amount.add(c)
	}
	for _, t := range troubles {
		page, err := listUpTo(ctx, admin, t.filter, "", countLimit)
		if err != nil {
			return nil, err
		}
		t.explain(page.Instances)
	}
	// A rollback that is under way and has met no error needs nobody.
	troubles = slices.DeleteFunc(troubles, func(t *trouble) bool { return t.kind == rollbackRetrying && t.causes == nil })
	slices.SortStableFunc(troubles, func(a, b *trouble) int { return b.amount.n - a.amount.n })
	return troubles, nil
}

// particulars matches words with a digit in them, such as request ids, ports and amounts.
var particulars = regexp.MustCompile(`[\w-]*\d[\w-]*`)

func (t *trouble) explain(list []runtime.Summary) {
	byGist := map[string]*cause{}
	for _, s := range list {
		if s.Step != t.filter.Step || s.Workflow != t.filter.Workflow { // a filter also matches aliases, and cannot ask for no step
			continue
		}
		err := s.StepErr
		if t.read++; t.kind == stuck {
			err = cmp.Or(s.Err, err)
		}
		if err == nil {
			continue
		}
		gist := particulars.ReplaceAllStringFunc(err.Error(), func(w string) string {
			if len(w) == 3 && w >= "400" && w < "600" { // likely an HTTP status
				return w
			}
			return "0"
		})
		if byGist[gist] == nil {
			byGist[gist] = &cause{message: err.Error(), example: s.ID}
			t.causes = append(t.causes, byGist[gist])
		}
		byGist[gist].n++
	}
	slices.SortStableFunc(t.causes, func(a, b *cause) int { return b.n - a.n })
}

func (t *trouble) wire() wire.Trouble {
	return wire.Trouble{
		Kind: t.kind.name, Workflow: t.filter.Workflow, Step: t.filter.Step, Count: t.amount.n, More: t.amount.more,
		Causes: wire.All(t.causes, func(c *cause) wire.Cause {
			return wire.Cause{Message: c.message, Count: c.n, Example: wire.NewRef(c.example)}
		}),
	}
}
