package browser

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/internal/test/testdb"
)

func TestATimelineFollowsItsInstanceAndKeepsWhatIsOpen(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source), newTab(t)
		app.start("Rent", "rent", 20)
		b.open(app.url + "instance?id=rent")
		b.comesToShow(".row .call", "wait for Return")
		b.do(chromedp.Click(chromedp.CSS(".row.wait summary")))

		app.intercept.Store(new(func(_ http.Handler, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
		b.comesToShow("#pulse", "Not updating")
		app.intercept.Store(nil)

		if err := app.client.Send(t.Context(), "rent", "Return", shop.Return{Condition: "<i>worn</i>"}); err != nil {
			t.Fatal(err)
		}
		b.comesToShow("h1", "rent complete")
		b.shows(".row[open] .call", "wait for Return")
		b.do(chromedp.Click(chromedp.CSS(".row.mark summary")))
		b.shows(".row[open] pre", `{"Condition":"<i>worn</i>"}`)
		b.shows(".heading .buttons > *", "Undo all…", "Restart…", "Delete…")
		b.shows("#pulse", "Live")
	})
}

func TestADoubleClickTriggersAScheduleOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source), newTab(t)
		b.open(app.url + "schedules")
		b.comesToShow(".schedule h2", "restock")
		b.follow("Trigger…")

		// The second click comes after the first has reached the server, and before its answer.
		var posts atomic.Int64
		arrived, clickedAgain := make(chan struct{}), make(chan struct{})
		arrive := sync.OnceFunc(func() { close(arrived) })
		wait := func(r *http.Request, signal chan struct{}) {
			select {
			case <-signal:
			case <-r.Context().Done():
			}
		}
		app.intercept.Store(new(func(pages http.Handler, w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == mountPath+"arrived":
				wait(r, arrived)
				return
			case r.URL.Path == mountPath+"clicked-again":
				close(clickedAgain)
				return
			case r.Method == http.MethodPost:
				posts.Add(1)
				arrive()
				wait(r, clickedAgain)
			}
			pages.ServeHTTP(w, r)
		}))
		eval[bool](b, `fetch("arrived").then(() => { document.getElementById("confirm").click(); fetch("clicked-again", {keepalive: true}) }), true`)
		b.follow("Trigger")
		if got := posts.Load(); got != 1 {
			t.Errorf("the form was sent %d times", got)
		}
	})
}
