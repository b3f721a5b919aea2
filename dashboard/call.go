package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/wire"
)

const (
	defaultCallSeconds = 30
	// formWait is short, since a person sees nothing until it is over.
	formWait = 10 * time.Second
)

// callStatuses are promised to other programs.
var callStatuses = map[call.Outcome]int{
	call.Replied:   http.StatusOK,
	call.Pending:   http.StatusAccepted,
	call.Invalid:   http.StatusBadRequest,
	call.NotFound:  http.StatusNotFound,
	call.Ended:     http.StatusConflict,
	call.OverLimit: http.StatusRequestEntityTooLarge,
	call.Failed:    http.StatusUnprocessableEntity,
	call.Unknown:   http.StatusInternalServerError,
}

type callRequest struct {
	explained
	Event   string          `json:"event"`
	Payload json.RawMessage `json:"payload"`
	CallID  *string         `json:"call_id"`
	OrStart *call.Start     `json:"or_start"`
}

func (s *server) postCall(w http.ResponseWriter, r *http.Request) error {
	var body callRequest
	seconds, badWait := parseNumber(r.URL.Query(), "wait_seconds", defaultCallSeconds, 1, maxWaitSeconds)
	if err := errors.Join(badWait, readJSON(r, &body)); err != nil {
		return err
	}
	if err := s.permitStart(body.OrStart); err != nil {
		return err
	}
	result := call.Make(r.Context(), s.because(body.why()), call.Request{
		Instance: idOf(r), Event: body.Event, ID: *cmp.Or(body.CallID, new(call.NewID())), Payload: body.Payload, OrStart: body.OrStart,
		Wait: time.Duration(seconds) * time.Second,
	})
	return writeJSON(w, callStatuses[result.Outcome], wire.NewCall(result))
}

// callView is the form for a call, or what has become of that call.
type callView struct {
	formView
	Address string // of the form
	Result  *call.Result
}

// callForm keeps its key in its address. A browser that goes back to the form fetches it anew and fills in what was typed, so
// with a key in a hidden field the same call would be sent under another id.
func (s *server) callForm(w http.ResponseWriter, r *http.Request) error {
	key := r.URL.Query().Get("key")
	switch {
	case key == "" && r.Method == http.MethodPost:
		return invalid("the form's address has lost its key, without which the call could run twice")
	case key == "":
		return redirect(w, link("call", "id", idOf(r), "key", call.NewID()))
	}
	instance, err := s.admin.Client().Describe(r.Context(), idOf(r))
	if err != nil {
		return err
	}
	v := &callView{formView: formView{Workflow: instance.Workflow, Instance: instance.ID}, Address: link("call", "id", instance.ID, "key", key)}
	if _, v.Events, err = s.eventsOf(r.Context(), instance.Workflow); err != nil {
		return err
	}
	if err := s.findExamples(r.Context(), &v.formView); err != nil {
		return err
	}
	status := http.StatusOK
	if r.Method == http.MethodPost {
		status = s.submitCall(r, v, key)
	}
	return s.render(w, status, page{Template: "call", Title: "Make a call", Section: "instances", View: v})
}

// submitCall makes the call that the form has, and returns the page's status. If the workflow has not seen the call, the page
// is the form again.
func (s *server) submitCall(r *http.Request, v *callView, key string) (status int) {
	v.Event, v.JSON, v.Reason = r.PostFormValue("event"), r.PostFormValue("json"), r.PostFormValue("reason")
	payload, err := v.payload()
	if err != nil {
		v.Problem = err
		return statusOf(err)
	}
	result := call.Make(r.Context(), s.admin, call.Request{
		Instance: v.Instance, Event: v.Event, ID: formMessageID(key, v.Event, payload), Payload: payload, Wait: formWait,
	})
	if result.Outcome == call.Invalid || result.Outcome == call.OverLimit {
		v.Problem = result.Err
	} else {
		v.Result = &result
	}
	return callStatuses[result.Outcome]
}

// formMessageID depends on what the form says as well as on its key. Someone who goes back and changes the payload means another
// event or call, which must not be taken for a repeat of the first.
func formMessageID(key, event string, payload json.RawMessage) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, payload) // it is JSON, or empty
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", key, event, &compact))
	return fmt.Sprintf("form-%x", digest[:12])
}

// Reply returns the whole reply, since no other page is sure to have it.
func (v *callView) Reply() string { return showPayload(v.Result.Reply, maxBody).Text }

// Cause returns the error of the call's function, without the words that the page has already.
func (v *callView) Cause() error { return errors.Unwrap(v.Result.Err) }
