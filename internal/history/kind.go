package history

import "fmt"

// Kind says what an event records. The comment on each names the fields that it uses besides Time. A Payload that
// code reads back has a Stamp.
type Kind uint8

// The life of a run.
const (
	WorkflowStarted    Kind = 1  // Name, Key, N (the run, from 1), Payload, Package, Metadata, Due (not before); Instance, Link, Op (the parent)
	RunBegan           Kind = 2  // N (the engine's semantics), Due (the timeout), Package, Flags; written by the first worker
	WorkflowFailing    Kind = 3  // Err, Flags; from here on the function never runs
	WorkflowCompleted  Kind = 4  // Payload
	WorkflowErrored    Kind = 5  // Err
	WorkflowCancelled  Kind = 6  // Err
	WorkflowTerminated Kind = 7  //
	WorkflowContinued  Kind = 8  // the next run's WorkflowStarted follows
	WorkflowStuck      Kind = 9  // Err
	WorkflowRecovered  Kind = 10 //
	WorkflowPaused     Kind = 11 //
	WorkflowResumed    Kind = 12 //
	WorkflowTimedOut   Kind = 13 //
	CancelRequested    Kind = 14 //
	CodeAbandoned      Kind = 15 // Err: why a cancelled function could not run to its end
	WorkflowQueued     Kind = 16 // Due (its turn, if it has one); the workflow's limits apply before it goes on
)

// Steps. All have Op.
const (
	StepStarted      Kind = 20 // Name, Payload, Policy, Undo, UndoPolicy; Key if an earlier run started it
	AttemptErrored   Kind = 21 // Attempt, Err, Due (the next attempt), Flags
	StepCompleted    Kind = 22 // Attempt, Payload
	StepErrored      Kind = 23 // Attempt, Err, Flags
	OpCancelled      Kind = 24 // workflow code no longer waits for this step or child
	AttemptLost      Kind = 25 // Attempt; it may still be running on a worker that no longer has the instance
	AttemptReturned  Kind = 26 // Attempt, Payload if it succeeded; it had been given up
	AttemptAbandoned Kind = 27 // Attempt
	Checkpointed     Kind = 28 // Name (of the value's Go type), Payload, Flags
)

// Rollbacks. Op is the rollback's own number in the first three, and the undone step's in the rest.
const (
	RollbackStarted        Kind = 40 // Ops (in the order of undoing), Err (the cause), Flags
	RollbackCompleted      Kind = 41 //
	RollbackErrored        Kind = 42 // Err
	RollbackStepStarted    Kind = 43 //
	RollbackAttemptErrored Kind = 44 // Attempt, Err, Due
	RollbackStepCompleted  Kind = 45 // Attempt, Payload
	RollbackStepErrored    Kind = 46 // Attempt, Err
	RollbackStepSkipped    Kind = 47 // Err (the reason)
	RollbackRetried        Kind = 48 //
	Committed              Kind = 49 // Ops (the steps that will not be undone); no Op
)

// Timers, events and markers.
const (
	TimerStarted   Kind = 60 // Op, Due
	TimerFired     Kind = 61 // Op
	TimerCancelled Kind = 62 // Op
	EventReceived  Kind = 63 // Name, Payload, Accepted, Due (when it was sent), Flags; a run's events are numbered from 1 in this order
	EventRejected  Kind = 64 // Name, Payload, Err
	EventUnread    Kind = 65 // Name, N (the event)
	WaitStarted    Kind = 66 // Op, Name, Due, Undo, UndoPolicy
	WaitCompleted  Kind = 67 // Op, N (the event)
	WaitTimedOut   Kind = 68 // Op
	WaitCancelled  Kind = 69 // Op
	SideEffect     Kind = 70 // Op, Payload
	Patched        Kind = 71 // Name, Flags
	Published      Kind = 72 // Name, Payload
)

// States, which only an interpreter's workflow code records.
const (
	StateEntered Kind = 75 // Name, Payload, Flags
	StateExited  Kind = 76 // Name, Payload or Err, Flags
)

// Children. Op is the child's number in its parent. As messages, they name the parent's run in Link.
const (
	ChildStarted   Kind = 80 // Name, Package, Instance, Payload, Metadata, Flags
	ChildCreated   Kind = 81 //
	ChildCompleted Kind = 82 // Payload
	ChildErrored   Kind = 83 // Err, Flags
	UndoRequested  Kind = 84 // in the child: N (how often the parent's rollback was retried), Err (the cause)
	ChildUndone    Kind = 85 // only ever a message: N as requested, Err if the rollback failed
)

var kindNames = map[Kind]string{
	WorkflowStarted: "workflow_started", RunBegan: "run_began", WorkflowFailing: "workflow_failing",
	WorkflowCompleted: "workflow_completed", WorkflowErrored: "workflow_errored", WorkflowCancelled: "workflow_cancelled",
	WorkflowTerminated: "workflow_terminated", WorkflowContinued: "workflow_continued", WorkflowStuck: "workflow_stuck",
	WorkflowRecovered: "workflow_recovered", WorkflowPaused: "workflow_paused", WorkflowResumed: "workflow_resumed",
	WorkflowTimedOut: "workflow_timed_out", CancelRequested: "cancel_requested", CodeAbandoned: "code_abandoned",
	WorkflowQueued: "workflow_queued",

	StepStarted: "step_started", AttemptErrored: "attempt_errored", StepCompleted: "step_completed",
	StepErrored: "step_errored", OpCancelled: "op_cancelled", AttemptLost: "attempt_lost",
	AttemptReturned: "attempt_returned", AttemptAbandoned: "attempt_abandoned", Checkpointed: "checkpointed",

	RollbackStarted: "rollback_started", RollbackCompleted: "rollback_completed", RollbackErrored: "rollback_errored",
	RollbackStepStarted: "rollback_step_started", RollbackAttemptErrored: "rollback_attempt_errored",
	RollbackStepCompleted: "rollback_step_completed", RollbackStepErrored: "rollback_step_errored",
	RollbackStepSkipped: "rollback_step_skipped", RollbackRetried: "rollback_retried", Committed: "committed",

	TimerStarted: "timer_started", TimerFired: "timer_fired", TimerCancelled: "timer_cancelled",
	EventReceived: "event_received", EventRejected: "event_rejected", EventUnread: "event_unread",
	WaitStarted: "wait_started", WaitCompleted: "wait_completed", WaitTimedOut: "wait_timed_out",
	WaitCancelled: "wait_cancelled", SideEffect: "side_effect", Patched: "patched", Published: "published",
	StateEntered: "state_entered", StateExited: "state_exited",

	ChildStarted: "child_started", ChildCreated: "child_created", ChildCompleted: "child_completed",
	ChildErrored: "child_errored", UndoRequested: "undo_requested", ChildUndone: "child_undone",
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
