package serverless_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

const (
	// asksForToken follows the URL in a request for a token.
	asksForToken = " Basic shop:s3cret-client grant_type=client_credentials"
	// paysWith lacks the number of the token.
	paysWith = "bank.test/v1/pay Bearer s3cret-token"
)

// clientSecrets returns the secrets of a client, for a scheme's secret name. more is pairs of a name and a value.
func clientSecrets(name string, more ...string) map[string]string {
	secrets := map[string]string{name + "_client_id": "shop", name + "_client_secret": "s3cret-client"}
	for i := 0; i < len(more); i += 2 {
		secrets[more[i]] = more[i+1]
	}
	return secrets
}

func TestOAuth2InADefinition(t *testing.T) {
	t.Parallel()
	client := func(more string) string {
		return `scheme: oauth2, properties: {grantType: clientCredentials, clientId: shop, clientSecret: "${ $SECRETS.client }", ` + more + "}"
	}
	for name, c := range map[string]struct {
		call  *securedCall
		want  []string
		stuck string
	}{
		"a token endpoint": {
			call: &securedCall{auth: client(`authority: "https://login.test/token", scopes: [a, b], audiences: [bank]`)},
			want: []string{"login.test/token Basic shop:s3cret-client audience=bank&grant_type=client_credentials&scope=a+b", paysWith + "1"},
		},
		"an issuer": {
			call: &securedCall{auth: client(`authority: "https://login.test/realm/"`), serve: func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodGet {
					fmt.Fprint(w, `{"token_endpoint": "https://login.test/issue"}`)
				}
				return r.Method == http.MethodGet
			}},
			want: []string{"login.test/realm/.well-known/openid-configuration", "login.test/issue" + asksForToken, paysWith + "1"},
		},
		"a relative authority that is no issuer": {
			call: &securedCall{auth: client("authority: login")},
			want: []string{"bank.test/v1/login/.well-known/openid-configuration", "bank.test/v1/login" + asksForToken, paysWith + "1"},
		},
		"the document's endpoint and scopes": {
			call: &securedCall{auth: client(""), operation: "security: [near: [pay]]"},
			want: []string{"bank.test/oauth/token" + asksForToken + "&scope=pay", paysWith + "1"},
		},
		"a document on the web": {
			call: &securedCall{auth: client(`authority: "https://login.test/token"`), location: "https://bank.test/api.yaml"},
			want: []string{"login.test/token" + asksForToken, "bank.test/api.yaml Bearer s3cret-token1", paysWith + "1"},
		},
		"all in one secret": {
			call: &securedCall{auth: `scheme: oauth2, properties: "${ $SECRETS.whole }"`},
			want: []string{"login.test/token" + asksForToken, paysWith + "1"},
		},
		"another grant in a secret": {call: &securedCall{auth: `scheme: oauth2, properties: "${ $SECRETS.other }"`}, stuck: "unsupported grantType"},
		"no endpoint anywhere":      {call: &securedCall{auth: client("")}, stuck: "its auth has no authority"},
	} {
		t.Run(name, func(t *testing.T) {
			c.call.top, c.call.secrets = "secrets: [client, whole, other]", map[string]string{
				"client": "s3cret-client", "other": `{"grantType": "password", "clientId": "shop"}`,
				"whole": `{"grantType": "clientCredentials", "clientId": "shop", "clientSecret": "s3cret-client", "authority": "https://login.test/token"}`,
			}
			c.call.play(t, func(_ *testing.T, r *securedRun) {
				if c.stuck != "" {
					r.want(r.start(), runtime.StatusStuck, c.stuck)
				} else {
					r.want(r.start(), runtime.StatusComplete, "")
				}
			})
			c.call.wantRequests(t, c.want...)
		})
	}
}

func TestWhereADocumentsClientAsksForItsToken(t *testing.T) {
	t.Parallel()
	const near, far, elsewhere = "security: [near: []]", "security: [far: []]", "https://docs.test/api.yaml"
	for name, c := range map[string]struct {
		call  *securedCall
		want  []string
		stuck string
	}{
		"tokenUrl": {&securedCall{operation: far, secrets: clientSecrets(bankSecret + "far")}, []string{"login.test/token" + asksForToken, paysWith + "1"}, ""},
		"a secret in its place": {
			&securedCall{operation: far, secrets: clientSecrets(bankSecret+"far", bankSecret+"far_token_url", "http://mock.test/t")},
			[]string{"http://mock.test/t" + asksForToken, paysWith + "1"}, "",
		},
		"the base URL": {
			&securedCall{operation: near, secrets: clientSecrets("mock_test_81_v1_near"), options: []serverless.Option{serverless.WithBaseURL("api.yaml", "http://mock.test:81")}},
			[]string{"http://mock.test:81/oauth/token" + asksForToken, "http://mock.test:81/v1/pay Bearer s3cret-token1"}, "",
		},
		"not where another site says": {
			&securedCall{operation: far, location: elsewhere, secrets: clientSecrets(bankSecret + "far")}, []string{"docs.test/api.yaml"}, "far_token_url to it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.call.play(t, func(_ *testing.T, r *securedRun) {
				if c.stuck != "" {
					r.want(r.start(), runtime.StatusStuck, c.stuck)
				} else {
					r.want(r.start(), runtime.StatusComplete, "")
				}
			})
			c.call.wantRequests(t, c.want...)
		})
	}
}

