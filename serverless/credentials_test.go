package serverless_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// securedAPI takes what the operation has besides its id.
const securedAPI = `openapi: 3.0.3
info: {title: Bank, version: "1"}
servers: [url: "https://bank.test/v1"]
security: [header: []]
paths: {/pay: {post: {operationId: pay, responses: {"200": {description: done}}, %s}}}
components:
  securitySchemes:
    header: {type: apiKey, in: header, name: X-Key}
    query: {type: apiKey, in: query, name: key}
    cookie: {type: apiKey, in: cookie, name: session}
    basic: {type: http, scheme: basic}
    bearer: {type: http, scheme: Bearer}
    tls: {type: mutualTLS}
    user: {type: oauth2, flows: {implicit: {authorizationUrl: /sign-in, scopes: {}}}}
    near: {type: oauth2, flows: {clientCredentials: {tokenUrl: /oauth/token, scopes: {pay: a, read: b}}}}
    far: {type: oauth2, flows: {clientCredentials: {tokenUrl: "https://login.test/token", scopes: {}}}}
`

const securedOldAPI = `{"swagger": "2.0", "info": {"title": "Bank", "version": "1"}, "host": "bank.test", "basePath": "/v1", "schemes": ["https"],
	"security": [{"query": [], "near": ["pay"]}], "paths": {"/pay": {"post": {"operationId": "pay", "responses": {"200": {"description": "done"}}}}},
	"securityDefinitions": {"query": {"type": "apiKey", "in": "query", "name": "key"},
		"near": {"type": "oauth2", "flow": "application", "tokenUrl": "/oauth/token", "scopes": {"pay": "a"}}}}`

// bankSecret begins the names of the secrets of securedAPI.
const bankSecret = "bank_test_443_v1_"

// securedCall is a definition that reserves and then calls pay, with the services around it.
type securedCall struct {
	operation string // what securedAPI's operation has
	document  string // in the place of securedAPI
	location  string // of the document, if it is on the web
	top       string // keys of the definition
	auth      string // the function's auth, without its name
	arguments string
	secrets   map[string]string
	options   []serverless.Option
	// serve answers a request, or returns false to leave it to the default: a new token, or an empty success.
	serve func(w http.ResponseWriter, r *http.Request) bool

	mu       sync.Mutex
	requests []string
	issued   int
	log      bytes.Buffer
}

func (c *securedCall) folder(t *testing.T) string {
	top, ref := c.top, ""
	if c.auth != "" {
		top, ref = top+"\nauth: [{name: login, "+c.auth+"}]", ", authRef: login"
	}
	return folder(t, "api.yaml", c.documentText(), "w.yaml", fmt.Sprintf(`id: w
functions: [{name: pay, operation: "%s#pay"%s}, {name: other, type: expression, operation: "{}"}]
states:
  - {name: Reserve, type: operation, actions: [functionRef: other], compensatedBy: Release, transition: Pay}
  - {name: Pay, type: operation, actions: [functionRef: {refName: pay, arguments: {%s}}], end: true}
  - {name: Release, type: operation, actions: [functionRef: other], usedForCompensation: true}
%s`, cmp.Or(c.location, "api.yaml"), ref, c.arguments, top))
}

func (c *securedCall) documentText() string {
	return cmp.Or(c.document, fmt.Sprintf(securedAPI, c.operation))
}

func (c *securedCall) load(t *testing.T) *serverless.Definitions {
	return load(t, c.folder(t), append([]serverless.Option{
		serverless.WithHTTPClient(&http.Client{Transport: inProcess(c.handle)}), serverless.WithSecrets(c.secret), serverless.CompensateOnError(),
	}, c.options...)...)
}

func (c *securedCall) secret(_ context.Context, name string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok := c.secrets[name]; ok {
		return value, nil
	}
	return "", errors.New("there is none")
}

func (c *securedCall) setSecrets(secrets map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = secrets
}

func (c *securedCall) handle(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	authorization := r.Header.Get("Authorization")
	if user, password, ok := r.BasicAuth(); ok {
		authorization = "Basic " + user + ":" + password
	}
	line := fmt.Sprintln(r.URL, r.Header.Get("X-Key"), r.Header["Cookie"], authorization, r.PostForm.Encode(), r.Referer())
	c.mu.Lock()
	c.requests = append(c.requests, strings.Join(strings.Fields(strings.NewReplacer("[]", "", "https://", "").Replace(line)), " "))
	c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case c.serve != nil && c.serve(w, r):
	case strings.HasSuffix(r.URL.Path, "api.yaml"):
		fmt.Fprint(w, c.documentText())
	case r.PostForm.Has("grant_type"):
		c.mu.Lock()
		defer c.mu.Unlock()
		c.issued++
		fmt.Fprintf(w, `{"access_token": "s3cret-token%d", "token_type": "bearer", "expires_in": 600}`, c.issued)
	case r.Method == http.MethodGet:
		w.WriteHeader(http.StatusNotFound)
	}
}

