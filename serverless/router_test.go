package serverless_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

const twoEvents = `id: w
events:
  - {name: X, type: x, correlation: [contextAttributeName: order]}
  - {name: Y, type: y, correlation: [contextAttributeName: order]}
states: [{name: S, type: event, exclusive: false, onEvents: [eventRefs: [X, Y]], end: true}]`

func TestEventsThatComeAtOnceThroughTwoWorkersMeetInOneInstance(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", twoEvents))
	testdb.Each(t, func(t *testing.T, source string) {
		workers := []*live{workOn(t, testdb.Open(t, source), defs), workOn(t, testdb.Open(t, source), defs)}
		var (
			reached [12][2][]string
			senders sync.WaitGroup
		)
		for order := range reached {
			for i, kind := range []string{"x", "y"} {
				senders.Go(func() {
					var err error
					if reached[order][i], err = defs.Router(workers[i].Worker).Deliver(t.Context(), serverless.Event{
						ID: fmt.Sprint(kind, order), Source: "s", Type: kind,
						Attributes: map[string]string{"order": fmt.Sprint(order)}, Data: fmt.Appendf(nil, `{%q: %d}`, kind, order),
					}); err != nil {
						t.Error(err)
					}
				})
			}
		}
		senders.Wait()
		for order, ids := range reached {
			if len(ids[0]) != 1 || fmt.Sprint(ids[0]) != fmt.Sprint(ids[1]) {
				t.Fatalf("the events of order %d reached %q", order, ids)
			}
			workers[0].wantOutput(ids[0][0], fmt.Sprintf(`{"x": %d, "y": %[1]d}`, order))
		}
	})
}

func TestCloudEventsOverHTTP(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", twoEvents))
	w := work(t, defs)
	post := func(method, body string, headers ...string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(method, "/", strings.NewReader(body)), httptest.NewRecorder()
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		defs.Router(w.Worker).ServeHTTP(answer, request)
		return answer
	}
	structured := []string{"Content-Type", "application/cloudevents+json; charset=utf-8"}
	first := post("POST", `{"specversion": "1.0", "id": "1", "source": "s", "type": "x", "order": 7, "data": {"x": 1}}`, structured...)
	second := post("POST", `{"y": 2}`, "Content-Type", "application/json", "Ce-Specversion", "1.0", "Ce-Id", "2", "Ce-Source", "s", "Ce-Type", "y", "Ce-Order", "7")
	var answer struct{ Instances []string }
	if must(t, json.Unmarshal(first.Body.Bytes(), &answer)); first.Code != http.StatusAccepted || second.Body.String() != first.Body.String() {
		t.Fatalf("the answers are %d %s and %d %s", first.Code, first.Body, second.Code, second.Body)
	}
	w.wantOutput(answer.Instances[0], `{"x": 1, "y": 2}`)

	for want, got := range map[string]*httptest.ResponseRecorder{
		"405 POST":           post("GET", ""),
		"415 Ce- headers":    post("POST", "{}", "Content-Type", "text/plain"),
		"400 is not JSON":    post("POST", "{", structured...),
		"400 has no id":      post("POST", `{"specversion": "1.0", "source": "s", "type": "x"}`, structured...),
		"404 not_found":      post("POST", `{"specversion": "1.0", "id": "3", "source": "s", "type": "z"}`, structured...),
		"413 limit for an e": post("POST", strings.Repeat(" ", 5<<20), structured...),
	} {
		if fmt.Sprint(got.Code) != want[:3] || !strings.Contains(got.Body.String(), want[4:]) {
			t.Errorf("got %d %s, want %s", got.Code, got.Body, want)
		}
	}
	if _, err := defs.Router(w.Worker).Deliver(t.Context(), serverless.Event{ID: "4", Source: "s", Type: "x", Data: []byte("{")}); !errors.Is(err, runtime.ErrInvalid) {
		t.Errorf("data that is not JSON gave %v", err)
	}
}

func TestASinkThatFailsGetsTheSameEventAgain(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	events := make(chan serverless.Event, 2)
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e serverless.Event
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil || r.Header.Get("Content-Type") != "application/cloudevents+json" {
			t.Errorf("the sink got %v: %v", r.Header, err)
		}
		if events <- e; posts.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer sink.Close()
	w := work(t, load(t, folder(t, "w.yaml", `id: w
events: [{name: E, type: done, kind: produced}]
states: [{name: S, type: inject, data: {n: 1}, end: {produceEvents: [eventRef: E]}}]`), serverless.WithSinkURL(sink.URL+"/?token=sesame")))
	id := w.start("w", "{}")
	w.wantOutput(id, `{"n": 1}`)
	first, second := <-events, <-events
	if wantJSON(t, first.Data, `{"n": 1}`); first.ID == "" || first.Type != "done" || first.Attributes["sagaorigin"] != id || fmt.Sprint(first) != fmt.Sprint(second) {
		t.Errorf("the sink got %v and then %v", first, second)
	}
	if history, err := w.admin.Export(t.Context(), id); err != nil || strings.Contains(string(history), "sesame") {
		t.Errorf("the history has the sink's address: %s %v", history, err)
	}
}

const (
	paidEvent = `id: w
events: [{name: Paid, type: paid}]
states: [{name: S, type: event, onEvents: [{eventRefs: [Paid], eventDataFilter: {toStateData: .paid}}], end: true}]`
	paidInBase64 = `{"specversion": "1.0", "id": "1", "source": "s", "type": "paid", "datacontenttype": "application/json", "data_base64": "eyJjZW50cyI6NX0="}`
)

func TestJSONInBase64ReachesAStateAsJSON(t *testing.T) {
	t.Parallel()
	defs := load(t, folder(t, "w.yaml", paidEvent))
	w := work(t, defs)
	request, answer := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(paidInBase64)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/cloudevents+json")
	defs.Router(w.Worker).ServeHTTP(answer, request)
	var reached struct{ Instances []string }
	must(t, json.Unmarshal(answer.Body.Bytes(), &reached))
	w.wantOutput(reached.Instances[0], `{"paid": {"cents": 5}}`)

	var e serverless.Event
	must(t, json.Unmarshal([]byte(paidInBase64), &e))
	wantJSON(t, e.Data, `{"cents": 5}`)
}

func TestARunOfFormat1StillGetsBase64(t *testing.T) {
	t.Parallel()
	w := work(t, serverless.WithFormat1Rules(load(t, folder(t, "w.yaml", paidEvent))))
	id := w.start("w", "{}")
	must(t, w.Client().Send(t.Context(), id, "Paid", json.RawMessage(paidInBase64)))
	w.wantOutput(id, `{"paid": "eyJjZW50cyI6NX0="}`)
}
