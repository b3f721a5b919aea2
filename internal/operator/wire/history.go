package wire

import (
	"encoding/json"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// HistoryEvent is a runtime.HistoryEvent, without the id, workflow and metadata that all of an instance's events share.
type HistoryEvent struct {
	Kind            runtime.EventKind `json:"kind"`
	Time            time.Time         `json:"time"`
	Run             int               `json:"run"`
	Call            int               `json:"call,omitempty"`
	Began           time.Time         `json:"began,omitzero"`
	Step            string            `json:"step,omitempty"`
	Count           int               `json:"count,omitempty"`
	Attempt         int               `json:"attempt,omitempty"`
	Steps           []string          `json:"steps,omitempty"`
	StepCalls       []int             `json:"step_calls,omitempty"`
	Name            string            `json:"name,omitempty"`
	Child           string            `json:"child,omitempty"`
	ChildBase64     string            `json:"child_base64,omitempty"`
	Recipient       string            `json:"recipient,omitempty"`
	RecipientBase64 string            `json:"recipient_base64,omitempty"`
	IsCall          bool              `json:"is_call,omitempty"`
	Queue           string            `json:"queue,omitempty"`
	IsRollback      bool              `json:"is_rollback,omitempty"`
	Version         string            `json:"version,omitempty"`
	By              string            `json:"by,omitempty"`
	Reason          string            `json:"reason,omitempty"`
	IsRestored      bool              `json:"is_restored,omitempty"`
	Due             time.Time         `json:"due,omitzero"`
	Payload         json.RawMessage   `json:"payload,omitempty"`
	Error           *Error            `json:"error,omitempty"`
}

// NewHistoryEvent converts an event.
func NewHistoryEvent(e runtime.HistoryEvent) HistoryEvent {
	return HistoryEvent{
		Kind: e.Kind, Time: e.Time.UTC(), Run: e.Run, Call: e.Call, Began: e.Began.UTC(), Step: e.Step, Count: e.Count,
		Attempt: e.Attempt, Steps: e.Steps, StepCalls: e.StepCalls, Name: e.Name, Child: e.Child, ChildBase64: exact(e.Child),
		Recipient: e.Recipient, RecipientBase64: exact(e.Recipient), IsCall: e.IsCall, Due: e.Due.UTC(),
		Queue: e.Queue, IsRollback: e.IsRollback, Version: e.Version, Payload: e.Payload, Error: NewError(e.Err),
		By: e.By, Reason: e.Reason, IsRestored: e.IsRestored,
	}
}

// History is the answer to a request for a history.
type History struct {
	Events []HistoryEvent `json:"events"`
}

// NewHistory converts a history.
func NewHistory(events []runtime.HistoryEvent) History {
	return History{lists.Map(events, NewHistoryEvent)}
}
