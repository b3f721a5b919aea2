package dashboard_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/runtime"
)

const buttons = ".heading .buttons > :not(.off)"

func TestARollbackIsDrawnBesideItsStep(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("undone", unsent)
		p := s.instance("undone").shows("h1", "undone errored rolled back")
		p.shows(".row summary", "Shop.Reserve 70 ms Shop.Release", "Shop.Charge ×2 270 ms Shop.Refund", "Shop.Ship 110 ms")
		var bars []string
		for _, bar := range p.all(".row rect") {
			bars = append(bars, strings.Join([]string{attr(bar.Parent, "class"), attr(bar, "class"), attr(bar, "x"), attr(bar, "width")}, " "))
		}
		// The run takes 650 ms.
		if want := []string{
			"forward complete 0.00% 10.77%", "backward complete 90.77% 9.23%",
			"forward errored 10.77% 12.31%", "forward complete 32.31% 20.00%", "backward complete 69.23% 21.54%",
			"forward errored 52.31% 16.92%",
		}; !slices.Equal(bars, want) {
			t.Errorf("bars:\n got %q\nwant %q", bars, want)
		}
		p.says("#row-4 .inside", "Attempt 1 80 ms the bank is busy", `"cents": 250000`, `"payment":"pay_piano"`, "Rolled back by Shop.Refund")
	})
}

func TestTheWorkflowsErrorIsKeptApartFromTheRollbacks(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 1, "down")
		p := s.instance("o-1").shows("#workflow-error pre", "no courier goes there").shows("#effects pre", "refund o-1: down")
		p.shows(".effect .which, .effect .fate", "Shop.Reserve", "left", "Shop.Charge", "undo failed")
		p.shows(".row .undo", "Shop.Release not run", "Shop.Refund ×3", "").shows(".back .note", "Rollback: Shop.Refund")
	})
}

func TestARetriedRollbackKeepsItsEarlierAttempts(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 1, "down")
		s.instance("o-1").click("Retry rollback").has("main[data-live]", 1)
		s.settle()
		p := s.instance("o-1").shows("h1", "o-1 errored rolled back").shows(".row .undo", "Shop.Release", "Shop.Refund ×4", "", "by dashboard")
		p.has(".backward rect.errored", 3).has(".backward rect.complete", 2).has(".fold", 1).has("#effects pre", 0)
	})
}

func TestChildrenAndTheirParentLinkToEachOther(t *testing.T) {
	withSite(t, func(s *site) {
		s.start("Bundle", "bundle", []market.Basket{sold, unsent}, runtime.WithConcurrencyKey("ada"))
		s.settle()
		p := s.instance("bundle").shows(".row .call", "child Order", "sleep", "child Order #2").says(".facts", "Concurrency key ada")
		p.click("Order").says("h1", "rolled back").click("bundle").says("h1", "bundle errored")
	})
}

func TestAPageIsLiveEvenAfterItsInstanceHasEnded(t *testing.T) {
	withSite(t, func(s *site) {
		s.start("Order", "o", reviewed)
		time.Sleep(100 * time.Millisecond)
		s.instance("o").has("main[data-live]", 1).has(".row rect.running", 1)
		s.settle()
		p := s.instance("o").has("main[data-live]", 1).says(".row", "wait for Approval", "Times out in 2 d").says(".payloads", `stage "in review"`)
		p.click("Send event…").click("Send", "json", `{"by": "grace"}`)
		s.settle()
		s.instance("o").has("main[data-live]", 1).says(".row", `{"by":"grace"}`).says(".payloads", `Output {"payment":"pay_ring","cents":99000}`)
	})
}

func TestAnInstanceHasTheButtonsThatSuitIt(t *testing.T) {
	withSite(t, func(s *site) {
		s.populate()
		s.instance("sold").shows(buttons, "Undo all…", "Restart…", "Delete…")
		s.instance("failed-1").shows(buttons, "Restart…", "Delete…").shows("#effect-2 .buttons > *", "Retry rollback", "Skip rollback…")
		s.instance("stuck").shows(buttons, "Send event…", "Resume", "Pause", "Cancel…", "Terminate…").says("#workflow-error", "Why it is stuck")
		s.instance("reviewed").click("Pause").shows(buttons, "Send event…", "Resume", "Cancel…", "Terminate…")
		s.get("instance?id=nothing").is(http.StatusNotFound).says(".problem", "nothing")
	})
}

func TestALongHistoryComesInPagesThatPointToItsTrouble(t *testing.T) {
	withSite(t, func(s *site) {
		s.start("Stocktake", "long", 10_000)
		s.reaches("long", runtime.StatusComplete)
		p := s.instance("long").has(".row", 100).has(".map a", 100).has(".map .trouble2", 10).says(".pager", "1–100 of 10,000")
		if len(p.body) > 200<<10 {
			t.Errorf("the page has %d bytes", len(p.body))
		}
		p.click("Failed or retried 10").has(".row", 10).says(".row:last-of-type .call", "Shop.Count #10000 ×2")
		p.click("History 20,012").has(".history tbody tr", 200).click("Last").says(".history tr:last-child", "20012", "workflow_completed")
	})
}

func TestStepsAreFoundByName(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a&b", sold)
		p := s.open("instance?id=a%26b&name=char").shows(".row .call", "Shop.Charge")
		p.submit(p.all(".toolbar [name=name]")[0], []string{"name", "SHIP"}).shows(".row .call", "Shop.Ship")
	})
}

func TestOfManyAttemptsTheFirstAndTheLastAreShown(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("busy", market.Basket{Busy: 25})
		p := s.instance("busy").has("#row-4 rect", 16).says("#row-4", "×26", "Attempt 4 80 ms the bank is busy 10 more attempts Attempt 15")
		p.clickIn("#row-4", "History").has(".history .errored", 25)
	})
}

func TestALargePayloadIsCutAndCanBeSeenWhole(t *testing.T) {
	withSite(t, func(s *site) {
		item := strings.Repeat("é", 100_000) + "end"
		s.order("large", market.Basket{Item: item, Cents: 1<<53 + 1})
		p := s.instance("large")
		if len(p.body) > 50<<10 || strings.Contains(p.body, `\x`) {
			t.Errorf("the page has %d bytes, or half a character", len(p.body))
		}
		p.clickIn("#row-4", "See all of it").says(".details", item, "9007199254740993")
	})
}
