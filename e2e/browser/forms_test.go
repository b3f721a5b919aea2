package browser

import (
	"errors"
	"testing"

	"github.com/sagagen/saga/internal/test/depot"
	"github.com/sagagen/saga/runtime"
)

func TestAnEventThatIsChangedAfterBackIsASecondEvent(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.order("order", depot.Order{Approvals: 3})
		app.reaches("order", runtime.StatusWaiting)
		b.open(app.url + "instance?id=order")
		b.follow("Send event…")
		b.shows(".example pre", `{"by":""}`)
		// The last is the one before it again, which a person who goes back and presses Send does not mean twice.
		for i, payload := range []string{`{"by": "ann"}`, `{"by": "bob"}`, `{"by": "bob"}`} {
			if i > 0 && !b.back() && i == 1 {
				t.Fatal("the form did not come from the back/forward cache")
			}
			b.fill("[name=json]", payload)
			b.follow("Send")
		}
		b.comesToSay("#pending, .row.mark .call", "event received: Approval", "event received: Approval")
		events, err := app.client.History(t.Context(), "order")
		app.must(err)
		payloads := ""
		for _, e := range events {
			if e.Kind == runtime.EventReceived {
				payloads += string(e.Payload)
			}
		}
		if payloads != `{"by":"ann"}{"by":"bob"}` {
			t.Errorf("the instance has received %s", payloads)
		}
	})
}

func TestTheStartFormShowsAnExampleAndSaysWhenNothingHasStarted(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		start := func(id, input string) {
			b.fill("[name=key]", id)
			b.fill("[name=json]", input)
			b.follow("Start")
		}
		b.open(app.url + "start?workflow=Fulfil")
		b.says(".example pre", `"cents": 0`, `"on_credit": false`)
		b.click(".example button")
		example := eval[string](b, `document.querySelector("[name=json]").value`)
		start("   ", example)
		b.says(".problem", "only spaces")
		start("large", `{"cents": 2147483648}`)
		b.says(".problem", "cents is a number that int32 cannot hold")
		for _, id := range []string{"   ", "large"} {
			if _, err := app.client.Describe(t.Context(), id); !errors.Is(err, runtime.ErrNotFound) {
				t.Errorf("%q has been started: %v", id, err)
			}
		}

		start("order", example)
		b.comesToSay("h1", "order complete")
		b.open(app.url + "start?workflow=Fulfil")
		for _, input := range []string{example, `{"cents": 5}`} {
			start("order ", input)
			b.says(".problem", "Nothing was started")
		}
		b.follow("Open that instance")
		b.shows("h1", "order complete")
		app.did("order", "Reserve", "Charge", "Pack", "Dispatch")
	})
}
