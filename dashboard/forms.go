package dashboard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

// formView is the page for starting an instance or sending an event. After an error it still has what was typed.
type formView struct {
	Workflow string
	Reuse    string   // the workflow's
	Instance string   // the one that gets the event
	Events   []string // those that the form offers

	ID, Event, Metadata, JSON string
	Problem                   error
}

// payload returns what was typed, or nil for nothing.
func (v *formView) payload() (payload json.RawMessage, err error) {
	if strings.TrimSpace(v.JSON) == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(v.JSON), &payload); err != nil {
		return nil, invalid("that is not JSON: %v", err)
	}
	return payload, nil
}

// serveForm shows the form, or on a POST calls submit and goes to the instance that it returns.
func (s *server) serveForm(w http.ResponseWriter, r *http.Request, p page, v *formView, submit func(json.RawMessage) (string, error)) error {
	if s.readOnly {
		return errReadOnly
	}
	// The id is made with the form, so that sending it twice does no more than sending it once.
	v.ID, p.View = strings.ToLower(rand.Text()), v
	if r.Method != http.MethodPost {
		return s.render(w, http.StatusOK, p)
	}
	v.ID, v.Event, v.Metadata, v.JSON = r.PostFormValue("key"), r.PostFormValue("event"), r.PostFormValue("metadata"), r.PostFormValue("json")
	var id string
	payload, err := v.payload()
	if err == nil {
		id, err = submit(payload)
	}
	if v.Problem = err; err != nil {
		return s.render(w, statusOf(err), p)
	}
	return redirect(w, link("instance", "id", id))
}

func (s *server) startForm(w http.ResponseWriter, r *http.Request) error {
	v := &formView{Workflow: r.URL.Query().Get("workflow")}
	info, err := s.workflowNamed(r.Context(), v.Workflow)
	if err != nil {
		return err
	}
	v.Reuse = info.Reuse
	return s.serveForm(w, r, page{Template: "start", Title: "Start " + v.Workflow, Section: "workflows"}, v, func(input json.RawMessage) (string, error) {
		metadata, err := parseMetadata(strings.FieldsFunc(v.Metadata, func(r rune) bool { return r == '\r' || r == '\n' }))
		if err != nil {
			return "", err
		}
		started, err := s.start(r.Context(), startRequest{Workflow: v.Workflow, Input: input, ID: &v.ID, Metadata: metadata})
		return started.ID, err
	})
}

func (s *server) sendForm(w http.ResponseWriter, r *http.Request) error {
	instance, err := s.admin.Client().Describe(r.Context(), idOf(r))
	if err != nil {
		return err
	}
	v := &formView{Workflow: instance.Workflow, Instance: instance.ID}
	if v.Events, _, err = s.eventsOf(r.Context(), instance.Workflow); err != nil {
		return err
	}
	return s.serveForm(w, r, page{Template: "send", Title: "Send an event", Section: "instances"}, v, func(payload json.RawMessage) (string, error) {
		return v.Instance, s.admin.Client().Send(r.Context(), v.Instance, v.Event, payload, runtime.WithID(v.ID))
	})
}

// eventsOf returns the names of the events that a workflow takes: those that have no reply, and those that have one.
func (s *server) eventsOf(ctx context.Context, workflow string) (plain, calls []string, err error) {
	info, err := s.workflowNamed(ctx, workflow)
	return census.PlainEvents(info), census.Calls(info), err
}

// workflowNamed returns the zero value for a workflow that no worker has published.
func (s *server) workflowNamed(ctx context.Context, name string) (runtime.WorkflowInfo, error) {
	infos, err := s.admin.Workflows(ctx)
	info, _ := census.Named(infos, name)
	return info, err
}
