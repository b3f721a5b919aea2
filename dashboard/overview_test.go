package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

func TestTheFirstPageGroupsTroubleByStepAndError(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("a-", 3, "the provider answered 503")
		s.failRefunds("b-", 2, "the provider answered 401")
		s.failRefunds("c-", 1, "no route")
		s.order("stuck", broken)
		s.order("undone", unsent)
		p := s.open("").shows(".trouble .amount", "6", "1").shows(".trouble h3", "rollback failed Order at Shop.Charge", "stuck Order")
		p.shows(".trouble:first-child .share, .trouble:first-child .message",
			"3", "refund a-3: the provider answered 503", "2", "refund b-2: the provider answered 401", "1", "refund c-1: no route")
		p.says(".trouble:last-child .causes", "no price list")
		p.click("6").shows("#total", "6").shows("td.id", "c-1", "b-2", "b-1", "a-3", "a-2", "a-1")
	})
}

func TestAnOutageShowsWhileRollbacksAreStillRetried(t *testing.T) {
	withSite(t, func(s *site) {
		s.shop.Outage.Store(new("the provider is down"))
		s.start("Order", "o-1", unsent)
		time.Sleep(580 * time.Millisecond) // between the first two attempts at the refund
		s.open("").shows(".trouble h3", "rollback retrying Order at Shop.Charge").says(".causes", "the provider is down")
		s.instance("o-1").says("#effect-2", "latest error", "the provider is down", "Shop.Charge undoing")
	})
}

func TestTheFirstPageCountsByWorkflowAndStatus(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("sold", sold)
		s.order("reviewed", reviewed)
		s.start("Purchase", "under an alias", sold)
		s.start("Misspelt", "nobody's", sold)
		s.settle()
		p := s.open("").has(".calm", 1).has(".workers tbody tr", 1)
		p.shows(".counts tbody th", "Bundle", "Misspelt no worker", "Order", "Stocktake").shows(".counts td a", "1 queued", "1 waiting", "2 complete")
		p.click("2 complete").shows("td.id", "under an alias", "sold")
		p.click("Misspelt").says(".facts", "No worker has ever had this workflow")
	})
}

func TestACountThatStoppedAtItsLimitSaysSo(t *testing.T) {
	withSite(t, func(s *site) {
		for i := range 1001 {
			s.start("Misspelt", fmt.Sprint("m-", i), nil)
		}
		s.open("").shows(".counts td a", "1,001 queued")
		s.open("instances?id_prefix=m-").shows("#total", "1,000+")
	})
}

func TestAWorkflowsPageShowsItsDefinition(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("sold", sold)
		p := s.open("workflows").click("Order").shows("#recent td.id", "sold").says(".facts", "1 live worker", "Purchase")
		p.says(".handlers tr", "Shop.Charge 30 retries, every 60 ms · timeout 10 min Shop.Refund 2 retries, every 80 ms", "Shop.Ship no retries", "Approval an event")
		s.open("workflow?name=Purchase").shows("h1", "Order")
		s.open("workflow?name=Bundle").says(".facts", "At most 5 at once", "2 s apart", "Times out after 30 d")
		s.get("workflow?name=Nothing").is(http.StatusNotFound)
	})
}

func TestAnEmptyDatabaseHasPagesThatSaySo(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		v := visit(t, dashboard.New(runtime.NewAdmin(testdb.Open(t, source))), home)
		v.open("").shows(".empty h3", "No workflows yet", "No worker is running")
		for _, name := range []string{"instances", "workflows", "schedules", "jobs"} {
			v.open(name).has(".empty", 1)
		}
		for _, name := range []string{"instances", "counts", "workflows", "workers", "schedules"} {
			if got, want := v.open("api/v1/"+name).body, `{"`+name+`":[]}`; strings.TrimSpace(got) != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestAStoreThatFailsIsNotShownAsEmpty(t *testing.T) {
	st := testdb.Open(t, testdb.SQLitePath(t))
	v := visit(t, dashboard.New(runtime.NewAdmin(st)), home)
	if err := st.Close(); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "instances", "instance?id=a", "workflows", "schedules"} {
		v.get(name).is(http.StatusInternalServerError).says(".problem", "closed")
	}
}

func TestThePagesNeedNoneOfTheApplicationsCode(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		shop := &market.Shop{}
		shop.Outage.Store(new("it's down"))
		client, stop := work(t, testdb.Open(t, source), shop)
		if _, err := market.NewOrderClient(client).Execute(t.Context(), unsent, runtime.WithID("o'1")); err == nil {
			t.Fatal("the order did not fail")
		}
		stop()
		v := visit(t, dashboard.New(runtime.NewAdmin(testdb.Open(t, source))), home)
		v.crawl(func(*page) {})
		p := v.open("").says(".causes", "refund o'1: it's down").click("Open one").shows(".row .undo .clip", "Shop.Release", "Shop.Refund")
		p.click("Retry rollback").says("h1", "rolling back")
	})
}

func TestTheFirstPageShowsAWorkflowNameThatTwoPackagesHave(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence()
		wf.Package = "example.com/cards"
		r.Worker()
		v := visit(t, dashboard.New(r.Admin()), home)
		v.open("").has(".clash", 0)
		wf.Package = "example.com/loyalty"
		r.Worker()
		v.open("").shows(".clash h3", "name clash W").shows(".clash li", "example.com/cards", "example.com/loyalty")
	})
}
