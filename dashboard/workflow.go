package dashboard

import (
	"net/http"
	"slices"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

const recentLength = 10

func (s *server) workflowsPage(w http.ResponseWriter, r *http.Request) error {
	infos, err := s.admin.Workflows(r.Context())
	if err != nil {
		return err
	}
	workers, err := s.admin.Workers(r.Context())
	if err != nil {
		return err
	}
	return s.render(w, http.StatusOK, page{Template: "workflows", Title: "Workflows", Section: "workflows", View: census.ByWorkflow(infos, nil, workers)})
}

type workflowView struct {
	*census.Workflow
	Attention attention
	Recent    []runtime.Summary
}

func (s *server) workflowPage(w http.ResponseWriter, r *http.Request) error {
	name := r.FormValue("name")
	c, err := s.takeCensus(r.Context(), name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(c.Workflows, func(w *census.Workflow) bool { return w.Name == name || slices.Contains(w.Aliases, name) })
	if i < 0 {
		return notFound("no worker has ever had a workflow named %.255q, and it has no instances", name)
	}
	recent, err := s.admin.List(r.Context(), runtime.Filter{Workflow: name}, "", recentLength)
	if err != nil {
		return err
	}
	view := workflowView{c.Workflows[i], c.Attention, recent.Instances}
	return s.render(w, http.StatusOK, page{Template: "workflow", Title: view.Name, Section: "workflows", Live: true, View: view})
}
