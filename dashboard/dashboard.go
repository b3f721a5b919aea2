// Package dashboard is the operator's web pages and a JSON API, as one http.Handler.
//
// It reaches a store only through a runtime.Admin, so it needs none of the application's code. Its pages are
// rendered on the server from embedded files, and fetch nothing from elsewhere.
package dashboard

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/remote/broker"
	"github.com/sagagen/saga/runtime"
)

// Option is an option for New.
type Option interface{ apply(*access) }

type option func(*access)

func (o option) apply(a *access) { o(a) }

// ReadOnly hides every button that changes something, and refuses such requests.
func ReadOnly() Option { return option(func(a *access) { a.isReadOnly = true }) }

// WithToken admits only those who have the token. A program sends it as "Authorization: Bearer TOKEN", and a person
// types it into a form. It may do everything, under the name "dashboard". An empty token is the same as none.
func WithToken(token string) Option { return option(func(a *access) { a.token = token }) }

// WithHosts names the hosts, besides loopback, under which the dashboard answers. Ports are ignored. Without it, a
// dashboard that has a token answers under any name, and one that has none only on loopback.
//
// A host's name proves nothing about who is asking: with no token, put your own authentication in front.
func WithHosts(hosts ...string) Option {
	return option(func(a *access) { a.hosts = append(a.hosts, lists.Map(hosts, hostName)...) })
}

// WithLogger sets where the actions that leave no history are logged, with who took them and why; see runtime.Admin.Logged. The
// default is slog.Default.
func WithLogger(log *slog.Logger) Option { return option(func(a *access) { a.log = log }) }

func (a *access) logger() *slog.Logger { return cmp.Or(a.log, slog.Default()) }

// New returns the dashboard of admin's store. It can be mounted under any path that ends in a slash: on an
// http.ServeMux as it is, and on any router behind http.StripPrefix.
func New(admin *runtime.Admin, opts ...Option) http.Handler {
	s := &server{admin: admin, shared: &shared{broker: sync.OnceValue(func() *broker.Broker { return newBroker(admin) })}}
	for _, o := range opts {
		o.apply(&s.access)
	}
	s.settleTokens()
	s.admin, s.readOnly = admin.Logged(s.logger()), s.isReadOnly
	s.addRoutes()
	return s
}

// server answers requests. A handler gets a copy that acts for the request's user.
type server struct {
	*shared
	user User
	// admin puts the user's name, and the reason from a page's form, on all that it does.
	admin *runtime.Admin
	// readOnly says that the user may take no action at all. Otherwise may tells which.
	readOnly bool
	// session is nil unless the user has signed in.
	session *session
}

// shared is what all requests have in common.
type shared struct {
	access
	signedOut signedOut
	jobs      jobs
	mux       http.ServeMux

	broker func() *broker.Broker
}
