package rest

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// origin matches what a server's URL has before its path. That may be no URL at all, such as {scheme}://{host}.
var origin = regexp.MustCompile(`^([^/]*//)?[^/]*`)

// serverOf returns the URL that the path of an operation is appended to.
func (c *Client) serverOf(doc *document, ref Reference, item *openapi3.PathItem, op *openapi3.Operation) (string, error) {
	servers := slices.Concat(item.Servers, doc.Servers, openapi3.Servers{{URL: "/"}})
	if op.Servers != nil {
		servers = slices.Concat(*op.Servers, servers)
	}
	address := servers[0].URL
	for name, variable := range servers[0].Variables {
		address = strings.ReplaceAll(address, "{"+name+"}", variable.Default)
	}
	base, err := c.baseURL(ref)
	if err != nil {
		return "", fmt.Errorf("the OpenAPI document %s: %w", doc.location.Redacted(), err)
	}
	if base != nil {
		return rebase(address, base), nil
	}
	server, err := doc.location.Parse(address)
	if err != nil || !Remote(server.String()) {
		return "", fmt.Errorf("the OpenAPI document %s names no http or https server; give --base-url %s=URL, or in Go WithBaseURL",
			doc.location.Redacted(), cmp.Or(ref.alias, redacted(ref.written)))
	}
	return strings.TrimSuffix(server.String(), "/"), nil
}

// rebase puts a base URL in the place of a server's. One with no path keeps the server's path.
func rebase(server string, base *url.URL) string {
	if base.Path != "" {
		return strings.TrimSuffix(base.String(), "/")
	}
	return strings.TrimSuffix(base.String()+origin.ReplaceAllString(server, ""), "/")
}
