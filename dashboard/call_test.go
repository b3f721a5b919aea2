package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

// openCafe adds the cafe's workflow to the site.
func (s *site) openCafe() *cafe.Kitchen {
	kitchen := cafe.NewKitchen()
	cafe.RegisterTable(s.worker, kitchen)
	s.settle()
	return kitchen
}

// withTable gives a test a site that has the instance "table", which waits for orders.
func withTable(t *testing.T, f func(*site, *cafe.Kitchen)) {
	t.Helper()
	withSite(t, func(s *site) {
		kitchen := s.openCafe()
		s.start("Table", "table", cafe.Party{Name: "Ada"})
		s.settle()
		f(s, kitchen)
	})
}

func orderOf(dish, id string) string {
	return fmt.Sprintf(`{"event": "Order", "payload": {"dish": %q, "cents": 9007199254740993}, "call_id": %q}`, dish, id)
}

// calls makes a call through the API, and checks its status and its outcome.
func (s *site) calls(query, body string, status int, outcome call.Outcome) wire.Call {
	s.t.Helper()
	got := decode[wire.Call](s.call(http.MethodPost, "instance/call?"+query, body).is(status).body)
	if hasReply := outcome == call.Replied; got.Outcome != outcome || (got.Reply != nil) != hasReply || (got.Error == nil) != hasReply {
		s.t.Fatalf("%.80s: got %+v with the error %+v, want the outcome %s", body, got, got.Error, outcome)
	}
	return got
}

func wantServed(t *testing.T, kitchen *cafe.Kitchen, want int64) {
	t.Helper()
	if got := kitchen.Served.Load(); got != want {
		t.Errorf("%d dishes were served, want %d", got, want)
	}
}

func TestACallRunsOnceAndItsReplyOutlastsTheInstance(t *testing.T) {
	withTable(t, func(s *site, kitchen *cafe.Kitchen) {
		const want = `{"id":"table","event":"Order","call_id":"1","outcome":"replied","reply":{"dishes":["soup"],"cents":9007199254740993}}` + "\n"
		repeat := func() {
			t.Helper()
			if got := s.post("instance/call?id=table", orderOf("soup", "1")); got != want {
				t.Errorf("got %s", got)
			}
		}
		repeat()
		repeat()
		s.post("instance/cancel?id=table", "")
		s.reaches("table", runtime.StatusCancelled)
		repeat()
		s.calls("id=table", orderOf("soup", "2"), http.StatusConflict, call.Ended)
		wantServed(t, kitchen, 1)
	})
}

func TestEachOutcomeOfACallHasItsOwnStatus(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		for _, c := range []struct {
			id, body string
			status   int
			outcome  call.Outcome
			code     wire.Code
			part     string
		}{
			// The function's error wraps ErrNotFound.
			{"table", orderOf(cafe.SoldOut, "1"), 422, call.Failed, wire.CodeCallFailed, "sold out"},
			{"table", orderOf("", "2"), 400, call.Invalid, wire.CodeInvalid, "name a dish"},
			{"table", orderOf("soup", ""), 400, call.Invalid, wire.CodeInvalid, "id"},
			{"table", `{"event": "Order", "payload": {"dish": 7}}`, 400, call.Invalid, wire.CodeInvalid, "dish"},
			{"table", `{"event": "Pay", "payload": {}}`, 400, call.Invalid, wire.CodeInvalid, "has no reply"},
			{"table", `{"event": "Dance"}`, 400, call.Invalid, wire.CodeInvalid, "Dance"},
			{"nobody", orderOf("soup", "3"), 404, call.NotFound, wire.CodeNotFound, "nobody"},
			{"table", orderOf(strings.Repeat("x", 4<<20), "4"), 413, call.OverLimit, wire.CodeTooLarge, "4 MiB"},
		} {
			if got := s.calls("id="+c.id, c.body, c.status, c.outcome).Error; got.Code != c.code || !strings.Contains(got.Message, c.part) {
				t.Errorf("%.80s: got %+v, want the code %s and %q", c.body, got, c.code, c.part)
			}
		}
		s.call(http.MethodPost, "instance/call?id=table&wait_seconds=0", orderOf("soup", "5")).is(http.StatusBadRequest)
		s.reaches("table", runtime.StatusWaiting)
	})
}

