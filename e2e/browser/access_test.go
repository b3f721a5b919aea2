package browser

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

const adaToken, supportToken = "the-token-of-ada", "the-token-of-support"

var people = []dashboard.Option{
	dashboard.WithUserToken(adaToken, dashboard.User{Name: "ada", May: dashboard.Actions()}),
	dashboard.WithUserToken(supportToken, dashboard.User{Name: "support"}),
}

// serveDashboard starts a dashboard with connections of its own, as another process would have, and returns its address.
func serveDashboard(t *testing.T, source string, opts ...dashboard.Option) string {
	mux := http.NewServeMux()
	mux.Handle(mountPath, dashboard.New(runtime.NewAdmin(testdb.Open(t, source)), opts...))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + mountPath
}

func (b *tab) signIn(address, token string) {
	b.t.Helper()
	b.open(address)
	b.shows("h1", "Sign in")
	b.fill("[name=token]", token)
	b.follow("Sign in")
}

// tryToPause asks the API from within the page, and returns the status.
func (b *tab) tryToPause(id string) int {
	b.t.Helper()
	return eval[int](b, fmt.Sprintf(`(r => (r.open("POST", "api/v1/instance/pause?id=%s", false), r.send(), r.status))(new XMLHttpRequest())`, id))
}

// balancer is one HTTPS address in front of dashboards. It passes on neither the host's name nor the scheme.
type balancer struct {
	url     string
	current atomic.Int32           // the dashboard that gets the requests
	cookie  atomic.Pointer[string] // the latest that a dashboard has set
}

func newBalancer(t *testing.T, dashboards ...string) *balancer {
	// The browser breaks off its first handshakes, and the polls of a page that it leaves.
	front, silent := &balancer{}, log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		ErrorLog: silent,
		Rewrite: func(r *httputil.ProxyRequest) {
			to, _ := url.Parse(strings.TrimSuffix(dashboards[front.current.Load()], mountPath))
			r.SetURL(to)
		},
		ModifyResponse: func(r *http.Response) error {
			if cookie := r.Header.Get("Set-Cookie"); cookie != "" {
				front.cookie.Store(&cookie)
			}
			return nil
		},
	})
	server.Config.ErrorLog = silent
	server.StartTLS()
	t.Cleanup(server.Close)
	front.url = server.URL + mountPath
	return front
}

func TestASessionBehindATLSProxySpansTwoDashboardsAndEndsInBoth(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source, people...), newTab(t)
		second := serveDashboard(t, source, people...)
		front := newBalancer(t, app.url, second)
		app.start("Rent", "rent", 40)
		app.reaches("rent", runtime.StatusWaiting)

		_, err := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
		app.must(err) // the test server's certificate is signed by itself
		b.signIn(front.url+"instance?id=rent", " "+adaToken+" ")
		cookie, err := http.ParseSetCookie(*front.cookie.Load())
		if app.must(err); !cookie.Secure || !cookie.HttpOnly {
			t.Errorf("the cookie is %s", cookie)
		}
		front.current.Store(1)
		b.follow("Pause")
		app.reaches("rent", runtime.StatusPaused)
		b.shows("header .user", "ada")
		if got := eval[string](b, `location.href`); !strings.HasPrefix(got, front.url) {
			t.Errorf("the browser has left the proxy for %s", got)
		}

		resumeWithCopy := func(address string, want int) {
			t.Helper()
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address+"api/v1/instance/resume?id=rent", nil)
			app.must(err)
			request.AddCookie(cookie)
			response, err := http.DefaultClient.Do(request)
			app.must(err)
			if app.must(response.Body.Close()); response.StatusCode != want {
				t.Errorf("a copy of the cookie gets %s, want %d", response.Status, want)
			}
		}
		resumeWithCopy(app.url, http.StatusOK)
		b.follow("Sign out")
		b.shows("h1", "Sign in")
		for _, address := range []string{app.url, second, serveDashboard(t, source, people...)} {
			resumeWithCopy(address, http.StatusUnauthorized)
		}
		b.back()
		b.comesToShow("h1", "Sign in")
	})
}

func TestAReadOnlyTokenSeesTheSameDashboardAndChangesNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source, people...), newTab(t)
		app.start("Rent", "rent", 40)
		app.reaches("rent", runtime.StatusWaiting)

		b.signIn(app.url+"sign-in", supportToken)
		b.open(app.url + "instance?id=rent")
		b.shows("header .tag, header .user", "read-only", "support")
		b.shows("main form[method=post] button, main a[href^=action], main a[href^=send]")
		if got := b.tryToPause("rent"); got != http.StatusForbidden {
			t.Errorf("a pause gets %d", got)
		}
		app.reaches("rent", runtime.StatusWaiting)

		b.signIn(app.url+"sign-in", adaToken)
		b.shows("header .tag, header .user", "ada")
		if got := b.tryToPause("rent"); got != http.StatusOK {
			t.Errorf("a pause gets %d", got)
		}
	})
}

func TestALivePageDoesNotBreakOffItsOwnSignOut(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source, people...), newTab(t)
		b.signIn(app.url+"schedules", adaToken)

		// The answer is held back until the page has polled twice, and so has dealt with a refusal.
		var hasEnded atomic.Bool
		polls := make(chan struct{}, 100)
		app.intercept.Store(new(func(pages http.Handler, w http.ResponseWriter, r *http.Request) {
			if hasEnded.Load() && r.Header.Get("Sec-Fetch-Mode") == "cors" {
				polls <- struct{}{}
			}
			if pages.ServeHTTP(w, r); r.Method == http.MethodPost {
				hasEnded.Store(true)
				for range 2 {
					select {
					case <-polls:
					case <-r.Context().Done():
					}
				}
			}
		}))
		b.follow("Sign out")
		b.shows("h1", "Sign in")
		if got := eval[string](b, `location.href`); got != app.url {
			t.Errorf("the browser is at %s", got)
		}
	})
}

// A browser sends the cookies of one port to all the others.
func TestDashboardsOnOneHostKeepTheirSessionsApart(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		b, same := newTab(t), dashboard.WithToken(adaToken)
		dashboards := []struct{ address, token string }{
			{serveDashboard(t, source, same, dashboard.ReadOnly()), adaToken},
			{serveDashboard(t, source, same), adaToken},
			{serveDashboard(t, source, dashboard.WithToken(supportToken)), supportToken},
			{serveDashboard(t, testdb.SQLitePath(t), same), adaToken},
		}
		for _, d := range dashboards {
			b.signIn(d.address, d.token)
		}
		for _, d := range dashboards {
			b.open(d.address + "schedules")
			b.shows("h1", "Schedules")
			b.follow("Sign out")
			b.shows("h1", "Sign in")
		}
	})
}
