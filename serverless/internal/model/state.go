package model

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/source"
)

// StateType is a state's type, as a definition spells it.
type StateType string

// The types of state.
const (
	Operation StateType = "operation"
	Switch    StateType = "switch"
	Parallel  StateType = "parallel"
	ForEach   StateType = "foreach"
	Inject    StateType = "inject"
	Sleep     StateType = "sleep"
	OnEvents  StateType = "event"
	Callback  StateType = "callback"
)

// State is a state of any type. A timeout of zero is none.
type State struct {
	Name string          `json:"name"`
	Type StateType       `json:"type"`
	At   source.Position `json:"-"`

	Input        *Expr         `json:"input,omitempty"`
	Output       *Expr         `json:"output,omitempty"`
	Timeout      time.Duration `json:"timeout,omitempty"`
	EventTimeout time.Duration `json:"event_timeout,omitempty"`
	OnErrors     []Handler     `json:"on_errors,omitempty"`
	// Exit is the default condition of a switch. It may be nil where a compensation ends.
	Exit *Exit `json:"exit,omitempty"`

	CompensatedBy string `json:"compensated_by,omitempty"`
	Compensates   bool   `json:"compensates,omitempty"`

	// Actions are those of an operation, a foreach or a callback.
	Actions Actions `json:"actions,omitzero"`
	// Triggers are what an event state, a callback or a switch waits for: all their events with AllEvents, or else any.
	Triggers  []Trigger `json:"triggers,omitempty"`
	AllEvents bool      `json:"all_events,omitempty"`

	Conditions []Condition   `json:"conditions,omitempty"`
	Branches   []Branch      `json:"branches,omitempty"`
	AtLeast    int           `json:"at_least,omitempty"` // how many branches must complete
	Loop       *Loop         `json:"loop,omitempty"`
	Data       jq.Value      `json:"data,omitzero"`
	Duration   time.Duration `json:"duration,omitempty"`

	// AtLeastExpr, if it is set, computes the number that takes the place of AtLeast.
	AtLeastExpr *Expr `json:"at_least_expr,omitempty"`
}

// Exits returns every way out of the state.
func (s *State) Exits() []*Exit {
	exits := []*Exit{s.Exit}
	for _, c := range s.Conditions {
		exits = append(exits, c.Exit)
	}
	for _, t := range s.Triggers {
		exits = append(exits, t.Exit)
	}
	for _, h := range s.OnErrors {
		exits = append(exits, h.Exit)
	}
	return slices.DeleteFunc(exits, func(e *Exit) bool { return e == nil })
}

// AllActions returns the state's actions, wherever they are.
func (s *State) AllActions() []*Action {
	all := slices.Clone(s.Actions.List)
	for _, t := range s.Triggers {
		all = append(all, t.Actions.List...)
	}
	for _, b := range s.Branches {
		all = append(all, b.Actions.List...)
	}
	return all
}

// TriggerEvents returns the names of the events of the state's triggers, each once.
func (s *State) TriggerEvents() []string {
	return lists.Unique(lists.FlatMap(s.Triggers, func(t Trigger) []string { return t.Events }))
}

// Exit is a transition, or an end if Next is empty.
type Exit struct {
	Next       string          `json:"next,omitempty"`
	At         source.Position `json:"-"`
	Compensate bool            `json:"compensate,omitempty"`
	Produce    []*Production   `json:"produce,omitempty"`
	Terminate  bool            `json:"terminate,omitempty"`
	ContinueAs *Continuation   `json:"continue_as,omitempty"`
	// ErrorMessage makes an end fail the instance, unless it gives null, false or a blank text.
	ErrorMessage *Template `json:"error_message,omitempty"`
}

// Target names another workflow.
type Target struct {
	Workflow string          `json:"workflow"`
	Version  string          `json:"version,omitempty"`
	At       source.Position `json:"-"`
}

// Continuation is a continueAs.
type Continuation struct {
	Target
	Data    *Template `json:"data,omitempty"`
	Timeout *Timeout  `json:"timeout,omitempty"`
}

// Production is an event to produce.
type Production struct {
	Event      string    `json:"event"`
	Data       *Template `json:"data,omitempty"`
	Attributes *Template `json:"attributes,omitempty"`
}

// Handler is an entry of onErrors.
type Handler struct {
	Errors Errors `json:"errors"`
	Exit   *Exit  `json:"exit"`
	// EventTimeout is set if the state takes this handler when its events do not come in time.
	EventTimeout bool `json:"event_timeout,omitempty"`
}

// EventTimeoutExit returns the exit of the handler for the state's eventTimeout, or nil if it has none.
func (s *State) EventTimeoutExit() *Exit {
	handler, _ := lists.Find(s.OnErrors, func(h Handler) bool { return h.EventTimeout })
	return handler.Exit
}

// Condition is a data condition.
type Condition struct {
	Name string `json:"name,omitempty"`
	If   *Expr  `json:"if"`
	Exit *Exit  `json:"exit"`
}

// Trigger is an entry of onEvents, an event condition, or the event of a callback.
type Trigger struct {
	Events  []string `json:"events"`
	Filter  Filter   `json:"filter,omitzero"`
	Actions Actions  `json:"actions,omitzero"`
	Exit    *Exit    `json:"exit,omitempty"`
}

// Branch is a branch of a parallel state.
type Branch struct {
	Name    string        `json:"name"`
	Actions Actions       `json:"actions"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Loop is what a foreach state iterates over. A Batch of zero is all at once.
type Loop struct {
	Items *Expr  `json:"items"`
	Into  *Expr  `json:"into,omitempty"` // gives a path
	Param string `json:"param"`
	Batch int    `json:"batch,omitempty"`
}