func TestATokenIsSharedRenewedAndDropped(t *testing.T) {
	t.Parallel()
	const asks = "login.test/token" + asksForToken
	var revoked atomic.Value // what the revoked tokens begin with
	revoked.Store("none")
	c := &securedCall{operation: "security: [far: []]", secrets: clientSecrets(bankSecret + "far"), serve: func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Host == "login.test" {
			time.Sleep(time.Millisecond)
			return false
		}
		if strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "+revoked.Load().(string)) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"message": %q}`, r.Header.Get("Authorization"))
		return true
	}}
	c.play(t, func(t *testing.T, r *securedRun) {
		for _, id := range []string{r.start(), r.start(), r.start()} {
			r.want(id, runtime.StatusComplete, "Bearer [secret]")
		}
		time.Sleep(9 * time.Minute)
		r.want(r.start(), runtime.StatusComplete, "")
		c.wantRequests(t, asks, paysWith+"1", paysWith+"1", paysWith+"1", paysWith+"1")

		time.Sleep(time.Minute)
		r.want(r.start(), runtime.StatusComplete, "")
		c.wantRequests(t, asks, paysWith+"2")

		revoked.Store("s3cret-token2")
		r.want(r.start(), runtime.StatusComplete, "")
		c.wantRequests(t, paysWith+"2", asks, paysWith+"3")

		revoked.Store("s3cret")
		r.want(r.start(), runtime.StatusErrored, "(401)")
		r.want(r.start(), runtime.StatusErrored, "(401)")
		c.wantRequests(t, paysWith+"3", asks, paysWith+"4", asks, paysWith+"5")
	})
}

func TestATokenEndpointThatFailsIsNoFailureOfTheFunction(t *testing.T) {
	t.Parallel()
	for want, fail := range map[string]http.HandlerFunc{
		"it answered 503": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint(r.PostForm), http.StatusServiceUnavailable)
		},
		"invalid_client: [secret] is wrong": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "error_description": "s3cret-client is wrong"}`)
		},
		"it answered 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://other.test/token", http.StatusTemporaryRedirect)
		},
		"missing access_token": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"in time":              func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(want, func(t *testing.T) {
			var mended atomic.Bool
			c := &securedCall{
				operation: "security: [far: []]", secrets: clientSecrets(bankSecret + "far"), top: "timeouts: {actionExecTimeout: PT0.5S}",
				serve: func(w http.ResponseWriter, r *http.Request) bool {
					if mended.Load() {
						return false
					}
					if fail(w, r); r.URL.Host != "login.test" {
						t.Errorf("a request went to %s", r.URL)
					}
					return true
				},
			}
			c.play(t, func(t *testing.T, r *securedRun) {
				id, cancelled := r.start(), r.start()
				r.want(id, runtime.StatusStuck, want)
				must(t, r.Client().Cancel(t.Context(), cancelled))
				time.Sleep(10 * time.Minute)
				r.want(cancelled, runtime.StatusCancelled, "Release")
				mended.Store(true)
				time.Sleep(10 * time.Minute)
				r.want(id, runtime.StatusComplete, "")
			})
		})
	}
}

func TestA401AfterARedirectDropsTheTokenAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const asks, receipt = "login.test/token" + asksForToken, "bank.test/receipt Bearer s3cret-token1 bank.test/v1/pay"
	var moved atomic.Bool
	c := &securedCall{operation: "security: [far: []]", secrets: clientSecrets(bankSecret + "far"), serve: func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case !moved.Load():
			return false
		case r.URL.Path == "/receipt":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			http.Redirect(w, r, "/receipt", http.StatusTemporaryRedirect)
		}
		return true
	}}
	c.play(t, func(t *testing.T, r *securedRun) {
		r.want(r.start(), runtime.StatusComplete, "")
		moved.Store(true)
		r.want(r.start(), runtime.StatusErrored, "(401)")
		moved.Store(false)
		r.want(r.start(), runtime.StatusComplete, "")
		c.wantRequests(t, asks, paysWith+"1", paysWith+"1", receipt, asks, paysWith+"2")
	})
}
