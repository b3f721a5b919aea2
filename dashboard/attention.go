package dashboard

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/sagagen/saga/runtime"
)

const (
	maxTroubles = 12 // groups on a page
	maxCauses   = 4  // errors under a group
	// sampleBudget is how many instances are read, over all groups, to learn their errors.
	sampleBudget = 1000
)

// troubleKind is one way to need a person.
type troubleKind struct {
	Label, Tone   string
	Action, Offer string // what usually helps
	filter        runtime.Filter
}

var troubleKinds = []*troubleKind{
	{"rollback failed", "failed", "retry-rollback", "Retry", runtime.Filter{
		Rollback: runtime.OutcomeFailed, Statuses: []runtime.Status{runtime.StatusErrored, runtime.StatusCancelled},
	}},
	{"stuck", "stuck", "resume", "Resume", runtime.Filter{Statuses: []runtime.Status{runtime.StatusStuck}}},
	// By default a handler is retried for a day before it fails, and an outage should show long before that.
	{"rollback retrying", "rolling_back", "retry-rollback", "Retry", runtime.Filter{Statuses: []runtime.Status{runtime.StatusRollingBack}}},
}

type attention struct {
	Troubles []*trouble
	Omitted  int
}

// trouble is the instances of one workflow that need a person for the same reason at the same step.
type trouble struct {
	*troubleKind
	Workflow, Step string
	Amount         amount
	Latest         time.Time
	Causes         []*cause
	Sampled        int // how many instances Causes come from
	Others         int // those of them whose errors are not among Causes
}

// cause is the errors that differ only in their numbers and ids.
type cause struct {
	Message, Example string // those of the newest instance
	N                int
}

func (t *trouble) selection() runtime.Filter {
	f := t.filter
	f.Workflow, f.Step = t.Workflow, t.Step
	return f
}

func (t *trouble) ListAddress() string { return address("instances", filterQuery(t.selection())) }

func (t *trouble) ActionAddress() string {
	return address("action", filterQuery(t.selection()), parameters("do", t.Action, "all", 1))
}

// Partial reports whether some instances' errors were not read.
func (t *trouble) Partial() bool { return t.Amount.More || t.Sampled < t.Amount.N }

// Share says how many instances have an error: as a number if all were read, and otherwise as a part of those that were.
func (t *trouble) Share(n int) string {
	switch percent := 100 * n / t.Sampled; {
	case !t.Partial():
		return showNumber(n)
	case percent == 0:
		return "<1%"
	default:
		return showNumber(percent) + "%"
	}
}

func (s *server) findTrouble(ctx context.Context, workflow string) (a attention, err error) {
	for _, kind := range troubleKinds {
		f := kind.filter
		f.Workflow = workflow
		counts, err := s.count(ctx, f)
		if err != nil {
			return a, err
		}
		a.Troubles = append(a.Troubles, kind.group(counts)...)
	}
	a.Omitted = max(len(a.Troubles)-maxTroubles, 0)
	a.Troubles = a.Troubles[:len(a.Troubles)-a.Omitted]
	// The small groups come first, and leave what they do not need to the large.
	budget := sampleBudget
	for i, t := range slices.SortedFunc(slices.Values(a.Troubles), func(a, b *trouble) int { return a.Amount.N - b.Amount.N }) {
		page, err := s.admin.List(ctx, t.selection(), "", budget/(len(a.Troubles)-i))
		if err != nil {
			return a, err
		}
		budget -= len(page.Instances)
		t.explain(page.Instances)
	}
	a.Troubles = slices.DeleteFunc(a.Troubles, func(t *trouble) bool { return t.Tone == "rolling_back" && len(t.Causes) == 0 })
	return a, nil
}

// group adds up the counts by workflow and step, the largest first.
func (k *troubleKind) group(counts []runtime.Count) (groups []*trouble) {
	found := map[[2]string]*trouble{}
	for _, c := range counts {
		if c.Step == "" && c.Status == runtime.StatusRollingBack {
			continue
		}
		key := [2]string{c.Workflow, c.Step}
		if found[key] == nil {
			found[key] = &trouble{troubleKind: k, Workflow: c.Workflow, Step: c.Step}
			groups = append(groups, found[key])
		}
		found[key].Amount.add(c)
	}
	slices.SortStableFunc(groups, func(a, b *trouble) int { return b.Amount.N - a.Amount.N })
	return groups
}

// particular matches a word with a digit in it. Those of three digits alone are likely to be status codes.
var (
	particular = regexp.MustCompile(`[\w.-]*\d[\w.-]*`)
	statusCode = regexp.MustCompile(`(?i)\b(?:http|status|code|error|returned|answered)\W{1,2}([1-5]\d\d)\b`)
)

// gist returns what errors of one cause have in common.
func gist(message string) string {
	text := particular.ReplaceAllString(message, "#")
	if code := statusCode.FindStringSubmatch(message); code != nil {
		text += code[1]
	}
	return text
}

func (t *trouble) explain(instances []runtime.Summary) {
	causes := map[string]*cause{}
	for _, in := range instances {
		if in.Step != t.Step { // a filter cannot ask for no step
			continue
		}
		if t.Sampled++; in.Updated.After(t.Latest) {
			t.Latest = in.Updated
		}
		err := in.StepErr
		if in.Status == runtime.StatusStuck {
			err = in.Err
		}
		if err == nil {
			continue
		}
		key := gist(err.Error())
		if causes[key] == nil {
			causes[key] = &cause{Message: err.Error(), Example: in.ID}
			t.Causes = append(t.Causes, causes[key])
		}
		causes[key].N++
	}
	slices.SortStableFunc(t.Causes, func(a, b *cause) int { return cmp.Compare(b.N, a.N) })
	for _, c := range t.Causes[min(len(t.Causes), maxCauses):] {
		t.Others += c.N
	}
	t.Causes = t.Causes[:min(len(t.Causes), maxCauses)]
}
