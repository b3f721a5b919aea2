// Package definition is what workers publish about their workflows and themselves, so that a process without the code
// can show them, and check an input or an event before it sends it. Definitions are stored as JSON: add fields, and never rename one.
package definition

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Workflow describes a workflow.
type Workflow struct {
	Name        string        `json:"name"`
	Aliases     []string      `json:"aliases,omitempty"`
	Events      []Event       `json:"events,omitempty"`
	Input       *Shape        `json:"input,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	Parallel    bool          `json:"parallel,omitempty"`
	KeepGoing   bool          `json:"keep_going,omitempty"`
	Concurrency int           `json:"concurrency,omitempty"`
	Pace        time.Duration `json:"pace,omitempty"`
	Handlers    []Handler     `json:"handlers,omitempty"`
	// Steps and Rollbacks are all the names that have a handler, aliases included.
	Steps     []string `json:"steps,omitempty"`
	Rollbacks []string `json:"rollbacks,omitempty"`
	// Dropped is set while unfinished instances may need a handler that an earlier definition had and this one has not.
	Dropped bool `json:"dropped,omitempty"`
}

// Handler describes a step, or a rollback.
type Handler struct {
	Name   string         `json:"name"`
	Undoes string         `json:"undoes,omitempty"` // a step or an event
	Policy history.Policy `json:"policy"`
}

// Worker is what a worker says about itself.
type Worker struct {
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Workflows []string  `json:"workflows"`
}

// Event describes an event that a workflow takes.
type Event struct {
	Name   string `json:"name"`
	GoType string `json:"go_type"`
	Shape  *Shape `json:"shape"`
}

// NewEvent describes the event whose payloads have type t.
func NewEvent(name string, t reflect.Type) Event {
	return Event{Name: name, GoType: goType(t), Shape: ShapeOf(t)}
}

// ShapeOf describes the JSON that decodes into t. It returns nil for no type.
func ShapeOf(t reflect.Type) *Shape {
	if t == nil {
		return nil
	}
	return shapeOf(t, map[reflect.Type]bool{})
}

func goType(t reflect.Type) string {
	if t == nil {
		return ""
	}
	return t.PkgPath() + " " + t.String()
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

// Check says why the workflow cannot take an event. typed reports that the value had the event's own Go type.
func (w *Workflow) Check(name string, value reflect.Type, p history.Payload) (typed bool, err error) {
	var listed []string
	for _, e := range w.Events {
		if listed = append(listed, e.Name); e.Name != name {
			continue
		}
		if e.GoType == goType(value) {
			return true, nil
		}
		if err := e.Shape.Check(p); err != nil {
			return false, fmt.Errorf("the payload is not that of the event %s: %w", name, err)
		}
		return false, nil
	}
	if listed == nil {
		return false, fmt.Errorf("the workflow %s does not list the event %q, or any other; add events=%s to its directive", w.Name, name, name)
	}
	return false, fmt.Errorf("the workflow %s does not list the event %q; it takes %s", w.Name, name, strings.Join(listed, ", "))
}
