package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// readJSON decodes the body into v. No body is the same as an empty object.
func readJSON(r *http.Request, v any) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return unreadable(err)
	}
	if !utf8.Valid(body) { // the decoder would replace bytes, and so make two ids one
		return invalid("the request's body is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF")))) // Windows begins files with that mark
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil && !errors.Is(err, io.EOF) {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return invalid("%.80s cannot be a JSON %.80s", cmp.Or(wrong.Field, "the request's body"), wrong.Value)
		}
		return unreadable(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("the request's body goes on after its JSON object")
	}
	return nil
}

// explained is the part of a body that says why, for the history.
type explained struct {
	Reason string `json:"reason"`
}

func (e explained) why() string { return strings.TrimSpace(e.Reason) }

// reasonRequest is the body of an action on a schedule or a version. Its reason goes to the log.
type reasonRequest struct{ explained }

// orderRequest is what the body of every action on an instance can have.
type orderRequest struct {
	explained
	Revision *string `json:"revision"`
}

// terms returns the Admin that gives the order.
func (r orderRequest) terms(s *server) (*runtime.Admin, error) {
	switch {
	case r.Revision == nil:
		return s.because(r.why()), nil
	case *r.Revision == "": // a caller's unset variable must not turn the check off
		return nil, invalid("revision is empty; leave it out to act on the instance however it stands")
	}
	return s.because(r.why()).IfUnchanged(*r.Revision), nil
}

type startRequest struct {
	explained
	Workflow string            `json:"workflow"`
	Input    json.RawMessage   `json:"input"`
	ID       *string           `json:"id"`
	IDBase64 string            `json:"id_base64"`
	Metadata map[string]string `json:"metadata"`
	StartAt  time.Time         `json:"start_at"`

	ConcurrencyKey string `json:"concurrency_key"`
	Priority       int    `json:"priority"`
}

func (s *server) postInstance(w http.ResponseWriter, r *http.Request) error {
	var request startRequest
	if err := readJSON(r, &request); err != nil {
		return err
	}
	if request.IDBase64 != "" {
		id, err := wire.DecodeID(request.IDBase64)
		if err != nil {
			return invalid("id_base64: %v", err)
		}
		request.ID = &id
	}
	s.admin = s.because(request.why())
	started, err := s.start(r.Context(), request)
	return answer(w, wire.Started{Ref: wire.NewRef(started.ID), Existed: started.Existed}, err)
}

// start goes through StartBatch, which checks the workflow's name and its input.
func (s *server) start(ctx context.Context, request startRequest) (runtime.StartResult, error) {
	opts := []runtime.StartOption{runtime.WithMetadata(request.Metadata), runtime.StartAt(request.StartAt), runtime.WithPriority(request.Priority)}
	if request.ID != nil {
		if *request.ID != "" && strings.TrimSpace(*request.ID) == "" {
			return runtime.StartResult{}, invalid("the id has only spaces")
		}
		opts = append(opts, runtime.WithID(*request.ID))
	}
	if request.ConcurrencyKey != "" {
		opts = append(opts, runtime.WithConcurrencyKey(request.ConcurrencyKey))
	}
	results, err := s.admin.StartBatch(ctx, request.Workflow, []runtime.StartRequest{{Input: request.Input, Options: opts}})
	if err != nil {
		return runtime.StartResult{}, err
	}
	return results[0], results[0].Err
}

type sendRequest struct {
	explained
	Event   string          `json:"event"`
	Payload json.RawMessage `json:"payload"`
	EventID *string         `json:"event_id"`
	OrStart *call.Start     `json:"or_start"`
}

func (s *server) postEvent(w http.ResponseWriter, r *http.Request) error {
	var request sendRequest
	if err := readJSON(r, &request); err != nil {
		return err
	}
	if err := s.permitStart(request.OrStart); err != nil {
		return err
	}
	orStart, err := request.OrStart.Option(r.Context(), s.admin)
	if err != nil {
		return err
	}
	opts := []runtime.SendOption{orStart}
	if request.EventID != nil {
		opts = append(opts, runtime.WithID(*request.EventID))
	}
	return answer(w, wire.NewRef(idOf(r)), s.because(request.why()).Client().Send(r.Context(), idOf(r), request.Event, request.Payload, opts...))
}

// postPlain serves an action that has no options.
func postPlain(action bulk.Action) handler {
	return postAction(func(orderRequest) (bulk.Action, error) { return action, nil })
}

type restartRequest struct {
	orderRequest
	FromStep  string `json:"from_step"`
	FromCount *int   `json:"from_count"`
	Force     bool   `json:"force"`
}

func (r restartRequest) action() (bulk.Action, error) {
	count := *cmp.Or(r.FromCount, new(1))
	if r.FromCount != nil && r.FromStep == "" || count < 1 {
		return bulk.Action{}, invalid("from_count goes with from_step, and counts from 1")
	}
	return restartAction(r.FromStep, count, r.Force), nil
}

type deleteRequest struct {
	orderRequest
	Force bool `json:"force"`
}

func (r deleteRequest) action() (bulk.Action, error) { return deleteAction(r.Force), nil }

// postAction serves the action that prepare makes of a request's body.
func postAction[Request interface {
	terms(*server) (*runtime.Admin, error)
}](prepare func(Request) (bulk.Action, error)) handler {
	return func(s *server, w http.ResponseWriter, r *http.Request) error {
		var request Request
		if err := readJSON(r, &request); err != nil {
			return err
		}
		action, badAction := prepare(request)
		admin, badTerms := request.terms(s)
		if err := errors.Join(badAction, badTerms); err != nil {
			return err
		}
		return answer(w, wire.NewRef(idOf(r)), action.Do(admin, r.Context(), idOf(r)))
	}
}

var errNoReason = invalid("skipping a rollback needs a reason, for whoever reads the history later")

func skipAction(reason string) (bulk.Action, error) {
	if strings.TrimSpace(reason) == "" {
		return bulk.Action{}, errNoReason
	}
	return bulk.SkipRollback(reason), nil
}

func restartAction(step string, count int, force bool) bulk.Action {
	var opts []runtime.RestartOption
	if step != "" {
		opts = append(opts, runtime.FromStep(step, count))
	}
	if force {
		opts = append(opts, runtime.Force())
	}
	return bulk.Restart(opts...)
}

func deleteAction(force bool) bulk.Action {
	if force {
		return bulk.Delete(runtime.Force())
	}
	return bulk.Delete()
}
