// Package credential gives a request what its service asks of callers: the security schemes of an OpenAPI document, and
// OAuth2 tokens. It owns the names of their secrets and the cache of tokens, and must not know how a request is built or
// a response is read.
package credential

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/idna"
)

// Security is what an operation asks of its callers.
type Security struct {
	operation string
	server    *url.URL
	document  *url.URL
	// alternatives are the ways to be admitted. Each needs all of its schemes.
	alternatives [][]*scheme
	// optional is set if a caller with no credentials is admitted too.
	optional bool
}

// place is where in a request a credential goes. The name of a header is in lower case.
type place struct{ in, name string }

func placeOf(in, name string) place {
	if in == openapi3.ParameterInHeader {
		name = strings.ToLower(name)
	}
	return place{in, name}
}

var authorization = placeOf(openapi3.ParameterInHeader, "Authorization")

type kind int

const (
	apiKey kind = iota
	basic
	token // one that is ready to send, such as a bearer token
	clientCredentials
)

// scheme is a security scheme, as one operation uses it.
type scheme struct {
	kind   kind
	place  place
	prefix string // what comes before a token in the header
	secret string // the name of its secret, or what those of clientCredentials begin with

	tokenURL string
	scopes   []string
}

// The endings of the names of an OAuth2 client's secrets. The last is optional.
const (
	clientIDEnding     = "_client_id"
	clientSecretEnding = "_client_secret"
	tokenURLEnding     = "_token_url"
)

// secrets returns the names of the secrets that the scheme needs.
func (s *scheme) secrets() []string {
	if s.kind == clientCredentials {
		return []string{s.secret + clientIDEnding, s.secret + clientSecretEnding}
	}
	return []string{s.secret}
}

// SecurityOf reads the security of an operation. location is that of its document.
func SecurityOf(doc *openapi3.T, op *openapi3.Operation, location *url.URL, baseURL string) *Security {
	server, err := url.Parse(baseURL)
	if err != nil { // no request can be made to it either
		server = &url.URL{}
	}
	s := &Security{operation: op.OperationID, server: server, document: location}
	requirements := doc.Security
	if op.Security != nil {
		requirements = *op.Security
	}
	for _, requirement := range requirements {
		var all []*scheme
		for _, name := range slices.Sorted(maps.Keys(requirement)) {
			if found := schemeOf(doc, name); found != nil {
				found.secret, found.scopes = secretName(server, name), requirement[name]
				all = append(all, found)
			}
		}
		if all == nil {
			s.optional = true
		} else {
			s.alternatives = append(s.alternatives, all)
		}
	}
	return s
}

// schemeOf returns nil for a scheme that no secret can meet: one that the document does not define, or one that is the
// HTTP client's business, such as mutual TLS or digest.
func schemeOf(doc *openapi3.T, name string) *scheme {
	if doc.Components == nil {
		return nil
	}
	ref := doc.Components.SecuritySchemes[name]
	if ref == nil || ref.Value == nil {
		return nil
	}
	switch s, httpScheme := ref.Value, strings.ToLower(ref.Value.Scheme); {
	case s.Type == "apiKey" && s.Name != "":
		return &scheme{kind: apiKey, place: placeOf(strings.ToLower(s.In), s.Name)}
	case s.Type == "oauth2" && s.Flows != nil && s.Flows.ClientCredentials != nil:
		return &scheme{kind: clientCredentials, place: authorization, tokenURL: s.Flows.ClientCredentials.TokenURL}
	case s.Type == "oauth2", s.Type == "openIdConnect", s.Type == "http" && httpScheme == "bearer":
		return &scheme{kind: token, place: authorization, prefix: bearer}
	case s.Type == "http" && httpScheme == "basic":
		return &scheme{kind: basic, place: authorization}
	case s.Type == "http" && httpScheme != "digest":
		return &scheme{kind: token, place: authorization, prefix: s.Scheme + " "}
	}
	return nil
}

const bearer = "Bearer "

var (
	notInName   = regexp.MustCompile(`\W`)
	hostEscapes = strings.NewReplacer("-", "__", "_", "___")
)

// secretName returns HOST_PORT_PATH_SCHEME. The name comes from where the credential is sent, and not from the document,
// since many documents are called openapi.yaml and many schemes api_key. The port marks the end of the host, and the
// escapes keep pay-eu.example apart from pay.eu.example.
func secretName(server *url.URL, scheme string) string {
	host, _ := idna.ToASCII(strings.ToLower(server.Hostname())) // after an error, the result is still the best there is
	parts := []string{hostEscapes.Replace(host), portOf(server), strings.Trim(server.Path, "/"), scheme}
	return notInName.ReplaceAllString(strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "_"), "_")
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// sameServer reports whether what is meant for the server of a may go to b. That includes the step from http to https.
func sameServer(a, b *url.URL) bool {
	upgraded := a.Scheme == "http" && portOf(a) == "80" && b.Scheme == "https" && portOf(b) == "443"
	return strings.EqualFold(a.Hostname(), b.Hostname()) && (upgraded || a.Scheme == b.Scheme && portOf(a) == portOf(b))
}
