package dashboard_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// checkout starts a definition whose functions take a second each. Its payment is declined, and a piano cannot be released.
func (s *site) checkout(item string) {
	s.t.Helper()
	definitions := must(serverless.Load("testdata/checkout.json", serverless.WithFunc("shop", func(_ context.Context, c serverless.Call) (any, error) {
		switch time.Sleep(time.Second); {
		case c.Function == "pay":
			return nil, serverless.Errorf("402", "<em>declined</em>")
		case c.Function == "release" && strings.Contains(string(c.Data), "piano"):
			return nil, errors.New("the warehouse is closed")
		}
		return map[string]bool{c.Function: true}, nil
	})))
	if err := definitions.Register(s.worker); err != nil {
		s.t.Fatal(err)
	}
	s.start("checkout", "c", map[string]string{"item": item})
}

func TestEveryStateShowsItsInputOutputTimesAndStatus(t *testing.T) {
	withSite(t, func(s *site) {
		s.checkout("lamp")
		time.Sleep(1499 * time.Millisecond)
		p := s.instance("c").click("States 3").has("main[data-live]", 1).says("#state-3", "Pay running", "So far 500 ms")
		s.settle()
		p = p.reload().has("em", 0).shows(".visits h2", "1 Reserve complete", "2 Price complete", "3 Pay errored", "4 Release complete")
		p.shows("#state-1", `1 Reserve complete 2000-01-01 00:00:10.000 UTC Took 1 s Input {"item":"lamp"} Output {"item":"lamp","reserve":true}`)
		p.says("#state-3 .in", `"cents":4900`).says("#state-3 .out", "<em>declined</em>")
		if got := decode[wire.Instance](s.read("instance?id=c")).States; len(got) != 4 || got[2].Status != runtime.StatusErrored {
			t.Errorf("the API has the states %+v", got)
		}
		s.crawl(func(*page) {})
	})
}

func TestACompensationIsDrawnAsItsStatesRollback(t *testing.T) {
	withSite(t, func(s *site) {
		s.checkout("lamp")
		s.settle()
		p := s.instance("c").shows("#standing", "Every step with a rollback was undone.").has(".backward rect.complete", 1)
		p.shows(".row.state summary", "Reserve 1 s Release", "Price 0 ms", "Pay 1 s", "Release 1 s")
		p.shows(".row.nested .call", "reserve", "pay", "release").shows(".row.compensates .call", "Release", "release")
	})
}

func TestAFailedCompensationCanBeRetriedAndSkipped(t *testing.T) {
	withSite(t, func(s *site) {
		s.checkout("piano")
		s.settle()
		s.instance("c").says("#effect-1", "Reserve undo failed", "the warehouse is closed").shows(buttons, "Restart…", "Delete…").
			shows(".effect .buttons > *", "Retry rollback", "Skip rollback…").clickIn("#effect-1", "Retry rollback")
		s.settle()
		s.instance("c").shows(".row.state .undo", "Release ×2", "", "", "", "").
			clickIn("#effect-1", "Skip rollback…").confirm("reason", "released by hand")
		s.settle()
		s.instance("c").says("#effect-1", "Reserve skipped", "released by hand").shows(".effect .buttons > *").
			shows(".row.state .undo", "Release ×2 skipped", "", "", "", "")
		s.crawl(func(*page) {})
	})
}
