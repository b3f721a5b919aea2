package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

// Counting costs as much as it counts. Every group is counted up to roughLimit, and then up to countLimit if no more
// than fewGroups are that large.
const (
	roughLimit = 1000
	countLimit = 10_000
	fewGroups  = 12
)

// overview is the state of some workflows.
type overview struct {
	Workflows []*census.Workflow
	Workers   []runtime.WorkerInfo
	Attention attention
	Rollbacks []rollbacksView
	Shortages []shortageView
	Total     census.Amount
}

// rollbacksView is a workflow's row in the table of rollbacks.
type rollbacksView struct {
	Name  string
	Cells []amountView
}

type amountView struct {
	Amount         census.Amount
	Class, Address string
}

func newRollbacksView(workflow string, r census.Rollbacks) rollbacksView {
	list := func(pairs ...any) string { return link("instances", append(pairs, "workflow", workflow)...) }
	return rollbacksView{workflow, []amountView{
		{r.RolledBack, "undone", list("rollback", "complete", "status", "errored", "status", "cancelled")},
		{r.Skipped, "skipped", list("skipped", true)},
		{r.Failed, "errored", list("rollback", "failed")},
		{r.Unsettled, "errored", list("unsettled", true)},
	}}
}

// HasVersions reports whether any worker has one, and HasQueues whether any serves one.
func (o *overview) HasVersions() bool {
	return slices.ContainsFunc(o.Workers, func(w runtime.WorkerInfo) bool { return w.Version != "" })
}

func (o *overview) HasQueues() bool {
	return slices.ContainsFunc(o.Workers, func(w runtime.WorkerInfo) bool { return len(w.Queues) > 0 })
}

func (s *server) overviewPage(w http.ResponseWriter, r *http.Request) error {
	var (
		shortages []shortageView
		finding   errgroup.Group
	)
	finding.Go(func() (err error) {
		shortages, err = s.findShortages(r.Context())
		return err
	})
	c, err := s.takeCensus(r.Context(), "")
	if err = cmp.Or(err, finding.Wait()); err != nil {
		return err
	}
	c.Shortages = shortages
	return s.render(w, http.StatusOK, page{Template: "overview", Title: "Overview", Section: "overview", Live: true, View: c})
}

// takeCensus counts the instances of one workflow, or of all if the name is empty.
func (s *server) takeCensus(ctx context.Context, workflow string) (*overview, error) {
	var (
		c      overview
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
	c.Workflows, c.Total = census.ByWorkflow(infos, counts, c.Workers), census.Amount{}.Plus(counts...)
	for _, w := range c.Workflows {
		if r := w.RollbacksOf(counts, c.Attention.unsettled); r != (census.Rollbacks{}) {
			c.Rollbacks = append(c.Rollbacks, newRollbacksView(w.Name, r))
		}
	}
	return &c, nil
}

func (s *server) count(ctx context.Context, f runtime.Filter) ([]runtime.Count, error) {
	counts, err := s.admin.Counts(ctx, f, roughLimit)
	large := lists.Count(counts, func(c runtime.Count) bool { return c.More })
	// With a prefix, metadata or an error, counting reads whole rows.
	if large == 0 || large > fewGroups || f.IDPrefix != "" || len(f.Metadata) > 0 || f.Error+f.Cause != "" {
		return counts, err
	}
	return s.admin.Counts(ctx, f, countLimit)
}
