package browser

import (
	"context"
	"testing"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// withOrderSaga gives the worker the example's definition. Its functions report to the channel, and its shipping fails.
func (a *application) withOrderSaga() (called chan string) {
	a.t.Helper()
	called = make(chan string, 100)
	definitions, err := serverless.Load("../../examples/definitions/order-saga/order.sw.yaml",
		serverless.WithFunc("script", func(_ context.Context, c serverless.Call) (any, error) {
			if called <- c.Function; c.Function == "ship" {
				return nil, serverless.Errorf("undeliverable", "no carrier goes there")
			}
			return map[string]bool{c.Function: true}, nil
		}))
	a.must(err)
	a.stopWorker()
	a.startWorker(func(w *runtime.Worker) { a.must(definitions.Register(w)) })
	return called
}

func TestADefinitionThatHasRefundedIsNotShippedByARestart(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		called := app.withOrderSaga()
		_, err := app.client.Start(t.Context(), "order", map[string]string{"sku": "lamp"}, runtime.WithID("o"))
		app.must(err)
		app.reaches("o", runtime.StatusComplete)

		b.open(app.url + "instance?id=o")
		b.shows(".effect .which, "+fates, "Reserve", "undone", "Charge", "undone")
		b.shows(".row .call", "Reserve", "reserve", "Charge", "charge", "Ship", "ship", "Refund", "refund", "Release", "release", "Decline")
		b.click(".row.step summary")
		b.shows(".row[open] pre", `{"sku":"lamp"}`, `{"reserve":true}`)
		b.shows(".row a[href*=restart]") // each function is inside or after a state that was compensated

		b.follow("Restart…")
		b.fill("[name=from_step]", "ship")
		b.confirm("")
		b.says(".problem", "Nothing was done.", "was compensated, so its result cannot be used again")
		if len(called) != 5 {
			t.Errorf("%d functions have been called, want those of the first run alone", len(called))
		}

		b.open(app.url + "workflows")
		b.shows("tr:has(a[href$='=order']) .num", "5", "2", "1")
		b.follow("order")
		b.shows("#compensations td", "Reserve", "Release", "Charge", "Refund")
		b.shows("#definition tr:nth-child(4) td > *", "refund", "34 retries, exponential from 1 s to 1 h")
	})
}
