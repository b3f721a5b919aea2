package dashboard

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/sagagen/saga/runtime"
)

// Counting costs as much as it counts. Every group is counted up to roughLimit, and then up to countLimit if no more
// than fewGroups are that large.
const (
	roughLimit = 1000
	countLimit = 10_000
	fewGroups  = 12
)

// census is the state of some workflows.
type census struct {
	Workflows []*workflowCensus
	Workers   []runtime.WorkerInfo
	Attention attention
	Total     amount
}

type workflowCensus struct {
	runtime.WorkflowInfo
	Published bool // a worker has had it
	Workers   int
	Counts    map[runtime.Status]amount
}

// Unserved reports whether instances are waiting for a worker that is not there.
func (w *workflowCensus) Unserved() bool {
	return w.Workers == 0 && slices.ContainsFunc(runtime.Statuses(), func(s runtime.Status) bool { return !s.Ended() && w.Counts[s].N > 0 })
}

func (s *server) overviewPage(w http.ResponseWriter, r *http.Request) error {
	c, err := s.takeCensus(r.Context(), "")
	if err != nil {
		return err
	}
	return s.render(w, http.StatusOK, page{Template: "overview", Title: "Overview", Section: "overview", Live: true, View: c})
}

// takeCensus counts the instances of one workflow, or of all if the name is empty.
func (s *server) takeCensus(ctx context.Context, workflow string) (*census, error) {
	var (
		c      census
		counts []runtime.Count
		infos  []runtime.WorkflowInfo
		errs   [4]error
		reads  sync.WaitGroup
	)
	reads.Go(func() { counts, errs[0] = s.count(ctx, runtime.Filter{Workflow: workflow}) })
	reads.Go(func() { c.Attention, errs[1] = s.findTrouble(ctx, workflow) })
	infos, errs[2] = s.admin.Workflows(ctx)
	c.Workers, errs[3] = s.admin.Workers(ctx)
	reads.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	c.Workflows = byWorkflow(infos, counts, c.Workers)
	for _, count := range counts {
		c.Total.add(count)
	}
	return &c, nil
}

func (s *server) count(ctx context.Context, f runtime.Filter) ([]runtime.Count, error) {
	counts, err := s.admin.Counts(ctx, f, roughLimit)
	large := 0
	for _, c := range counts {
		if c.More {
			large++
		}
	}
	// With a prefix or metadata, counting reads whole rows.
	if large == 0 || large > fewGroups || f.IDPrefix != "" || len(f.Metadata) > 0 {
		return counts, err
	}
	return s.admin.Counts(ctx, f, countLimit)
}

// byWorkflow puts what was started under an alias with its workflow, as a filter does.
func byWorkflow(infos []runtime.WorkflowInfo, counts []runtime.Count, workers []runtime.WorkerInfo) []*workflowCensus {
	named := map[string]*workflowCensus{}
	for _, info := range infos {
		w := &workflowCensus{WorkflowInfo: info, Published: true, Counts: map[runtime.Status]amount{}}
		for _, name := range append([]string{info.Name}, info.Aliases...) {
			named[name] = w
		}
	}
	for _, c := range counts {
		if named[c.Workflow] == nil {
			named[c.Workflow] = &workflowCensus{WorkflowInfo: runtime.WorkflowInfo{Name: c.Workflow}, Counts: map[runtime.Status]amount{}}
		}
		sum := named[c.Workflow].Counts[c.Status]
		sum.add(c)
		named[c.Workflow].Counts[c.Status] = sum
	}
	all := slices.Compact(slices.SortedFunc(maps.Values(named), func(a, b *workflowCensus) int { return cmp.Compare(a.Name, b.Name) }))
	for _, w := range all {
		for _, worker := range workers {
			if slices.Contains(worker.Workflows, w.Name) {
				w.Workers++
			}
		}
	}
	return all
}
