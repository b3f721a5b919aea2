// Package engine decides what an instance does next. Messages, the results of attempts and the time go in. Events to
// record, attempts to run and messages to deliver come out. The package must not know of a clock, a socket or a database:
// its caller tells it the time and does all the I/O, so the same inputs always give the same answers.
//
// The quickest way in is testdata, where each file explains one rule and shows the engine following it.
//
// # Three layers
//
// A [State] is what one run's history says. [Fold] builds it from the events alone, so a client can use it without the
// workflow's code.
//
// A runner executes the workflow's function as coroutines, of which only one runs at a time. The function reaches it
// through [Step], [Sleep], [Wait], [Child], [Scope] and the other functions that take a [Context]. Each such call is a
// command, and each event that code can wait for is an input. The runner hands over the inputs one by one, in the order of
// the history, and what the code does with one input is an activation. A command that the history already has is matched
// against it, which is replay. Any other is new, and is recorded.
//
// A [Machine] joins a state and a runner. It owns retries, timers, children and rollback, which is why a rollback goes
// on after the function has ended, and survives a change to the function.
//
// # Driving a machine
//
// A worker calls [Fold] and [NewMachine], and then goes round this loop:
//
//	m.Receive(msg, now)            // or Returned, TimedOut, Checkpoint, Admit: tell it what has happened
//	out := m.Advance(now, checked) // one turn: it does all that is due
//	write(out.Events, out.Closing) // make the decisions durable
//	actions := m.Stored()          // only now may anything act on them
//	cancel(actions.Interrupts)
//	m.Delivered(deliver(actions.Deliveries), now)
//	for m.Status().Ready {
//		go run(m.Launch())
//	}
//	// Wait for a message, an attempt's result, or the Status's Wake.
//
// Writing before acting is what makes a crash harmless. A step's start, with the name of its rollback, is stored before
// its body runs, so there is no effect that the history does not know how to undo. All else that a machine holds can be
// worked out again from the history, so the next owner starts the same attempts and makes the same deliveries. Both
// therefore happen at least once, and carry keys by which the other side can tell a repeat.
//
// # Words
//
// An op is a step, a timer, a wait, a select, a child, a side effect or a rollback. A run numbers its ops from 1, and an op is open
// until the history has its result. An attempt is one execution of a step's body or of its rollback's handler. An attempt
// is still running if it has timed out, or its worker was lost, and it has not been seen to return. An offer is an attempt
// on a queue, for another worker to take; its news comes as messages, called reports. A plan is one
// rollback, of a scope or of the instance, and an undo is one step's part in it. A fault is why this worker's code
// cannot go on with a run: it makes the run stuck, and never fails the workflow.
//
// # Where things are decided
//
//	the order of work within a turn         turn.go
//	whether and when an attempt is retried  retry.go
//	what counts against a step's deadline   deadline.go
//	which failures the history is spared    polling.go
//	when an attempt starts or is abandoned  attempts.go
//	what an attempt's result means          attempt_result.go
//	when an attempt is put on a queue       offers.go, offer_report.go
//	which version a run belongs to          version.go
//	timers, waits and the timeout           agenda.go
//	whether an event is turned away         intake.go
//	which wait takes which event            matcher.go
//	which case of a select runs             select.go
//	what the caller of a call is told       replies.go
//	who wins a race                         race.go
//	when a published value is recorded      published.go
//	when a rollback starts and ends         rollback.go
//	the order in which steps are undone     rollback_plan.go
//	what a message does                     inbox.go
//	a parent's and a child's side           children.go, parent.go
//	when an event is sent to an instance    sends.go
//	when a run is stuck, and recovers       stuck.go
//	whether a run crashes its workers       suspicion.go, trial.go
//	when a run ends or continues as new     closing.go
//	the phase, and when to wake             status.go
//	whether code matches its history        replay.go
//	what an interpreter's marks change      marks.go
//	orders about a compensation             compensation_order.go, compensation_code.go
//	when a run is warned of its limits      limits.go
//	what has become of each effect          effects.go, visits.go
//	what an ended run has left behind       traces.go
//	how an ended run is undone              undo_order.go, revival.go
//	whether an effect may be taken over     skip_order.go
//	when a paced order takes effect         pace.go
//	what a restart may keep                 restart.go
//	what each event does to the state       state_apply.go
package engine

import "errors"

// Semantics is the version of the rules that this engine gives to new runs. A change that would make an old history
// replay differently must raise it, and keep the old behaviour for runs that recorded a lower one.
//
// In version 2, a Scope is undone if its function returns a continuation that is joined to another error.
const Semantics = 2

// Errors that workflow code can see. Stored errors match them by their text, so the texts never change.
var (
	ErrCancelled       = errors.New("saga: cancelled")
	ErrTerminated      = errors.New("saga: terminated")
	ErrAlreadyExists   = errors.New("saga: instance already exists")
	ErrAttemptTimeout  = errors.New("saga: attempt timed out")
	ErrStepDeadline    = errors.New("saga: out of time")
	ErrWaitTimeout     = errors.New("saga: wait timed out")
	ErrWorkflowTimeout = errors.New("saga: workflow timed out")
)
