package serverless_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// service is a transport with no network, for tests in virtual time. It lists the operations that were called, and when.
type service struct {
	handle http.HandlerFunc

	mu    sync.Mutex
	first time.Time
	calls []string
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPost {
		s.mu.Lock()
		if s.calls == nil {
			s.first = time.Now()
		}
		s.calls = append(s.calls, fmt.Sprint(r.URL.Path, " at ", time.Since(s.first).Round(time.Second)))
		s.mu.Unlock()
	}
	w := httptest.NewRecorder()
	s.handle(w, r)
	return w.Result(), r.Context().Err()
}

func (s *service) called() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

const shopAPI = `{openapi: 3.0.3, servers: [url: "http://127.0.0.1"], paths: {
	/pay: {post: {operationId: pay}}, /ship: {post: {operationId: ship}}, /refund: {post: {operationId: refund}}}}`

func TestRetryAfterLengthensTheWaitOfARetry(t *testing.T) {
	t.Parallel()
	answers := []string{"60", "0", "3600"}
	s := &service{}
	s.handle = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", answers[len(s.called())-1])
		w.WriteHeader(http.StatusTooManyRequests)
	}
	defs := load(t, folder(t, "shop.yaml", shopAPI, "w.yaml", `id: w
functions: [{name: pay, operation: "shop.yaml#pay"}]
errors: [{name: Busy, code: 429}]
retries: [{name: R, delay: PT5S, maxDelay: PT10S, maxAttempts: 3}]
states: [{name: S, type: operation, actions: [{functionRef: pay, retryRef: R, retryableErrors: [Busy]}], end: true}]`),
		serverless.WithHTTPClient(&http.Client{Transport: s}))
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		id, err := env.Client().Start(t.Context(), "w", nil)
		must(t, err)
		if err := env.Client().Result(t.Context(), id, nil); serverless.ErrorCode(err) != "429" {
			t.Errorf("the result is %v", err)
		}
		if got := strings.Join(s.called(), ", "); got != "/pay at 0s, /pay at 1m0s, /pay at 1m5s" {
			t.Errorf("the calls were %s", got)
		}
	})
}

const orderWithARemoteDocument = `id: order
timeouts: {actionExecTimeout: PT2S}
functions:
  - {name: pay, operation: "shop.yaml#pay"}
  - {name: refund, operation: "shop.yaml#refund"}
  - {name: ship, operation: "http://127.0.0.1/shop.yaml#ship"}
states:
  - {name: Pay, type: operation, actions: [functionRef: pay], compensatedBy: Refund, transition: Ship}
  - {name: Ship, type: operation, actions: [functionRef: ship], end: true}
  - {name: Refund, type: operation, actions: [functionRef: refund], usedForCompensation: true}`

func TestADocumentThatCannotBeFetchedIsNoFailureOfTheFunction(t *testing.T) {
	t.Parallel()
	for problem, outage := range map[string]http.HandlerFunc{
		"the server answered 503": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"has not answered yet":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		var back atomic.Bool
		s := &service{handle: func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodPost:
			case back.Load():
				fmt.Fprint(w, shopAPI)
			default:
				outage(w, r)
			}
		}}
		defs := load(t, folder(t, "shop.yaml", shopAPI, "w.yaml", orderWithARemoteDocument),
			serverless.WithHTTPClient(&http.Client{Transport: s}), serverless.CompensateOnError())
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			must(t, defs.Register(env.Worker()))
			id, err := env.Client().Start(t.Context(), "order", nil)
			must(t, err)
			time.Sleep(1500 * time.Millisecond)
			i, err := env.Client().Describe(t.Context(), id)
			if must(t, err); i.Status != runtime.StatusStuck {
				t.Errorf("it is %s", i.Status)
			}
			wantError(t, i.Err, problem)
			time.Sleep(time.Hour)
			back.Store(true)
			must(t, env.Client().Result(t.Context(), id, nil))
			if calls := s.called(); len(calls) != 2 || !strings.HasPrefix(calls[1], "/ship") {
				t.Errorf("the calls were %q", calls)
			}
		})
	}
}

type failingTransport struct{}

func (failingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, fmt.Errorf("the proxy refuses %s", r.Header.Get("Authorization"))
}

func TestWhyADocumentCannotBeFetchedHasNoSecret(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", `id: w
secrets: [key]
auth: [{name: token, scheme: bearer, properties: {token: "${ $SECRETS.key }"}}]
functions: [{name: ship, operation: "http://127.0.0.1/shop.yaml#ship", authRef: token}]
states: [{name: S, type: operation, actions: [functionRef: ship], end: true}]`),
		serverless.WithHTTPClient(&http.Client{Transport: failingTransport{}}),
		serverless.WithSecrets(func(context.Context, string) (string, error) { return "sesame", nil }))
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		id, err := env.Client().Start(t.Context(), "w", nil)
		must(t, err)
		time.Sleep(time.Second / 2)
		i, err := env.Client().Describe(t.Context(), id)
		must(t, err)
		wantError(t, i.Err, "the proxy refuses Bearer [secret]")
	})
}

func TestEachDocumentCanHaveABaseURL(t *testing.T) {
	t.Parallel()
	own, atOwn := bank(t, func(http.ResponseWriter, *http.Request, int) {})
	other, atOther := bank(t, func(http.ResponseWriter, *http.Request, int) {})
	dir := folder(t, "specs/bank.yaml", fmt.Sprintf(bankAPI, own), "w.yaml", `id: w
extensions: [{extensionid: workflow-uri-definitions, definitions: {ledger: specs/bank.yaml}}]
functions: [{name: debit, operation: "ledger#debit"}, {name: balance, operation: "`+own+`/swagger.json#balance"}]
states: [{name: S, type: operation, actions: [functionRef: debit, functionRef: balance], end: true}]`)
	wantError(t, load(t, dir, serverless.WithBaseURL("leger", other)).Check(), `"leger", which is none of the OpenAPI documents here`)

	w := work(t, load(t, dir, serverless.WithBaseURL("ledger", other), serverless.WithBaseURL("swagger.json", other+"/test")))
	w.wantOutput(w.start("w", `{"account": "a"}`), `{"account": "a"}`)
	stray, _ := atOwn()
	if requests, _ := atOther(); len(stray) > 0 || strings.Join(requests, ", ") != "POST /v1/accounts/a/debits {}, GET /test/balance" {
		t.Errorf("the requests were %q, and at the document's own server %q", requests, stray)
	}
}

func TestARunOfFormat1KeepsItsWayOfWritingRequests(t *testing.T) {
	t.Parallel()
	url, seen := bank(t, func(http.ResponseWriter, *http.Request, int) {})
	dir := folder(t, "bank.yaml", fmt.Sprintf(bankAPI, url), "w.yaml", `id: w
functions: [{name: debit, operation: "bank.yaml#debit"}]
states: [{name: S, type: operation, actions: [functionRef: debit], end: true}]`)
	for _, defs := range []*serverless.Definitions{serverless.WithFormat1Rules(load(t, dir)), load(t, dir)} {
		w := work(t, defs)
		w.wantOutput(w.start("w", `{"account": [3, 4]}`), `{"account": [3, 4]}`)
	}
	if requests, _ := seen(); strings.Join(requests, ", ") != "POST /v1/accounts/3%2C4/debits {}, POST /v1/accounts/3,4/debits {}" {
		t.Errorf("the requests were %q", requests)
	}
}
