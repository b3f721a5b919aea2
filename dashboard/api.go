package dashboard

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
)

//go:embed openapi.json
var openAPI []byte

const maxWaitSeconds = 60

// apiRoutes are promised to other programs: add to them, and never change or remove one.
func apiRoutes() []route {
	api := func(method, path string, serve handler, parameters ...string) route {
		return route{method: method, path: apiRoot + path, serve: serve, parameters: parameters}
	}
	all := []route{
		api(http.MethodGet, "/openapi.json", (*server).getOpenAPI),
		api(http.MethodGet, "/workflows", (*server).getWorkflows),
		api(http.MethodGet, "/workflow", (*server).getWorkflow, "name"),
		api(http.MethodGet, "/workers", (*server).getWorkers),
		api(http.MethodGet, "/overview", (*server).getOverview, filterParameters...),
		api(http.MethodGet, "/counts", (*server).getCounts, slices.Concat(filterParameters, []string{"limit"})...),
		api(http.MethodGet, "/instances", (*server).getInstances, slices.Concat(filterParameters, []string{"cursor", "limit"})...),
		api(http.MethodPost, "/instances", (*server).postInstance),
		api(http.MethodGet, "/instance", (*server).getInstance, "id", "run", "wait_seconds"),
		api(http.MethodGet, "/instance/history", (*server).getHistory, "id", "run"),
		api(http.MethodGet, "/instance/export", (*server).getExport, "id"),
		api(http.MethodGet, "/instance/undo-plan", (*server).getUndoPlan, "id", "step", "count"),
		api(http.MethodPost, "/instance/send", (*server).postEvent, "id"),
		api(http.MethodPost, "/instance/call", (*server).postCall, "id", "wait_seconds"),
		api(http.MethodPost, "/instance/undo", postAction(stepRequest.undo), "id"),
		api(http.MethodPost, "/instance/retry-rollback", postAction(stepRequest.retry), "id"),
		api(http.MethodPost, "/instance/skip-rollback", postAction(skipRequest.action), "id"),
		api(http.MethodPost, "/instance/restart", postAction(restartRequest.action), "id"),
		api(http.MethodPost, "/instance/delete", postAction(deleteRequest.action), "id"),
		api(http.MethodPost, "/instance/move", (*server).postMove, "id", "wait_seconds"),
		api(http.MethodGet, "/queues", (*server).getQueues, "limit"),
		api(http.MethodGet, "/versions", (*server).getVersions, "limit", "scan"),
		api(http.MethodGet, "/schedules", (*server).getSchedules),
		api(http.MethodPost, "/reindex", (*server).postReindex),
		api(http.MethodPost, "/selection", (*server).postSelection),
		api(http.MethodPost, "/jobs", (*server).postJob),
		api(http.MethodGet, "/jobs", (*server).getJobs),
		api(http.MethodGet, "/job", (*server).getJob, "id", "outcome", "wait_seconds"),
		api(http.MethodPost, "/job/stop", (*server).postJobStop, "id"),
		api(http.MethodPost, "/job/finish", (*server).postJobFinish, "id"),
	}
	for _, action := range versionActions {
		all = append(all, api(http.MethodPost, "/version/"+action.Name, action.post, "name"))
	}
	for _, action := range scheduleActions {
		all = append(all, api(http.MethodPost, "/schedule/"+action.Name, action.post, "name"))
	}
	for _, action := range []bulk.Action{bulk.Cancel, bulk.Terminate, bulk.Pause, bulk.Resume} {
		all = append(all, api(http.MethodPost, "/instance/"+action.Name, postPlain(action), "id"))
	}
	return all
}

func (s *server) getOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	return writeBody(w, http.StatusOK, jsonType, openAPI)
}

func (s *server) getWorkflows(w http.ResponseWriter, r *http.Request) error {
	workflows, err := s.admin.Workflows(r.Context())
	return answer(w, wire.NewWorkflows(workflows), err)
}

