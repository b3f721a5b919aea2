package rest

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// BaseURL is where the operations of a document are called, in place of the server that the document names.
type BaseURL struct {
	name string // of the document, as the user gave it
	url  *url.URL
}

// ParseBaseURL returns the base URL for the document of a name.
func ParseBaseURL(name, address string) (BaseURL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || !Remote(address) || u.Hostname() == "":
		return BaseURL{}, fmt.Errorf("the base URL of %s is not an http or https URL", name)
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return BaseURL{}, fmt.Errorf("the base URL of %s cannot have a user, a query or a fragment", name)
	}
	return BaseURL{name, u}, nil
}

// Reference is a function's mention of a document.
type Reference struct {
	written, alias string
	// location is an absolute path or a web address. It is the same for all references to one document.
	location string
}

// ReferenceOf returns the reference of a rest function of a definition in dir.
func ReferenceOf(dir string, f *model.Function) Reference {
	written, _, _ := strings.Cut(f.Operation, "#")
	r := Reference{written: written, alias: f.Alias, location: written}
	if !Remote(written) {
		var err error
		if r.location, err = source.Locate(dir, written); err != nil { // the missing file is reported where it is read
			r.location = filepath.Join(dir, written)
		}
	}
	return r
}

func (r Reference) fileName() string {
	if u, err := url.Parse(r.location); err == nil && Remote(r.location) {
		return path.Base(u.Path)
	}
	return filepath.Base(r.location)
}

// SetBaseURLs gives each base URL to the document that it names, among those that today's definitions refer to. It must be
// called before the client is used. It returns an error for each name that fits no document, or several.
func (c *Client) SetBaseURLs(given []BaseURL, references []Reference) (errs []error) {
	c.references, c.bases = references, map[string]*url.URL{}
	for _, b := range given {
		switch found := locations(c.named(b.name)); {
		case len(references) == 0:
			errs = append(errs, fmt.Errorf("a base URL is given for %q, but no function here has an OpenAPI document", b.name))
		case len(found) == 0:
			known := lists.Unique(lists.Map(references, func(r Reference) string { return redacted(r.written) }))
			slices.Sort(known)
			errs = append(errs, fmt.Errorf("a base URL is given for %q, which is none of the OpenAPI documents here: %s", b.name, strings.Join(known, ", ")))
		case len(found) > 1:
			errs = append(errs, fmt.Errorf("a base URL is given for %q, which could be %s: name one in that way", b.name, strings.Join(lists.Map(found, redacted), " or ")))
		case c.bases[found[0]] != nil:
			errs = append(errs, fmt.Errorf("the OpenAPI document %s is given two base URLs", redacted(found[0])))
		default:
			c.bases[found[0]] = b.url
		}
	}
	return errs
}

// named returns the references that a user's name stands for.
func (c *Client) named(name string) []Reference {
	absolute, _ := filepath.Abs(name) // if that fails, the name is no path
	return c.firstMatches(
		func(r Reference) bool { return name == r.written || name != "" && name == r.alias },
		func(r Reference) bool { return name == r.fileName() },
		func(r Reference) bool { return absolute == r.location },
	)
}

// firstMatches returns the references that pass the first test which any passes.
func (c *Client) firstMatches(tests ...func(Reference) bool) []Reference {
	for _, test := range tests {
		if found := lists.Filter(c.references, test); len(found) > 0 {
			return found
		}
	}
	return nil
}

// baseURL returns nil for a document that was given none.
//
// An old instance may refer to a document that today's definitions have in another place, such as the folder of a newer
// release. It then gets the base URL of that one, and does not fall back on the server that the document names.
func (c *Client) baseURL(wanted Reference) (*url.URL, error) {
	found := c.firstMatches(
		func(r Reference) bool { return r.location == wanted.location },
		func(r Reference) bool { return r.written == wanted.written || r.alias != "" && r.alias == wanted.alias },
		func(r Reference) bool { return r.fileName() == wanted.fileName() },
	)
	bases := lists.Unique(lists.Map(found, func(r Reference) *url.URL { return c.bases[r.location] }))
	switch len(bases) {
	case 0:
		return nil, nil
	case 1:
		return bases[0], nil
	}
	return nil, errors.New("no definition here names it any more, and several documents of its name have different base URLs")
}

func locations(references []Reference) []string {
	found := lists.Unique(lists.Map(references, func(r Reference) string { return r.location }))
	slices.Sort(found)
	return found
}

// redacted returns a path, or a web address without its password.
func redacted(location string) string {
	if u, err := url.Parse(location); err == nil && u.User != nil {
		return u.Redacted()
	}
	return location
}
