package browser

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

func TestAnOperatorFindsFailedRefundsSeesWhyAndRetriesThemAll(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		const token = "the operator's token"
		app := newApplication(t, source, dashboard.WithToken(token))
		ids, once := []string{}, map[string]int{"earlier": 1}
		for i := range 120 {
			ids = append(ids, fmt.Sprint("order-", i))
			once[ids[i]] = 1
		}
		app.start("Buy", "sold", 20)
		app.start("Buy", "earlier", 500)
		app.await("earlier", runtime.OutcomeComplete)
		app.outage(ids...)

		b := newTab(t)
		b.open(app.url)
		b.do(chromedp.SendKeys(chromedp.CSS("[name=token]"), token))
		b.follow("Sign in")
		b.shows(".trouble .amount, .trouble h3, .causes .share", "120", "rollback failed Buy at Shop.Charge", "120")

		b.load(chromedp.Click(chromedp.CSS(".causes .ways a")))
		b.shows("#workflow-error pre", "the connection was reset")
		b.shows("#effects pre", "refund "+eval[string](b, `document.querySelector("h1 .mono").innerText`)+": the provider answered 503 <h1>Unavailable</h1>")
		b.shows(".row .undo", "Shop.Release not run", "Shop.Refund")

		b.follow("Overview")
		b.follow("Retry all…")
		b.follow("Retry rollback: 120 instances")
		b.comesToShow("h1 .status", "complete")
		b.shows(".tally span", "120 undone")
		b.follow("Overview")
		b.comesToShow(".calm", "No rollback has failed, nothing is unsettled, and no instance is stuck.")

		for _, id := range ids {
			app.await(id, runtime.OutcomeComplete)
		}
		app.provider.mu.Lock()
		defer app.provider.mu.Unlock()
		if !maps.Equal(app.provider.refunds, once) {
			t.Errorf("the refunds are %v, want one for each failed order", app.provider.refunds)
		}
		b.load(chromedp.SendKeys(chromedp.CSS(".find input"), ids[7]+"\r"))
		b.shows("h1", ids[7]+" errored rolled back")
		if rows := eval[[]string](b, textsOf(".row .undo")); !strings.Contains(rows[1], "×2") {
			t.Errorf("the rollbacks are %q, want two attempts at the refund", rows)
		}
	})
}
