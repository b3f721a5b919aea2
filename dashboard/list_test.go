package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

func TestEveryFieldOfTheFilterNarrowsTheList(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("failed-", 1, "down")
		s.order("undone", unsent)
		time.Sleep(time.Hour)
		s.order("sold", sold, runtime.WithMetadata(map[string]string{"customer": "a=b"}))
		s.start("Stocktake", "shelves", 1)
		s.order("stuck", broken)
		all := s.open("instances").shows("#total", "5")
		for _, c := range []struct{ fields, want []string }{
			{[]string{"workflow", "Stocktake"}, []string{"shelves"}},
			{[]string{"status", "stuck", "status", "errored"}, []string{"stuck", "undone", "failed-1"}},
			{[]string{"rollback", "complete"}, []string{"undone"}},
			{[]string{"step", "Shop.Charge"}, []string{"failed-1"}},
			{[]string{"id_prefix", "s", "workflow", "Order"}, []string{"stuck", "sold"}},
			{[]string{"metadata", "customer=a=b"}, []string{"sold"}},
			{[]string{"since", "30m"}, []string{"stuck", "shelves", "sold"}},
			{[]string{"until", "2000-01-01 00:30"}, []string{"undone", "failed-1"}},
			{[]string{"id_prefix", "%"}, nil},
		} {
			// The form keeps the filter, so sending it again changes nothing.
			all.click("Filter", c.fields...).shows("td.id", c.want...).click("Filter").shows("td.id", c.want...)
		}
	})
}

func TestABadFilterIsExplainedAndKept(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("sold", sold)
		p := s.open("instances").click("Filter", "since", "yesterday", "step", "Shop.Ship", "metadata", "a=b").is(http.StatusBadRequest)
		p.says(".problem", "since", "yesterday").has("td.id", 0).has("[value=yesterday], [value='Shop.Ship'], [value='a=b']", 3)
		p = s.open("instances").click("Filter", "metadata", "ada", "id_prefix", "so").is(http.StatusBadRequest)
		p.says(".problem", "key=value").has("[value=ada], [value=so]", 2)
		s.get("instances?status=done").is(http.StatusBadRequest).says(".problem", `"done" is not a status`)
		s.get("instances?cursor=x").is(http.StatusBadRequest).says(".problem", "cursor")
	})
}

func TestPagesOfTheListKeepItsFilter(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("other", sold)
		for i := range 52 {
			s.start("Stocktake", fmt.Sprint("s-", i), 0)
		}
		p := s.open("instances?workflow=Stocktake").has("td.id", 50).click("Older").shows("td.id", "s-1", "s-0").shows("#total", "52")
		p.click("Newest").has("td.id", 50)
	})
}

func TestSearchGoesToAnIDOrListsThoseThatBeginWithIt(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("order-1", sold)
		s.order("order-12", sold)
		s.open("instances?find=order-1").shows("h1", "order-1 complete")
		s.open("instances?find=order").shows("td.id", "order-12", "order-1")
	})
}

func TestAListThatMissesSaysWhichNameFindsAFailedRollback(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("failed-", 1, "down")
		s.open("instances?step=Shop.Refund").says(".empty", "No instance matches", "the step that it undoes")
	})
}