// wantRequests checks the requests since it was last called.
func (c *securedCall) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if got := strings.Join(c.requests, "\n"); got != strings.Join(want, "\n") {
		t.Errorf("the requests were\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
	c.requests = nil
}

// securedRun is a securedCall's worker, in virtual time.
type securedRun struct {
	*sagatest.Env
	t   *testing.T
	ids []string
}

// play runs f, and then checks that nothing with s3cret in it has reached a history or the log.
func (c *securedCall) play(t *testing.T, f func(t *testing.T, r *securedRun)) {
	defs := c.load(t)
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		must(t, defs.Register(env.Worker()))
		r := &securedRun{Env: env, t: t}
		f(t, r)
		for _, id := range r.ids {
			if history := r.history(id); strings.Contains(history, "s3cret") {
				t.Errorf("the history has a secret: %s", history)
			}
		}
	}, runtime.WithLogger(slog.New(slog.NewTextHandler(&c.log, nil))))
	if strings.Contains(c.log.String(), "s3cret") {
		t.Errorf("the log has a secret: %s", &c.log)
	}
}

func (r *securedRun) history(id string) string {
	exported, err := r.Admin().Export(r.t.Context(), id)
	must(r.t, err)
	return string(exported)
}

func (r *securedRun) start() string {
	id, err := r.Client().Start(r.t.Context(), "w", json.RawMessage("{}"))
	must(r.t, err)
	r.ids = append(r.ids, id)
	return id
}

// want gives an instance a second, and checks its status and a part of its history.
func (r *securedRun) want(id string, status runtime.Status, part string) {
	r.t.Helper()
	time.Sleep(time.Second)
	synctest.Wait() // a stuck instance is tried again at this very moment
	instance, err := r.Client().Describe(r.t.Context(), id)
	must(r.t, err)
	if history := r.history(id); instance.Status != status || !strings.Contains(history, part) {
		r.t.Errorf("it is %s, want %s with %q: %s", instance.Status, status, part, history)
	}
	if status != runtime.StatusErrored && status != runtime.StatusCancelled && instance.Rollback != nil {
		r.t.Errorf("it was compensated: %v", instance.Rollback)
	}
}

// bankSecrets returns secrets of securedAPI, each of which is s3cret- and its name.
func bankSecrets(names ...string) map[string]string {
	secrets := map[string]string{}
	for _, name := range names {
		secrets[bankSecret+name] = "s3cret-" + name
	}
	return secrets
}

