package serverless_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

const bankAPI = `openapi: 3.0.3
info: {title: Bank, version: "1"}
servers: [url: "%s/v1"]
paths:
  /accounts/{account}/debits:
    post:
      operationId: debit
      parameters:
        - {name: account, in: path, required: true, schema: {type: string}}
        - {name: note, in: query, schema: {type: string}}
        - {name: X-Trace, in: header, schema: {type: string}}
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses: {"200": {description: done}}
`

const oldBankAPI = `{"swagger": "2.0", "info": {"title": "Bank", "version": "1"}, "basePath": "/v0",
	"paths": {"/balance": {"get": {"operationId": "balance", "responses": {"200": {"description": "it"}}}}}}`

// bank serves its documents, and hands the other requests to f. It returns the requests so far, and their keys.
func bank(t *testing.T, f func(w http.ResponseWriter, r *http.Request, n int)) (url string, seen func() (requests, keys []string)) {
	var (
		mu             sync.Mutex
		requests, keys []string
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.URL.Path == "/swagger.json" {
			fmt.Fprint(w, oldBankAPI)
			return
		}
		body, _ := io.ReadAll(r.Body)
		requests = append(requests, strings.Join(strings.Fields(fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header.Get("X-Trace"), " ", r.Header.Get("Authorization"), " ", string(body))), " "))
		keys = append(keys, r.Header.Get("Idempotency-Key"))
		f(w, r, len(requests))
	}))
	t.Cleanup(server.Close)
	return server.URL, func() ([]string, []string) {
		mu.Lock()
		defer mu.Unlock()
		return requests, keys
	}
}

func TestRestFunctions(t *testing.T) {
	t.Parallel()
	url, seen := bank(t, func(w http.ResponseWriter, _ *http.Request, n int) {
		if n == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, `{"answer%d": 9007199254740993}`, n)
	})
	w := work(t, load(t, folder(t, "bank.yaml", fmt.Sprintf(bankAPI, url), "w.yaml", `id: w
functions: [{name: debit, operation: "file://bank.yaml#debit"}, {name: balance, operation: "`+url+`/swagger.json#balance"}]
errors: [{name: Busy, code: 503}]
retries: [{name: R, delay: PT0.001S, maxAttempts: 2}]
states:
  - name: S
    type: operation
    actions:
      - {functionRef: {refName: debit, arguments: {account: "${ .who }", note: a&b, X-Trace: t, cents: 5}}, retryRef: R, retryableErrors: [Busy]}
      - functionRef: balance
    end: true`)))
	w.wantOutput(w.start("w", `{"who": "a/b?"}`), `{"who": "a/b?", "answer2": 9007199254740993, "answer3": 9007199254740993}`)
	requests, keys := seen()
	const debit = `POST /v1/accounts/a%2Fb%3F/debits?note=a%26b t {"cents":5}`
	if got := strings.Join(requests, "\n"); got != debit+"\n"+debit+"\nGET /v0/balance" {
		t.Fatalf("the requests were\n%s", got)
	}
	if keys[0] == "" || keys[0] != keys[1] || keys[1] == keys[2] {
		t.Errorf("the idempotency keys were %q", keys)
	}
	for input, want := range map[string]string{`{"who": ".."}`: "would name another path", `{}`: `needs the argument "account"`} {
		_, err := w.result(w.start("w", input))
		wantError(t, err, want)
	}
}

