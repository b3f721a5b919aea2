package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// A bulk action takes two requests. The first returns the instances with their revisions, and the second acts on exactly those.

// maxSelected keeps a selection with the longest ids and steps small enough to be sent back in one body.
const maxSelected = 5000

// selectionRequest is an action and the instances that it is for.
type selectionRequest struct {
	Action    string  `json:"action"`
	Step      *string `json:"step"`
	Count     *int    `json:"count"`
	Unsettled bool    `json:"unsettled"`
	Force     bool    `json:"force"`
	Version   string  `json:"version"`
	Filter    string  `json:"filter"`
}

// action refuses an argument that the action does not take, since it would then do more than the caller means.
func (r selectionRequest) action(reason string) (bulk.Action, error) {
	step, count, err := stepRequest{Step: r.Step, Count: r.Count}.target()
	if err != nil {
		return bulk.Action{}, err
	}
	args := bulk.Args{Step: step, Count: count, Unsettled: r.Unsettled, Force: r.Force, Reason: reason, To: r.Version, Patience: defaultMoveSeconds * time.Second}
	action, err := bulk.Named(r.Action, args)
	if wire.CommandOf(action) == bulk.SkipRollback("").Name {
		action = bulk.SkipStep(step, count, reason)
	}
	switch took := action.Args; {
	case err != nil:
		return action, err
	case took.Step != step, count > 0 && took.Count != count, took.Unsettled != r.Unsettled, took.Force != r.Force, took.To != r.Version:
		return action, invalid("%s does not take all of the step, count, unsettled, force and version that are given", r.Action)
	case took.Patience > 0 && took.To == "":
		return action, invalid("a move needs the version that is to take over")
	}
	return action, nil
}

// filter reads the query that the request has, which is held to the same rules as that of a list.
func (r selectionRequest) filter() (runtime.Filter, error) {
	query, err := url.ParseQuery(r.Filter)
	if err != nil {
		return runtime.Filter{}, invalid("filter is malformed: %v", err)
	}
	list := route{method: http.MethodGet, path: apiRoot + "/instances", parameters: filterParameters}
	if err := list.checkQuery(query); err != nil {
		return runtime.Filter{}, err
	}
	return parseFilter(query)
}

func (s *server) postSelection(w http.ResponseWriter, r *http.Request) error {
	var request selectionRequest
	unread := readJSON(r, &request)
	if err := s.permit(Action(request.Action)); err != nil {
		return err
	}
	action, badAction := request.action("")
	f, badFilter := request.filter()
	if err := cmp.Or(unread, errors.Join(badAction, badFilter)); err != nil {
		return err
	}
	if len(format.Filter(f)) == 0 {
		return invalid("filter is empty; it is a query such as workflow=Order&rollback=failed")
	}
	selection, more, err := bulk.SelectUpTo(r.Context(), s.admin, f, action, maxSelected)
	if err != nil {
		return err
	}
	preview, err := inspect.Preview(r.Context(), s.admin, selection)
	return answer(w, wire.NewSelection(selection, more, preview), err)
}

type jobRequest struct {
	selectionRequest
	explained
	Instances []wire.Target `json:"instances"`
	Rate      float64       `json:"rate"`
	Key       string        `json:"key"`
}

func (r jobRequest) selection(admin *runtime.Admin) (*bulk.Selection, error) {
	action, badAction := r.action(r.why())
	f, badFilter := r.filter()
	switch err := errors.Join(badAction, badFilter); {
	case err != nil:
		return nil, err
	case wire.CommandOf(action) == bulk.SkipRollback("").Name && r.why() == "":
		return nil, errNoReason
	case len(r.Instances) == 0:
		return nil, invalid("instances is empty; a job acts only on the instances that it is given, which POST selection finds")
	}
	selection := bulk.Pick(admin, nil, action)
	if r.Filter != "" {
		selection.Filter = &f
	}
	for _, t := range r.Instances {
		var err error
		if t.IDBase64 != "" {
			if t.ID, err = wire.DecodeID(t.IDBase64); err != nil {
				return nil, invalid("id_base64: %v", err)
			}
		}
		if t.ID == "" || t.Revision == "" {
			return nil, invalid("each of the instances needs its id and its revision, and %.80q lacks one", t.ID)
		}
		selection.Targets = append(selection.Targets, bulk.Target{ID: t.ID, Revision: t.Revision, Step: t.Step})
	}
	return selection, nil
}

func (s *server) postJob(w http.ResponseWriter, r *http.Request) error {
	var request jobRequest
	unread := readJSON(r, &request)
	if err := cmp.Or(s.permit(Action(request.Action)), unread); err != nil {
		return err
	}
	selection, err := request.selection(s.admin)
	if err != nil {
		return err
	}
	id, err := s.runJob(r.Context(), func(jobs *bulk.Jobs) (*bulk.Runner, error) {
		return jobs.Begin(r.Context(), selection, bulk.Options{By: s.user.Name, Reason: request.why(), Rate: request.Rate}, request.Key)
	})
	if err != nil {
		return err
	}
	return s.answerWithJob(w, r, id)
}

func (s *server) getJobs(w http.ResponseWriter, r *http.Request) error {
	jobs, err := bulk.NewJobs(s.admin).List(r.Context())
	return answer(w, wire.NewJobs(jobs), err)
}

func (s *server) getJob(w http.ResponseWriter, r *http.Request) error {
	seconds, err := parseNumber(r.URL.Query(), "wait_seconds", 0, 0, maxWaitSeconds)
	if err != nil {
		return err
	}
	if seconds > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), time.Duration(seconds)*time.Second)
		defer cancel()
		_, _ = bulk.NewJobs(s.admin).Await(ctx, idOf(r), nil) // however the wait ends, the job tells
	}
	return s.answerWithJob(w, r, idOf(r))
}

func (s *server) postJobStop(w http.ResponseWriter, r *http.Request) error {
	if err := s.permitJob(r); err != nil {
		return err
	}
	if _, err := bulk.NewJobs(s.admin).Stop(r.Context(), idOf(r), s.user.Name); err != nil {
		return err
	}
	return s.answerWithJob(w, r, idOf(r))
}

func (s *server) postJobFinish(w http.ResponseWriter, r *http.Request) error {
	if err := s.permitJob(r); err != nil {
		return err
	}
	id, err := s.runJob(r.Context(), func(jobs *bulk.Jobs) (*bulk.Runner, error) { return jobs.Finish(r.Context(), idOf(r), s.user.Name) })
	if err != nil {
		return err
	}
	return s.answerWithJob(w, r, id)
}

func (s *server) answerWithJob(w http.ResponseWriter, r *http.Request, id string) error {
	jobs := bulk.NewJobs(s.admin)
	j, err := jobs.Get(r.Context(), id)
	if err != nil {
		return err
	}
	entries, err := inspect.JobEntries(r.Context(), jobs, j, bulk.Fate(r.URL.Query().Get("outcome")))
	return answer(w, wire.NewJob(j, entries), err)
}
