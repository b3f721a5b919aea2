package call

import (
	"errors"
	"time"
)

// NotBefore marks the error of a service that has asked to be left alone for a while. If the definition retries the error,
// the wait is at least that long. It causes no retry that the definition does not have.
func NotBefore(err error, wait time.Duration) error { return &notBefore{err, wait} }

type notBefore struct {
	error
	wait time.Duration
}

func (n *notBefore) Unwrap() error { return n.error }

func leastWait(err error) time.Duration {
	if n, ok := errors.AsType[*notBefore](err); ok {
		return n.wait
	}
	return 0
}
