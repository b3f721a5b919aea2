package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/remote/broker"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/runtime"
)

const (
	defaultClaimSeconds = 20
	// maxSeconds is ten years, which a time.Duration holds with room to spare.
	maxSeconds = 10 * 365 * 24 * 60 * 60
)

// workerRoutes are those by which a program serves queues. Like apiRoutes, they are promised to other programs.
func workerRoutes() []route {
	post := func(name string, serve handler, parameters ...string) route {
		return route{method: http.MethodPost, path: apiRoot + "/attempt/" + name, serve: serve, parameters: parameters, isForWorkers: true}
	}
	return []route{
		post("claim", (*server).postClaim, "wait_seconds"),
		post("heartbeat", postAboutAttempt[heartbeatRequest]),
		post("complete", postAboutAttempt[completeRequest]),
		post("fail", postAboutAttempt[failRequest]),
		post("release", postAboutAttempt[releaseRequest]),
	}
}

// backed is the Client of an Admin, by which the dashboard reaches the store's queues and sessions.
type backed interface {
	Backend() (*hub.Hub, []history.Codec)
}

func newBroker(admin *runtime.Admin) *broker.Broker {
	return broker.New(admin.Client().(backed).Backend())
}

type claimRequest struct {
	ClaimID      string   `json:"claim_id"`
	Queues       []string `json:"queues"`
	Handlers     []string `json:"handlers"`
	Version      string   `json:"version"`
	Worker       string   `json:"worker"`
	LeaseSeconds *float64 `json:"lease_seconds"`
}

func (s *server) postClaim(w http.ResponseWriter, r *http.Request) error {
	var body claimRequest
	wait, badWait := parseNumber(r.URL.Query(), "wait_seconds", defaultClaimSeconds, 0, maxWaitSeconds)
	if err := errors.Join(badWait, readJSON(r, &body)); err != nil {
		return err
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	claim := broker.Claim{
		ID: body.ClaimID, Lease: broker.DefaultLease, Wait: time.Duration(wait) * time.Second,
		Worker: broker.Worker{Name: cmp.Or(body.Worker, address, "unnamed"), Version: body.Version, Queues: body.Queues, Handlers: body.Handlers},
	}
	if body.LeaseSeconds != nil {
		claim.Lease = inSeconds(*body.LeaseSeconds)
	}
	attempt, err := s.broker().Claim(r.Context(), s.callerOf(r), claim)
	return answer(w, wire.NewClaim(attempt), fromBroker(err))
}

func inSeconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), maxSeconds) * float64(time.Second))
}

func fromBroker(err error) error {
	if errors.Is(err, broker.ErrForbidden) {
		return refusal(http.StatusForbidden, "%v", err)
	}
	return err
}

// attemptRequest is the body of a call about an attempt that a worker has claimed.
type attemptRequest interface {
	send(context.Context, *broker.Broker, broker.Caller) (broker.Answer, error)
}

func postAboutAttempt[Request attemptRequest](s *server, w http.ResponseWriter, r *http.Request) error {
	var request Request
	if err := readJSON(r, &request); err != nil {
		return err
	}
	got, err := request.send(r.Context(), s.broker(), s.callerOf(r))
	switch {
	case err != nil:
		return fromBroker(err)
	case got.Outcome != broker.Accepted:
		return writeJSON(w, http.StatusConflict, wire.NewAttemptStatus(got))
	}
	return writeJSON(w, http.StatusOK, wire.NewAttemptStatus(got))
}

type heartbeatRequest struct {
	Ticket     string          `json:"ticket"`
	Checkpoint json.RawMessage `json:"checkpoint"`
}

func (r heartbeatRequest) send(ctx context.Context, b *broker.Broker, c broker.Caller) (broker.Answer, error) {
	if string(r.Checkpoint) == "null" { // many encoders write that for a field which is not set, and it must not wipe out progress
		r.Checkpoint = nil
	}
	return b.Heartbeat(ctx, c, r.Ticket, r.Checkpoint)
}

type completeRequest struct {
	Ticket string          `json:"ticket"`
	Result json.RawMessage `json:"result"`
}

func (r completeRequest) send(ctx context.Context, b *broker.Broker, c broker.Caller) (broker.Answer, error) {
	return b.Complete(ctx, c, r.Ticket, r.Result)
}

type failRequest struct {
	Ticket            string   `json:"ticket"`
	Message           string   `json:"message"`
	Type              string   `json:"type"`
	NonRetryable      bool     `json:"non_retryable"`
	RetryAfterSeconds *float64 `json:"retry_after_seconds"`
}

func (r failRequest) send(ctx context.Context, b *broker.Broker, c broker.Caller) (broker.Answer, error) {
	failure := broker.Failure{Err: &runtime.RemoteError{Type: r.Type, Message: r.Message}, IsFinal: r.NonRetryable}
	switch after := r.RetryAfterSeconds; {
	case strings.TrimSpace(r.Type+r.Message) == "":
		return broker.Answer{}, invalid("a failure needs a message or a type, for whoever reads the history later")
	case len(r.Type) > history.MaxName:
		return broker.Answer{}, invalid("type has %d bytes, and the limit is %d", len(r.Type), history.MaxName)
	case after == nil:
	case *after < 0 || *after > maxSeconds:
		return broker.Answer{}, invalid("retry_after_seconds must be from 0 to %d", maxSeconds)
	default:
		failure.RetryAfter = new(inSeconds(*after))
	}
	return b.Fail(ctx, c, r.Ticket, failure)
}

type releaseRequest struct {
	Ticket   string `json:"ticket"`
	NotBegun bool   `json:"not_begun"`
	Unfit    string `json:"unfit"`
}

func (r releaseRequest) send(ctx context.Context, b *broker.Broker, c broker.Caller) (broker.Answer, error) {
	if r.Unfit != "" {
		return b.Reject(ctx, c, r.Ticket, r.Unfit)
	}
	return b.Release(ctx, c, r.Ticket, !r.NotBegun)
}
