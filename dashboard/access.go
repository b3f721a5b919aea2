package dashboard

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// access decides who may ask for what.
type access struct {
	isReadOnly bool
	token      string // from WithToken, and among tokens too
	tokens     []*userToken
	grants     []*grant
	needsToken bool
	identify   func(*http.Request) (User, bool) // nil without WithUser
	log        *slog.Logger                     // nil for the default
	hosts      []string
	origins    http.CrossOriginProtection
}

// checkHost keeps out the pages of a site whose name has been pointed at this machine.
func (a *access) checkHost(r *http.Request) error {
	name, isLocked := hostName(r.Host), a.needsToken && a.identify == nil
	switch {
	case slices.Contains(a.hosts, name), isLocked && a.hosts == nil:
		return nil
	case !loopbackName(name):
		return refusal(http.StatusMisdirectedRequest, "the dashboard does not answer under the name %.255q; see dashboard.WithHosts", name)
	}
	// Anybody can send the name localhost to an application that listens on all addresses.
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && !isLocked && !local.IP.IsLoopback() {
		return refusal(http.StatusMisdirectedRequest, "with no token, the dashboard answers only on loopback; see dashboard.WithToken")
	}
	return nil
}

// admit finds out who is asking, and returns the server that acts for them.
func (s *server) admit(r *http.Request, to *route) (*server, error) {
	switch isWorker := s.grantOf(bearer(r)) != nil; {
	case s.origins.Check(r) != nil:
		return nil, refusal(http.StatusForbidden, "the request came from a page of another origin")
	case to.public:
		return s, nil
	case isWorker && !to.isForWorkers:
		return nil, errOnlyQueues
	case isWorker:
		return s.as(User{May: []Action{ActionWork}}), nil // the broker keeps it to its queues
	}
	if t := s.tokenOf(bearer(r)); t != nil {
		return s.as(t.user), nil
	}
	if live, err := s.sessionsOf(r); err != nil {
		return nil, err
	} else if len(live) > 0 {
		own := s.as(live[0].user())
		own.session = live[0]
		return own, nil
	}
	if s.identify != nil {
		if user, ok := s.identify(r); ok {
			return s.as(user), nil
		}
	} else if !s.needsToken {
		return s.as(User{May: Actions()}), nil
	}
	if !s.hasSignIn() {
		return nil, errUnknownUser
	}
	return nil, errNoToken
}

// hostName returns a host without its port, in the form in which names are compared.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

func loopbackName(name string) bool {
	address, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && address.IsLoopback()
}