func TestACallThatOutlastsTheWaitIsAskedForAgainByItsID(t *testing.T) {
	withTable(t, func(s *site, kitchen *cafe.Kitchen) {
		began := time.Now()
		pending := s.calls("id=table&wait_seconds=3", `{"event": "Order", "payload": {"dish": "stew"}}`, http.StatusAccepted, call.Pending)
		if took := time.Since(began); took != 3*time.Second || !strings.Contains(pending.Error.Message, pending.CallID) {
			t.Errorf("after %s: %+v", took, pending.Error)
		}
		close(kitchen.Stove)
		s.calls("id=table", orderOf(cafe.Stew, pending.CallID), http.StatusOK, call.Replied)
		wantServed(t, kitchen, 1)
	})
}

func TestACallThatATerminationOvertakesHasEnded(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		time.AfterFunc(time.Second, func() { _ = s.admin.Terminate(s.t.Context(), "table") })
		if got := s.calls("id=table", orderOf(cafe.Stew, "1"), http.StatusConflict, call.Ended); got.Error.Code != wire.CodeFinished {
			t.Errorf("got %+v", got.Error)
		}
	})
}

func TestACallWhoseReplyCannotBeReadHasAnUnknownOutcome(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		kitchen, encrypt := cafe.NewKitchen(), must(codec.AESGCM(codec.Key{ID: "2027", Secret: make([]byte, 32)}))
		r.WorkerWith(func(w *runtime.Worker) { cafe.RegisterTable(w, kitchen) }, runtime.WithCodec(encrypt))
		must(r.Client().Start(r.Ctx, "Table", cafe.Party{Name: "Ada"}, runtime.WithID("table")))
		keyless := &site{visitor: visit(t, dashboard.New(runtime.NewAdmin(r.Store())), home)}
		keyless.calls("id=table", orderOf("soup", "1"), http.StatusInternalServerError, call.Unknown)
		keyless.open("call?id=table").click("Call", "json", `{"dish": "tea"}`).shows("h1 .status", "outcome unknown").
			click("Ask again").says(".problem", "cannot be read")
		wantServed(t, kitchen, 2)
	})
}

func TestACallOrASendStartsItsInstanceUnlessItIsRefused(t *testing.T) {
	withSite(t, func(s *site) {
		s.openCafe()
		const start = `"or_start": {"workflow": "Table", "input": {"name": "Ada"}}`
		const order = `"event": "Order", "payload": {"dish": "soup"}`
		s.calls("id=new", `{`+order+`, "or_start": {"workflow": "Bar"}}`, http.StatusNotFound, call.NotFound)
		s.calls("id=new", `{`+order+`, "or_start": {"workflow": "Table", "input": {"name": 7}}}`, http.StatusBadRequest, call.Invalid)
		s.calls("id=new", `{"event": "Pay", "payload": {}, `+start+`}`, http.StatusBadRequest, call.Invalid)
		s.get("instance?id=new").is(http.StatusNotFound)

		s.calls("id=new", `{`+order+`, `+start+`}`, http.StatusOK, call.Replied)
		if got := s.calls("id=new", `{`+order+`, `+start+`}`, http.StatusOK, call.Replied); !strings.Contains(string(got.Reply), `["soup","soup"]`) {
			t.Errorf("the second reply is %s", got.Reply)
		}
		s.order("sold", sold)
		s.calls("id=sold", `{`+order+`, `+start+`}`, http.StatusBadRequest, call.Invalid)

		s.post("instance/send?id=sent", `{"event": "Pay", "payload": {}, `+start+`}`)
		s.settle()
		s.instance("sent").says("#awaited", "Settled")
	})
}

