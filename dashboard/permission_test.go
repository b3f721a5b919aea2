package dashboard_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
)

// asUser returns a visitor whom the application knows under the name.
func (s *site) asUser(name string, may ...dashboard.Action) *visitor {
	return s.with(dashboard.WithUser(func(*http.Request) (dashboard.User, bool) { return dashboard.User{Name: name, May: may}, true }))
}

// actionFor says which action a route is for, apart from the dashboard's own table. It is empty for a route that only shows something.
func actionFor(r dashboard.Route) dashboard.Action {
	for action, paths := range map[dashboard.Action][]string{
		dashboard.ActionStart:     {"/start", "POST /api/v1/instances"},
		dashboard.ActionSend:      {"/send", "/call", "/api/v1/instance/call"},
		dashboard.ActionSchedules: {"/schedule", "/api/v1/schedule/*"},
		dashboard.ActionVersions:  {"/version", "/api/v1/version/*"},
		dashboard.ActionWork:      {"/api/v1/attempt/*"},
	} {
		if slices.Contains(paths, r.Path) || slices.Contains(paths, r.Method+" "+r.Path) || slices.Contains(paths, path.Dir(r.Path)+"/*") {
			return action
		}
	}
	if r.Method == http.MethodGet {
		return ""
	}
	return dashboard.Action(path.Base(r.Path))
}

func TestEveryRouteIsOpenToExactlyThoseWhoMayTakeItsAction(t *testing.T) {
	withSite(t, func(s *site) {
		users := map[dashboard.Action]*visitor{"": s.asUser("support")}
		for _, action := range dashboard.Actions() {
			users[action] = s.asUser("ada", action)
		}
		check := func(method, address string, needed dashboard.Action) {
			if needed == "skip-rollback" {
				needed = dashboard.ActionSkip
			}
			if users[needed] == nil {
				s.t.Errorf("%s %s is for no known action; add it to actionsOf, and to actionFor in this test", method, address)
			}
			for own, v := range users {
				if p := v.ask(method, address, ""); (p.status == http.StatusForbidden) != (needed != "" && needed != own) {
					s.t.Errorf("%s %s needs %q, and one who may %q gets the status %d", method, address, needed, own, p.status)
				}
			}
		}
		for _, r := range dashboard.Routes() {
			switch {
			case strings.HasPrefix(r.Path, "/sign-"):
			case r.Path == "/stop", r.Path == "/finish", path.Dir(r.Path) == apiRoot+"/job": // these need the action of their job
				users[""].ask(r.Method, r.Path, "").is(http.StatusForbidden)
			case r.Method == http.MethodPost && (r.Path == apiRoot+"/selection" || r.Path == apiRoot+"/jobs"): // the body names the action
				for own, v := range users {
					for name, needed := range map[string]dashboard.Action{"undo": dashboard.ActionUndo, "skip-rollback": dashboard.ActionSkip} {
						if p := v.ask(r.Method, r.Path, `{"action": "`+name+`"}`); (p.status == http.StatusForbidden) != (needed != own) {
							s.t.Errorf("%s for %s gives one who may %q the status %d", r.Path, name, own, p.status)
						}
					}
				}
			case r.Path == "/action":
				for _, name := range dashboard.Operations() {
					check(r.Method, "/action?id=none&do="+name, dashboard.Action(name))
				}
			default:
				check(r.Method, r.Path, actionFor(r))
			}
		}
	})
}

func TestAnAllowedActionCarriesNoOtherPastTheCheck(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a", reviewed)
		v, form := s.asUser("ada", dashboard.ActionPause, dashboard.ActionSend), []string{"Content-Type", "application/x-www-form-urlencoded"}
		v.ask(http.MethodPost, "action?id=a&do=pause", "do=terminate&confirmed=1", form...).is(http.StatusForbidden).says(".problem", `"ada" may not`, "terminate")
		v.ask(http.MethodPost, "action?id=a&do=terminate", "do=pause&confirmed=1", form...).is(http.StatusForbidden)
		for _, verb := range []string{"send", "call"} {
			v.ask(http.MethodPost, "api/v1/instance/"+verb+"?id=b", `{"event": "Review", "or_start": {"workflow": "Order"}}`).is(http.StatusForbidden)
		}
		s.reaches("a", runtime.StatusWaiting)
		s.get("api/v1/instance?id=b").is(http.StatusNotFound)
	})
}

func TestActionsAreInTheHistoryUnderTheUsersName(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a", reviewed)
		v := s.with(dashboard.WithToken(token), dashboard.WithUserToken(adaToken, ada))
		v.ask(http.MethodPost, "api/v1/instance/pause?id=a", "", "Authorization", "Bearer "+token).is(http.StatusOK)
		s.settle()
		v.ask(http.MethodPost, "api/v1/instance/resume?id=a", "", "Authorization", "Bearer "+adaToken).is(http.StatusOK)
		s.settle()
		s.asUser("bob <b>", dashboard.ActionPause).open("instance?id=a").shows("header .user", "bob <b>").has("header button", 0).click("Pause")
		s.settle()
		var by []string
		for _, e := range must(s.admin.Client().History(s.t.Context(), "a")) {
			if e.By != "" {
				by = append(by, e.By)
			}
		}
		if want := []string{"dashboard", "ada", "bob <b>"}; !slices.Equal(by, want) {
			s.t.Errorf("the history names %q, want %q", by, want)
		}
	})
}

