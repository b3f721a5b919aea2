// Package dashboard is the operator's web pages and a JSON API, as one http.Handler.
//
// It reads and changes a store only through a runtime.Admin, so it needs none of the application's code. Its pages are
// rendered on the server from embedded files, and fetch nothing from elsewhere.
package dashboard

import (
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
func ReadOnly() Option { return option(func(a *access) { a.readOnly = true }) }

// WithToken admits only those who have the token. A program sends it as "Authorization: Bearer TOKEN", and a person
// types it into a form. An empty token is the same as none.
func WithToken(token string) Option { return option(func(a *access) { a.token = token }) }

// WithHosts names the hosts, besides loopback, under which the dashboard answers. Ports are ignored. Without it, a
// dashboard that has a token answers under any name, and one that has none only on loopback.
//
// A host's name proves nothing about who is asking: with no token, put your own authentication in front.
func WithHosts(hosts ...string) Option {
	return option(func(a *access) { a.hosts = append(a.hosts, lists.Map(hosts, hostName)...) })
}

// New returns the dashboard of admin's store. It can be mounted under any path that ends in a slash: on an
// http.ServeMux as it is, and on any router behind http.StripPrefix.
func New(admin *runtime.Admin, opts ...Option) http.Handler {
	s := &server{admin: admin, broker: sync.OnceValue(func() *broker.Broker { return newBroker(admin) })}
	for _, o := range opts {
		o.apply(&s.access)
	}
	if s.grantOf(s.token) != nil { // a token that is limited anywhere is limited everywhere
		s.token = ""
	}
	s.addRoutes()
	return s
}

type server struct {
	access
	admin *runtime.Admin
	jobs  jobs
	mux   http.ServeMux

	broker func() *broker.Broker
}