func TestOnlyANewCallThatMayStartReusesAnID(t *testing.T) {
	withTable(t, func(s *site, kitchen *cafe.Kitchen) {
		orStart := func(id string) string {
			return strings.Replace(orderOf("soup", id), "{", `{"or_start": {"workflow": "Table", "input": {"name": "Grace"}}, `, 1)
		}
		s.calls("id=table", orStart("1"), http.StatusOK, call.Replied)
		s.post("instance/cancel?id=table", "")
		s.settle()
		s.calls("id=table", orStart("1"), http.StatusOK, call.Replied)
		s.reaches("table", runtime.StatusCancelled)

		s.calls("id=table", orStart("2"), http.StatusOK, call.Replied)
		s.instance("table").says(".facts", "Run 2", "Concurrency key Grace")
		wantServed(t, kitchen, 2)
	})
}

func TestTheFormsOfferCallsAndPlainEventsApart(t *testing.T) {
	withTable(t, func(s *site, _ *cafe.Kitchen) {
		s.instance("table").click("Make a call…").shows("option", "Order")
		s.instance("table").click("Send event…").shows("option", "Pay", "Settled")
		s.order("reviewed", reviewed)
		s.instance("reviewed").has(`a[href^="call"]`, 0)
		onlooker := s.with(dashboard.ReadOnly())
		onlooker.open("instance?id=table").has(`a[href^="call"]`, 0)
		onlooker.get("call?id=table&key=1").is(http.StatusForbidden)
	})
}

func TestTheFormRunsACallOnceHoweverOftenItIsSent(t *testing.T) {
	withTable(t, func(s *site, kitchen *cafe.Kitchen) {
		form := s.instance("table").click("Make a call…")
		const first = `{"dishes":["<b>soup</b>"],"cents":0}`
		form.click("Call", "json", `{"dish": "<b>soup</b>"}`).is(http.StatusOK).shows(".reply", first).has("main b", 0)
		form.click("Call", "json", `{"dish": "<b>soup</b>"}`).shows(".reply", first)
		s.open(form.url.String()).click("Call", "json", "{\r\n\"dish\":\"<b>soup</b>\"}").shows(".reply", first)
		wantServed(t, kitchen, 1)

		changed := s.open(form.url.String()).click("Call", "json", `{"dish": "tea"}`).says(".reply", `"tea" ]`)
		changed.click("Make another call…").click("Call", "json", `{"dish": "tea"}`).says(".reply", `"tea", "tea" ]`)
		s.ask(http.MethodPost, "call?id=table", "event=Order", "Sec-Fetch-Site", "same-origin").is(http.StatusBadRequest)
		wantServed(t, kitchen, 3)
	})
}

func TestTheFormShowsWhatBecameOfACallThatHasNoReply(t *testing.T) {
	withTable(t, func(s *site, kitchen *cafe.Kitchen) {
		form := s.open("call?id=table")
		form.click("Call", "json", `{"dish`).is(http.StatusBadRequest).says(".problem", "not JSON").shows("textarea", `{"dish`)
		form.click("Call", "json", `{"dish": ""}`).is(http.StatusBadRequest).says(".problem", "name a dish").shows("textarea", `{"dish": ""}`)
		form.click("Call", "json", `{"dish": "sold out <i>\u202e"}`).is(http.StatusUnprocessableEntity).
			shows("h1 .status", "failed").says(".reply", `sold out <i>\u202e`).has("main i", 0)

		pending := form.click("Call", "json", "{\n\"dish\": \"stew\"}").is(http.StatusAccepted).shows("h1 .status", "still going on")
		close(kitchen.Stove)
		pending.click("Ask again").is(http.StatusOK).says(".reply", `["stew"]`)
		wantServed(t, kitchen, 2)

		s.post("instance/terminate?id=table", "")
		form.click("Call", "json", `{"dish": "tea"}`).is(http.StatusConflict).shows("h1 .status", "not answered")
	})
}