func TestSecuritySchemes(t *testing.T) {
	t.Parallel()
	const (
		pay          = "bank.test/v1/pay"
		keyParameter = "parameters: [{name: x-key, in: header, required: true, schema: {type: string}}]"
	)
	all := bankSecrets("header", "query", "cookie", "bearer", "user")
	maps.Copy(all, map[string]string{bankSecret + "basic": "me:s3cret\n", bankSecret + "near_client_id": "shop", bankSecret + "near_client_secret": "s3cret-client"})
	for name, c := range map[string]struct {
		call        *securedCall
		want, warns string
	}{
		"the document's":         {call: &securedCall{}, want: pay + " s3cret-header"},
		"none for the operation": {call: &securedCall{operation: "security: []"}, want: pay},
		"basic":                  {call: &securedCall{operation: "security: [basic: []]"}, want: pay + " Basic me:s3cret"},
		"bearer":                 {call: &securedCall{operation: "security: [bearer: []]"}, want: pay + " Bearer s3cret-bearer"},
		"a user's token":         {call: &securedCall{operation: "security: [user: []]"}, want: pay + " Bearer s3cret-user"},
		"mutual TLS":             {call: &securedCall{operation: "security: [tls: []]"}, want: pay},
		"all of three, beside parameters": {
			call: &securedCall{operation: "security: [{header: [], query: [], cookie: []}], parameters: [{name: a, in: query}, {name: b, in: cookie}]", arguments: "a: 1, b: 2"},
			want: pay + "?a=1&key=s3cret-query s3cret-header [b=2; session=s3cret-cookie]",
		},
		"the first alternative that is whole": {
			call: &securedCall{operation: "security: [{header: [], far: []}, query: [], cookie: []]"}, want: pay + "?key=s3cret-query",
		},
		"optional and set":     {call: &securedCall{operation: "security: [{}, query: []]"}, want: pay + "?key=s3cret-query"},
		"optional and not set": {call: &securedCall{operation: "security: [{}, far: []]"}, want: pay},
		"also a parameter":     {call: &securedCall{operation: keyParameter}, want: pay + " s3cret-header"},
		"an argument wins":     {call: &securedCall{operation: keyParameter, arguments: "x-key: mine"}, want: pay + " mine"},
		"auth wins": {
			call: &securedCall{operation: "security: [header: [], near: []]", auth: "scheme: bearer, properties: {token: mine}"}, want: pay + " Bearer mine",
		},
		"auth and a key": {
			call: &securedCall{operation: "security: [{header: [], bearer: []}]", auth: "scheme: bearer, properties: {token: mine}"}, want: pay + " s3cret-header Bearer mine",
		},
		"a part is missing": {
			call: &securedCall{operation: "security: [{header: [], far: []}]"}, want: pay + " s3cret-header",
			warns: "set the secret " + bankSecret + "far_client_id and the secret " + bankSecret + "far_client_secret",
		},
		"version 2": {
			call: &securedCall{document: securedOldAPI},
			want: "bank.test/oauth/token Basic shop:s3cret-client grant_type=client_credentials&scope=pay\n" + pay + "?key=s3cret-query Bearer s3cret-token1",
		},
		"another service with the same scheme": {
			call: &securedCall{options: []serverless.Option{serverless.WithBaseURL("api.yaml", "https://ship.test")}}, want: "ship.test/v1/pay",
			warns: "set the secret ship_test_443_v1_header",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.call.secrets = all
			c.call.play(t, func(_ *testing.T, r *securedRun) { r.want(r.start(), runtime.StatusComplete, "") })
			c.call.wantRequests(t, c.want)
			if log := c.call.log.String(); !strings.Contains(log, c.warns) || c.warns == "" && strings.Contains(log, "credentials") {
				t.Errorf("the log is %q, want the warning %q", log, c.warns)
			}
		})
	}
}

func answerWith(status int, unless func(*http.Request) bool) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if unless(r) {
			return false
		}
		w.WriteHeader(status)
		return true
	}
}

func hasKey(r *http.Request) bool { return r.Header.Get("X-Key") == "s3cret-header" }

func TestAKeyThatAServiceMissesIsNoFailureOfTheFunction(t *testing.T) {
	t.Parallel()
	c := &securedCall{serve: answerWith(http.StatusUnauthorized, hasKey)}
	c.play(t, func(t *testing.T, r *securedRun) {
		id := r.start()
		r.want(id, runtime.StatusStuck, "answered 401, and the operation pay asks for credentials: set the secret "+bankSecret+"header")
		c.setSecrets(map[string]string{bankSecret + "header": "s3cret\r\nX-Other: 1"})
		r.want(r.start(), runtime.StatusStuck, "has a control character")
		c.setSecrets(bankSecrets("header"))
		time.Sleep(10 * time.Minute)
		r.want(id, runtime.StatusComplete, "")

		c.requests = nil
		c.setSecrets(nil) // its store is down
		r.want(r.start(), runtime.StatusStuck, "header cannot be read: there is none")
		c.wantRequests(t)
	})
	if n := strings.Count(c.log.String(), "is called without the credentials"); n != 1 {
		t.Errorf("the warning was logged %d times", n)
	}
}

func TestOtherRefusalsAreErrors(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]*securedCall{
		"401 with a wrong key":     {serve: answerWith(http.StatusUnauthorized, hasKey), secrets: map[string]string{bankSecret + "header": "wrong"}},
		"401 that is an own error": {serve: answerWith(http.StatusUnauthorized, hasKey), top: "errors: [{name: Denied, code: 401}]"},
		"403 with no key":          {serve: answerWith(http.StatusForbidden, hasKey)},
	} {
		t.Run(name, func(t *testing.T) {
			c.play(t, func(_ *testing.T, r *securedRun) { r.want(r.start(), runtime.StatusErrored, "("+name[:3]+")") })
		})
	}
}

