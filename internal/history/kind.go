package history

import "fmt"

// Kind says what an event records. The comment on each kind lists the fields that it uses besides Time, and its flags
// after a plus sign. A name followed by () is an accessor in numbers.go. A Payload that code reads back has a Stamp.
type Kind uint8

// The life of a run.
const (
	// WorkflowStarted is the first event of every run. It has Name, Key, Run(), Payload, Package, Metadata, ConcurrencyKey,
	// Priority, Origin, Due (the run does not begin earlier) and +Restarted, +WithLeftovers. A child's names its parent in Instance, Link and
	// Op, and may have +Detached.
	WorkflowStarted Kind = 1

	RunBegan           Kind = 2  // Semantics(), Due (the workflow's timeout), Package, Version, +Parallel, +KeepGoing; a worker is about to call the function
	WorkflowFailing    Kind = 3  // Err, +ByCancel; the function never runs again, and the rollback follows
	WorkflowCompleted  Kind = 4  // Payload
	WorkflowErrored    Kind = 5  // Err
	WorkflowCancelled  Kind = 6  // Err
	WorkflowTerminated Kind = 7  // as a message from a parent: Link, Op
	WorkflowContinued  Kind = 8  // the next run's WorkflowStarted follows
	WorkflowStuck      Kind = 9  // Err, Op (the step whose handler cannot run, if that is the reason), +StillRunning
	WorkflowRecovered  Kind = 10 //
	WorkflowPaused     Kind = 11 //
	WorkflowResumed    Kind = 12 //
	WorkflowTimedOut   Kind = 13 //
	CancelRequested    Kind = 14 // +Deferred; as a message from a parent: Link, Op
	CodeAbandoned      Kind = 15 // Err (why the function could not run to its end after a cancellation or a timeout)
	WorkflowQueued     Kind = 16 // Due (its reservation under a rate limit, if it has one), ConcurrencyKey (if that changes), RetryRound() (after a restart); the run awaits admission
)

// The search for an instance that crashes its workers.
const (
	WorkersLost Kind = 17 // Losses(), Due (until when the run is held back)
	TrialBegan  Kind = 18 // +Alone; if the worker is lost before TrialEnded, that counts against the run
	TrialEnded  Kind = 19 //
)

// Steps. All have Op.
const (
	StepStarted      Kind = 20 // Name, Payload, Policy, Undo, UndoPolicy, Queue, Key (if a restart kept it from an earlier run), Repeats()
	AttemptErrored   Kind = 21 // Attempt, Err, Due (the next attempt), TimeLeft, +StillRunning, +Offered; see also unrecorded.go
	StepCompleted    Kind = 22 // Attempt, Payload
	StepErrored      Kind = 23 // Attempt, Err, +StillRunning, +NothingToUndo
	OpCancelled      Kind = 24 // CancelledByCode(); workflow code no longer waits for this step or child
	AttemptLost      Kind = 25 // Attempt; it may still be running on a worker that was lost. One on a queue has Queue, Err and +OnUndo too
	AttemptReturned  Kind = 26 // Attempt, OfferRound(), Payload (if it succeeded); it has returned after it timed out or was abandoned
	AttemptAbandoned Kind = 27 // Attempt; the grace period is over, and nothing waits for the attempt any more
	Checkpointed     Kind = 28 // Name (of the value's Go type), Payload, CheckpointSerial(), +OnUndo
)

// Attempts on queues. All have Op, Attempt and +OnUndo.
const (
	AttemptOffered   Kind = 29 // Due (if that is later), Queue (if the op has had none so far)
	AttemptWithdrawn Kind = 30 // +MayHaveBegun; it has come back with no result
	AttemptReported  Kind = 31 // it is only ever a message: see report.go
)

// Moving a pinned run. All have Version.
const (
	MoveRequested Kind = 35 // Key (which tells it from other requests)
	WorkflowMoved Kind = 36 //
	MoveRefused   Kind = 37 // Key (the request's), Err
)

