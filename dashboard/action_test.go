package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

// confirm presses the button that carries out an order.
func (p *page) confirm(fields ...string) *page {
	p.t.Helper()
	return p.has("#confirm", 1).submit(p.all("#confirm")[0], fields)
}

func (p *page) reload() *page { return p.open(p.url.String()) }

func TestFailedRefundsAreRetriedInTwoClicks(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 60, "down")
		s.order("undone", unsent)
		job := s.open("").click("Retry all…").shows("h1", "Retry rollback: 60 instances").confirm()
		s.settle()
		job.reload().shows(".tally span", "60 undone").has("main[data-live]", 0)
		if got := s.shop.Refunds.Load(); got != 61 {
			t.Errorf("%d refunds, want 61", got)
		}
		s.open("").has(".trouble", 0)
		s.open("jobs").says("tbody tr", "Retry rollback complete", "60 undone")
	})
}

func TestEachButtonDoesWhatItSays(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a", reviewed)
		s.instance("a").click("Pause")
		s.reaches("a", runtime.StatusPaused)
		s.instance("a").click("Resume")
		s.reaches("a", runtime.StatusWaiting)
		s.instance("a").click("Cancel…").confirm()
		s.reaches("a", runtime.StatusCancelled)
		s.instance("a").says("h1", "rolled back").click("Restart…").confirm()
		s.reaches("a", runtime.StatusWaiting)
		s.instance("a").says(".facts", "Run 2").click("Terminate…").confirm()
		s.reaches("a", runtime.StatusTerminated)
		if got := s.shop.Refunds.Load(); got != 1 {
			t.Errorf("%d refunds, want that of the cancellation alone", got)
		}
		s.instance("a").click("Delete…").confirm().is(http.StatusConflict).confirm("force", "1").shows(".empty h3", "No instances yet")
	})
}

func TestRestartingFromAStepKeepsWhatCameBefore(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("sold", sold)
		before := s.instance("sold").texts(".inside .note")
		s.instance("sold").clickIn("#row-6", "Restart from here…").confirm().is(http.StatusOK)
		s.reaches("sold", runtime.StatusComplete)
		after := s.instance("sold").says(".facts", "Run 2").texts(".inside .note")
		if started := len("2000-01-01 00:00:00.000"); after[1][:started] != before[1][:started] || after[2][:started] == before[2][:started] {
			t.Errorf("the steps began at %q, and before at %q", after, before)
		}
	})
}

func TestSkippingNeedsAReasonAndRecordsIt(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 1, "down")
		p := s.instance("o-1").clickIn("#effect-2", "Skip rollback…").confirm("reason", " ").is(http.StatusBadRequest).says(".problem", "needs a reason")
		p.confirm("reason", "refunded by hand")
		s.settle()
		s.instance("o-1").says("#effect-2", "Shop.Charge skipped", "refunded by hand").shows(".row .undo", "Shop.Release", "Shop.Refund ×3 skipped", "")
	})
}

func TestAFailedRollbackIsDeletedOnlyByForce(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 1, "down")
		p := s.instance("o-1").click("Delete…").confirm().is(http.StatusConflict).says(".problem", "rollback")
		s.reaches("o-1", runtime.StatusErrored)
		p.confirm("force", "1")
		s.get("instance?id=o-1").is(http.StatusNotFound)
	})
}

func TestOnlyTheTickedThatTheActionSuitsAreActedOn(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a", reviewed)
		s.order("b", reviewed)
		s.order("sold", sold)
		list := s.open("instances")
		list.click("Cancel…").says("main", "Tick some instances first")
		question := list.click("Cancel…", "ticked", "a", "ticked", "sold").shows(".targets li", "a").says("#unsuited", "1 instance")
		s.reaches("a", runtime.StatusWaiting)
		job := question.confirm()
		s.reaches("a", runtime.StatusCancelled)
		s.reaches("b", runtime.StatusWaiting)
		job.reload().says("h1", "complete").shows(".tally span", "1 undone")
	})
}

func TestAConfirmationCoversNoMoreThanItShowed(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("paused", reviewed)
		s.instance("paused").click("Pause")
		s.order("old", reviewed)
		question := s.open("instances?status=waiting").click("Terminate…", "all", "1").shows(".targets li", "old")
		s.order("new", reviewed)
		s.instance("paused").click("Resume")
		s.settle()
		question.confirm()
		s.reaches("old", runtime.StatusTerminated)
		s.reaches("paused", runtime.StatusWaiting)
		s.reaches("new", runtime.StatusWaiting)
	})
}

func TestABulkActionKeepsItsRateAndCanBeStopped(t *testing.T) {
	withSite(t, func(s *site) {
		for i := range 10 {
			s.start("Order", fmt.Sprint("o-", i), reviewed)
		}
		s.settle()
		question := s.open("instances").click("Pause…", "all", "1")
		question.confirm("rate", "fast").is(http.StatusBadRequest).says(".problem", "rate")
		job := question.confirm("rate", "1")
		time.Sleep(2500 * time.Millisecond)
		s.with().open(job.url.String()).shows("#done", "3").has("main[data-live]", 1).click("Stop") // on another dashboard
		s.settle()
		job.reload().says("h1", "stopped").shows("#done", "3")
		s.open("instances?status=paused").shows("#total", "3")
	})
}

func TestOnlyAFewBulkActionsRunAtOnce(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a", reviewed)
		s.order("b", reviewed)
		question := s.open("instances").click("Terminate…", "all", "1")
		for i := range 4 {
			question.confirm("rate", "1", "key", fmt.Sprint("form-", i)).is(http.StatusOK)
		}
		question.confirm().is(http.StatusTooManyRequests)
		s.settle()
		question.confirm().is(http.StatusOK)
	})
}

func TestTheStartFormKeepsWhatWasTypedAndStartsOnce(t *testing.T) {
	withSite(t, func(s *site) {
		p := s.open("workflow?name=Order").click("Start an instance…")
		p = p.click("Start", "json", `{"item": `, "metadata", "customer=ada\r\nregion=eu").is(http.StatusBadRequest).says(".problem", "not JSON")
		p = p.shows("[name=json]", `{"item":`).click("Start", "json", `{"cents": "many"}`).is(http.StatusBadRequest).says(".problem", "cents")
		p.click("Start", "json", `{"cents": 5}`).shows(".facts .chip", "customer ada", "region eu")
		p.click("Start", "json", `{"cents": 5}`)
		s.open("instances").shows("#total", "1")
	})
}
