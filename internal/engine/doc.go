// Package engine decides what an instance does next. Events go in; events to record, attempts to run and messages to
// deliver come out. It must not know of a clock, a socket or a database: its caller tells it the time.
//
// It has three layers. A [State] is what a history says, and needs no code. A runner executes the workflow's function
// as coroutines, and checks the calls that they make against the history. A [Machine] joins the two, and owns retries,
// timers and rollback, which is why a rollback goes on without the function.
package engine

import "errors"

// Semantics is the version of the rules that this engine gives to new runs. A change that would make an old history
// replay differently must raise it, and keep the old behaviour for runs that recorded a lower one.
//
// In version 2, a Scope is undone if its function joins an error to a continuation.
const Semantics = 2

// Errors that workflow code can see. Stored errors match them by their text, so the texts never change.
var (
	ErrCancelled       = errors.New("saga: cancelled")
	ErrTerminated      = errors.New("saga: terminated")
	ErrAlreadyExists   = errors.New("saga: instance already exists")
	ErrAttemptTimeout  = errors.New("saga: attempt timed out")
	ErrWaitTimeout     = errors.New("saga: wait timed out")
	ErrWorkflowTimeout = errors.New("saga: workflow timed out")
)
