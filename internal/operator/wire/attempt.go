package wire

import (
	"encoding/json"
	"errors"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/remote/broker"
	"github.com/sagagen/saga/runtime"
)

// Claim is the answer to a worker that asks for an attempt.
type Claim struct {
	Attempt *Attempt `json:"attempt,omitempty"` // nil if none has come in time
}

// Attempt is an attempt as a worker in another language gets it.
type Attempt struct {
	Ticket         string            `json:"ticket"`
	Instance       Ref               `json:"instance"`
	Workflow       string            `json:"workflow"`
	Queue          string            `json:"queue"`
	Name           string            `json:"name"`
	Count          int               `json:"count"`
	Attempt        int               `json:"attempt"`
	IdempotencyKey string            `json:"idempotency_key"`
	Metadata       map[string]string `json:"metadata,omitempty"`

	// Args has all the step's parameters in order, and Params those that have names.
	Args       []json.RawMessage          `json:"args"`
	Params     map[string]json.RawMessage `json:"params"`
	Checkpoint json.RawMessage            `json:"checkpoint,omitempty"`
	Undoes     *UndoneStep                `json:"undoes,omitempty"`

	TimeoutSeconds   float64 `json:"timeout_seconds,omitempty"`
	LeaseSeconds     float64 `json:"lease_seconds"`
	HeartbeatSeconds float64 `json:"heartbeat_seconds"`
	Stop             bool    `json:"stop,omitempty"`
}

// UndoneStep is what a rollback is told of its step.
type UndoneStep struct {
	Name           string          `json:"name"`
	Attempt        int             `json:"attempt"`
	IdempotencyKey string          `json:"idempotency_key"`
	Output         json.RawMessage `json:"output,omitempty"`
	Error          *AttemptError   `json:"error,omitempty"`
	Cause          *AttemptError   `json:"cause,omitempty"`
}

// AttemptError is an Error with the type that a worker has given it, if one has.
type AttemptError struct {
	Error
	Type string `json:"type,omitempty"`
}

// NewClaim takes nil for no attempt.
func NewClaim(a *broker.Attempt) Claim {
	if a == nil {
		return Claim{}
	}
	out := &Attempt{
		Ticket: a.Ticket, Instance: NewRef(a.Instance), Workflow: a.Workflow, Queue: a.Queue, Name: a.Handler, Count: a.Count, Attempt: a.Number,
		IdempotencyKey: a.Key, Metadata: a.Metadata, Args: []json.RawMessage{}, Params: map[string]json.RawMessage{}, Checkpoint: a.Checkpoint.JSON,
		TimeoutSeconds: a.TimeLeft.Seconds(), LeaseSeconds: a.Lease.Seconds(), HeartbeatSeconds: a.Beat.Seconds(), Stop: a.MustStop,
	}
	for _, arg := range a.Args {
		if out.Args = append(out.Args, arg.JSON); arg.Name != "" {
			out.Params[arg.Name] = arg.JSON
		}
	}
	if f := &a.Forward; a.Undo {
		out.Undoes = &UndoneStep{Name: f.Name, Attempt: f.Attempt, IdempotencyKey: f.Key, Error: newAttemptError(f.Err), Cause: newAttemptError(a.Cause)}
		if !f.Output.IsAbsent() {
			out.Undoes.Output = f.Output.JSON
		}
	}
	return Claim{out}
}

func newAttemptError(err *history.Error) *AttemptError {
	if err == nil {
		return nil
	}
	out := &AttemptError{Error: *NewError(err)}
	if remote, ok := errors.AsType[*runtime.RemoteError](err); ok {
		out.Type = remote.Type
	}
	return out
}

// AttemptStatus is the answer to a worker's call about its attempt.
type AttemptStatus struct {
	Outcome broker.Outcome `json:"outcome"`
	Stop    bool           `json:"stop,omitempty"`
	Error   *Error         `json:"error,omitempty"`
}

// NewAttemptStatus gives an error to every outcome but accepted.
func NewAttemptStatus(a broker.Answer) AttemptStatus {
	const lost = "the attempt is no longer this worker's: its lease or its time has run out, it was dropped, or it has ended with another report"
	status := AttemptStatus{Outcome: a.Outcome, Stop: a.MustStop}
	switch a.Outcome {
	case broker.Late:
		status.Error = &Error{CodeRefused, lost + "; the workflow does not get this result, but the step's rollback may, if it has no other"}
	case broker.Lost:
		status.Error = &Error{CodeRefused, lost}
	}
	return status
}
