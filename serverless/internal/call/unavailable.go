package call

import "errors"

// Unavailable marks the error with which a Handler says that this worker lacks something, and that the call was
// therefore not made. That is no failure of the function: the instance is stuck until the lack is made up for, no retry
// is used up, and nothing is compensated. The mark holds also if the attempt's timeout has passed meanwhile.
func Unavailable(err error) error { return &unavailable{err} }

type unavailable struct{ error }

func (u *unavailable) Unwrap() error { return u.error }

func isUnavailable(err error) bool {
	_, ok := errors.AsType[*unavailable](err)
	return ok
}