// Rollbacks. Op is the rollback's own number in the first three, and the undone step's in the next five. With +Marked,
// an event of these kinds is a mark, which has only Name, Visit(), Payload and Err.
const (
	RollbackStarted        Kind = 40 // Op, Ops (the steps, in the order of undoing), Err (the cause), +Scoped, +Ordered
	RollbackCompleted      Kind = 41 // Op
	RollbackErrored        Kind = 42 // Op, Err
	RollbackStepStarted    Kind = 43 // Op
	RollbackAttemptErrored Kind = 44 // Op, Attempt, Err, Due (the next attempt), TimeLeft, +Offered
	RollbackStepCompleted  Kind = 45 // Op, Attempt, Payload, +NothingToUndo, +WithSkips, +WithLeftovers
	RollbackStepErrored    Kind = 46 // Op, Attempt, Err
	RollbackStepSkipped    Kind = 47 // Op, or for a state Name and Visit(); Err (the reason), Attempt (if the engine skipped a child, and not an operator)
	RollbackRetried        Kind = 48 //
	Committed              Kind = 49 // Ops (the steps that will not be undone)
)

// Operators' orders. These and the other events that an operator can ask for may have an Order. Key tells a message from others.
const (
	UndoOrdered   Kind = 50 // Op (the one step to undo, or 0 for all); as a message: Key
	EffectSkipped Kind = 51 // Op, or for a state Name and Visit(); Err (the reason); as a message: Key
	OrderRefused  Kind = 52 // Name (the message's kind), Op, Key (the message's), Err
	OrderPaced    Kind = 53 // Due (the run's turn under its order's pace); with no Due, the turn has come
	OrderPassed   Kind = 54 // Name and Visit() for a skip, and neither for a retry; code carries out the order that follows, and a run that has ended is resumed
)

// Timers, events and what workflow code records about itself.
const (
	TimerStarted   Kind = 60 // Op, Due
	TimerFired     Kind = 61 // Op
	TimerCancelled Kind = 62 // Op
	EventReceived  Kind = 63 // Name, Payload, Accepted, Call, Due (when it was sent); as a message: +Typed, and no Due
	EventRejected  Kind = 64 // Name, Payload, Err, EventNumber() (if it had been received); for a damaged message, no Name, and its bytes as the Payload
	EventUnread    Kind = 65 // Name, EventNumber()
	WaitStarted    Kind = 66 // Op, Name, Payload (the key of a keyed wait), Due (the timeout), Undo, UndoPolicy, Key (as in StepStarted)
	WaitCompleted  Kind = 67 // Op, EventNumber(); for a select, also the Name, Undo and UndoPolicy of the case that was chosen
	WaitTimedOut   Kind = 68 // Op
	WaitCancelled  Kind = 69 // Op
	SideEffect     Kind = 70 // Op, Payload
	Patched        Kind = 71 // Name, +Retired
	Published      Kind = 72 // Name, Payload
	SelectStarted  Kind = 73 // Op, Name (those of its events, joined by commas), Due, Key (as in StepStarted); it ends as a wait does
	CallAnswered   Kind = 74 // Op (the select that took the call), Name, and Payload or Err
	MetadataSet    Kind = 77 // Metadata (the keys that have changed)
)

// States, which only an interpreter's workflow code records.
const (
	StateEntered Kind = 75 // Name, Payload, Undo (the state that compensates it), +Marked
	StateExited  Kind = 76 // Name, Payload or Err, Undo (if a compensation would include this visit), +Marked, +NothingToUndo
)

// Children. Op is the child's number in its parent. As messages, these kinds also name the parent's run in Link.
const (
	ChildStarted   Kind = 80 // Op, Name, Package, Instance, Payload, Metadata, ConcurrencyKey, Key (as in StepStarted), Reuse(), +Detached
	ChildCreated   Kind = 81 // Op
	ChildCompleted Kind = 82 // Op, Payload
	ChildErrored   Kind = 83 // Op, Err, +NothingToUndo, +WithSkips, +WithLeftovers
	UndoRequested  Kind = 84 // RetryRound(), Err (the cause), +Ordered, +KeepGoing; it is recorded in the child, without Op and Link
	ChildUndone    Kind = 85 // Op, RetryRound(), Err (if the rollback failed), +WithSkips, +WithLeftovers; it is recorded only with +Ordered
	ChildHeldBack  Kind = 86 // Op, HeldSince(), Due; the child, or one of its descendants, is held back until then
)

