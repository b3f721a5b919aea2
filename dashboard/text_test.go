package dashboard_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/runtime"
)

func TestWhatUsersWriteStaysTextOnEveryPage(t *testing.T) {
	const markup = `"'></textarea></title></pre><em data-typed>{{.}}&amp;`
	withSite(t, func(s *site) {
		s.shop.Outage.Store(new(markup))
		labels := []runtime.StartOption{runtime.WithMetadata(map[string]string{markup: markup})}
		s.start("Bundle", markup, []market.Basket{{Item: markup, NoCourier: markup}}, append(labels, runtime.WithConcurrencyKey(markup))...)
		s.start("Order", markup+"stuck", market.Basket{Panic: markup})
		s.start(markup, "unknown", markup)
		s.schedule(markup, runtime.Every(time.Hour))
		check := func(p *page) {
			p.has("em, [data-typed]", 0).has("script:not([src]), style, [style]", 0)
			if strings.Contains(p.body, "ZgotmplZ") {
				t.Errorf("%s has a value that its template refused", p.url)
			}
			if !strings.HasPrefix(p.header.Get("Content-Security-Policy"), "default-src 'none'") || p.header.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("%s has the headers %v", p.url, p.header)
			}
		}
		s.crawl(check)
		escaped := url.QueryEscape(markup)
		for _, p := range []*page{
			s.open("").says(".causes", markup),
			s.open("schedules").shows(".schedule h2", markup),
			s.instance(markup).shows("h1 .mono", markup).says("#effects", markup),
			s.open("start?workflow=Order").click("Start", "json", markup, "key", markup).shows("[name=json]", markup),
			s.open("instances?id_prefix="+escaped).click("Skip rollback…", "all", "1").confirm("reason", markup).says(".chip", markup),
			s.get("instances?since=" + escaped).is(http.StatusBadRequest),
			s.get("instance?id=no" + escaped).is(http.StatusNotFound),
			s.get(url.PathEscape(markup)).is(http.StatusNotFound),
		} {
			check(p)
		}
		s.settle()
	})
}

func TestAnyIDCanBeReadReachedAndTicked(t *testing.T) {
	for id, shown := range map[string]string{
		"../a/./b//": "../a/./b//", "a?b#c&id=d%2F+": "a?b#c&id=d%2F+", "日本語": "日本語",
		"a\r\nb\x00": `a\r\nb\x00`, "\xff\xfe": `\xff\xfe`, "a\u202eb\u200b": `a\u202eb\u200b`,
	} {
		withSite(t, func(s *site) {
			s.order(id, reviewed)
			list := s.open("instances")
			list.click(shown).shows("h1 .mono", shown).click("Pause")
			s.reaches(id, runtime.StatusPaused)
			list = list.reload()
			list.click("Cancel…", "ticked", attr(list.all("[name=ticked]")[0], "value")).shows(".targets li", shown).confirm()
			s.reaches(id, runtime.StatusCancelled)
		})
	}
}

func TestPayloadsReadAsTheyWereWritten(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("o", market.Basket{Item: `<a&b> \u003c`})
		const want = `["<a&b> \\u003c"]`
		s.instance("o").shows("#row-2 pre", want).click("History 8").shows("#event-2 pre", want).click("2").shows("#event-2 pre", want)
	})
}
