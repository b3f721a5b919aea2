package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// Body decodes a handler's arguments, and calls it unless Args reports an error.
type Body func(context.Context, *Args) (any, error)

// Args are the stored arguments of an attempt.
type Args struct {
	attempt *engine.Attempt
	params  *shape.Params // nil if the body has not declared them
	warner  *payload.Warner
	// isBorrowed says that the body is that of a rollback for another step than the one being undone.
	isBorrowed bool
	probing    bool
	err        error
}

var errProbed = errors.New("only the arguments were wanted")

// NewArgs returns the arguments of an attempt.
func NewArgs(a *engine.Attempt, warner *payload.Warner) *Args {
	return &Args{attempt: a, warner: warner}
}

// Probe returns why a body could not decode an attempt's arguments. The handler is not called.
func Probe(body Body, a *engine.Attempt, warner *payload.Warner) error {
	args := &Args{attempt: a, warner: warner, probing: true}
	_, _ = body(context.Background(), args) // it returns what Err gave it
	return args.err
}

// Declare says what the step's parameters are called, and how they have changed.
// For a rollback, undoes has the names of that step.
func (a *Args) Declare(params *shape.Params, undoes []string) {
	a.params = params
	a.isBorrowed = a.attempt.Undo && !slices.Contains(undoes, a.attempt.Forward.Name)
}

// Params decodes the step's parameters. One that was not stored stays zero.
func (a *Args) Params(ptrs ...any) {
	const what = "a parameter"
	var params shape.Params
	if a.params != nil {
		params = *a.params
	}
	params.OfAnotherStep = a.isBorrowed
	a.check(what, payload.DecodeParams(a.attempt.Params, params, ptrs, func(err error) { a.misread(what, err) }))
}

// Handler returns the durable name that the attempt is for.
func (a *Args) Handler() string { return a.attempt.Handler }

// StoredOutput returns the output of the step being undone.
func (a *Args) StoredOutput() payload.Value { return a.attempt.Forward.Output }

// Output decodes the output of the step being undone.
func (a *Args) Output(ptr any) {
	const what = "the output"
	a.check(what, payload.Decode(a.StoredOutput(), ptr, func(err error) { a.misread(what, err) }))
}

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

func (a *Args) misread(what string, err error) {
	a.warner.Misread(what+" stored for "+a.attempt.Handler, err)
}

func (a *Args) check(what string, err error) {
	if err != nil && a.err == nil {
		a.err = undecodable(what, a.attempt.Handler, err)
	}
}

func undecodable(what, handler string, err error) error {
	return fmt.Errorf("%s stored for %s no longer decodes: %w", what, handler, err)
}
