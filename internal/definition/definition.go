// Package definition is what workers publish about their workflows and themselves, so that a process without the code
// can show them, and check an input or an event before it sends it. Definitions are stored as JSON: add fields, and never rename one.
package definition

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/shape"
)

// Workflow describes a workflow as the last worker to start with it has it. Events and Input are for programs that read
// format 1; senders go by Variants.
type Workflow struct {
	Name        string        `json:"name"`
	Aliases     []string      `json:"aliases,omitempty"`
	Events      []Event       `json:"events,omitempty"`
	Input       *shape.Shape  `json:"input,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	Parallel    bool          `json:"parallel,omitempty"`
	KeepGoing   bool          `json:"keep_going,omitempty"`
	Concurrency int           `json:"concurrency,omitempty"`
	Pace        time.Duration `json:"pace,omitempty"`
	Pinned      bool          `json:"pinned,omitempty"`
	Handlers    []Handler     `json:"handlers,omitempty"`
	// Compensations are those of an interpreted workflow.
	Compensations []Compensation `json:"compensations,omitempty"`
	// Steps and Rollbacks are all the names that have a handler, aliases included.
	Steps     []string `json:"steps,omitempty"`
	Rollbacks []string `json:"rollbacks,omitempty"`
	// Dropped is set while unfinished instances may need a handler that an earlier definition had and this one has not.
	Dropped bool `json:"dropped,omitempty"`

	// Variants are what all the workers take, which differs between them during a deployment.
	Variants Variants `json:"variants,omitempty"`
}

// Handler describes a step, or a rollback.
type Handler struct {
	Name   string         `json:"name"`
	Undoes string         `json:"undoes,omitempty"` // a step or an event
	Policy history.Policy `json:"policy"`
	Queue  string         `json:"queue,omitempty"`
}

// Compensation names a state, and the state that undoes it.
type Compensation struct {
	State string `json:"state"`
	By    string `json:"by"`
}

// Worker is what a worker says about itself.
type Worker struct {
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Workflows []string  `json:"workflows"`
	// Cut says that not all the workflows fitted. Each one's definition lists the worker all the same.
	Cut     bool   `json:"cut,omitempty"`
	Version string `json:"version,omitempty"`
	// IsClosed says that it has learnt that its version is closed, and claims no more new runs of pinned workflows.
	IsClosed bool `json:"closed,omitempty"`
	// Queues are those that it serves, each with the names of its handlers. A queue has no names if any handler is taken, or if
	// they did not fit.
	Queues map[string][]string `json:"queues,omitempty"`
	// WakeUpAddress is the IP address and the UDP port at which it listens for wake-ups, if it does.
	WakeUpAddress string `json:"wake_up_address,omitempty"`
}

// Encode returns the worker as JSON of at most so many bytes. To fit, it leaves out workflows, which their definitions list too,
// then the names of handlers, and last of all queues.
func (w Worker) Encode(limit int) []byte {
	queues := slices.Sorted(maps.Keys(w.Queues))
	for hasHandlers := true; ; {
		data, _ := json.Marshal(w) // cannot fail: it is plain data
		switch {
		case len(data) <= limit || len(w.Workflows)+len(queues) == 0:
			return data
		case len(w.Workflows) > 0:
			w.Workflows, w.Cut = w.Workflows[:len(w.Workflows)*3/4], true
			continue
		case !hasHandlers:
			queues = queues[:len(queues)*3/4]
		}
		w.Queues, hasHandlers = map[string][]string{}, false
		for _, queue := range queues {
			w.Queues[queue] = nil
		}
	}
}

// Event describes an event that a workflow takes, in the terms of format 1.
type Event struct {
	Name   string       `json:"name"`
	GoType string       `json:"go_type"`
	Shape  *shape.Shape `json:"shape"`
}

// NewEvent describes the event whose payloads have type t.
func NewEvent(name string, t reflect.Type) Event {
	return Event{Name: name, GoType: t.PkgPath() + " " + t.String(), Shape: shape.Of(t).Outline()}
}

// Parse reads a stored definition. It returns nil for no data.
func Parse(data []byte) (*Workflow, error) {
	if data == nil {
		return nil, nil
	}
	var w Workflow
	if err := json.Unmarshal(data, &w); err != nil {
		return nil, fmt.Errorf("the stored definition is damaged: %w", err)
	}
	return &w, nil
}
