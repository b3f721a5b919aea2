package dashboard_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/runtime"
)

func TestOfManyEffectsThePageOpensWithThoseThatNeedAPerson(t *testing.T) {
	withSite(t, func(s *site) {
		s.shop.Outage.Store(new("down"))
		s.start("Bundle", "bundle", append(slices.Repeat([]market.Basket{sold}, 14), unsent))
		time.Sleep(time.Minute)
		s.reaches("bundle", runtime.StatusErrored)
		p := s.instance("bundle").has(".effect", 12).says(".effect:last-child", "Order #15", "undo failed", "Retry rollback")
		p.click("See all 15 effects").has(".effect", 15).shows(".tabs [aria-current]", "Effects 15")
	})
}

func TestAUserIsOfferedOnlyWhatTheyMayDo(t *testing.T) {
	withSite(t, func(s *site) {
		s.populate()
		as := func(may ...dashboard.Action) *visitor {
			return s.with(dashboard.WithUser(func(*http.Request) (dashboard.User, bool) { return dashboard.User{Name: "ann", May: may}, true }))
		}
		const offers = "main .buttons > *, main a[href^=action]:not(.button)"
		retrier := as(dashboard.ActionRetryRollback)
		retrier.open("instance?id=failed-1").shows(offers, "Retry rollback")
		as(dashboard.ActionUndo).open("instance?id=sold").shows(offers, "Undo all…", "Undo…", "Undo…")
		for _, address := range []string{"instance?id=sold", "instance?id=reviewed", "schedules", "workflow?name=Bundle"} {
			retrier.open(address).has(".heading .buttons > *, .effect .buttons > *, .schedule .buttons > *, .row a[href^=action]", 0)
		}
	})
}

func TestASkipThatNamesNoStepAsksAboutTheFailingOne(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 1, "down")
		s.order("sold", sold)
		s.open("action?do=skip-rollback&id=sold").says(".problem", "A skip is for one step").has("#confirm", 0)
		s.open("action?do=skip-rollback&id=o-1").shows("h1", "Skip rollback: Shop.Charge of o-1").confirm("reason", "by hand")
		s.settle()
		s.instance("o-1").shows(".effect .fate", "undone", "skipped")
		s.get("action?do=undo&id=sold&step=Shop.Charge&count=x").is(http.StatusBadRequest).says(".problem", "count")
		s.open("action?do=undo&id=sold&step=Nothing").says(".problem", `no call of "Nothing"`).has("#confirm", 0)
		s.get("instance?id=sold&run=2").is(http.StatusNotFound).says(".problem", "no run 2")
	})
}

func TestAnOrderUnderARateSaysWhenItsTurnComes(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 2, "down")
		for _, id := range []string{"o-1", "o-2"} {
			if err := s.admin.Paced(time.Hour).RetryRollback(s.t.Context(), id); err != nil {
				s.t.Fatal(err)
			}
			s.settle()
		}
		p := s.instance("o-2").says("#pending", "waits for its turn under a rate, which comes in 59 min").says(".row.mark", "order paced")
		p.has(".attempts .running", 0)
		s.open("history?id=o-2").says(".history", "order_paced", "waits for its turn")
	})
}

func TestAChildThatIsUndoneByItselfShowsInItsParent(t *testing.T) {
	withSite(t, func(s *site) {
		s.start("Bundle", "bundle", []market.Basket{sold})
		s.settle()
		s.instance("bundle").clickIn(".row", "Order").click("Undo all…").confirm()
		s.settle()
		s.instance("bundle").shows(".effect .fate", "undone").says(".row.mark", "child undone: Order")
		s.open("history?id=bundle").says(".history", "child_undone", "undone by itself")
	})
}

func TestARetryThatFallsDueDuringAPauseBeginsWhenThatEnds(t *testing.T) {
	withSite(t, func(s *site) {
		s.start("Order", "o", market.Basket{Busy: 1})
		time.Sleep(170 * time.Millisecond) // Charge has failed at 150 ms, and is due again at 210 ms
		s.instance("o").click("Pause")
		s.settle()
		p := s.instance("o").has(".glyph.running, rect.running", 0).says("#row-4 .attempts", "the bank is busy", "No attempt begins until")
		p.shows("#row-4 .nth", "Attempt 1").click("Resume")
		s.reaches("o", runtime.StatusComplete)
		s.instance("o").says("#row-4 .attempts", "Attempt 2 130 ms complete")
	})
}
