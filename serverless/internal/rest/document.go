// Package rest calls the operations of OpenAPI documents. It owns how arguments become a request and a response becomes
// a result, and must not know what calls it.
package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/httpcall"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

const maxDocument = 32 << 20

// Client calls operations, and keeps the documents that it has read.
type Client struct {
	http    *http.Client // for operations
	fetcher *http.Client // for documents

	references []Reference
	bases      map[string]*url.URL // by the location of the document

	files cache
}

// NewClient returns a client that makes its requests with c.
func NewClient(c *http.Client) *Client { return &Client{http: httpcall.Once(c), fetcher: c} }

// Remote reports whether an operation's document is on the web.
func Remote(operation string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(operation), "://")
	return scheme == "http" || scheme == "https"
}

// Local finds an operation whose document is a file.
func (c *Client) Local(job *call.Job) (*Operation, error) {
	name, _, _ := strings.Cut(job.Function.Operation, "#")
	path, err := source.Locate(job.Dir, name)
	if err != nil {
		return nil, fmt.Errorf("the OpenAPI document %w", err)
	}
	return c.find(context.Background(), job, &url.URL{Path: filepath.ToSlash(path)}, func(_ context.Context, at *url.URL) ([]byte, error) {
		if at.Host != "" {
			return nil, fmt.Errorf("a document in a file cannot refer to %s", at.Redacted())
		}
		if _, err := source.Locate("", at.Path); err != nil {
			return nil, err
		}
		return os.ReadFile(filepath.FromSlash(at.Path))
	})
}

// Fetch finds an operation whose document is on the web. Its errors are marked with call.Unavailable.
func (c *Client) Fetch(ctx context.Context, r *call.Request) (*Operation, error) {
	address, _, _ := strings.Cut(r.Function.Operation, "#")
	location, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	if deadline, ok := ctx.Deadline(); ok { // a slow document must leave the call its time
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	op, err := c.find(ctx, r.Job, location, func(ctx context.Context, at *url.URL) ([]byte, error) {
		if at.Scheme != location.Scheme || at.Host != location.Host {
			return nil, fmt.Errorf("a document on the web can refer only to its own server, not to %s", at.Redacted())
		}
		body, err := c.download(ctx, at, r)
		if err != nil {
			return nil, &fetchError{err}
		}
		return body, nil
	})
	if err != nil {
		return nil, call.Unavailable(err)
	}
	return op, nil
}

func (c *Client) download(ctx context.Context, at *url.URL, r *call.Request) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return nil, err
	}
	if r.DocumentAuth != "" {
		request.Header.Set("Authorization", r.DocumentAuth)
	}
	answer, err := exchange(c.fetcher, request, maxDocument)
	if err == nil && answer.status != http.StatusOK {
		err = fmt.Errorf("the server answered %d %s", answer.status, http.StatusText(answer.status))
	}
	return answer.body, err
}

// fetchError says that a file on the web could not be had this time, which is no mistake in a document.
type fetchError struct{ error }

func (e *fetchError) Unwrap() error { return e.error }

// purpose is all that an Operation depends on, besides its document.
type purpose struct {
	ref Reference
	id  string
	// format1 is set for a run that format 1 began. See format1.go.
	format1 bool
	// credentials is set if the definition has the call send any.
	credentials bool
}

func (c *Client) find(ctx context.Context, job *call.Job, location *url.URL, read readFunc) (*Operation, error) {
	_, id, _ := strings.Cut(job.Function.Operation, "#")
	p := purpose{
		ref: ReferenceOf(job.Dir, job.Function), id: id, format1: job.Rules == model.Format1Rules,
		credentials: job.Function.CallAuth != nil || job.Deferred != nil,
	}
	root, err := c.files.get(ctx, location, read, checkVersion)
	if err != nil {
		return nil, fmt.Errorf("the OpenAPI document %s: %w", location.Redacted(), err)
	}
	if op, ok := root.operations.Load(p); ok {
		return op.(*Operation), nil
	}
	opened := []*url.URL{location}
	doc := &document{location: location, root: root.tree, open: func(at *url.URL) (object, error) {
		if at.String() == location.String() {
			return root.tree, nil
		}
		opened = append(opened, at)
		f, err := c.files.get(ctx, at, read, func(object) error { return nil })
		if err != nil {
			return nil, err
		}
		return f.tree, nil
	}}
	op, err := c.operation(doc, p)
	if err != nil {
		c.files.expire(opened) // the next attempt sees whether the mistake has been mended
		return nil, fmt.Errorf("the OpenAPI document %s: %w", location.Redacted(), err)
	}
	root.operations.Store(p, op)
	return op, nil
}

func checkVersion(root object) error {
	if root["openapi"] == nil && root["swagger"] == nil {
		return errors.New(`it has neither the key "openapi" nor "swagger"`)
	}
	return nil
}
