// Package history is the stored format: the events that make up an instance's history, the errors inside them, and
// their encoding. It knows nothing of what the events mean to the engine, or of where they are kept.
//
// Numbers and names in this package are on disk. Add to them; never change or reuse one.
package history

import (
	"time"

	"github.com/sagagen/saga/internal/payload"
)

// Event is one fact in a history, or one message in an inbox. Its Kind says which fields it uses.
type Event struct {
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"`

	// Op numbers the steps, timers, waits, children, side effects and rollbacks of one run together, from 1.
	Op      int    `json:"op,omitempty"`
	Name    string `json:"name,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// N is a count or a number whose meaning depends on the kind.
	N     int       `json:"n,omitempty"`
	Flags Flags     `json:"flags,omitempty"`
	Due   time.Time `json:"due,omitzero"`
	Ops   []int     `json:"ops,omitempty"`

	Policy     Policy `json:"policy,omitzero"`
	Undo       string `json:"undo,omitempty"` // the name of the rollback's handler
	UndoPolicy Policy `json:"undo_policy,omitzero"`

	Key      string            `json:"key,omitempty"`      // a run's key
	Instance string            `json:"instance,omitempty"` // another instance: a child, or the parent
	Link     string            `json:"link,omitempty"`     // the key of the parent's run
	Metadata map[string]string `json:"metadata,omitempty"`

	// On WorkflowStarted: the key of the workflow's concurrency limit, and the place in its line.
	Lane     string `json:"lane,omitempty"`
	Priority int    `json:"priority,omitempty"`

	// Package is the digest of a Go package's path. On WorkflowStarted and ChildStarted it is the package whose workflow
	// was meant, if the starter knew. On RunBegan it is that of the code which began the run, if that is another.
	Package string `json:"package,omitempty"`
	// Accepted, on EventReceived, is what its sender checked it against.
	Accepted Acceptance `json:"accepted,omitzero"`

	// These three are what a codec covers. Stamp says what type wrote the payload.
	Payload Payload `json:"payload,omitzero"`
	Stamp   string  `json:"stamp,omitempty"`
	Err     *Error  `json:"error,omitempty"`
}

// Value returns the event's payload with its stamp.
func (e *Event) Value() payload.Value { return payload.Value{JSON: e.Payload, Stamp: e.Stamp} }

// SetValue sets the event's payload and its stamp.
func (e *Event) SetValue(v payload.Value) { e.Payload, e.Stamp = v.JSON, v.Stamp }

// Acceptance says that an event fitted a workflow's definition when it was sent. It is zero if there was no definition.
type Acceptance struct {
	Workflow string `json:"workflow"`
	// Shape is the fingerprint of the one shape that took the event. It is empty if several did, or if the sender's value
	// had that very shape. A type that decodes itself can still refuse what its shape has taken.
	Shape string `json:"shape,omitempty"`
}

// Flags are an event's yes-or-no fields.
type Flags uint

// The flags, with the kinds that use them.
const (
	// Stray, on a failed attempt: its body had not returned. On WorkflowStuck: a lost worker's may not have.
	Stray Flags = 1 << iota
	// OnUndo, on Checkpointed: it is the rollback's, not the step's.
	OnUndo
	// Detached, on ChildStarted: the parent neither waits for the child nor undoes it.
	Detached
	// Parallel, on RunBegan: rollbacks mirror the forward shape.
	Parallel
	// KeepGoing, on RunBegan: a failed handler does not stop the others.
	KeepGoing
	// Scoped, on RollbackStarted: workflow code asked for it, and waits for its end.
	Scoped
	// Retired, on Patched: code that does not ask about the change may pass over it.
	Retired
	// Typed, on an EventReceived that format 1 has sent: the sender's value had the event's Go type.
	Typed
	// Settled, on ChildErrored: the child left nothing to undo.
	Settled
	// ByCancel, on WorkflowFailing: the instance ends cancelled, not errored.
	ByCancel
	// Deferred, on CancelRequested: the rollback waits for the parent's UndoRequested.
	Deferred
	// Marked, on the events of states and of rollbacks: workflow code says so, and the engine does nothing about it.
	Marked
	// Restarted, on WorkflowStarted: an operator began this run.
	Restarted
)

// Has reports whether flag is set.
func (f Flags) Has(flag Flags) bool { return f&flag != 0 }

// If returns f if on is true, and no flags otherwise.
func (f Flags) If(on bool) Flags {
	if on {
		return f
	}
	return 0
}

// Backoff is how the wait between attempts grows.
type Backoff uint8

// The kinds of backoff.
const (
	Exponential Backoff = iota
	Linear
	Constant
)

// Policy says how often and for how long a step or a rollback is tried.
type Policy struct {
	Retries  int           `json:"retries"` // negative for no limit
	Delay    time.Duration `json:"delay"`
	Backoff  Backoff       `json:"backoff"`
	MaxDelay time.Duration `json:"max_delay"`
	Jitter   float64       `json:"jitter"`
	Timeout  time.Duration `json:"timeout"` // zero for none
}

// Ending is how an instance ended, as its history tells it.
type Ending struct {
	Kind     Kind // WorkflowCompleted, WorkflowErrored, WorkflowCancelled or WorkflowTerminated
	Output   payload.Value
	Err      *Error
	Rollback *RollbackReport // nil if the instance was not rolled back
}

// RollbackReport is how an instance's rollback ended.
type RollbackReport struct {
	Failures []UndoReport // in the order in which they failed
	Skipped  []UndoReport
}

// UndoReport names a step that was not undone, with its handler's error or the operator's reason.
type UndoReport struct {
	Step string
	Err  *Error
}
