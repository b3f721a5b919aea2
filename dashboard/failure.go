package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// problem is an error of the dashboard's own.
type problem struct {
	status  int
	class   error // one of the runtime's sentinels
	message string
}

func (p *problem) Error() string { return p.message }
func (p *problem) Unwrap() error { return p.class }

func invalid(format string, args ...any) error {
	return &problem{http.StatusBadRequest, runtime.ErrInvalid, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &problem{http.StatusNotFound, runtime.ErrNotFound, fmt.Sprintf(format, args...)}
}

func refusal(status int, format string, args ...any) error {
	return &problem{status, runtime.ErrRefused, fmt.Sprintf(format, args...)}
}

var (
	errNoToken     = refusal(http.StatusUnauthorized, `the token is missing or wrong; send it as "Authorization: Bearer TOKEN"`)
	errUnknownUser = refusal(http.StatusUnauthorized, "the application does not know who you are; sign in to it first")
	errReadOnly    = refusal(http.StatusForbidden, "the dashboard is read-only")
)

// unreadable explains an error in reading a request's body.
func unreadable(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &problem{http.StatusRequestEntityTooLarge, runtime.ErrTooLarge, fmt.Sprintf("the limit for a request's body is %d MiB", tooLarge.Limit>>20)}
	}
	return invalid("the request's body cannot be read: %.300v", err)
}

func statusOf(err error) int {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.status
	}
	switch wire.NewError(err).Code {
	case wire.CodeInvalid:
		return http.StatusBadRequest
	case wire.CodeNotFound:
		return http.StatusNotFound
	case wire.CodeAlreadyExists, wire.CodeFinished, wire.CodeRefused, wire.CodeChanged:
		return http.StatusConflict
	case wire.CodeMovePending:
		return http.StatusAccepted
	case wire.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusInternalServerError
}

// fail answers with an error, in the form that suits who is asking.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="saga"`)
	}
	var unshown error
	switch {
	case inAPI(r):
		unshown = writeJSON(w, status, wire.Failure{Error: wire.NewError(err)})
	case status == http.StatusMisdirectedRequest, strings.Count(r.URL.Path, "/") != 1:
		unshown = err // a page could not load its style from here
	case status == http.StatusUnauthorized && s.hasSignIn():
		unshown = s.askForToken(w, status, signInView{Next: r.URL.Path[1:] + "?" + r.URL.RawQuery})
	default:
		unshown = s.render(w, status, page{Template: "failure", Title: http.StatusText(status), Bare: status == http.StatusUnauthorized, View: err})
	}
	if unshown != nil {
		http.Error(w, err.Error(), status)
	}
}
