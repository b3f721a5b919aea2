package credential

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Set is the credentials of one request.
type Set struct {
	server  *url.URL
	entries []entry
	grant   *grant // nil if there is no OAuth2 token among them
	// refused is set once the server has answered 401, and redirected if that was not its answer to the first request.
	refused, redirected bool
}

type entry struct {
	place
	value string
}

func (s *Set) add(p place, value string) { s.entries = append(s.entries, entry{p, value}) }

// Fills reports whether a parameter is one of the credentials, and so needs no argument.
func (s *Set) Fills(p *openapi3.Parameter) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.place == placeOf(p.In, p.Name) })
}

// Client returns a copy of c that adds the credentials. It does so in the transport, and only for the operation's own
// server. So no redirect takes them to another, and no error has a URL with a key in it.
func (s *Set) Client(c *http.Client) *http.Client {
	client := *c
	client.Transport = transport{s, cmp.Or(c.Transport, http.DefaultTransport)}
	return &client
}

type transport struct {
	*Set
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !sameServer(t.server, request.URL) {
		return t.next.RoundTrip(request)
	}
	sent := request.Clone(request.Context())
	for _, e := range t.entries {
		e.addTo(sent)
	}
	response, err := t.next.RoundTrip(sent)
	if err != nil {
		return nil, err
	}
	t.refused, t.redirected = response.StatusCode == http.StatusUnauthorized, request.Response != nil
	response.Request = request
	return response, nil
}

// addTo leaves alone what the request has already.
func (e entry) addTo(r *http.Request) {
	switch e.in {
	case openapi3.ParameterInQuery:
		if !r.URL.Query().Has(e.name) {
			r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+url.Values{e.name: {e.value}}.Encode(), "&")
		}
	case openapi3.ParameterInCookie:
		if _, err := r.Cookie(e.name); err != nil {
			r.Header.Set("Cookie", strings.Join(append(r.Header.Values("Cookie"), e.name+"="+e.value), "; "))
		}
	default:
		if r.Header.Get(e.name) == "" {
			r.Header.Set(e.name, e.value)
		}
	}
}
