package wire

import (
	"errors"

	"github.com/sagagen/saga/runtime"
)

// Code classes an error. Later versions may add codes.
type Code string

// The codes. All but the last three stand for the error of the same name in package runtime.
const (
	CodeTerminated      Code = "terminated"
	CodeCancelled       Code = "cancelled"
	CodeWorkflowTimeout Code = "workflow_timeout"
	CodeWaitTimeout     Code = "wait_timeout"
	CodeStepDeadline    Code = "step_deadline"
	CodeAttemptTimeout  Code = "attempt_timeout"
	CodeTooLarge        Code = "too_large"
	CodeInvalid         Code = "invalid"
	CodeNotFound        Code = "not_found"
	CodeAlreadyExists   Code = "already_exists"
	CodeFinished        Code = "finished"
	CodeChanged         Code = "changed"
	CodeRefused         Code = "refused"
	CodeMovePending     Code = "move_pending"
	CodeCallFailed      Code = "call_failed"
	CodeCallPending     Code = "call_pending"
	CodeOther           Code = "other"
)

// An error can match several; the first counts.
var codes = []struct {
	err  error
	code Code
}{
	{runtime.ErrTerminated, CodeTerminated},
	{runtime.ErrCancelled, CodeCancelled},
	{runtime.ErrWorkflowTimeout, CodeWorkflowTimeout},
	{runtime.ErrWaitTimeout, CodeWaitTimeout},
	{runtime.ErrStepDeadline, CodeStepDeadline},
	{runtime.ErrAttemptTimeout, CodeAttemptTimeout},
	{runtime.ErrTooLarge, CodeTooLarge},
	{runtime.ErrInvalid, CodeInvalid},
	{runtime.ErrNotFound, CodeNotFound},
	{runtime.ErrAlreadyExists, CodeAlreadyExists},
	{runtime.ErrFinished, CodeFinished},
	{runtime.ErrChanged, CodeChanged},
	{runtime.ErrRefused, CodeRefused},
	{runtime.ErrMovePending, CodeMovePending},
}

// Error is an error, whether stored with an instance or met by a request.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// NewError returns nil for nil.
func NewError(err error) *Error {
	if err == nil {
		return nil
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return &Error{c.code, err.Error()}
		}
	}
	return &Error{CodeOther, err.Error()}
}

// Failure is the whole answer to a request that failed.
type Failure struct {
	Error *Error `json:"error"`
}
