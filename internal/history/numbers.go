package history

import (
	"time"

	"github.com/sagagen/saga/internal/payload"
)

// Several kinds of event keep a number in Event.N, each with a meaning of its own. Only this file, report.go and
// unrecorded.go know which: other packages build those kinds with their constructors, and read the number with their accessors.

// NewWorkflowStarted returns the start of an instance's first run. The caller adds the time, the key and the input.
func NewWorkflowStarted(workflow string) Event {
	return Event{Kind: WorkflowStarted, Name: workflow, N: 1}
}

// NextRun returns, for a WorkflowStarted, the start of the following run. That run has its own key and is due at once.
func (e *Event) NextRun(key string, now time.Time) Event {
	next := *e
	next.N, next.Key, next.Time, next.Due = e.N+1, key, now, time.Time{}
	next.Order = nil
	return next
}

// ReuseAfter makes a WorkflowStarted the start of the run that follows last's, and is stored in the append with the given number.
func (e *Event) ReuseAfter(last *Event, seq int64) { e.N, e.Origin = last.N+1, seq }

// Run returns, for a WorkflowStarted, which of its instance's runs it starts, counting from 1.
func (e *Event) Run() int { return e.N }

// NewRunBegan returns the event that fixes the rules of a run: the engine's version, and the flags Parallel and KeepGoing.
func NewRunBegan(semantics int, flags Flags) Event {
	return Event{Kind: RunBegan, N: semantics, Flags: flags}
}

// Semantics returns, for a RunBegan, the version of the engine's rules that the run follows.
func (e *Event) Semantics() int { return e.N }

// NewWorkersLost returns the event which holds a run back until the given time, after so many losses in a row.
func NewWorkersLost(losses int, heldUntil time.Time) Event {
	return Event{Kind: WorkersLost, N: losses, Due: heldUntil}
}

// Losses returns, for a WorkersLost, how many workers in a row were lost while they had the instance.
func (e *Event) Losses() int { return e.N }

// NewChildHeldBack returns a child's report that it cannot go on between the two times, because its workers were lost.
func NewChildHeldBack(since, until time.Time) Event {
	return Event{Kind: ChildHeldBack, N: int(until.Sub(since).Milliseconds()), Due: until}
}

// HeldSince returns, for a ChildHeldBack, when the child made its report.
func (e *Event) HeldSince() time.Time { return e.Due.Add(-time.Duration(e.N) * time.Millisecond) }

// NewWaitCompleted returns the event by which a wait takes the EventReceived that has the given number.
func NewWaitCompleted(op, number int) Event { return Event{Kind: WaitCompleted, Op: op, N: number} }

// NewEventUnread returns the event which says that no wait will take the EventReceived that has the given number.
func NewEventUnread(name string, number int, now time.Time) Event {
	return Event{Kind: EventUnread, Time: now, Name: name, N: number}
}

// NewEventRejected returns the event which turns away the EventReceived that has the given number, or with 0 one that has
// just come.
func NewEventRejected(received *Event, number int, reason *Error) Event {
	return Event{Kind: EventRejected, Name: received.Name, Payload: received.Payload, N: number, Err: reason}
}

// EventNumber returns, for a WaitCompleted, an EventUnread or an EventRejected, which of the run's EventReceived it means,
// counting from 1.
func (e *Event) EventNumber() int { return e.N }

// NewOpCancelled returns the event which says that workflow code no longer waits for a step or a child.
func NewOpCancelled(op int, byCode bool) Event {
	if byCode {
		return Event{Kind: OpCancelled, Op: op, N: 1}
	}
	return Event{Kind: OpCancelled, Op: op}
}

// CancelledByCode reports, for an OpCancelled, whether workflow code cancelled the op and went on. Otherwise the op was
// cancelled because its workflow or its scope is ending, and a rollback may be about to reach it.
func (e *Event) CancelledByCode() bool { return e.N == 1 }

// NewUndoRequested returns a parent's request that its child roll back. cause is why the parent does.
func NewUndoRequested(round int, cause *Error) Event {
	return Event{Kind: UndoRequested, N: round, Err: cause}
}

// NewChildUndone returns a child's answer to the request of the given round. err is nil if its steps are all undone.
func NewChildUndone(round int, err *Error) Event { return Event{Kind: ChildUndone, N: round, Err: err} }

// NewRestartQueued returns the event that follows what a restart from a step has kept.
func NewRestartQueued(round int, now time.Time) Event {
	return Event{Kind: WorkflowQueued, N: round, Time: now}
}

// RetryRound returns, for an UndoRequested or a ChildUndone, how often the parent's rollback had been retried when the
// parent made the request. For the WorkflowQueued of a restart it is the round from which the new run counts on.
func (e *Event) RetryRound() int { return e.N }

// NewAttemptReturned returns the event which says that an attempt on a queue has returned after its offer had ended.
func NewAttemptReturned(id OfferID, output payload.Value) Event {
	return Event{Kind: AttemptReturned, Op: id.Op, Attempt: id.Attempt, N: id.Round, Payload: output.JSON, Stamp: output.Stamp}
}

// OfferRound returns, for an AttemptReturned, the Round of its offer, or 0 if the attempt was on no queue.
func (e *Event) OfferRound() int { return e.N }

// NewStateSkipped returns the EffectSkipped for the nth visit to a state.
func NewStateSkipped(state string, visit int) Event {
	return Event{Kind: EffectSkipped, Name: state, N: visit}
}

// NewOrderPassed returns the event by which code hears that a visit to a state is skipped, or with no state of a retry.
func NewOrderPassed(state string, visit int) Event {
	return Event{Kind: OrderPassed, Name: state, N: visit}
}

// NewVisitMark returns a mark about the compensation of a visit to a state.
func NewVisitMark(kind Kind, state string, visit int) Event {
	return Event{Kind: kind, Name: state, N: visit, Flags: Marked}
}

// Visit returns, for an event about the compensation of a state, which visit to that state it means, counting from 1. It is 0 in
// the marks of format 1.
func (e *Event) Visit() int { return e.N }

// SetRepeats gives a StepStarted the idempotency key of an earlier step of its run.
func (e *Event) SetRepeats(op int) { e.N = op }

// Repeats returns, for a StepStarted, the step whose idempotency key it has, or 0 if it has its own.
func (e *Event) Repeats() int { return e.N }

// NewCheckpointed returns the event that records an attempt's progress. serial is the Report's, or 0 if the attempt is on no queue.
func NewCheckpointed(op int, undo bool, goType string, value payload.Value, serial int) Event {
	return Event{Kind: Checkpointed, Op: op, Name: goType, Payload: value.JSON, Stamp: value.Stamp, N: serial, Flags: OnUndo.If(undo)}
}

// CheckpointSerial returns, for a Checkpointed, the Serial of its report, or 0.
func (e *Event) CheckpointSerial() int { return e.N }
