package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/runtime"
)

func TestAJobWhoseProcessHasDiedIsFinishedByWhoeverMayTakeItsAction(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 3, "down")
		selection := must(bulk.Select(t.Context(), s.admin, runtime.Filter{}, bulk.RetryRollback))
		dead := must(bulk.NewJobs(s.admin).Begin(t.Context(), selection, bulk.Options{By: "ada", Reason: "it is back"}, ""))
		time.Sleep(time.Minute)
		as := func(may dashboard.Action) *visitor {
			return s.with(dashboard.WithUser(func(*http.Request) (dashboard.User, bool) {
				return dashboard.User{Name: "bob", May: []dashboard.Action{may}}, true
			}))
		}
		pauser := as(dashboard.ActionPause)
		pauser.open("job?id="+dead.ID).says("h1", "interrupted").has("main form", 0)
		for _, path := range []string{"finish", "stop"} {
			pauser.ask(http.MethodPost, path+"?id="+dead.ID, "").is(http.StatusForbidden)
		}
		job := as(dashboard.ActionRetryRollback).open("jobs").click("Retry rollback").click("Finish it")
		s.settle()
		job.reload().shows(".tally span", "3 undone").says("#origin", "by ada", "it is back", "Taken over by bob")
		s.get("job?id=none").is(http.StatusNotFound)
	})
}

func TestAQuestionThatIsConfirmedTwiceIsOneJob(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 2, "down")
		s.shop.Outage.Store(new("still down"))
		question := s.open("").click("Retry all…")
		question.confirm()
		s.settle()
		s.shop.Outage.Store(nil)
		question.confirm().shows(".tally span", "2 failed again")
		s.settle()
		if s.open("jobs").has("tbody tr", 1); s.shop.Refunds.Load() != 0 {
			t.Error("the second submission has retried them again")
		}
	})
}

func TestAQuestionCountsOnlyAsManyAsItsFormCanName(t *testing.T) {
	withSite(t, func(s *site) {
		for i := range 5000 {
			s.start("Unserved", fmt.Sprint(strings.Repeat("é", 125), i), nil)
		}
		question := s.open("action?do=pause&all=1").has("#cut", 1)
		job := question.confirm("rate", "1").is(http.StatusOK).says("h1", question.texts("h1")[0])
		job.click("Stop")
		s.settle()
	})
}

func TestTheDeleteQuestionLeavesOutAChildThatItsParentMayUndo(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("sold", sold)
		s.start("Bundle", "bundle", []market.Basket{sold, reviewed})
		s.settle()
		s.open("instances?status=complete").shows("#total", "2").click("Delete…", "all", "1").shows("#targets li", "sold").says("#unsuited", "1 instance")
	})
}

func TestATickedInstanceThatHasChangedIsLeftOut(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("a", reviewed)
		list := s.open("instances")
		s.instance("a").click("Pause")
		list.click("Terminate…", "ticked", attr(list.all("[name=ticked]")[0], "value")).says("#changed", "1 instance").has("#confirm", 0)
	})
}

func TestACauseStaysInTheFilterWhateverItsCharacters(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("a-", 1, "down\n& <out>")
		s.failRefunds("b-", 1, "closed")
		p := s.open("instances?cause="+url.QueryEscape("refund a-9: down\n& <out>")).click("Filter").shows("td.id", "a-1")
		p.click("Retry rollback…", "all", "1").shows("#targets li", "a-1")
		p.click("Any error").click("Filter", "error", "closed").shows("td.id", "b-1")
		for _, query := range []string{"unsettled=ture", "skipped=false", "step=a&step=b", "kept=%25", "kept=stepp%3Da", "ticked=%25"} {
			s.get(fmt.Sprint("instances?", query)).is(http.StatusBadRequest).has("td.id", 0)
		}
	})
}
