package model

import "errors"

// The codes of the failures that the interpreter raises itself.
const (
	CodeTimeout    = "timeout"
	CodeExpression = "expression"
)

// Failure is an error as a definition sees it. Histories store it by the name of this type, so it must stay where it is.
type Failure struct {
	Code, Message string
	Cause         error
}

func (f *Failure) Error() string {
	if f.Code == "" {
		return f.Message
	}
	return f.Message + " (" + f.Code + ")"
}

func (f *Failure) Unwrap() error { return f.Cause }

// FailureOf returns the failure in err's chain, or else makes one of err.
func FailureOf(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return &Failure{Message: err.Error(), Cause: err}
}
