package serverless

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/interp"
)

// Router gives CloudEvents to the instances that they are for, on any worker of the store, and starts the definitions
// that begin with them.
type Router struct {
	router       correlate.Router
	log          *slog.Logger
	emptyReplies bool
}

// WithEmptyReplies has a Router answer over HTTP with a status and no body, and log why it refuses an event. A Knative
// broker needs that: it takes any body that is no CloudEvent for a failure, and sends the event again.
func WithEmptyReplies() Option { return setting(func(c *config) { c.emptyReplies = true }) }

// Router returns a router with the store and the codecs of w, which need not be running.
func (d *Definitions) Router(w *runtime.Worker) *Router {
	host := interpreter.HostOf(w)
	return &Router{log: host.Logger, emptyReplies: d.emptyReplies, router: correlate.Router{
		Store: host.Store, Codecs: host.Codecs, Client: w.Client(), Workflows: d.set.Workflows,
		StartInput: interp.Input{Carried: interp.Carried{Triggered: true}},
	}}
}

// Deliver returns the ids of the instances that have the event, once that is durable. It is safe to repeat: an instance
// takes an event once, and an event starts a definition once.
//
// The error wraps runtime.ErrInvalid if the event is malformed, runtime.ErrNotFound if nothing wants it, and
// runtime.ErrRefused if its attributes do not tell which of several instances it is for.
func (r *Router) Deliver(ctx context.Context, e Event) (instances []string, err error) {
	fields, err := e.fields()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", correlate.ErrInvalid, err)
	}
	return r.router.Deliver(ctx, fields)
}

// ServeHTTP delivers the event that is posted to it, in the structured or the binary mode, and answers 202 with
// {"instances": [...]}. It consents to the OPTIONS handshake of CloudEvents webhooks. It does not ask who is calling:
// put your own authentication in front.
func (r *Router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodOptions {
		answerHandshake(w, request)
		return
	}
	instances, status, err := r.receive(w, request)
	if r.emptyReplies {
		if err != nil {
			r.log.Warn("saga: an event was not taken", "status", status, "error", err)
		}
		w.WriteHeader(status)
		return
	}
	var answer any = map[string][]string{"instances": instances}
	if err != nil {
		answer = wire.Failure{Error: wire.NewError(err)}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = wire.Write(w, answer) // a sender that has gone will repeat the event
}

const allowedMethods = http.MethodOptions + ", " + http.MethodPost

// answerHandshake consents at once, to any origin and any rate. So it has no need to call a WebHook-Request-Callback,
// which would be a request to an address of the caller's choice.
func answerHandshake(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Allow", allowedMethods)
	if origin := request.Header.Get("WebHook-Request-Origin"); origin != "" {
		w.Header().Set("WebHook-Allowed-Origin", origin)
		w.Header().Set("WebHook-Allowed-Rate", "*")
	}
	w.WriteHeader(http.StatusOK)
}

func (r *Router) receive(w http.ResponseWriter, request *http.Request) (instances []string, status int, err error) {
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", allowedMethods)
		return nil, http.StatusMethodNotAllowed, fmt.Errorf("%w: send it with POST", correlate.ErrInvalid)
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, history.MaxPayload+1))
	if len(body) > history.MaxPayload {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("%w: the limit for an event is 4 MiB", runtime.ErrTooLarge)
	}
	var e cloudevent.Event
	if err == nil {
		e, err = cloudevent.FromHTTP(request.Context(), request.Header, body)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", correlate.ErrInvalid, err)
	} else if instances, err = r.router.Deliver(request.Context(), e); err == nil {
		return instances, http.StatusAccepted, nil
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return nil, known.status, err
		}
	}
	return nil, http.StatusServiceUnavailable, err
}

// An error can match several; the first counts.
var statuses = []struct {
	err    error
	status int
}{
	{cloudevent.ErrMode, http.StatusUnsupportedMediaType},
	{correlate.ErrInvalid, http.StatusBadRequest},
	{correlate.ErrUnwanted, http.StatusNotFound},
	{correlate.ErrAmbiguous, http.StatusConflict},
	{runtime.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{storage.ErrInboxFull, http.StatusTooManyRequests},
}