func TestKeysStayWithTheirServiceAndOutOfTheHistory(t *testing.T) {
	t.Parallel()
	const operation, keys = "security: [{header: [], query: [], cookie: [], bearer: []}]", "?key=s3cret-query s3cret-header [session=s3cret-cookie] Bearer s3cret-bearer"
	secrets := bankSecrets("header", "query", "cookie", "bearer")
	t.Run("redirects", func(t *testing.T) {
		next := map[string]string{"/v1/pay": "/moved", "/moved": "https://files.bank.test/a", "/a": "https://bank.test:8443/b"}
		c := &securedCall{operation: operation, secrets: secrets, serve: func(w http.ResponseWriter, r *http.Request) bool {
			if to := next[r.URL.Path]; to != "" {
				http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			}
			return true
		}}
		c.play(t, func(_ *testing.T, r *securedRun) { r.want(r.start(), runtime.StatusComplete, "") })
		c.wantRequests(t, "bank.test/v1/pay"+keys, "bank.test/moved"+keys+" bank.test/v1/pay", "files.bank.test/a bank.test/moved", "bank.test:8443/b files.bank.test/a")
	})
	for status, want := range map[int]runtime.Status{http.StatusOK: runtime.StatusComplete, http.StatusBadRequest: runtime.StatusErrored} {
		t.Run(fmt.Sprint("an echo with ", status), func(t *testing.T) {
			c := &securedCall{operation: operation, secrets: secrets, serve: func(w http.ResponseWriter, r *http.Request) bool {
				w.WriteHeader(status)
				fmt.Fprintf(w, `{"message": %q}`, fmt.Sprint(r.URL, r.Header))
				return true
			}}
			c.play(t, func(_ *testing.T, r *securedRun) { r.want(r.start(), want, "key=[secret]") })
		})
	}
	t.Run("a broken connection", func(t *testing.T) {
		c := &securedCall{operation: operation, secrets: secrets, options: []serverless.Option{serverless.WithHTTPClient(&http.Client{Transport: unplugged{}})}}
		c.play(t, func(_ *testing.T, r *securedRun) { r.want(r.start(), runtime.StatusErrored, "is unplugged") })
	})
}

// unplugged is a transport that fails, and quotes the URL.
type unplugged struct{}

func (unplugged) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, fmt.Errorf("%s is unplugged", r.URL)
}

func TestMissingVariablesAreWarningsThatStopNothing(t *testing.T) {
	const variable = "SAGA_SECRET_" + bankSecret
	t.Setenv(variable+"query", "set")
	for want, c := range map[string]*securedCall{
		"w.yaml:2: the operation pay asks for credentials: set " + variable + "header": {},
		"set " + variable + "cookie, or " + variable + "basic":                         {operation: "security: [{query: [], cookie: []}, basic: []]"},
		"set SAGA_SECRET_pay__eu_test_80_v1_header":                                    {options: []serverless.Option{serverless.WithBaseURL("api.yaml", "http://Pay-EU.test")}},
		"set SAGA_SECRET_pay_eu_test_8080_a_b_header":                                  {options: []serverless.Option{serverless.WithBaseURL("api.yaml", "http://pay.eu.test:8080/a/b/")}},
		"clientSecret is sent as it is written": {
			operation: "security: [near: []]", auth: "scheme: oauth2, properties: {grantType: clientCredentials, clientId: a, clientSecret: b}",
		},
	} {
		defs := load(t, c.folder(t), c.options...)
		if got := defs.Warnings(); len(got) != 1 || !strings.Contains(got[0].String(), want) || defs.Check() != nil {
			t.Errorf("got %q and %v, want the warning %q", got, defs.Check(), want)
		}
	}
	for _, c := range []*securedCall{
		{operation: "security: [query: []]"},
		{operation: "parameters: [{name: X-Key, in: header}]", arguments: "X-Key: mine"},
		{operation: "security: [basic: []]", auth: "scheme: basic, properties: {username: a, password: b}"},
	} {
		if got := load(t, c.folder(t)).Warnings(); len(got) > 0 {
			t.Errorf("%s gave %q", c.operation, got)
		}
	}
}

func TestARunOfFormat1SendsNoKeyAndGetsItsOwn401(t *testing.T) {
	t.Parallel()
	c := &securedCall{secrets: bankSecrets("header"), serve: answerWith(http.StatusUnauthorized, hasKey)}
	w := work(t, serverless.WithFormat1Rules(c.load(t)))
	_, err := w.result(w.start("w", "{}"))
	wantError(t, err, "(401)")
	c.wantRequests(t, "bank.test/v1/pay")
}
