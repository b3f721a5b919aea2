// Package rest calls the operations of OpenAPI documents. It owns how arguments become a request and a response becomes
// a result, and must not know what calls it.
package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v3"

	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/httpcall"
	"github.com/sagagen/saga/serverless/internal/source"
)

const (
	maxDocument = 32 << 20
	// freshFor is how long a document from the web is used before it is fetched again.
	freshFor = 5 * time.Minute
)

// Client calls operations, and keeps the documents that it has read.
type Client struct {
	http    *http.Client // for operations
	fetcher *http.Client // for documents

	references []Reference
	bases      map[string]*url.URL // by the location of the document

	documents sync.Map // location → *document
}

// NewClient returns a client that makes its requests with c.
func NewClient(c *http.Client) *Client { return &Client{http: httpcall.Once(c), fetcher: c} }

type document struct {
	*openapi3.T
	location *url.URL
	read     time.Time
}

// Remote reports whether an operation's document is on the web.
func Remote(operation string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(operation), "://")
	return scheme == "http" || scheme == "https"
}

// Local finds an operation whose document is a file, named by a definition in dir.
func (c *Client) Local(job *call.Job) (*Operation, error) {
	name, _, _ := strings.Cut(job.Function.Operation, "#")
	path, err := source.Locate(job.Dir, name)
	if err != nil {
		return nil, fmt.Errorf("the OpenAPI document %w", err)
	}
	return c.find(&url.URL{Path: filepath.ToSlash(path)}, job, func(at *url.URL) ([]byte, error) {
		if at.Host != "" {
			return nil, fmt.Errorf("a document in a file cannot refer to %s", at.Redacted())
		}
		if _, err := source.Locate("", at.Path); err != nil {
			return nil, err
		}
		return os.ReadFile(filepath.FromSlash(at.Path))
	})
}

// Fetch finds an operation whose document is on the web.
func (c *Client) Fetch(ctx context.Context, r *call.Request) (*Operation, error) {
	address, _, _ := strings.Cut(r.Function.Operation, "#")
	location, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return c.find(location, r.Job, func(at *url.URL) ([]byte, error) {
		if at.Scheme != location.Scheme || at.Host != location.Host {
			return nil, fmt.Errorf("a document on the web can refer only to its own server, not to %s", at.Redacted())
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
		if err != nil {
			return nil, err
		}
		if r.DocumentAuth != "" {
			request.Header.Set("Authorization", r.DocumentAuth)
		}
		status, body, err := exchange(c.fetcher, request, maxDocument)
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
		}
		return body, err
	})
}

func (c *Client) find(location *url.URL, job *call.Job, read func(*url.URL) ([]byte, error)) (*Operation, error) {
	_, id, _ := strings.Cut(job.Function.Operation, "#")
	cached, _ := c.documents.Load(location.String())
	doc, _ := cached.(*document)
	if doc == nil || location.Host != "" && time.Since(doc.read) > freshFor {
		parsed, err := parse(location, read)
		if err != nil {
			return nil, fmt.Errorf("the OpenAPI document %s: %w", location.Redacted(), err)
		}
		doc = &document{parsed, location, time.Now()}
		c.documents.Store(location.String(), doc)
	}
	for _, path := range doc.Paths.InMatchingOrder() {
		item := doc.Paths.Value(path)
		for method, op := range item.Operations() {
			if op.OperationID == id {
				return c.operation(doc, job, method, path, item, op)
			}
		}
	}
	return nil, fmt.Errorf("the OpenAPI document %s has no operationId %q", location.Redacted(), id)
}

func parse(location *url.URL, read func(*url.URL) ([]byte, error)) (doc *openapi3.T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("it is malformed: %v", p)
		}
	}()
	data, err := read(location)
	if err != nil {
		return nil, err
	}
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed = true
	loader.ReadFromURIFunc = func(_ *openapi3.Loader, at *url.URL) ([]byte, error) { return read(at) }
	var version struct{ Swagger, OpenAPI string }
	if json.Unmarshal(data, &version) != nil {
		if err := yaml.Unmarshal(data, &version); err != nil {
			return nil, err
		}
	}
	switch {
	case version.OpenAPI != "":
		return loader.LoadFromDataWithPath(data, location)
	case version.Swagger == "":
		return nil, errors.New(`it has neither the key "openapi" nor "swagger"`)
	}
	root, problem := source.Parse(location.Redacted(), data)
	if problem != nil {
		return nil, problem
	}
	data, _ = json.Marshal(root.Value(func(*source.Problem) {})) // a number that JSON lacks can only be an example
	var old openapi2.T
	if err := json.Unmarshal(data, &old); err != nil {
		return nil, err
	}
	if len(old.Schemes) == 0 && location.Host != "" {
		old.Schemes = []string{location.Scheme}
	}
	old.Host = cmp.Or(old.Host, location.Host)
	if len(old.Consumes) == 0 {
		old.Consumes = []string{jsonType}
	}
	doc, err = openapi2conv.ToV3WithLoader(&old, loader, location)
	if err == nil && old.Host == "" {
		doc.Servers = openapi3.Servers{{URL: old.BasePath}}
	}
	return doc, err
}
