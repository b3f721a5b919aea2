// Package errlib has errors and helpers, and no directives.
package errlib

import (
	"errors"
	"fmt"
	"net"
	"net/http"
)

var (
	ErrNoCoupon = errors.New("not found")
	ErrDeclined = errors.New("declined")
	ErrListed   = errors.New("listed")
	ErrBusy     = errors.New("busy")
	ErrSlow     = errors.New("slow")
)

// Gateway cannot be rebuilt, because of its response.
type Gateway struct {
	Status   int
	response *http.Response
}

func (e *Gateway) Error() string { return fmt.Sprint("status ", e.Status) }
func (e *Gateway) Is(target error) bool {
	return e.Status == 402 && (target == ErrDeclined || target == ErrListed)
}

// Kept has only state that is stored for its Is method.
type Kept struct {
	status int
	code   string
	cause  error
}

func (e *Kept) Error() string        { return e.text() }
func (e *Kept) text() string         { return "code " + e.code }
func (e *Kept) Unwrap() error        { return e.cause }
func (e *Kept) Is(target error) bool { return target == ErrBusy && e.status == 429 && e.code != "" }

// Secret compares a string that its message does not show.
type Secret struct{ code string }

var ErrExpired = &Secret{"expired"}

func (e *Secret) Error() string { return "refused" }
func (e *Secret) Is(target error) bool {
	other, ok := target.(*Secret)
	return ok && other.code == e.code
}

func IsDeclined(err error) bool { return errors.Is(err, ErrDeclined) }
func IsListed(err error) bool   { return errors.Is(err, ErrListed) }
func IsBusy(err error) bool     { return errors.Is(err, ErrBusy) }
func IsExpired(err error) bool  { return errors.Is(err, ErrExpired) }
func IsNoCoupon(err error) bool { return errors.Is(err, ErrNoCoupon) }

func IsTimeout(err error) bool {
	var timeout net.Error
	return errors.As(err, &timeout) && timeout.Timeout()
}

func IsTransient(tries int, err error) bool { return tries < 3 && IsTimeout(err) }

func IsWaived(err error) bool {
	return errors.As(err, new(net.Error)) //sagavet:ignore errors a no is harmless here
}

func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("paying: %w", err)
}
