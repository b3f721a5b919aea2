package dashboard

import (
	"context"
	"slices"

	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/runtime"
)

const (
	maxTroubles = 12 // groups on a page
	maxCauses   = 4  // errors under a group
	// sampleBudget is how many instances are read, over all groups, to learn their errors.
	sampleBudget = 1000
)

// troubleFilters are counted apart from the other instances, so that large healthy groups do not lower their limit.
// The page shows the troubles in this order.
var troubleFilters = []runtime.Filter{
	{Rollback: runtime.OutcomeFailed, Statuses: []runtime.Status{runtime.StatusErrored, runtime.StatusCancelled}},
	{Statuses: []runtime.Status{runtime.StatusStuck}},
	{Statuses: []runtime.Status{runtime.StatusRollingBack}},
}

// troubleStyle is the class of a kind of trouble in the style sheet, and the text of its button.
type troubleStyle struct{ Tone, Offer string }

var troubleStyles = map[triage.Kind]troubleStyle{
	triage.RollbackFailed: {"failed", "Retry"}, triage.Stuck: {"stuck", "Resume"}, triage.RollbackRetrying: {"rolling_back", "Retry"},
}

// attention is the part of a page that shows what needs a person.
type attention struct {
	Troubles []troubleView
	Omitted  int
}

type troubleView struct {
	*triage.Trouble
	troubleStyle
	Shown  []*triage.Cause
	Others int // the sampled instances whose errors are not among Shown
}

func (t troubleView) ListAddress() string { return address("instances", format.Filter(t.Filter)) }

func (t troubleView) ActionAddress() string {
	return address("action", format.Filter(t.Filter), parameters("do", t.Kind.Remedy().Name, "all", 1))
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
	a.Omitted = max(len(troubles)-maxTroubles, 0)
	troubles = troubles[:len(troubles)-a.Omitted]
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