func TestATokenThatIsGivenTwiceMayDoOnlyWhatBothAllow(t *testing.T) {
	withSite(t, func(s *site) {
		v := s.with(dashboard.WithToken(token), dashboard.WithUserToken(token, dashboard.User{Name: "support"}))
		v.ask(http.MethodGet, "api/v1/instances", "", "Authorization", "Bearer "+token).is(http.StatusOK)
		v.ask(http.MethodPost, "api/v1/instances", "", "Authorization", "Bearer "+token).is(http.StatusForbidden)
		for _, empty := range []string{"", " "} {
			v := s.with(dashboard.WithUserToken(empty, ada))
			v.get("").is(http.StatusUnauthorized).click("Sign in", "token", empty).is(http.StatusUnauthorized)
		}
	})
}

func TestTheApplicationsUsersAndTheDashboardsTokensWorkSideBySide(t *testing.T) {
	withSite(t, func(s *site) {
		identify := dashboard.WithUser(func(r *http.Request) (dashboard.User, bool) { return ada, r.Header.Get("X-User") == "ada" })
		v := s.with(identify, dashboard.WithQueueToken(pciToken, "pci"))
		v.get("").is(http.StatusUnauthorized).says(".problem", "sign in to it first").has("input", 0)
		v.ask(http.MethodGet, "", "", "X-User", "ada").is(http.StatusOK)
		v.ask(http.MethodGet, "http://other.test/", "", "X-User", "ada").is(http.StatusMisdirectedRequest)
		v.ask(http.MethodPost, "api/v1/attempt/claim?wait_seconds=0", claimBody(), "Authorization", "Bearer "+pciToken).is(http.StatusOK)
		s.with(identify, dashboard.WithToken(token)).get("").click("Sign in", "token", token).is(http.StatusOK)
		s.with(identify, dashboard.ReadOnly()).ask(http.MethodPost, "api/v1/instances", "", "X-User", "ada").is(http.StatusForbidden)
	})
}

// The crawl fails on a link that is refused.
func TestPagesOfferOnlyWhatTheUserMayDo(t *testing.T) {
	withSite(t, func(s *site) {
		s.populate()
		for _, may := range [][]dashboard.Action{nil, {dashboard.ActionWork}, {dashboard.ActionResume}} {
			s.asUser("ada", may...).crawl(func(p *page) {
				for _, n := range p.all("main [name=do][value], main select[name=do] option[value]") {
					if name := attr(n, "value"); name != "" && !slices.Contains(may, dashboard.Action(name)) {
						s.t.Errorf("%s offers %s to one who may %q", p.url, name, may)
					}
				}
				for _, n := range p.all("main form[method=post], main [formaction]") {
					to := must(p.url.Parse(attr(n, "action") + attr(n, "formaction")))
					if name := to.Query().Get("do"); path.Base(to.Path) != "action" || name != "" && !slices.Contains(may, dashboard.Action(name)) {
						s.t.Errorf("%s has a form for %s, for one who may %q", p.url, to, may)
					}
				}
			})
		}
	})
}

func TestActionsThatLeaveNoHistoryAreLoggedWithWhoAndWhy(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("one", sold)
		s.order("two", sold)
		s.order("open", reviewed)
		s.schedule("nightly", cron.At("30 2 * * *", "UTC"))
		var log bytes.Buffer
		v := s.with(dashboard.WithUserToken(adaToken, ada), dashboard.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		signedIn(v, adaToken)
		v.open("action?id=one&do=delete").clickPrimary("reason", "a test\norder").is(http.StatusOK)
		v.ask(http.MethodPost, "api/v1/instance/delete?id=open", `{"reason": "refused"}`).is(http.StatusConflict)
		v.open("action?all=1&status=complete&do=delete").clickPrimary("reason", "the rest").is(http.StatusOK)
		s.settle()
		v.ask(http.MethodPost, "api/v1/schedule/pause?name=nightly", `{"reason": "an audit"}`).is(http.StatusOK)
		v.open("schedule?name=nightly&do=delete").clickPrimary("reason", "retired").is(http.StatusOK)
		var got []string
		for line := range strings.Lines(log.String()) {
			_, record, _ := strings.Cut(strings.TrimSpace(line), " action=")
			got = append(got, record)
		}
		if want := []string{
			`delete instance=one force=false by=ada reason="a test\norder"`,
			`delete instance=two force=false by=ada reason="the rest"`,
			`"schedule pause" schedule=nightly by=ada reason="an audit"`,
			`"schedule delete" schedule=nightly by=ada reason=retired`,
		}; !slices.Equal(got, want) {
			s.t.Errorf("the log has\n%s\nwant\n%s", log.String(), strings.Join(want, "\n"))
		}
	})
}

// clickPrimary confirms a page's question, with what is typed first.
func (p *page) clickPrimary(fields ...string) *page {
	p.t.Helper()
	return p.submit(p.has("main form[method=post] .buttons button", 1).all("main form[method=post] .buttons button")[0], fields)
}
