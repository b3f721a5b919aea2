package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

const listLength = 50

type listView struct {
	Query       url.Values // as it was typed
	Filter      runtime.Filter
	Workflows   []string
	Instances   []runtime.Summary
	Total       census.Amount
	Offers      []*operation // those that suit some instance that matches
	HasVersions bool         // it is known that some of them are pinned
	Problem     error        // with the filter

	First, Next string // addresses of other pages
	Action      string
}

func (v *listView) HasStatus(s runtime.Status) bool { return slices.Contains(v.Filter.Statuses, s) }

func (v *listView) Filtered() bool { return len(format.Filter(v.Filter)) > 0 }

func (s *server) listPage(w http.ResponseWriter, r *http.Request) error {
	ctx, v := r.Context(), &listView{Query: r.URL.Query()}
	if id := v.Query.Get("find"); id != "" {
		return s.find(w, r, id)
	}
	infos, err := s.admin.Workflows(ctx)
	if err != nil {
		return err
	}
	if v.Filter, err = parseFilter(v.Query); err == nil {
		err = s.fillList(r, v)
	}
	status := http.StatusOK
	if errors.Is(err, runtime.ErrInvalid) {
		v.Problem, status = err, statusOf(err)
	} else if err != nil {
		return err
	}
	v.Workflows = lists.Map(infos, func(info runtime.WorkflowInfo) string { return info.Name })
	if name := v.Filter.Workflow; name != "" && !slices.Contains(v.Workflows, name) {
		v.Workflows = append(v.Workflows, name)
	}
	return s.render(w, status, page{Template: "list", Title: "Instances", Section: "instances", View: v})
}

func (s *server) fillList(r *http.Request, v *listView) error {
	var counts []runtime.Count
	var counting errgroup.Group
	counting.Go(func() (err error) {
		counts, err = s.count(r.Context(), v.Filter)
		return err
	})
	found, err := s.admin.List(r.Context(), v.Filter, v.Query.Get("cursor"), listLength)
	if err = cmp.Or(err, counting.Wait()); err != nil {
		return err
	}
	v.Total = census.Amount{}.Plus(counts...)
	v.HasVersions = v.Filter.Version != "" || slices.ContainsFunc(found.Instances, func(s runtime.Summary) bool { return s.Version != "" })
	v.Offers = lists.Filter(operations, func(op *operation) bool {
		if op.isMove() && (!v.HasVersions || len(v.Filter.Statuses) > 0) {
			return v.HasVersions
		}
		return slices.ContainsFunc(counts, func(c runtime.Count) bool { return op.offered(c.Status, c.Rollback) })
	})
	filter := format.Filter(v.Filter)
	if v.Instances, v.Action = found.Instances, address("action", filter); found.Next != "" {
		v.Next = address("instances", filter, parameters("cursor", found.Next))
	}
	if v.Query.Get("cursor") != "" {
		v.First = address("instances", filter)
	}
	return nil
}

// find goes to the instance that has the id, or else to those whose ids begin with it.
func (s *server) find(w http.ResponseWriter, r *http.Request, id string) error {
	_, err := s.admin.Client().Describe(r.Context(), id)
	switch {
	case err == nil:
		return redirect(w, link("instance", "id", id))
	case errors.Is(err, runtime.ErrNotFound):
		return redirect(w, link("instances", "id_prefix", id))
	}
	return err
}
