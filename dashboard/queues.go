package dashboard

import (
	"context"
	"math"
	"net/http"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// shortageView is work that has no worker.
type shortageView struct{ triage.Shortage }

// ListAddress is empty for a queue, whose instances no filter selects.
func (s shortageView) ListAddress() string {
	switch {
	case s.Kind == triage.QueueShortage:
		return ""
	case s.Example != "":
		return link("instance", "id", s.Example)
	}
	return address("instances", format.Filter(s.Filter()))
}

// MoveAddress is empty if moving all the instances is no remedy.
func (s shortageView) MoveAddress() string {
	if s.Kind != triage.VersionShortage || s.Example != "" {
		return ""
	}
	return address("action", format.Filter(s.Filter()), parameters("do", "move", "all", 1))
}

func viewShortages(queues []runtime.QueueInfo, versions runtime.VersionReport) []shortageView {
	return lists.Map(triage.Shortages(queues, versions), func(s triage.Shortage) shortageView { return shortageView{s} })
}

func (s *server) findShortages(ctx context.Context) ([]shortageView, error) {
	queues, err := s.admin.Queues(ctx, roughLimit)
	if err != nil {
		return nil, err
	}
	versions, err := s.admin.Versions(ctx, roughLimit, 0)
	return viewShortages(queues, versions), err
}

type queuesView struct {
	Queues    []queueView
	Shortages []shortageView
}

type queueView struct{ runtime.QueueInfo }

// Bounded marks a count that may have stopped at the limit.
func (q queueView) Bounded(n int) census.Amount {
	return census.Amount{N: n, More: q.More && n >= countLimit}
}

func (s *server) queuesPage(w http.ResponseWriter, r *http.Request) error {
	queues, err := s.admin.Queues(r.Context(), countLimit)
	if err != nil {
		return err
	}
	view := queuesView{lists.Map(queues, func(q runtime.QueueInfo) queueView { return queueView{q} }), viewShortages(queues, runtime.VersionReport{})}
	return s.render(w, http.StatusOK, page{Template: "queues", Title: "Queues", Section: "queues", Live: true, View: view})
}

func (s *server) getQueues(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseNumber(r.URL.Query(), "limit", countLimit, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	queues, err := s.admin.Queues(r.Context(), limit)
	return answer(w, wire.NewQueues(queues), err)
}

// attemptView is an instance's attempt on a queue.
type attemptView struct {
	runtime.QueuedAttempt
	Unserved bool
	Holder   *runtime.WorkerInfo // nil unless a live worker is known to have it
}

func viewAttempts(attempts []runtime.QueuedAttempt, workers []runtime.WorkerInfo) []attemptView {
	return lists.Map(attempts, func(a runtime.QueuedAttempt) attemptView {
		v := attemptView{QueuedAttempt: a, Unserved: a.State != runtime.AttemptRunning && !census.IsServed(workers, a)}
		if w, ok := lists.Find(workers, func(w runtime.WorkerInfo) bool { return w.ID == a.Worker }); ok {
			v.Holder = &w
		}
		return v
	})
}
