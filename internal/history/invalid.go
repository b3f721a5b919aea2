package history

import "errors"

// ErrInvalid is returned for an argument that is wrong. Stored errors match it by its text.
var ErrInvalid = errors.New("saga: invalid argument")

// Invalid returns an error that says what err does, and matches ErrInvalid too. It returns nil for nil.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

type invalidError struct{ err error }

func (e invalidError) Error() string   { return e.err.Error() }
func (e invalidError) Unwrap() []error { return []error{e.err, ErrInvalid} }
