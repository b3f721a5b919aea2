package runtime

import (
	"encoding/json"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// EventKind says what a history event records. Later versions may add kinds.
type EventKind string

// The life of a run.
const (
	WorkflowStarted    EventKind = "workflow_started"
	WorkflowCompleted  EventKind = "workflow_completed"
	WorkflowErrored    EventKind = "workflow_errored"
	WorkflowCancelled  EventKind = "workflow_cancelled"
	WorkflowTerminated EventKind = "workflow_terminated"
	WorkflowContinued  EventKind = "workflow_continued"
	WorkflowStuck      EventKind = "workflow_stuck"
	WorkflowRecovered  EventKind = "workflow_recovered" // it is no longer stuck
	WorkflowPaused     EventKind = "workflow_paused"
	WorkflowResumed    EventKind = "workflow_resumed"
	WorkflowTimedOut   EventKind = "workflow_timed_out"
	CancelRequested    EventKind = "cancel_requested"
	UndoRequested      EventKind = "undo_requested" // by the parent
	CodeAbandoned      EventKind = "code_abandoned" // the cancelled function could not run to its end
)

// Steps.
const (
	StepStarted      EventKind = "step_started"
	AttemptErrored   EventKind = "attempt_errored" // another attempt follows
	StepCompleted    EventKind = "step_completed"
	StepErrored      EventKind = "step_errored"
	AttemptReturned  EventKind = "attempt_returned"  // with an output, after it had been given up
	AttemptAbandoned EventKind = "attempt_abandoned" // it was still out after the grace period
	Checkpointed     EventKind = "checkpointed"
)

// Attempts on queues.
const (
	AttemptOffered   EventKind = "attempt_offered"   // it is on its queue; a retry is put there with no such event
	AttemptWithdrawn EventKind = "attempt_withdrawn" // it has come back with no result, and has used up no retry
	AttemptLost      EventKind = "attempt_lost"      // its worker was lost, and it runs again under the same number
	// RollbackStepUnneeded takes the place of a step's rollback if no worker ever took the step from its queue.
	RollbackStepUnneeded EventKind = "rollback_step_unneeded"
)

// Moving a pinned run to another version.
const (
	MoveRequested EventKind = "move_requested"
	WorkflowMoved EventKind = "workflow_moved"
	MoveRefused   EventKind = "move_refused" // that version's code cannot go on with the run
)

// Operators' orders about an instance that has ended.
const (
	UndoOrdered        EventKind = "undo_ordered"   // it has a Step if it is about one alone
	EffectSkipRecorded EventKind = "effect_skipped" // Err is the reason
	OrderRefused       EventKind = "order_refused"  // Name is the order's kind, and Err says why a worker has not carried it out
	OrderPaced         EventKind = "order_paced"    // the order before it takes effect at Due
	ChildUndone        EventKind = "child_undone"   // an operator has had the child undone by itself
)

// Rollbacks.
const (
	RollbackStarted        EventKind = "rollback_started"
	RollbackStepStarted    EventKind = "rollback_step_started"
	RollbackAttemptErrored EventKind = "rollback_attempt_errored"
	RollbackStepCompleted  EventKind = "rollback_step_completed"
	RollbackStepErrored    EventKind = "rollback_step_errored"
	RollbackStepSkipped    EventKind = "rollback_step_skipped"
	RollbackRetried        EventKind = "rollback_retried"
	RollbackCompleted      EventKind = "rollback_completed"
	RollbackErrored        EventKind = "rollback_errored"
	Committed              EventKind = "committed"
)

// Timers, events, children and markers.
const (
	TimerStarted       EventKind = "timer_started"
	TimerFired         EventKind = "timer_fired"
	TimerCancelled     EventKind = "timer_cancelled"
	EventReceived      EventKind = "event_received"
	EventRejected      EventKind = "event_rejected" // it did not decode or was not valid, or the message was damaged
	EventUnread        EventKind = "event_unread"   // the instance ended without waiting for it
	WaitStarted        EventKind = "wait_started"
	WaitCompleted      EventKind = "wait_completed"
	WaitTimedOut       EventKind = "wait_timed_out"
	WaitCancelled      EventKind = "wait_cancelled"
	SelectStarted      EventKind = "select_started" // it ends as a wait does
	CallAnswered       EventKind = "call_answered"
	ChildStarted       EventKind = "child_started"
	ChildCompleted     EventKind = "child_completed"
	ChildErrored       EventKind = "child_errored"
	SideEffectRecorded EventKind = "side_effect"
	PatchRecorded      EventKind = "patched"
	ValuePublished     EventKind = "published"
	MetadataSet        EventKind = "metadata_set"
	StateEntered       EventKind = "state_entered" // of a Serverless Workflow definition
	StateExited        EventKind = "state_exited"
)

// Events that the workflow sends to an instance.
const (
	SendStarted   EventKind = "send_started"
	SendCompleted EventKind = "send_completed" // the event is in the recipient's inbox
	SendErrored   EventKind = "send_errored"
)

// HistoryEvent is one fact in an instance's history.
type HistoryEvent struct {
	Kind                 EventKind
	Time                 time.Time
	InstanceID, Workflow string
	Run                  int
	Metadata             map[string]string // the instance's; do not change it

	// Call numbers a run's steps, timers, waits, children and rollbacks together, from 1. All events about one of them
	// have its number, those of a step's rollback too. Began is when that call was made, or with no Call when the run started.
	Call  int
	Began time.Time
	// Step is the durable name of the step, the awaited or sent event, the child workflow or the state. In the events of a
	// rollback it is the forward step's. Count says which call of that name it is, from 1. A select has the names of all
	// its events, joined by commas, until it has taken one.
	Step    string
	Count   int
	Attempt int
	// Steps are those that a rollback will undo, in that order, or that a commit keeps. StepCalls has the Call of each,
	// unless they are states.
	Steps     []string
	StepCalls []int
	// Name is that of an event from outside, a patch or a published value, or of the rollback's handler in the events of
	// a rollback, in the start of a step or a wait, and where a select takes an event.
	Name  string
	Child string // the child's id
	// Recipient is the id of the instance to which an event is sent.
	Recipient string
	// IsCall says that the sender of the event that was received, or that a select has taken, is owed a reply.
	IsCall bool

	// Queue is that of a step whose attempts go to other workers. IsRollback says that an event about an attempt on a queue, or
	// a checkpoint, is that of the step's rollback.
	Queue      string
	IsRollback bool
	// Version is the one to which the run is moved, or is asked to be.
	Version string

	// By and Reason say who has asked for the event and why, if that was through Admin.As.
	By, Reason string
	// IsRestored says that the instance had ended so before, and that an operator has had single steps undone, or a compensation
	// resumed, since.
	IsRestored bool

	// Due is when the next attempt, the timer or the wait's timeout is due.
	Due time.Time
	// Payload is the input, output or value. A step's input is an array of its parameters. A wait's input is its key, if it
	// has one, and a select's output is the event that it has taken. Do not change it.
	Payload json.RawMessage
	Err     error
}

// newHistoryEvent returns false for the engine's own bookkeeping.
func newHistoryEvent(id string, state *engine.State, e *history.Event) (HistoryEvent, bool) {
	out := HistoryEvent{
		Kind: EventKind(e.Kind.String()), Time: e.Time, InstanceID: id, Workflow: state.Start.Name,
		Run: state.Start.Run(), Metadata: state.Metadata(), Began: state.Start.Time,
		Attempt: e.Attempt, Due: e.Due, Payload: e.Payload, Err: e.Err.AsError(), Version: e.Version, IsRollback: e.Flags.Has(history.OnUndo),
	}
	if out.IsRestored = e.Flags.Has(history.Restored); e.Order != nil {
		out.By, out.Reason = e.Order.By, e.Order.Reason
	}
	if engine.IsMark(e) {
		if out.Step, out.Count = e.Name, e.Visit(); e.Kind == history.RollbackStarted {
			_ = history.Unmarshal(e.Payload, &out.Steps) // without the codec there are none
			out.Payload = nil
		}
		return out, true
	}
	switch e.Kind {
	case history.RunBegan, history.WorkflowQueued, history.WorkflowFailing, history.OpCancelled, history.ChildCreated,
		history.WorkersLost, history.TrialBegan, history.TrialEnded, history.ChildHeldBack, history.OrderPassed:
		return out, false
	case history.OrderPaced:
		return out, !e.Due.IsZero()
	case history.OrderRefused:
		out.Name = e.Name
	case history.EffectSkipped, history.RollbackStepSkipped:
		out.Step, out.Count = e.Name, e.Visit()
	case history.AttemptLost:
		if e.Queue == "" {
			return out, false
		}
	case history.RollbackStepCompleted:
		if e.Flags.Has(history.NothingToUndo) {
			out.Kind = RollbackStepUnneeded
		}
	case history.WorkflowStarted: // its Op is the parent's
		return out, true
	case history.EventReceived, history.EventRejected, history.EventUnread, history.Patched, history.Published:
		out.Name, out.Due, out.IsCall = e.Name, time.Time{}, e.Call != ""
	case history.WaitCompleted:
		if isSelect := e.Name != ""; isSelect {
			taken := state.TakenBy(e.Op)
			out.Name, out.Payload, out.IsCall = e.Undo, taken.Payload, taken.Call != ""
		}
	case history.MetadataSet:
		out.Payload, _ = json.Marshal(e.Metadata) // strings always encode
	case history.SelectStarted: // its op goes by another name once it has taken an event
		out.Call, out.Began, out.Step = e.Op, e.Time, e.Name
		return out, true
	}
	if start, count := state.Subject(e.Op); start != nil {
		out.Call, out.Began, out.Step, out.Count, out.Child = e.Op, start.Time, start.Name, count, start.Instance
		if out.Queue = state.QueueOf(e.Op); start.Kind == history.SendStarted {
			out.Child, out.Recipient = "", start.Instance
		}
		if e.Kind == start.Kind || out.IsRollback && e.Kind != history.Checkpointed || e.Kind >= history.RollbackStepStarted && e.Kind <= history.RollbackStepSkipped {
			out.Name = start.Undo
		}
	}
	for _, op := range e.Ops {
		if start, _ := state.Subject(op); start != nil {
			out.Steps, out.StepCalls = append(out.Steps, start.Name), append(out.StepCalls, op)
		}
	}
	return out, e.Kind != history.AttemptReturned || e.Payload != nil
}
