package dashboard_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/runtime"
)

// looksHealthy checks that nothing marks an instance as failed or rolled back.
func (s *site) looksHealthy(id, status string) {
	s.t.Helper()
	s.instance(id).shows("h1 .status", status).has("#workflow-error, .effect .undo_failed, .effect .undoing, .verdict.stuck", 0)
	s.open("instances?id_prefix="+id).shows("td.state", status).shows("td.why", "")
	s.open("").has(".trouble", 0)
}

func (s *site) pay(id string) {
	s.t.Helper()
	s.post("instance/send?id="+id, `{"event": "Pay", "payload": {}}`)
	s.settle()
}

func TestTheTimelineShowsEachCallWithItsReplyOrItsError(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		s.calls("id=table", orderOf("<b>soup", "1"), http.StatusOK, call.Replied)
		s.calls("id=table", orderOf(cafe.SoldOut, "2"), http.StatusUnprocessableEntity, call.Failed)
		s.post("instance/send?id=table", `{"event": "Order", "payload": {"dish": "tea"}}`)
		s.settle()
		s.looksHealthy("table", "waiting")
		s.instance("table").
			shows("#awaited li", "Order or Pay · times out in 59 min").
			shows(".row.wait .call", "wait for Order", "wait for Order #2", "wait for Order #3", "wait for Order or Pay").
			shows(".row.answer .call", "answer Order", "answer Order #2", "answer Order #3").
			says(".row.answer .inside", `Payload {"dish":"<b>soup"`, `Reply {"dishes":["<b>soup"]`, "sold out", "nobody gets its reply").
			has(".row.answer .glyph.errored", 1).has(".row.answer .glyph.complete", 2).
			says(".row.step .back", "The cause: sold out").says("#state", `"tea"`).has(".payloads section", 2)
		s.open("history?id=table").says("td.about", "Order or Pay", "Order call").has("td.kind.errored", 2)

		s.calls("id=table&wait_seconds=1", orderOf(cafe.Stew, "3"), http.StatusAccepted, call.Pending)
		s.instance("table").has(".row.answer .glyph.running", 1).has("#awaited", 0)
	})
}

func TestARaceShowsTheRollbackOfItsLoserAlone(t *testing.T) {
	withTable(t, func(s *site, kitchen *cafe.Kitchen) {
		// Both are calls of one step, and the winner's is the later.
		kitchen.TillJammed.Store(true)
		s.pay("table")
		s.instance("table").shows(".row.step .undo .tag").has(".row.step .glyph.back", 1).says("#effects", "jammed")

		kitchen.TillJammed.Store(false)
		time.Sleep(time.Hour)
		s.looksHealthy("table", "waiting")
		s.instance("table").has(".row.step .glyph.back.complete", 1).has(".row.step summary .call .glyph.errored", 0).
			says(".row.step .back", "another function has won the race").
			shows("#awaited li", `Settled with the key "quick"`).says(".row.mark", "metadata set", `{"till":"quick"}`)
		s.open("history?id=table").says("td.details", `key "quick"`)

		s.post("instance/send?id=table", `{"event": "Settled", "payload": {"till": "quick"}}`)
		s.settle()
		s.looksHealthy("table", "complete")
	})
}

func TestASelectWhoseTimeHasPassedHasNotFailed(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		time.Sleep(2 * time.Hour)
		s.instance("table").has(".row.wait .glyph.errored", 0).says(".row.wait", "wait for Order or Pay", "Its time passed")
	})
}

func TestAPollingStepAccountsForTheAttemptsThatTheHistoryLeavesOut(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		s.calls("id=table", orderOf(cafe.Souffle, "1"), http.StatusOK, call.Replied)
		s.instance("table").shows(".row.step .call .tag", "×100").
			says(".attempts", "Attempt 4", "20 more attempts", "Attempt 25", "Attempt 32", "Attempts 33–63", "Attempt 64", "Attempts 65–99", "Attempt 100")
	})
}

func TestASendLinksToItsRecipient(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		s.start("Table", "host", cafe.Party{Name: "Grace", Friends: "table"})
		s.post("instance/send?id=host", `{"event": "Settled", "payload": {"till": "quick"}}`)
		s.pay("host")
		s.reaches("host", runtime.StatusComplete)
		s.instance("host").says(".row.send .call", "send Pay").has(".row.send .glyph.complete", 1).
			clickIn(".row.send", "table").says(".row.mark", "event received: Pay")
		s.open("history?id=host").says("td.details", "to table")
	})
}

func TestAWorkflowsPageSaysWhatItsEventsAreAndWhatBoundsItsSteps(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		s.open("workflow?name=Table").
			says("#definition", "Order a call, which has a reply", "Settled an event from outside · keyed by Till", "heartbeat 5 min · deadline 1 h").
			says(".facts", "The concurrency key is the input's field Name", "has ended without completing runs it again").
			click("Start an instance…").says(".note", "reuses ids")
		s.open("workflows").says("td.wide", "Order call , Pay, Settled")
	})
}
