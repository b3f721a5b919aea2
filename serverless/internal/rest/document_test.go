package rest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/serverless/internal/model"
)

const flawedAPI = `openapi: 3.0.3
info: nothing
servers: [{url: "http://{host}/{version}", variables: {host: {default: "%s"}, version: {default: 1.10}}}]
x-shared: &shared {name: q, in: query}
paths:
  /ring/{id}:
    parameters: [$ref: "parts/common.yaml#/id"]
    post:
      operationId: ring
      parameters: [{<<: *shared, explode: false}]
      responses: {200: {$ref: "#/nowhere"}}
    get: {operationId: twice, summary: a, summary: b}
  /mute:
    post: {operationId: mute, parameters: 7, description: {{text}}}
    put: {operationId: lost, parameters: [$ref: "missing.yaml"]}
    get: {operationId: loop, parameters: [$ref: "#/components/parameters/Loop"]}
  /same: {get: {operationId: same}, delete: {operationId: same}}
  /elsewhere: {$ref: parts/path.json}
  /unknown: 7
components:
  schemas: {Broken: "type:boolean"}
  securitySchemes: {broken: 7}
  parameters: {Loop: {$ref: "#/components/parameters/Loop"}}
`

func TestOnlyAMistakeInTheCalledOperationMatters(t *testing.T) {
	t.Parallel()
	server := serve(t, mirror)
	dir := folder(t, "api.yaml", fmt.Sprintf(flawedAPI, server.Listener.Addr()),
		"parts/common.yaml", "id: {$ref: '#/all/a~1b/0'}\nall: {a/b: [{name: id, in: path}]}",
		"parts/path.json", "\uFEFF"+`{"get": {"operationId": "far", "parameters": [{"$ref": "../api.yaml#/x-shared"}]}}`)
	client := NewClient(server.Client())
	for _, c := range [][3]string{
		{"ring", `{"id": 7, "q": [1, 2]}`, "/1.10/ring/7?q=1,2"},
		{"far", `{"q": 1}`, "/1.10/elsewhere?q=1"},
		{"mute", `{}`, `error: api.yaml: the operation mute: "parameters" is not a list`},
		{"twice", `{}`, `error: line 12 repeats the key "summary"`},
		{"lost", `{}`, "error: a parameter refers to missing.yaml"},
		{"loop", `{}`, "error: a parameter refers to itself"},
		{"same", `{}`, "error: GET /same and DELETE /same have the operationId"},
	} {
		wantOutcome(t, c[0], outcome(t, client, newRequest(t, dir, "api.yaml#"+c[0], c[1], model.Format2Rules)), c[2])
	}
}

func TestAnOperationIDOnTwoPathsIsRefusedInANewRun(t *testing.T) {
	t.Parallel()
	server := serve(t, mirror)
	dir := folder(t, "api.yaml", fmt.Sprintf(`openapi: 3.0.3
servers: [url: "http://%s"]
paths:
  /a/{id}: {get: {operationId: pay}}
  /charge: {get: {operationId: pay}}
  /refund: {get: {operationId: pay}}`, server.Listener.Addr()))
	client := NewClient(server.Client())
	wantOutcome(t, "a run of format 1", outcome(t, client, newRequest(t, dir, "api.yaml#pay", "{}", model.Format1Rules)), "/refund")
	wantOutcome(t, "a new run", outcome(t, client, newRequest(t, dir, "api.yaml#pay", "{}", model.Format2Rules)),
		`error: GET /a/{id} and GET /charge and GET /refund have the operationId "pay": give each its own`)
}

func TestAMendedFileIsReadAgain(t *testing.T) {
	t.Parallel()
	server := serve(t, mirror)
	dir := folder(t, "api.yaml", "openapi: 3.0.3")
	client, r := NewClient(server.Client()), newRequest(t, dir, "api.yaml#op", "{}", model.Format2Rules)
	wantOutcome(t, "at first", outcome(t, client, r), `error: has no operationId "op"`)
	must(t, os.WriteFile(filepath.Join(dir, "api.yaml"), fmt.Appendf(nil, version3, server.Listener.Addr(), "/new", ""), 0o644))
	wantOutcome(t, "once it is mended", outcome(t, client, r), "/new")
}

