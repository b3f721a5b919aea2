package dashboard

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// access decides who may ask for what.
type access struct {
	readOnly bool
	token    string
	grants   []*grant
	hosts    []string
	origins  http.CrossOriginProtection
}

// checkHost keeps out the pages of a site whose name has been pointed at this machine.
func (a *access) checkHost(r *http.Request) error {
	name := hostName(r.Host)
	switch {
	case slices.Contains(a.hosts, name), a.needsToken() && a.hosts == nil:
		return nil
	case !loopbackName(name):
		return refusal(http.StatusMisdirectedRequest, "the dashboard does not answer under the name %.255q; see dashboard.WithHosts", name)
	}
	// Anybody can send the name localhost to an application that listens on all addresses.
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && !a.needsToken() && !local.IP.IsLoopback() {
		return refusal(http.StatusMisdirectedRequest, "with no token, the dashboard answers only on loopback; see dashboard.WithToken")
	}
	return nil
}

func (a *access) admit(r *http.Request, to *route) error {
	switch limited := a.grantOf(bearer(r)); {
	case a.origins.Check(r) != nil:
		return refusal(http.StatusForbidden, "the request came from a page of another origin")
	case to.public:
		return nil
	case limited != nil && !to.isForWorkers:
		return errOnlyQueues
	case limited == nil && !a.knows(r):
		return errNoToken
	case a.readOnly && to.method != http.MethodGet:
		return errReadOnly
	}
	return nil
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
