package dashboard

import (
	"errors"
	"math"
	"net/http"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
)

// stepRequest is the body of an action that can name its step.
type stepRequest struct {
	orderRequest
	Step  *string `json:"step"`
	Count *int    `json:"count"`
}

// target returns an empty step, and a count of 0, for those that are not given. An empty step that is given is refused, since a
// caller's unset variable would otherwise undo the whole instance.
func (r stepRequest) target() (step string, count int, err error) {
	switch {
	case r.Step != nil && *r.Step == "":
		return "", 0, invalid("step is empty; leave it out for an action that names none")
	case r.Count != nil && (r.Step == nil || *r.Count < 1):
		return "", 0, invalid("count goes with step, and counts from 1")
	case r.Count != nil:
		return *r.Step, *r.Count, nil
	case r.Step != nil:
		return *r.Step, 0, nil
	}
	return "", 0, nil
}

func (r stepRequest) retry() (bulk.Action, error) {
	step, count, err := r.target()
	return bulk.RetryStep(step, count), err
}

func (r stepRequest) undo() (bulk.Action, error) {
	step, count, err := r.target()
	return bulk.UndoStep(step, count), err
}

// skipRequest differs only in that its reason is required.
type skipRequest struct{ stepRequest }

func (r skipRequest) action() (bulk.Action, error) {
	step, count, err := r.target()
	switch {
	case err != nil:
		return bulk.Action{}, err
	case r.why() == "":
		return bulk.Action{}, errNoReason
	case step == "":
		return bulk.SkipRollback(r.why()), nil
	}
	return bulk.SkipStep(step, count, r.why()), nil
}

func (s *server) getUndoPlan(w http.ResponseWriter, r *http.Request) error {
	var request stepRequest
	q := r.URL.Query()
	n, badCount := parseNumber(q, "count", 0, 1, math.MaxInt32)
	if q.Has("step") {
		request.Step = new(q.Get("step"))
	}
	if n > 0 {
		request.Count = &n
	}
	step, count, badTarget := request.target()
	if err := errors.Join(badCount, badTarget); err != nil {
		return err
	}
	id := s.idToRead(r)
	plan, err := s.admin.PlanUndo(r.Context(), id, step, count)
	return answer(w, wire.NewUndoPlan(id, plan), err)
}

func (s *server) getOverview(w http.ResponseWriter, r *http.Request) error {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return err
	}
	o, err := inspect.ReadOverview(r.Context(), s.admin, inspect.PastedFilter(r.Context(), s.admin, f))
	return answer(w, o.JSON(), err)
}

type reindexRequest struct {
	Workflow string `json:"workflow"`
}

func (s *server) postReindex(w http.ResponseWriter, r *http.Request) error {
	var request reindexRequest
	if err := readJSON(r, &request); err != nil {
		return err
	}
	marked, err := s.admin.Reindex(r.Context(), request.Workflow)
	return answer(w, wire.Reindexed{Marked: marked}, err)
}
