package dashboard_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/runtime"
)

const token = "correct-horse-battery"

func TestOnlyItsOwnHostNamesAreAnswered(t *testing.T) {
	withSite(t, func(s *site) {
		named := dashboard.WithHosts("Ops.Test:8443")
		for _, c := range []struct {
			host string
			opts []dashboard.Option
			want int
		}{
			{"localhost:7242", nil, http.StatusOK},
			{"127.0.0.1:7242", nil, http.StatusOK},
			{"[::1]", nil, http.StatusOK},
			{"ops.test", nil, http.StatusMisdirectedRequest},
			{"localhost.ops.test", nil, http.StatusMisdirectedRequest},
			{"127.0.0.1.ops.test", nil, http.StatusMisdirectedRequest},
			{"ops.test", []dashboard.Option{dashboard.WithToken(""), dashboard.WithHosts()}, http.StatusMisdirectedRequest},
			{"ops.test.", []dashboard.Option{named}, http.StatusOK},
			{"localhost", []dashboard.Option{named}, http.StatusOK},
			{"other.test", []dashboard.Option{named}, http.StatusMisdirectedRequest},
			{"other.test", []dashboard.Option{dashboard.WithToken(token)}, http.StatusOK},
			{"other.test", []dashboard.Option{dashboard.WithToken(token), named}, http.StatusMisdirectedRequest},
		} {
			for _, path := range []string{"/", "/api/v1/workflows"} {
				s.with(c.opts...).ask(http.MethodGet, "http://"+c.host+path, "", "Authorization", "Bearer "+token).is(c.want)
			}
		}
	})
}

func TestTheNameLocalhostIsNotEnoughOnAnotherInterface(t *testing.T) {
	withSite(t, func(s *site) {
		h := dashboard.New(s.admin)
		for ip, want := range map[string]int{"127.0.0.1": http.StatusOK, "192.0.2.1": http.StatusMisdirectedRequest} {
			visit(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				h.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(ip)})))
			}), home).get("").is(want)
		}
	})
}

func TestEveryRouteHasEveryGuard(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("reviewed", reviewed)
		locked, readOnly := s.with(dashboard.WithToken(token)), s.with(dashboard.ReadOnly())
		for _, r := range dashboard.Routes() {
			address := r.Path + "?id=reviewed"
			s.ask(r.Method, "http://other.test"+address, "").is(http.StatusMisdirectedRequest)
			if r.Method != http.MethodGet {
				s.ask(r.Method, address, "", "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
				s.ask(r.Method, address, "", "Sec-Fetch-Site", "same-site").is(http.StatusForbidden)
				s.ask(r.Method, address, "", "Origin", "http://localhost:3000").is(http.StatusForbidden)
			}
			if strings.HasPrefix(r.Path, "/assets/") || strings.HasPrefix(r.Path, "/sign-") {
				continue
			}
			for _, given := range []string{"", "Bearer", "Bearer " + token[1:], "Basic " + token} {
				if p := locked.ask(r.Method, address, "", "Authorization", given).is(http.StatusUnauthorized); p.header.Get("WWW-Authenticate") == "" {
					s.t.Errorf("%s does not say how to authenticate", r.Path)
				}
			}
			if r.Method != http.MethodGet {
				readOnly.ask(r.Method, address, "").is(http.StatusForbidden)
			}
		}
		s.reaches("reviewed", runtime.StatusWaiting)
	})
}

func TestALinkChangesNothing(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("reviewed", reviewed)
		s.open("action?id=reviewed&do=pause&confirmed=1")
		targets := attr(s.open("action?all=1&do=terminate").all("[name=targets]")[0], "value")
		s.get("action?all=1&do=terminate&targets=" + targets).is(http.StatusBadRequest)
		if p := s.get("api/v1/instance/terminate?id=reviewed").is(http.StatusMethodNotAllowed); p.header.Get("Allow") != "POST" {
			s.t.Errorf("Allow is %q", p.header.Get("Allow"))
		}
		s.reaches("reviewed", runtime.StatusWaiting)
	})
}

func TestReadOnlyPagesOfferNoChange(t *testing.T) {
	withSite(t, func(s *site) {
		s.populate()
		s.with(dashboard.ReadOnly()).crawl(func(p *page) { p.has("form[method=post] button, input[name=ticked]", 0) })
	})
}

func TestSigningInLeadsToThePageThatWasAskedFor(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("sold", sold)
		v := visit(s.t, on("/ops/", dashboard.New(s.admin, dashboard.WithToken(token))), home+"ops/")
		p := v.get("instance?id=sold").is(http.StatusUnauthorized).click("Sign in", "token", "guess").is(http.StatusUnauthorized)
		p = p.says(".problem", "not this dashboard's token").click("Sign in", "token", token).is(http.StatusOK).shows("h1", "sold complete")
		if got := v.jar.Cookies(must(v.base.Parse("/shop/"))); len(got) > 0 {
			s.t.Errorf("the rest of the application gets the cookies %v", got)
		}
		p.clickIn("header", "Sign out").is(http.StatusUnauthorized)
		for _, next := range []string{"//other.test/", "https://other.test/", "../shop", "instance?%"} {
			if p := v.get("").click("Sign in", "token", token, "next", next); p.url.String() != home+"ops/" {
				s.t.Errorf("next=%s led to %s", next, p.url)
			}
			v.open("").clickIn("header", "Sign out")
		}
	})
}

func TestABodyHasALimit(t *testing.T) {
	withSite(t, func(s *site) {
		long := strings.Repeat("x", 5<<20)
		s.ask(http.MethodPost, "api/v1/instances", `{"id":"`+long+`"}`).is(http.StatusRequestEntityTooLarge)
		s.open("start?workflow=Order").click("Start", "json", long).is(http.StatusRequestEntityTooLarge).says(".problem", "5 MiB")
	})
}
