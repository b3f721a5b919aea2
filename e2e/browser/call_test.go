package browser

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/internal/test/testdb"
)

// seat starts an instance of the cafe's workflow, and returns once that has answered its first order.
func (a *application) seat(id string) {
	a.t.Helper()
	table := cafe.NewTableClient(a.client).Get(id)
	if _, err := table.CallOrder(a.t.Context(), cafe.Order{Dish: "bread"}, cafe.OrStartTable(cafe.Party{Name: "Ada"})); err != nil {
		a.t.Fatal(err)
	}
}

// awaitOutcome sends a form until its call is over, so that a slow machine does not put a page more in the browser's history.
func awaitOutcome(dashboard http.Handler, r *http.Request) {
	_ = r.ParseForm() // which keeps the fields for each repeat
	for status := http.StatusAccepted; status == http.StatusAccepted && r.Context().Err() == nil; {
		answer := httptest.NewRecorder()
		dashboard.ServeHTTP(answer, r)
		status = answer.Code
	}
}

func TestADoubleClickAReloadAndGoingBackRunACallOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source), newTab(t)
		app.seat("table")
		var posts atomic.Int64
		app.intercept.Store(new(func(dashboard http.Handler, w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				posts.Add(1)
				awaitOutcome(dashboard, r)
			}
			dashboard.ServeHTTP(w, r)
		}))
		const (
			payload = `{"dish": "<i>soup</i>", "cents": 5}`
			reply   = `{ "dishes": [ "bread", "<i>soup</i>" ], "cents": 5 }`
		)

		b.open(app.url + "instance?id=table")
		b.follow("Make a call…")
		b.fill("textarea", payload)
		b.load(chromedp.DoubleClick("button.primary"))
		b.shows(".reply", reply)

		before := posts.Load()
		b.load(chromedp.Reload())
		b.shows(".reply", reply)

		b.back()
		b.fill("textarea", payload)
		b.follow("Call")
		b.shows(".reply", reply)
		if repeats, served := posts.Load()-before, app.kitchen.Served.Load(); repeats < 2 || served != 2 {
			t.Errorf("the form was sent %d more times, and %d dishes were served; want the bread and one soup", repeats, served)
		}
	})
}
