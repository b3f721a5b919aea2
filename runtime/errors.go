package runtime

import (
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Errors to test for with errors.Is, which works on stored errors too.
var (
	// ErrNotFound says that no instance has the id.
	ErrNotFound = storage.ErrNotFound
	// ErrAlreadyExists says that the id belongs to an instance of another workflow, or with another input, or to one
	// that has ended and cannot be reused.
	ErrAlreadyExists = engine.ErrAlreadyExists
	// ErrFinished says that the instance has ended.
	ErrFinished = storage.ErrFinished
	// ErrCancelled is what calls return in a workflow that is cancelled, and what its result then wraps.
	ErrCancelled = engine.ErrCancelled
	// ErrTerminated is what the result of a terminated instance wraps.
	ErrTerminated = engine.ErrTerminated
	// ErrTooLarge says that something is past a limit. The message names it.
	ErrTooLarge = history.ErrTooLarge

	// ErrInvalid says that an argument is wrong, such as an empty id or a payload of the wrong shape.
	ErrInvalid = history.ErrInvalid
	// ErrRefused says that an operator's action does not suit the instance as it is now.
	ErrRefused = errors.New("saga: refused")

	// ErrAttemptTimeout fails an attempt that takes longer, or sends no heartbeat for longer, than its policy allows.
	ErrAttemptTimeout = engine.ErrAttemptTimeout
	// ErrStepDeadline fails a step or a rollback whose deadline leaves no time for another attempt. The error wraps that of the
	// last attempt too.
	ErrStepDeadline = engine.ErrStepDeadline
	// ErrWaitTimeout ends a wait for an event that did not come in time.
	ErrWaitTimeout = engine.ErrWaitTimeout
	// ErrWorkflowTimeout is what calls return in a workflow that has timed out, and what its result then wraps.
	ErrWorkflowTimeout = engine.ErrWorkflowTimeout
)

// WorkflowError is the result of an instance that did not complete. Any other error from Result says nothing about the
// instance, which may still be running.
type WorkflowError struct {
	InstanceID string
	Status     Status          // errored, cancelled or terminated
	Err        error           // the cause; never the rollback's error
	Rollback   *RollbackResult // nil if nothing was rolled back
}

func (e *WorkflowError) Error() string {
	text := fmt.Sprintf("instance %q %s: %v", e.InstanceID, e.Status, e.Err)
	switch r := e.Rollback; {
	case r == nil:
		return text
	case r.Outcome == OutcomeFailed:
		return fmt.Sprintf("%s (the rollback of %s failed: %v)", text, r.Step, r.Err)
	case len(r.Skipped) > 0:
		return fmt.Sprintf("%s (rolled back, with %d skipped)", text, len(r.Skipped))
	}
	return text + " (rolled back)"
}

// Unwrap returns the cause.
func (e *WorkflowError) Unwrap() error { return e.Err }

// about names the call and the instance in an error.
func about(call, id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.300q: %w", call, id, err)
}

// classed is an error that also matches a sentinel, whose text would add nothing to its own.
type classed struct{ err, class error }

func (c classed) Error() string   { return c.err.Error() }
func (c classed) Unwrap() []error { return []error{c.err, c.class} }

func invalid(err error) error { return history.Invalid(err) }

func refused(format string, args ...any) error {
	return classed{fmt.Errorf(format, args...), ErrRefused}
}

func checkID(id string) error { return invalid(history.CheckName("the id", id)) }
