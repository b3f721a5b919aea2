package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/runtime"
)

func on(pattern string, h http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(pattern, h)
	return mux
}

func TestEveryLinkWorksUnderAPath(t *testing.T) {
	withSite(t, func(s *site) {
		s.populate()
		seen := map[string]bool{}
		visit(s.t, on("/ops/saga/", dashboard.New(s.admin)), home+"ops/saga/").crawl(func(p *page) { seen[path.Base(p.url.Path)] = true })
		for _, name := range []string{"instances", "instance", "history", "export", "workflows", "workflow", "start", "send", "action", "jobs", "schedules", "schedule", "live.js"} {
			if !seen[name] {
				s.t.Errorf("no link leads to %s", name)
			}
		}
	})
}

func TestEveryWayOfMountingServesPagesFormsAndTheAPI(t *testing.T) {
	for name, c := range map[string]struct {
		base  string
		mount func(http.Handler) http.Handler
	}{
		"the root of a mux":       {"", func(h http.Handler) http.Handler { return on("/", h) }},
		"a mux":                   {"a/b/", func(h http.Handler) http.Handler { return on("/a/b/", h) }},
		"a mux with a host":       {"a/", func(h http.Handler) http.Handler { return on("localhost/a/", h) }},
		"a wildcard":              {"t/x%2Fy/", func(h http.Handler) http.Handler { return on("/t/{tenant}/{rest...}", h) }},
		"a prefix":                {"a/", func(h http.Handler) http.Handler { return http.StripPrefix("/a", h) }},
		"a prefix with its slash": {"a/", func(h http.Handler) http.Handler { return http.StripPrefix("/a/", h) }},
		"a mux and a prefix":      {"a/", func(h http.Handler) http.Handler { return on("/a/", http.StripPrefix("/a", h)) }},
		"a mux behind a prefix":   {"a/b/", func(h http.Handler) http.Handler { return http.StripPrefix("/a", on("/b/", h)) }},
		"a path of its own":       {"api/", func(h http.Handler) http.Handler { return on("/api/", h) }},
		"the same, stripped":      {"api/", func(h http.Handler) http.Handler { return on("/api/", http.StripPrefix("/api", h)) }},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, func(s *site) {
				s.order("reviewed", reviewed)
				v := visit(s.t, c.mount(dashboard.New(s.admin)), home+c.base)
				v.open("api/v1/workflows")
				v.open("assets/base.css")
				v.get("nowhere").is(http.StatusNotFound)
				p := v.open("").clickIn("header", "Instances").click("reviewed").click("Pause").is(http.StatusOK)
				if want := home + c.base + "instance?id=reviewed"; p.url.String() != want {
					s.t.Errorf("the button led to %s, want %s", p.url, want)
				}
				s.reaches("reviewed", runtime.StatusPaused)
			})
		})
	}
}

func TestAMissingFinalSlashIsAdded(t *testing.T) {
	withSite(t, func(s *site) {
		p := visit(s.t, http.StripPrefix("/ops", dashboard.New(s.admin)), home).open("ops")
		if p.url.Path != "/ops/" {
			s.t.Errorf("got to %s, want /ops/", p.url.Path)
		}
	})
}

func TestAnUntidyPathOrAWrongMethodGetsTheDashboardsOwnAnswer(t *testing.T) {
	withSite(t, func(s *site) {
		for _, rest := range []string{"api/v1//workflows", "api/v1/x/../workflows", "api/v1/workflows/", "api/v1/%77orkflows"} {
			answer := httptest.NewRecorder()
			dashboard.New(s.admin).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, home+rest, nil))
			if answer.Code != http.StatusNotFound || !strings.Contains(answer.Body.String(), `"not_found"`) {
				s.t.Errorf("%s gets %d %s", rest, answer.Code, answer.Body)
			}
		}
		v := visit(s.t, http.StripPrefix("/ops", dashboard.New(s.admin)), home+"ops/")
		v.ask(http.MethodHead, "api/v1/workflows", "").is(http.StatusOK)
		p := v.ask(http.MethodPut, "api/v1/instances", "").is(http.StatusMethodNotAllowed)
		if p.header.Get("Allow") != "GET, POST" || !strings.Contains(p.body, "/api/v1/instances takes only GET and POST") {
			s.t.Errorf("PUT gets %s, with Allow: %s", p.body, p.header.Get("Allow"))
		}
	})
}
