package dashboard

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
)

const (
	maxRunningJobs = 4
	maxJobs        = 50 // with those that have ended
	maxFailures    = 100
)

// job is a bulk action that runs, or has run, in this process.
type job struct {
	*operation
	bulk.Result
	ID             string
	Filter         url.Values // nil if the instances were ticked
	Back           string
	To             string // the version, for a move
	Started, Ended time.Time
	Err            error // what kept it from its end

	stop context.CancelFunc
}

func (j job) Ticked() bool  { return j.Filter == nil }
func (j job) Running() bool { return j.Ended.IsZero() }
func (j job) Stopped() bool { return errors.Is(j.Err, context.Canceled) }

// jobs are the latest bulk actions, newest first.
type jobs struct {
	mu  sync.Mutex // guards the jobs' fields too
	all []*job
}

// start runs the selection in the background, where it outlives the request.
func (js *jobs) start(ctx context.Context, o *order, selection *bulk.Selection, options bulk.Options) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	running := lists.Count(js.all, (*job).Running)
	if running >= maxRunningJobs {
		return nil, refusal(http.StatusTooManyRequests, "%d bulk actions are running already. Wait for one to end, or stop it.", running)
	}
	j := &job{operation: o.operation, ID: strings.ToLower(rand.Text()), Filter: o.Filter, Back: o.Back, Started: time.Now()}
	if j.Selected = len(o.IDs); o.isMove() {
		j.To = o.Form.Get("to")
	}
	ctx, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	kept := 0
	js.all = slices.DeleteFunc(slices.Insert(js.all, 0, j), func(j *job) bool {
		kept++
		return kept > maxJobs && !j.Running()
	})
	go func() {
		defer j.stop()
		options.Progress = func(p bulk.Progress) {
			js.mu.Lock()
			defer js.mu.Unlock()
			j.Progress = p
		}
		result, err := selection.Run(ctx, options)
		result.Failures = slices.Clone(result.Failures[:min(len(result.Failures), maxFailures)])
		result.PendingIDs = slices.Clone(result.PendingIDs[:min(len(result.PendingIDs), maxFailures)])
		js.mu.Lock()
		defer js.mu.Unlock()
		j.Result, j.Err, j.Ended = result, err, time.Now()
	}()
	return j, nil
}

func (js *jobs) snapshot() []job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return lists.Map(js.all, func(j *job) job { return *j })
}

func (js *jobs) find(id string) (job, error) {
	if j, ok := lists.Find(js.snapshot(), func(j job) bool { return j.ID == id }); ok {
		return j, nil
	}
	return job{}, notFound("this process knows no such bulk action: it may be running in another one, or this one has restarted")
}

func (s *server) jobsPage(w http.ResponseWriter, _ *http.Request) error {
	all := s.jobs.snapshot()
	return s.render(w, http.StatusOK, page{Template: "jobs", Title: "Bulk actions", Section: "jobs", Live: slices.ContainsFunc(all, job.Running), View: all})
}

func (s *server) jobPage(w http.ResponseWriter, r *http.Request) error {
	j, err := s.jobs.find(idOf(r))
	if err != nil {
		return err
	}
	return s.render(w, http.StatusOK, page{Template: "job", Title: j.Label, Section: "jobs", Live: j.Running(), View: j})
}

func (s *server) stopJob(w http.ResponseWriter, r *http.Request) error {
	j, err := s.jobs.find(idOf(r))
	if err != nil {
		return err
	}
	j.stop()
	return redirect(w, link("job", "id", j.ID))
}
