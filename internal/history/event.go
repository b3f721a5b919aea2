// Package history is the stored format: the events that make up an instance's history, the errors inside them, and
// their encoding. It says which fields each [Kind] of event has. It must not know what the engine does about an event, or
// where events are kept.
//
// The numbers of kinds and flags, the names of kinds and the JSON tags are all stored. Add to them, and never change or
// reuse one.
package history

import (
	"time"

	"github.com/sagagen/saga/internal/payload"
)

// Event is one fact in a history, or one message in an inbox. Its Kind says which fields it uses.
type Event struct {
	// These two share a word. That keeps an event at 512 bytes, beyond which Go would allocate 576.
	Kind  Kind  `json:"kind"`
	Flags Flags `json:"flags,omitempty"`

	Time time.Time `json:"time"`

	// Op says which operation the event is about. The steps, timers, waits, children, side effects and rollbacks of a run
	// are numbered together, from 1, in the order in which they start.
	Op      int    `json:"op,omitempty"`
	Name    string `json:"name,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// N is a number whose meaning depends on the kind. It is exported only to be encoded: use the constructors and
	// accessors in numbers.go.
	N   int       `json:"n,omitempty"`
	Due time.Time `json:"due,omitzero"`
	Ops []int     `json:"ops,omitempty"`

	Policy     Policy `json:"policy,omitzero"`
	Undo       string `json:"undo,omitempty"` // the name of the rollback's handler
	UndoPolicy Policy `json:"undo_policy,omitzero"`
	// TimeLeft is how much of its policy's Deadline the next attempt has.
	TimeLeft time.Duration `json:"time_left,omitempty"`

	// Queue is where a step's attempts wait for a worker, and Version that of the workers to which a run is pinned.
	Queue   string `json:"queue,omitempty"`
	Version string `json:"version,omitempty"`

	Key      string            `json:"key,omitempty"`      // a run's key, from which its steps' idempotency keys derive
	Instance string            `json:"instance,omitempty"` // another instance: a child, the parent, or the recipient of a send
	Link     string            `json:"link,omitempty"`     // the Key of the parent's run
	Metadata map[string]string `json:"metadata,omitempty"`

	// On WorkflowStarted: the key under which the workflow's concurrency limit counts the instance, and its priority
	// among the instances that await admission. A ChildStarted has the child's key.
	ConcurrencyKey string `json:"lane,omitempty"`
	Priority       int    `json:"priority,omitempty"`
	// Origin, on WorkflowStarted, is the number of the append in which a start last reused the instance's id, or else 0. The
	// runs that continue or restart that one have the same.
	Origin int64 `json:"origin,omitempty"`

	// Package is the digest of a Go package's path, which tells apart two workflows of the same name. On WorkflowStarted
	// and ChildStarted it is the package that the starter meant, if the starter knew. On RunBegan it is the package of
	// the code that began the run, and is set only if that differs from the start's.
	Package string `json:"package,omitempty"`
	// Accepted, on EventReceived, is the definition that the sender checked the event against.
	Accepted Acceptance `json:"accepted,omitzero"`
	// Call, on EventReceived, says that the sender waits for a reply. It is the key of the message, and the reply is stored
	// under it.
	Call string `json:"call,omitempty"`

	// Order is on the events that an operator has asked for, if the operator gave a name, a reason or a pace.
	Order *Order `json:"order,omitempty"`

	// These three hold the user's data. They and an order's reason are the only fields that pass through a codec. Stamp is the
	// fingerprint of the Go type that wrote the payload.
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
	// Shape is the fingerprint of the type in the definition that the event fitted. It is empty if the event fitted
	// several, or if the sender's value had exactly that shape. A type with its own unmarshaler can still refuse an event
	// that fits its shape.
	Shape string `json:"shape,omitempty"`
}

// Flags are an event's yes-or-no fields.
type Flags uint32

// The flags, with the kinds that use them.
const (
	// StillRunning, on AttemptErrored and StepErrored: the attempt timed out, and its body had not returned. On
	// WorkflowStuck: the previous owner was lost, and attempts may still be running there.
	StillRunning Flags = 1 << iota
	// OnUndo, on Checkpointed and the events about offers: it concerns the step's rollback, not the step.
	OnUndo
	// Detached, on ChildStarted and on the child's WorkflowStarted: the parent neither waits for the child nor undoes it.
	Detached
	// Parallel, on RunBegan: steps that overlapped are undone side by side.
	Parallel
	// KeepGoing, on RunBegan: a rollback handler that fails does not keep the others from running. On UndoRequested: the parent
	// goes on if the child cannot be undone, and does not ask again.
	KeepGoing
	// Scoped, on RollbackStarted: the rollback is that of a Scope, and workflow code waits for its end.
	Scoped
	// Retired, on Patched: the old side of the change is gone, so code that no longer asks about it still matches.
	Retired
	// Typed, on an EventReceived that was sent before events had an Acceptance: the sender's value had the event's Go type.
	Typed
	// NothingToUndo, on ChildErrored: the child left nothing to undo. On StepErrored: no worker ever took an attempt from the
	// step's queue. On RollbackStepCompleted: for that reason the handler was not called. On StateExited: the state has begun
	// nothing that could have had an effect.
	NothingToUndo
	// ByCancel, on WorkflowFailing: the instance ends cancelled, not errored.
	ByCancel
	// Deferred, on CancelRequested: the child stops now, but rolls back only when its parent sends UndoRequested.
	Deferred
	// Marked, on the events of states and of rollbacks: the event is a mark, by which an interpreter's workflow code
	// reports what it does by itself. The engine starts nothing because of a mark.
	Marked
	// Restarted, on WorkflowStarted: an operator's restart began this run.
	Restarted
	// Alone, on TrialBegan: no other instance's attempt runs on the worker during the trial.
	Alone
	// ReusesEnded and ReusesFailed, on ChildStarted and on the child's WorkflowStarted: see Event.Reuse.
	ReusesEnded
	ReusesFailed
	// Offered, on AttemptErrored and RollbackAttemptErrored: the next attempt was put on its queue by the same write.
	Offered
	// MayHaveBegun, on AttemptWithdrawn: the attempt may have had an effect.
	MayHaveBegun
	// NoRetry and ExactDelay, on AttemptReported: see Report.
	NoRetry
	ExactDelay
	// Ordered, on RollbackStarted and UndoRequested: the rollback stems from an UndoOrdered, and so reaches a terminated child. On
	// ChildUndone: an operator has had the child undone, and the parent did not ask.
	Ordered
	// WithSkips, on ChildErrored, ChildUndone and a child's RollbackStepCompleted: an operator has taken over one of its effects.
	WithSkips
	// Restored, on the events that end a run: it had ended so before, and an operator has had single steps undone, or a
	// compensation resumed, since.
	Restored
	// WithLeftovers, wherever WithSkips can be: the child has done all that it can by itself, and one of its effects may still stand. On
	// WorkflowStarted: a restart has left effects of an earlier run standing.
	WithLeftovers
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
	// Heartbeat is how long an attempt may be silent, and Deadline how long all attempts and the waits between them may take.
	// Zero is no limit.
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
	Deadline  time.Duration `json:"deadline,omitempty"`
}

func (p *Policy) hasHeartbeatOrDeadline() bool { return p.Heartbeat != 0 || p.Deadline != 0 }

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
