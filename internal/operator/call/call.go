// Package call makes a call to an instance for the command line and the dashboard, waits for a bounded time, and says which of
// a few outcomes it has had. It must not know about terminals or HTTP.
package call

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/runtime"
)

// sendTimeout bounds the time that the store may take to accept a call. The wait for the reply begins after that.
const sendTimeout = 30 * time.Second

// Outcome is what has become of a call, as far as its caller can tell. Its value is the one in JSON.
type Outcome string

// The outcomes. After the last two, only a repeat with the same id can tell more.
const (
	Replied   Outcome = "replied"
	Failed    Outcome = "failed"     // its function has returned an error, and its steps are undone
	Invalid   Outcome = "invalid"    // the workflow has not seen it
	NotFound  Outcome = "not_found"  // there is no such instance, or no such workflow to start
	Ended     Outcome = "ended"      // the instance has ended without answering
	OverLimit Outcome = "over_limit" // the workflow has not seen it
	Pending   Outcome = "pending"    // it is stored, and had no reply when the wait ended
	Unknown   Outcome = "unknown"    // it may have run, or may yet
)

// Request is one call.
type Request struct {
	Instance, Event string
	// ID makes the call safe to repeat.
	ID      string
	Payload json.RawMessage
	OrStart *Start
	// Wait bounds the wait for the reply.
	Wait time.Duration
}

// NewID returns an id for a call whose caller has none.
func NewID() string { return strings.ToLower(rand.Text()) }

// Start is the instance to start first, if there is none.
type Start struct {
	Workflow string          `json:"workflow"`
	Input    json.RawMessage `json:"input,omitempty"`
}

// Option returns the option for a send or a call. It is nil, and so does nothing, if s is nil.
func (s *Start) Option(ctx context.Context, admin *runtime.Admin) (runtime.SendOption, error) {
	if s == nil {
		return nil, nil //nolint:nilnil // a nil option is a proper one
	}
	return admin.OrStart(ctx, s.Workflow, s.Input)
}

// Result is a request, and what has become of it.
type Result struct {
	Request
	Outcome Outcome
	Reply   json.RawMessage
	Err     error // nil only if the outcome is Replied
}

// MayGoOn reports whether the call may be running, or may yet run.
func (r Result) MayGoOn() bool { return r.Outcome == Pending || r.Outcome == Unknown }

// Make sends the call, and waits for its reply until that has come, r.Wait has passed or ctx has ended.
func Make(ctx context.Context, admin *runtime.Admin, r Request) Result {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	limit := time.AfterFunc(sendTimeout, giveUp)
	defer limit.Stop()

	orStart, err := r.OrStart.Option(ctx, admin)
	if err != nil {
		return r.NotAccepted(err)
	}
	var (
		reply      json.RawMessage
		isAccepted bool
	)
	onAccepted := option.OnAccepted(func() {
		isAccepted = true
		limit.Reset(r.Wait)
	})
	err = admin.Client().Send(ctx, r.Instance, r.Event, r.Payload, runtime.WithID(r.ID), runtime.WithReply(&reply), orStart, onAccepted)
	switch {
	case err == nil:
		return Result{Request: r, Outcome: Replied, Reply: reply}
	case isAccepted:
		return r.withoutReply(ctx, err)
	}
	return r.NotAccepted(err)
}

// NotAccepted returns the result of a call of which the store has not said that it has it.
func (r Request) NotAccepted(err error) Result {
	switch {
	case errors.Is(err, runtime.ErrTooLarge):
		return r.result(OverLimit, err)
	case errors.Is(err, runtime.ErrInvalid), errors.Is(err, runtime.ErrAlreadyExists):
		return r.result(Invalid, err)
	case errors.Is(err, runtime.ErrNotFound):
		return r.result(NotFound, err)
	case errors.Is(err, runtime.ErrFinished):
		return r.result(Ended, err)
	case errors.Is(err, context.Canceled):
		err = errors.New("the database had not confirmed it when the wait ended")
	}
	return r.unknown(err)
}

// withoutReply returns the result of a call that the store has. The errors of the call's function and of the workflow come
// first, since they can wrap any other.
func (r Request) withoutReply(ctx context.Context, err error) Result {
	_, hasFailed := errors.AsType[*runtime.CallError](err)
	_, hasWorkflowFailed := errors.AsType[*runtime.WorkflowError](err)
	switch {
	case hasFailed:
		return r.result(Failed, err)
	case hasWorkflowFailed:
		return r.result(Ended, err)
	case errors.Is(err, runtime.ErrInvalid):
		return r.result(Invalid, err)
	case errors.Is(err, runtime.ErrFinished):
		return r.result(Ended, err)
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return r.result(Pending, fmt.Errorf("the call %s to instance %q is still going on. "+
			"Repeat it with the id %q to wait for its reply; that does not run it again", r.Event, r.Instance, r.ID))
	}
	return r.unknown(err)
}

func (r Request) unknown(cause error) Result {
	return r.result(Unknown, fmt.Errorf("the outcome of the call %s to instance %q is unknown: %w. "+
		"Repeat it with the id %q to find out; that does not run it twice", r.Event, r.Instance, cause, r.ID))
}

func (r Request) result(outcome Outcome, err error) Result {
	return Result{Request: r, Outcome: outcome, Err: err}
}
