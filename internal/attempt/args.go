package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
)

// Body decodes a handler's arguments, and calls it unless Args reports an error.
type Body func(context.Context, *Args) (any, error)

// Args are the stored arguments of an attempt.
type Args struct {
	attempt *engine.Attempt
	probing bool
	err     error
}

var errProbed = errors.New("only the arguments were wanted")

// NewArgs returns the arguments of an attempt.
func NewArgs(a *engine.Attempt) *Args { return &Args{attempt: a} }

// Probe returns why a body could not decode an attempt's arguments. The handler is not called.
func Probe(body Body, a *engine.Attempt) error {
	args := &Args{attempt: a, probing: true}
	_, _ = body(context.Background(), args) // it returns what Err gave it
	return args.err
}

// Params decodes the step's parameters by position. One that was not stored stays zero.
func (a *Args) Params(ptrs ...any) {
	// Most steps have one parameter. What stands between the brackets is then a value, and need not be parsed twice.
	if p := a.attempt.Params; len(ptrs) == 1 && len(p) > 2 && p[0] == '[' && history.Unmarshal(p[1:len(p)-1], ptrs[0]) == nil {
		return
	}
	var stored []json.RawMessage
	a.decode("the input", a.attempt.Params, &stored)
	for i := range min(len(ptrs), len(stored)) {
		a.decode("a parameter", stored[i], ptrs[i])
	}
}

// Handler returns the durable name that the attempt is for.
func (a *Args) Handler() string { return a.attempt.Handler }

// HasOutput reports whether the step being undone stored an output.
func (a *Args) HasOutput() bool { return a.attempt.Forward.Output != nil }

// Output decodes the output of the step being undone.
func (a *Args) Output(ptr any) { a.decode("the output", a.attempt.Forward.Output, ptr) }

// Cause returns the error that the rollback is for.
func (a *Args) Cause() error { return a.attempt.Cause.AsError() }

// Err is not nil if the handler must not be called.
func (a *Args) Err() error {
	if a.err == nil && a.probing {
		return errProbed
	}
	return a.err
}

// Unfit says that this worker cannot run the attempt, which makes the instance stuck and costs no retry. It returns err.
func (a *Args) Unfit(err error) error {
	a.err = err
	return err
}

func (a *Args) decode(what string, p history.Payload, ptr any) {
	if err := history.Unmarshal(p, ptr); err != nil && a.err == nil {
		a.err = fmt.Errorf("%s stored for %s no longer decodes: %w", what, a.attempt.Handler, err)
	}
}