func TestCredentialsGoOverHTTPSIfThatIsOffered(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }))
	t.Cleanup(server.Close)
	const plainHTTP = "error: HTTP request to an HTTPS server"
	for _, head := range []string{`swagger: "2.0", host: "%[1]s", schemes: [ws, http, https]`, `openapi: 3.0.3, servers: [url: "http://%[1]s", url: "https://%[1]s"]`} {
		dir := folder(t, "api.yaml", fmt.Sprintf("{"+head+", paths: {/: {get: {operationId: op}}}}", server.Listener.Addr()))
		for _, c := range []struct {
			rules model.Rules
			auth  *model.Auth
			want  string
		}{{model.Format2Rules, &model.Auth{}, "Bearer t"}, {model.Format2Rules, nil, plainHTTP}, {model.Format1Rules, &model.Auth{}, plainHTTP}} {
			r := newRequest(t, dir, "api.yaml#op", "{}", c.rules)
			r.Function.CallAuth, r.CallAuth = c.auth, "Bearer t"
			wantOutcome(t, head, outcome(t, NewClient(server.Client()), r), c.want)
		}
	}
}

// inMemory is a transport with no network, for tests in virtual time.
type inMemory http.HandlerFunc

func (handler inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	handler(w, r)
	return w.Result(), r.Context().Err()
}

const remoteDocument = "http://127.0.0.1/api.yaml"

// website serves a document whose operations pay and ship answer with their paths. While there is an outage, that answers
// for the document.
type website struct {
	version, fetches atomic.Int32
	outage           atomic.Pointer[http.HandlerFunc]
}

func (s *website) client() *Client {
	return NewClient(&http.Client{Transport: inMemory(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() != remoteDocument {
			fmt.Fprint(w, r.URL.Path)
			return
		}
		s.fetches.Add(1)
		if outage := s.outage.Load(); outage != nil {
			(*outage)(w, r)
			return
		}
		fmt.Fprintf(w, "{openapi: 3.0.3, servers: [url: /v%d], paths: {/pay: {post: {operationId: pay}}, /ship: {post: {operationId: ship}}}}", s.version.Load())
	})})
}

func TestTheOlderCopyOfADocumentOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]http.HandlerFunc{
		"an error": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"a page":   func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"status": "maintenance"}`) },
		"silence":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		synctest.Test(t, func(t *testing.T) {
			site := &website{}
			client := site.client()
			want := func(id, path string, fetches int32) {
				t.Helper()
				began := time.Now()
				wantOutcome(t, name, outcome(t, client, newRequest(t, "", remoteDocument+"#"+id, "{}", model.Format2Rules)), path)
				if waited := time.Since(began); waited > refreshPatience || site.fetches.Load() != fetches {
					t.Errorf("%s: the call took %v, after %d fetches and not %d", name, waited, site.fetches.Load(), fetches)
				}
			}
			want("pay", "/v0/pay", 1)
			site.version.Store(1)
			site.outage.Store(&outage)
			time.Sleep(freshFor)
			want("ship", "/v0/ship", 2)
			want("ship", "/v0/ship", 2)
			site.outage.Store(nil)
			time.Sleep(fetchTimeout)
			want("ship", "/v1/ship", 3)
		})
	}
}

func TestADocumentThatIsSlowerThanAnAttemptIsThereForTheNext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		site := &website{}
		site.outage.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(10 * time.Second)
			fmt.Fprint(w, "{openapi: 3.0.3, paths: {/pay: {post: {operationId: pay}}}}")
		})))
		client, r := site.client(), newRequest(t, "", remoteDocument+"#pay", "{}", model.Format2Rules)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := client.Fetch(ctx, r); err == nil || !strings.Contains(err.Error(), "has not answered yet") || ctx.Err() != nil {
			t.Errorf("the error is %v, and that of the attempt %v", err, ctx.Err())
		}
		time.Sleep(10 * time.Second)
		wantOutcome(t, "the next attempt", outcome(t, client, r), "/pay")
		if n := site.fetches.Load(); n != 1 {
			t.Errorf("it was fetched %d times", n)
		}
	})
}