func (s *server) getWorkflow(w http.ResponseWriter, r *http.Request) error {
	workflows, err := s.admin.Workflows(r.Context())
	if err != nil {
		return err
	}
	info, ok := census.Named(workflows, r.URL.Query().Get("name"))
	if !ok {
		return notFound("no worker has ever had a workflow named %.255q", r.URL.Query().Get("name"))
	}
	described, err := inspect.WithExamples(r.Context(), s.admin, info)
	return answer(w, described, err)
}

func (s *server) getWorkers(w http.ResponseWriter, r *http.Request) error {
	workers, err := s.admin.Workers(r.Context())
	return answer(w, wire.NewWorkers(workers), err)
}

func (s *server) getCounts(w http.ResponseWriter, r *http.Request) error {
	f, badFilter := parseFilter(r.URL.Query())
	limit, badLimit := parseNumber(r.URL.Query(), "limit", countLimit, 0, math.MaxInt32)
	if err := errors.Join(badFilter, badLimit); err != nil {
		return err
	}
	counts, err := s.admin.Counts(r.Context(), inspect.PastedFilter(r.Context(), s.admin, f), limit)
	return answer(w, wire.NewCounts(counts), err)
}

func (s *server) getInstances(w http.ResponseWriter, r *http.Request) error {
	f, badFilter := parseFilter(r.URL.Query())
	limit, badLimit := parseNumber(r.URL.Query(), "limit", 100, 1, 1000)
	if err := errors.Join(badFilter, badLimit); err != nil {
		return err
	}
	page, err := s.admin.List(r.Context(), inspect.PastedFilter(r.Context(), s.admin, f), r.URL.Query().Get("cursor"), limit)
	return answer(w, wire.NewPage(page), err)
}

func (s *server) getInstance(w http.ResponseWriter, r *http.Request) error {
	seconds, badWait := parseNumber(r.URL.Query(), "wait_seconds", 0, 0, maxWaitSeconds)
	run, badRun := parseNumber(r.URL.Query(), "run", 0, 1, math.MaxInt32)
	if err := errors.Join(badWait, badRun); err != nil {
		return err
	}
	id := s.idToRead(r)
	if seconds > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), time.Duration(seconds)*time.Second)
		defer cancel()
		_ = s.admin.Client().Result(ctx, id, nil) // however the wait ends, the description tells
	}
	view, err := inspect.Read(r.Context(), s.admin, id, run)
	return answer(w, view.JSON(), err)
}

func (s *server) getHistory(w http.ResponseWriter, r *http.Request) error {
	run, err := parseNumber(r.URL.Query(), "run", 0, 1, math.MaxInt32)
	if err != nil {
		return err
	}
	_, events, err := s.admin.DescribeRun(r.Context(), s.idToRead(r), run)
	return answer(w, wire.NewHistory(events), err)
}

func (s *server) getExport(w http.ResponseWriter, r *http.Request) error {
	exported, err := s.admin.Export(r.Context(), s.idToRead(r))
	if err != nil {
		return err
	}
	return writeBody(w, http.StatusOK, jsonType, exported)
}

func idOf(r *http.Request) string { return r.URL.Query().Get("id") }

// idToRead forgives pasted spaces. An action takes its id exactly: a program that repeats a deletion must not reach another instance.
func (s *server) idToRead(r *http.Request) string {
	return inspect.PastedID(r.Context(), s.admin, idOf(r))
}

const jsonType = "application/json"

// answer writes v unless there is an error.
func answer(w http.ResponseWriter, v any, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, v)
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	var body bytes.Buffer
	if err := wire.Write(&body, v); err != nil {
		return err
	}
	return writeBody(w, status, jsonType, body.Bytes())
}

// writeBody returns nil: once the header is out, there is nobody to tell of an error.
func writeBody(w http.ResponseWriter, status int, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body)
	return nil
}
