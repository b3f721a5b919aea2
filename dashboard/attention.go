package dashboard

import (
	"context"
	"slices"

	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/runtime"
)

const (
	maxTroubles = 12 // groups on a page, and as many again of unsettled effects
	maxCauses   = 4  // errors under a group
	// sampleBudget is how many instances are read, over all groups, to learn their errors.
	sampleBudget = 1000
)

// troubleFilters are counted apart from the other instances, so that large healthy groups do not lower their limit.
// The page shows the troubles in this order.
var troubleFilters = []runtime.Filter{
	{Rollback: runtime.OutcomeFailed, Statuses: []runtime.Status{runtime.StatusComplete, runtime.StatusErrored, runtime.StatusCancelled}},
	{Statuses: []runtime.Status{runtime.StatusStuck}},
	{Statuses: []runtime.Status{runtime.StatusRollingBack}},
}

// troubleStyle is the class of a kind of trouble in the style sheet, and its buttons. The first is the one that usually helps.
type troubleStyle struct {
	Tone     string
	Remedies []remedy
}

type remedy struct{ Name, Label string }

var (
	retryOrSkip   = []remedy{{triage.RollbackFailed.Remedy().Name, "Retry"}, {"skip-rollback", "Skip"}}
	troubleStyles = map[triage.Kind]troubleStyle{
		triage.RollbackFailed:   {"failed", retryOrSkip},
		triage.RollbackRetrying: {"rolling_back", retryOrSkip},
		triage.Stuck:            {"stuck", []remedy{{triage.Stuck.Remedy().Name, "Resume"}}},
		triage.Unsettled:        {"errored", []remedy{{triage.Unsettled.Remedy().Name, "Undo"}, {"skip-rollback", "Skip"}}},
	}
)

// attention is the part of a page that shows what needs a person.
type attention struct {
	Troubles []troubleView
	Omitted  int

	unsettled []runtime.Count
}

type troubleView struct {
	*triage.Trouble
	troubleStyle
	Shown  []*triage.Cause
	Others int // the sampled instances whose errors are not among Shown
}

func (troubleView) List(f runtime.Filter) string { return address("instances", format.Filter(f)) }

func (t troubleView) ListAddress() string { return t.List(t.Filter) }

func (troubleView) Act(action string, f runtime.Filter) string {
	return address("action", format.Filter(f), parameters("do", action, "all", 1))
}

// IsMixed reports whether acting on one cause may differ from acting on all.
func (t troubleView) IsMixed() bool { return t.Partial() || t.Causes[0].N < t.Sampled }

// Unexplained counts the sampled instances that are unsettled and have no error.
func (t troubleView) Unexplained() int {
	if _, explained := t.Commonest(0); t.Kind == triage.Unsettled {
		return t.Sampled - explained
	}
	return 0
}

// Share says how many instances have an error: as a number if all were read, and otherwise as a part of those that were.
func (t troubleView) Share(n int) string {
	switch percent := 100 * n / t.Sampled; {
	case !t.Partial():
		return format.Number(n)
	case percent == 0:
		return "<1%"
	default:
		return format.Number(percent) + "%"
	}
}

func (s *server) findTrouble(ctx context.Context, workflow string) (a attention, err error) {
	var troubles []*triage.Trouble
	for _, f := range troubleFilters {
		f.Workflow = workflow
		counts, err := s.count(ctx, f)
		if err != nil {
			return a, err
		}
		troubles = append(troubles, triage.Group(f, counts)...)
	}
	within := runtime.Filter{Workflow: workflow, Unsettled: true}
	if a.unsettled, err = s.count(ctx, within); err != nil {
		return a, err
	}
	unsettled := triage.GroupUnsettled(within, a.unsettled)
	a.Omitted = max(len(troubles)-maxTroubles, 0) + max(len(unsettled)-maxTroubles, 0)
	troubles = slices.Concat(troubles[:min(len(troubles), maxTroubles)], unsettled[:min(len(unsettled), maxTroubles)])
	// The small groups are read first, and leave what they do not need of the budget to the large.
	budget := sampleBudget
	for i, t := range slices.SortedFunc(slices.Values(troubles), func(a, b *triage.Trouble) int { return a.Amount.N - b.Amount.N }) {
		page, err := s.admin.List(ctx, t.Filter, "", budget/(len(troubles)-i))
		if err != nil {
			return a, err
		}
		budget -= len(page.Instances)
		t.Explain(page.Instances)
	}
	for _, t := range slices.DeleteFunc(troubles, (*triage.Trouble).Harmless) {
		shown, others := t.Commonest(maxCauses)
		a.Troubles = append(a.Troubles, troubleView{t, troubleStyles[t.Kind], shown, others})
	}
	return a, nil
}
