package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/runtime"
)

// formView is the page for starting an instance or sending an event. After an error it still has what was typed.
type formView struct {
	Workflow string
	Reuse    string   // the workflow's
	Instance string   // the one that gets the event
	Events   []string // those that the form offers

	Examples []example

	ID, Event, Metadata, JSON, Reason string
	Problem                           error
	// IsTaken says that the id is that of an instance which was there before.
	IsTaken bool
}

// example is an input, or the payload of an event, that has all the fields.
type example struct{ Event, JSON string }

// errStartedBefore is for a start that would count as a success, though it has started nothing.
var errStartedBefore = refusal(http.StatusConflict, "an instance has been started with this id and the same input before")

// findExamples gives the form the example of the workflow's input, or those of its events if it has any.
func (s *server) findExamples(ctx context.Context, v *formView) error {
	input, events, err := s.admin.Examples(ctx, v.Workflow)
	if errors.Is(err, runtime.ErrNotFound) || errors.Is(err, runtime.ErrInvalid) {
		return nil // sending the form says what is wrong
	}
	if v.Instance == "" && input != nil {
		v.Examples = []example{{JSON: showPayload(input, maxBody).Text}}
	}
	for _, event := range v.Events {
		if payload := events[event]; payload != nil {
			v.Examples = append(v.Examples, example{event, showPayload(payload, maxBody).Text})
		}
	}
	return err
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
	if err := s.findExamples(r.Context(), v); err != nil {
		return err
	}
	// The id is made with the form, so that sending it twice does no more than sending it once.
	v.ID, p.View = cmp.Or(v.ID, strings.ToLower(rand.Text())), v
	if r.Method != http.MethodPost {
		return s.render(w, http.StatusOK, p)
	}
	v.ID, v.Event, v.Metadata, v.JSON = r.PostFormValue("key"), r.PostFormValue("event"), r.PostFormValue("metadata"), r.PostFormValue("json")
	v.Reason = r.PostFormValue("reason")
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
		// A space that was pasted with an id would make it another, and so start the same order twice.
		if v.ID = strings.TrimSpace(v.ID); v.ID == "" {
			return "", invalid("the id is empty, or has only spaces")
		}
		started, err := s.start(r.Context(), startRequest{Workflow: v.Workflow, Input: input, ID: &v.ID, Metadata: metadata})
		if v.IsTaken = started.Existed || errors.Is(err, runtime.ErrAlreadyExists); started.Existed {
			return "", errStartedBefore
		}
		return v.ID, err
	})
}

// sendForm keeps its key in its address, as callForm does, so that going back to it means the same whether or not the browser has
// kept the page.
func (s *server) sendForm(w http.ResponseWriter, r *http.Request) error {
	key := r.URL.Query().Get("key")
	if key == "" && r.Method != http.MethodPost {
		return redirect(w, link("send", "id", idOf(r), "key", call.NewID()))
	}
	instance, err := s.admin.Client().Describe(r.Context(), idOf(r))
	if err != nil {
		return err
	}
	v := &formView{Workflow: instance.Workflow, Instance: instance.ID, ID: key}
	if v.Events, _, err = s.eventsOf(r.Context(), instance.Workflow); err != nil {
		return err
	}
	return s.serveForm(w, r, page{Template: "send", Title: "Send an event", Section: "instances"}, v, func(payload json.RawMessage) (string, error) {
		if v.ID == "" {
			return "", invalid("the form has lost its key, without which the event could be sent twice")
		}
		return v.Instance, s.admin.Client().Send(r.Context(), v.Instance, v.Event, payload, runtime.WithID(formMessageID(v.ID, v.Event, payload)))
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