func TestASecretThatIsMaskedInAResultIsLogged(t *testing.T) {
	t.Parallel()
	dir := folder(t, "w.yaml", `id: w
functions: [{name: open, operation: "test://open"}, {name: other, operation: "test://other"}]
states:
  - name: S
    type: operation
    actions:
      - functionRef: {refName: other, arguments: {note: "[secret]"}}
      - functionRef: {refName: open, arguments: {ticket: $SECRET.project + "-24"}}
    end: true`)
	var log bytes.Buffer
	w := work(t, load(t, dir, giveBack, serverless.WithSecrets(func(context.Context, string) (string, error) { return "OPS", nil })),
		runtime.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	id := w.start("w", "{}")
	_, err := w.result(id)
	must(t, err)
	w.stop()
	if got := log.String(); strings.Count(got, "was masked") != 1 || !strings.Contains(got, "instance="+id+" state=S function=open") || strings.Contains(got, "OPS") {
		t.Errorf("the log is\n%s", got)
	}
}

func TestAMaskedValueIsNeverSentAndASettingIsNotMasked(t *testing.T) {
	t.Parallel()
	const (
		open    = `functionRef: {refName: debit, arguments: {account: a, project: $SECRET.project, token: $SECRET.token}}`
		mention = `functionRef: {refName: debit, arguments: {account: a, about: .ticket}}`
		masked  = "stands for a secret in an earlier result; if that is only a setting"
	)
	for name, c := range map[string]struct {
		actions, end, input string
		settings            []string
		wantSent, wantErr   string
	}{
		"a secret":         {actions: open + ", " + mention, wantErr: masked},
		"in a subflow":     {actions: open + ", subFlowRef: mention", wantErr: masked},
		"from a subflow":   {actions: "subFlowRef: open, " + mention, wantErr: masked},
		"in the next run":  {actions: open, end: "{continueAs: mention}", wantErr: masked},
		"a setting":        {actions: open + ", " + mention, settings: []string{"project"}, wantSent: `{"about":"OPS-24"}`},
		"what a user said": {actions: mention + ", " + mention, input: `{"ticket": "my [secret]"}`, wantSent: `{"about":"my [secret]"}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, seen := bank(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
				fmt.Fprint(w, cmp.Or(c.input, `{"ticket": "OPS-24", "echo": "t0ken-t0ken"}`))
			})
			files := []string{"bank.yaml", fmt.Sprintf(bankAPI, url)}
			for id, flow := range map[string][2]string{"w": {c.actions, c.end}, "open": {open}, "mention": {mention}} {
				files = append(files, id+".yaml", fmt.Sprintf(`{id: %s, functions: [{name: debit, operation: "bank.yaml#debit"}],
  states: [{name: S, type: operation, actions: [%s], end: %s}]}`, id, flow[0], cmp.Or(flow[1], "true")))
			}
			w := work(t, load(t, folder(t, files...), serverless.WithSettings(c.settings...), serverless.WithSecrets(func(_ context.Context, name string) (string, error) {
				return map[string]string{"project": "OPS", "token": "t0ken-t0ken"}[name], nil
			})))
			output, err := w.result(w.start("w", cmp.Or(c.input, "{}")))
			requests, _ := seen()
			if c.wantErr != "" {
				if wantError(t, err, c.wantErr); len(requests) != 1 {
					t.Errorf("the requests are %q, want only the first", requests)
				}
				return
			}
			if must(t, err); len(requests) != 2 || !strings.HasSuffix(requests[1], c.wantSent) || strings.Contains(string(output), "t0ken") {
				t.Errorf("the requests are %q, and the output is %s", requests, output)
			}
		})
	}
}

func TestARedirectDoesNotPassForAPayment(t *testing.T) {
	t.Parallel()
	url, _ := bank(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/sign-in", http.StatusFound)
		}
	})
	w := work(t, load(t, folder(t, "bank.yaml", fmt.Sprintf(bankAPI, url), "w.yaml", `id: w
functions: [{name: debit, operation: "bank.yaml#debit"}]
states: [{name: S, type: operation, actions: [functionRef: debit], end: true}]`)))
	if _, err := w.result(w.start("w", `{"account": "a"}`)); serverless.ErrorCode(err) != "302" {
		t.Errorf("the result is %v", err)
	}
}

func TestAuthIsSentAndNoSecretIsKept(t *testing.T) {
	t.Parallel()
	needs(t, "node")
	const secret = "s3same/&open"
	url, seen := bank(t, func(w http.ResponseWriter, r *http.Request, n int) {
		if n == 2 {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, `{"message": %q}`, r.Header.Get("Authorization")+" "+r.URL.RawQuery)
	})
	dir := folder(t, "bank.yaml", fmt.Sprintf(bankAPI, url), "shop/scripts/leak.js", `module.exports = (c) => (console.log(c.data.key), {data: c.data})`,
		"w.yaml", `id: w
secrets: [key]
auth:
  - {name: token, scheme: bearer, properties: {token: "${ $SECRETS.key }"}}
  - {name: login, scheme: basic, properties: {username: me, password: "${ $SECRETS.key }"}}
functions:
  - {name: leak, operation: "local://shop#leak"}
  - {name: first, operation: "bank.yaml#debit", authRef: token}
  - {name: second, operation: "bank.yaml#debit", authRef: login}
states:
  - name: S
    type: operation
    actions:
      - functionRef: {refName: leak, arguments: {key: "${ $SECRETS.key }"}}
      - functionRef: {refName: first, arguments: {account: a, note: "${ $SECRETS.key }"}}
      - functionRef: {refName: second, arguments: {account: a}}
    end: true`)
	var log bytes.Buffer
	w := work(t, load(t, dir, serverless.WithScripts("local", dir), serverless.WithSecrets(func(context.Context, string) (string, error) { return secret, nil })),
		runtime.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	id := w.start("w", "{}")
	_, err := w.result(id)
	wantError(t, err, "Basic [secret]")
	w.stop()
	requests, _ := seen()
	if got := strings.Join(requests, "\n"); got != "POST /v1/accounts/a/debits?note=s3same%2F%26open Bearer "+secret+" {}\nPOST /v1/accounts/a/debits Basic bWU6czNzYW1lLyZvcGVu {}" {
		t.Errorf("the requests were\n%s", got)
	}
	history, err := w.admin.Export(t.Context(), id)
	must(t, err)
	for where, text := range map[string]string{"history": string(history), "log": log.String()} {
		if strings.Contains(text, "s3same") || strings.Contains(text, "bWU6czNz") || !strings.Contains(text, "[secret]") {
			t.Errorf("the %s has the secret, or not its stand-in:\n%s", where, text)
		}
	}
}
