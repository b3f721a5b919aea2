package rest

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

// serverOf returns the URL that the path of an operation is appended to.
func (c *Client) serverOf(doc *document, e entry, p purpose) (string, error) {
	base, err := c.baseURL(p.ref)
	if err != nil {
		return "", err
	}
	if base != nil && base.Path != "" {
		return strings.TrimSuffix(base.String(), "/"), nil
	}
	servers, err := doc.servers(e, p.format1)
	if err != nil {
		return "", err
	}
	address := servers[0]
	if secure, ok := withHTTPS(address); ok && p.credentials && !p.format1 && slices.Contains(servers, secure) {
		address = secure
	}
	if base != nil {
		address = base.String() + pathOfServer(address)
	}
	server, err := doc.location.Parse(address)
	advice := fmt.Sprintf("give --base-url %s=URL, or in Go WithBaseURL", cmp.Or(p.ref.alias, redacted(p.ref.written)))
	switch {
	case strings.ContainsAny(address, "{?#"):
		return "", fmt.Errorf("its server has a query, a fragment or a variable with no default; %s", advice)
	case err != nil || !Remote(server.String()) || server.Hostname() == "":
		return "", fmt.Errorf("it names no http or https server; %s", advice)
	}
	return strings.TrimSuffix(server.String(), "/"), nil
}

func withHTTPS(address string) (string, bool) {
	rest, ok := strings.CutPrefix(address, "http://")
	return "https://" + rest, ok
}

// origin matches what a server's URL has before its path. That may be no valid URL, such as {scheme}://{host} or {baseUrl}.
var origin = regexp.MustCompile(`^([^/]*//[^/]*|[^/]*[.:{][^/]*|localhost)`)

func pathOfServer(address string) string {
	return "/" + strings.TrimPrefix(origin.ReplaceAllString(address, ""), "/")
}

// servers returns the addresses at which a document offers an operation. There is at least one, and it may be relative.
func (d *document) servers(e entry, format1 bool) ([]string, error) {
	if d.version2() {
		return d.version2Servers(e, format1), nil
	}
	for _, owner := range []object{e.op, e.item, d.root} {
		servers, err := list(owner["servers"], `"servers"`)
		if err != nil {
			return nil, err
		}
		if len(servers) > 0 {
			return lists.Map(servers, serverAddress), nil
		}
	}
	return []string{"/"}, nil
}

func serverAddress(server any) string {
	address := text(field(server, "url"))
	variables, _ := field(server, "variables").(object)
	for name, variable := range variables {
		if value := field(variable, "default"); value != nil {
			address = strings.ReplaceAll(address, "{"+name+"}", text(value))
		}
	}
	return cmp.Or(address, "/")
}

func (d *document) version2Servers(e entry, format1 bool) []string {
	basePath := (&url.URL{Path: "/" + strings.TrimPrefix(text(d.root["basePath"]), "/")}).String()
	host := cmp.Or(text(d.root["host"]), d.location.Host)
	if host == "" {
		return []string{basePath}
	}
	listed, _ := d.root["schemes"].([]any)
	if own, _ := e.op["schemes"].([]any); len(own) > 0 && !format1 {
		listed = own
	}
	schemes := lists.Filter(lists.Map(listed, text), func(s string) bool { return Remote(s + "://") })
	if len(schemes) == 0 {
		schemes = []string{cmp.Or(d.location.Scheme, "https")}
	}
	return lists.Map(schemes, func(scheme string) string { return strings.ToLower(scheme) + "://" + host + basePath })
}
