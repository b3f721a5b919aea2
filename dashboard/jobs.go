package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
)

const (
	maxRunningJobs = 4
	// shownEntries is how many instances a job's page names for each fate.
	shownEntries = 20
)

// jobs counts those to which this process is giving orders. The jobs themselves are in the store.
type jobs struct{ running atomic.Int32 }

// runJob runs the job that take begins or takes over, in the background, where it outlives the request. It returns the job's id.
func (s *server) runJob(ctx context.Context, take func(*bulk.Jobs) (*bulk.Runner, error)) (string, error) {
	if s.jobs.running.Add(1) > maxRunningJobs {
		s.jobs.running.Add(-1)
		return "", refusal(http.StatusTooManyRequests, "%d bulk actions are running already. Wait for one to end, or stop it.", maxRunningJobs)
	}
	runner, err := take(bulk.NewJobs(s.admin))
	if err != nil {
		s.jobs.running.Add(-1)
		return "", err
	}
	go func() {
		defer s.jobs.running.Add(-1)
		_, _ = runner.Run(context.WithoutCancel(ctx)) // the stored job says how it went
	}()
	return runner.ID, nil
}

// fateStyle is how the pages speak of a fate, and its class in the style sheet.
type fateStyle struct{ Words, Class string }

var fateStyles = map[bulk.Fate]fateStyle{
	bulk.Undone: {"undone", "undone"}, bulk.Skipped: {"skipped", "skipped"}, bulk.Done: {"done", "complete"},
	bulk.FailedAgain: {"failed again", "errored"}, bulk.Unsettled: {"still unsettled", "errored"},
	bulk.Retrying: {"failing, and being retried", "retrying"}, bulk.UnderWay: {"still under way", "running"},
	bulk.Pending: {"not answered yet", "stuck"}, bulk.Refused: {"refused", "errored"}, bulk.Failed: {"could not be ordered", "errored"},
	bulk.Changed: {"changed meanwhile", "waiting"}, bulk.NotReached: {"not reached", "waiting"},
}

type jobView struct {
	bulk.Job
	Operation *operation
	// Tally has the fates that some instance has had.
	Tally []fateView
	// HasNoWorker says that rollbacks are under way, and that no worker is alive.
	HasNoWorker bool
}

type fateView struct {
	fateStyle
	Fate    bulk.Fate
	N       int
	Entries []bulk.Entry
}

func newJobView(j bulk.Job) *jobView {
	v := &jobView{Job: j, Operation: operationOf(j.Action)}
	for _, fate := range bulk.Fates() {
		style := fateStyles[fate]
		switch {
		case fate == bulk.Done && v.Operation.isMove():
			style.Words = "moved"
		case fate == bulk.Done && j.Action == bulk.Cancel.Name:
			style.Words = "had nothing to undo"
		case fate == bulk.FailedAgain && j.Action != bulk.RetryRollback.Name:
			style.Words = "with a failed rollback"
		}
		if n := j.Counts[fate]; n > 0 {
			v.Tally = append(v.Tally, fateView{fateStyle: style, Fate: fate, N: n})
		}
	}
	return v
}

// Badge says how the job stands. It is complete only if all that it ordered has happened.
func (v *jobView) Badge() fateStyle {
	switch {
	case v.State.IsLive():
		return fateStyle{string(v.State), "running"}
	case v.State == bulk.Interrupted:
		return fateStyle{"interrupted", "stuck"}
	case v.State == bulk.Stopped:
		return fateStyle{"stopped", "cancelled"}
	case v.Open() > 0:
		return fateStyle{"under way", "rolling_back"}
	case v.NeedPerson() > 0:
		return fateStyle{"ended with errors", "errored"}
	case v.Counts[bulk.Pending] > 0:
		return fateStyle{"not all answered", "stuck"}
	case v.Counts[bulk.Changed] == v.Selected:
		return fateStyle{"did nothing", "cancelled"}
	}
	return fateStyle{"complete", "complete"}
}

// Settled counts the instances with which the job is done.
func (v *jobView) Settled() int { return v.Reached() - v.Open() }

// Chips is nil if the instances were picked.
func (v *jobView) Chips() url.Values {
	if v.Filter == nil {
		return nil
	}
	return format.Filter(*v.Filter)
}

func (v *jobView) ListAddress() string { return address("instances", v.Chips()) }

func (s *server) jobsPage(w http.ResponseWriter, r *http.Request) error {
	all, err := bulk.NewJobs(s.admin).List(r.Context())
	if err != nil {
		return err
	}
	isLive := slices.ContainsFunc(all, func(j bulk.Job) bool { return !j.IsOver() })
	return s.render(w, http.StatusOK, page{Template: "jobs", Title: "Bulk actions", Section: "jobs", Live: isLive, View: lists.Map(all, newJobView)})
}

func (s *server) jobPage(w http.ResponseWriter, r *http.Request) error {
	ctx, jobs := r.Context(), bulk.NewJobs(s.admin)
	j, err := jobs.Get(ctx, idOf(r))
	if err != nil {
		return err
	}
	named := append(lists.Filter(bulk.Fates(), bulk.Fate.NeedsPerson), bulk.Retrying, bulk.Pending, bulk.Changed)
	entries, err := jobs.Entries(ctx, j, shownEntries, named...)
	if err != nil {
		return err
	}
	v := newJobView(j)
	for i, f := range v.Tally {
		v.Tally[i].Entries = lists.Filter(entries, func(e bulk.Entry) bool { return e.Fate == f.Fate })
	}
	if j.Open() > 0 {
		workers, err := s.admin.Workers(ctx)
		v.HasNoWorker = err == nil && len(workers) == 0
	}
	// Another process may take over one that was interrupted.
	isLive := !j.IsOver() || j.State == bulk.Interrupted
	return s.render(w, http.StatusOK, page{Template: "job", Title: v.Operation.Label, Section: "jobs", Live: isLive, View: v})
}

// permitJob lets a user stop or finish a job whose action they may take.
func (s *server) permitJob(r *http.Request) error {
	j, err := bulk.NewJobs(s.admin).Get(r.Context(), idOf(r))
	if err != nil {
		return err
	}
	return s.permit(Action(operationOf(j.Action).Name))
}

func (s *server) stopJob(w http.ResponseWriter, r *http.Request) error {
	if err := s.permitJob(r); err != nil {
		return err
	}
	if _, err := bulk.NewJobs(s.admin).Stop(r.Context(), idOf(r), s.user.Name); err != nil {
		return err
	}
	return redirect(w, link("job", "id", idOf(r)))
}

func (s *server) finishJob(w http.ResponseWriter, r *http.Request) error {
	if err := s.permitJob(r); err != nil {
		return err
	}
	id, err := s.runJob(r.Context(), func(jobs *bulk.Jobs) (*bulk.Runner, error) { return jobs.Finish(r.Context(), idOf(r), s.user.Name) })
	if err != nil {
		return err
	}
	return redirect(w, link("job", "id", id))
}
