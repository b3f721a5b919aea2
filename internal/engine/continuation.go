package engine

import "github.com/sagagen/saga/internal/payload"

// continuation is the error that a workflow returns to go on as a new run.
type continuation struct {
	workflow string
	pkg      string
	input    payload.Value
}

func (c *continuation) Error() string {
	return "saga: continue as new: return this error from the workflow's function"
}

// Continue returns the error that ends this run and starts another of the named workflow. pkg is the digest of that
// workflow's package, if it is known.
func Continue(ctx Context, workflow, pkg string, in any) error {
	input, err := Encode(ctx, "the input of "+workflow, in)
	if err != nil {
		return err
	}
	return &continuation{workflow: workflow, pkg: pkg, input: input}
}

// ContinueLoosely is Continue for an input that may have more fields than the workflow reads.
func ContinueLoosely(ctx Context, workflow string, in any) error {
	err := Continue(ctx, workflow, "", in)
	if next, _ := findContinuation(err); next != nil {
		next.input = next.input.Loosened()
	}
	return err
}

// Continues reports whether a workflow that returns err goes on as a new run.
func Continues(err error) bool {
	_, isAlone := findContinuation(err)
	return isAlone
}

// isFailure reports whether a function that returns err has failed. One that continues as new has not.
func isFailure(err error) bool { return err != nil && !Continues(err) }

// findContinuation returns the continuation that err is or wraps, or nil. isAlone says that err wraps nothing else: an
// error that was joined to a continuation would be lost if the run went on.
func findContinuation(err error) (next *continuation, isAlone bool) {
	switch err := err.(type) { //nolint:errorlint // looks at one link at a time
	case *continuation:
		return err, true
	case interface{ Unwrap() error }:
		return findContinuation(err.Unwrap())
	case interface{ Unwrap() []error }:
		hasOthers := false
		for _, part := range err.Unwrap() {
			found, partIsAlone := findContinuation(part)
			if next == nil {
				next = found
			}
			if part != nil && (!partIsAlone || found != next) {
				hasOthers = true
			}
		}
		return next, next != nil && !hasOthers
	}
	return nil, false
}