// Events that workflow code sends to an instance. All have Op.
const (
	SendStarted   Kind = 90 // Name, Instance, Payload, Err (if the event is not valid, and so is never delivered), Key (as in StepStarted)
	SendCompleted Kind = 91 // the event is in the recipient's inbox
	SendErrored   Kind = 92 // Err
)

var kindNames = map[Kind]string{
	WorkflowStarted: "workflow_started", RunBegan: "run_began", WorkflowFailing: "workflow_failing",
	WorkflowCompleted: "workflow_completed", WorkflowErrored: "workflow_errored", WorkflowCancelled: "workflow_cancelled",
	WorkflowTerminated: "workflow_terminated", WorkflowContinued: "workflow_continued", WorkflowStuck: "workflow_stuck",
	WorkflowRecovered: "workflow_recovered", WorkflowPaused: "workflow_paused", WorkflowResumed: "workflow_resumed",
	WorkflowTimedOut: "workflow_timed_out", CancelRequested: "cancel_requested", CodeAbandoned: "code_abandoned",
	WorkflowQueued: "workflow_queued", WorkersLost: "workers_lost", TrialBegan: "trial_began", TrialEnded: "trial_ended",

	StepStarted: "step_started", AttemptErrored: "attempt_errored", StepCompleted: "step_completed",
	StepErrored: "step_errored", OpCancelled: "op_cancelled", AttemptLost: "attempt_lost",
	AttemptReturned: "attempt_returned", AttemptAbandoned: "attempt_abandoned", Checkpointed: "checkpointed",

	AttemptOffered: "attempt_offered", AttemptWithdrawn: "attempt_withdrawn", AttemptReported: "attempt_reported",
	MoveRequested: "move_requested", WorkflowMoved: "workflow_moved", MoveRefused: "move_refused",

	RollbackStarted: "rollback_started", RollbackCompleted: "rollback_completed", RollbackErrored: "rollback_errored",
	RollbackStepStarted: "rollback_step_started", RollbackAttemptErrored: "rollback_attempt_errored",
	RollbackStepCompleted: "rollback_step_completed", RollbackStepErrored: "rollback_step_errored",
	RollbackStepSkipped: "rollback_step_skipped", RollbackRetried: "rollback_retried", Committed: "committed",

	UndoOrdered: "undo_ordered", EffectSkipped: "effect_skipped", OrderRefused: "order_refused", OrderPaced: "order_paced",
	OrderPassed: "order_passed",

	TimerStarted: "timer_started", TimerFired: "timer_fired", TimerCancelled: "timer_cancelled",
	EventReceived: "event_received", EventRejected: "event_rejected", EventUnread: "event_unread",
	WaitStarted: "wait_started", WaitCompleted: "wait_completed", WaitTimedOut: "wait_timed_out",
	WaitCancelled: "wait_cancelled", SideEffect: "side_effect", Patched: "patched", Published: "published",
	SelectStarted: "select_started", CallAnswered: "call_answered", MetadataSet: "metadata_set",
	StateEntered: "state_entered", StateExited: "state_exited",

	ChildStarted: "child_started", ChildCreated: "child_created", ChildCompleted: "child_completed",
	ChildErrored: "child_errored", UndoRequested: "undo_requested", ChildUndone: "child_undone", ChildHeldBack: "child_held_back",

	SendStarted: "send_started", SendCompleted: "send_completed", SendErrored: "send_errored",
}

func (k Kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return fmt.Sprintf("kind_%d", uint8(k))
}

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(text []byte) error {
	for kind, name := range kindNames {
		if name == string(text) {
			*k = kind
			return nil
		}
	}
	return fmt.Errorf("unknown kind of history event %q", text)
}
