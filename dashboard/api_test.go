package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

// call asks the API, and checks the answer against the OpenAPI document, and the request too if it was accepted.
func (s *visitor) call(method, address, body string, headers ...string) *page {
	s.t.Helper()
	p := s.ask(method, apiRoot+"/"+address, body, headers...)
	fits := func(what, text string, content openapi3.Content) {
		s.t.Helper()
		if err := content.Get("application/json").Schema.Value.VisitJSON(decode[any](text), openapi3.EnableFormatValidation()); err != nil {
			s.t.Errorf("%s %s: the %s does not fit the document: %.500v", method, address, what, err)
		}
	}
	op := document().Paths.Value(strings.TrimPrefix(p.url.Path, apiRoot)).GetOperation(method)
	response := op.Responses.Status(p.status)
	if response == nil {
		response = op.Responses.Default()
	}
	if fits("answer", p.body, response.Value.Content); p.status == http.StatusOK && body != "" {
		fits("request", body, op.RequestBody.Value.Content)
	}
	if got := p.header.Get("Content-Type"); got != "application/json" {
		s.t.Errorf("%s %s: the content type is %s", method, address, got)
	}
	return p
}

func decode[T any](text string) T {
	v := new(T)
	return *must(v, json.Unmarshal([]byte(text), v))
}

func (s *site) post(address, body string) string {
	s.t.Helper()
	return s.call(http.MethodPost, address, body).is(http.StatusOK).body
}

func (s *site) read(address string) string {
	s.t.Helper()
	return s.call(http.MethodGet, address, "").is(http.StatusOK).body
}

func TestAProgramStartsAWorkflowSendsItAnEventAndWaitsForItsOutput(t *testing.T) {
	withSite(t, func(s *site) {
		id := decode[wire.Ref](s.post("instances", `{"workflow": "Order", "input": {"item": "ring", "cents": 9007199254740993, "review": true}}`)).ID
		began := time.Now()
		if got := decode[wire.Instance](s.read("instance?wait_seconds=5&id=" + id)); got.Status != runtime.StatusWaiting || time.Since(began) != 5*time.Second {
			t.Errorf("it is %s after %s", got.Status, time.Since(began))
		}
		for range 2 {
			s.post("instance/send?id="+id, `{"event": "Approval", "payload": {"by": "grace"}, "event_id": "once"}`)
		}
		got := decode[wire.Instance](s.read("instance?wait_seconds=60&id=" + id))
		if want := `{"payment":"pay_ring","cents":9007199254740993}`; string(got.Output) != want || time.Since(began) > 10*time.Second {
			t.Errorf("after %s the output is %s, want %s", time.Since(began), got.Output, want)
		}
		if history := s.read("instance/history?id=" + id); strings.Count(history, "event_received") != 1 || strings.Contains(history, "event_unread") {
			t.Errorf("the event did not arrive once: %s", history)
		}
	})
}

func TestAnIDThatIsNotUTF8SurvivesTheAPI(t *testing.T) {
	withSite(t, func(s *site) {
		s.post("instances", `{"workflow": "Stocktake", "input": 1, "id_base64": "_w=="}`)
		s.reaches("\xff", runtime.StatusComplete)
		if got := decode[wire.Instance](s.read("instance?id=%FF")); got.IDBase64 != "_w==" {
			t.Errorf("got %+v", got.Ref)
		}
	})
}

func TestAStartCanBePutOff(t *testing.T) {
	withSite(t, func(s *site) {
		s.post("instances", `{"workflow": "Stocktake", "input": 1, "id": "a", "start_at": "2000-01-01T02:00:00+01:00"}`)
		s.reaches("a", runtime.StatusQueued)
		time.Sleep(time.Hour)
		s.reaches("a", runtime.StatusComplete)
	})
}

func TestAStartCanHaveAConcurrencyKeyAndAPriority(t *testing.T) {
	withSite(t, func(s *site) {
		s.post("instances", `{"workflow": "Bundle", "input": [], "id": "a", "concurrency_key": "ada", "priority": 3}`)
		if got := s.describe("a"); got.ConcurrencyKey != "ada" || got.Priority != 3 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTheAPIListsInPagesAndCounts(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("o-", 5, "down")
		s.order("sold", sold)
		var ids []string
		for cursor, more := "", true; more; more = cursor != "" {
			page := decode[wire.Page](s.read("instances?rollback=failed&status=errored&status=cancelled&limit=2&cursor=" + cursor))
			ids, cursor = append(ids, lists.Map(page.Instances, func(s wire.Summary) string { return s.ID })...), page.Next
		}
		if want := []string{"o-5", "o-4", "o-3", "o-2", "o-1"}; !slices.Equal(ids, want) {
			t.Errorf("got %q, want %q", ids, want)
		}
		const want = `{"counts":[{"workflow":"Order","status":"errored","rollback":{"outcome":"failed"},"step":"Shop.Charge","count":4,"more":true,"unsettled_count":4}]}` + "\n"
		if got := s.read("counts?status=errored&limit=4"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestAnExportReplays(t *testing.T) {
	var exported string
	withSite(t, func(s *site) {
		s.order("undone", unsent)
		exported = s.instance("undone").click("Export").is(http.StatusOK).body
	})
	if err := sagatest.Replay([]byte(exported), new(market.Shop).Register); err != nil {
		t.Error(err)
	}
}

func TestATriggerNamesTheInstanceThatItStarts(t *testing.T) {
	withSite(t, func(s *site) {
		s.schedule("hourly", runtime.Every(time.Hour))
		s.reaches(decode[wire.ScheduleAction](s.post("schedule/trigger?name=hourly", "")).Instance.ID, runtime.StatusComplete)
	})
}

func TestABadRequestNamesItsCauseAndChangesNothing(t *testing.T) {
	withSite(t, func(s *site) {
		s.failRefunds("failed-", 1, "down")
		s.order("sold", sold)
		s.order("open", reviewed)
		before := s.read("instances")
		for _, c := range []struct{ request, body, want, cause string }{
			{"GET instances?staus=errored", "", "400 invalid", `"staus" is not a parameter`},
			{"GET instances?status=failed", "", "400 invalid", `"failed" is not a status`},
			{"GET instances?workflow=A&workflow=B", "", "400 invalid", "more than once"},
			{"GET instances?limit=1001", "", "400 invalid", "from 1 to 1000"},
			{"GET instances?since=-1h", "", "400 invalid", "since"},
			{"GET instances?metadata=a=1&metadata=a=2", "", "400 invalid", "two values"},
			{"GET instances?step=%", "", "400 invalid", "malformed"},
			{"GET instance", "", "400 invalid", "id"},
			{"GET instance/history", "", "400 invalid", "id"},
			{"GET instance?id=none&wait_seconds=60", "", "404 not_found", "none"},
			{"GET instance?id=open&wait_seconds=61", "", "400 invalid", "wait_seconds"},
			{"POST instances", ``, "400 invalid", "workflow's name"},
			{"POST instances", `[]`, "400 invalid", "cannot be a JSON array"},
			{"POST instances", `{"workflow": "Order"`, "400 invalid", "cannot be read"},
			{"POST instances", `{"workflow": "Order"} {}`, "400 invalid", "goes on"},
			{"POST instances", `{"workflow": "Order", "inptu": {}}`, "400 invalid", "inptu"},
			{"POST instances", `{"workflow": "Order", "id": 7}`, "400 invalid", "id cannot be a JSON number"},
			{"POST instances", `{"workflow": "Order", "input": {}, "id": ""}`, "400 invalid", "the id"},
			{"POST instances", `{"workflow": "Order", "id_base64": "?"}`, "400 invalid", "base64"},
			{"POST instances", "{\"workflow\": \"Order\", \"id\": \"\xff\"}", "400 invalid", "UTF-8"},
			{"POST instances", `{"workflow": "Order", "start_at": "noon"}`, "400 invalid", "noon"},
			{"POST instances", `{"workflow": "Order", "input": {"cents": "5"}}`, "400 invalid", "cents"},
			{"POST instances", `{"workflow": "Ordre"}`, "404 not_found", "Ordre"},
			{"POST instances", `{"workflow": "Stocktake", "id": "sold", "input": 1}`, "409 already_exists", "sold"},
			{"POST instance/send?id=open", `{"event": "Refusal"}`, "400 invalid", "Refusal"},
			{"POST instance/send?id=open", `{"event": "Approval", "payload": {"by": 1}}`, "400 invalid", "by"},
			{"POST instance/send?id=sold", `{"event": "Approval", "payload": {}}`, "409 finished", "sold"},
			{"POST instance/cancel", `{"id": "open"}`, "400 invalid", "id"},
			{"POST instance/cancel", ``, "400 invalid", "id"},
			{"POST instance/retry-rollback?id=sold", ``, "409 refused", "no rollback"},
			{"POST instance/skip-rollback?id=failed-1", `{}`, "400 invalid", "reason"},
			{"POST instance/restart?id=sold", `{"from_count": 2}`, "400 invalid", "from_step"},
			{"POST instance/restart?id=failed-1", ``, "409 refused", "rollback"},
			{"POST instance/delete?id=open", ``, "409 refused", "open"},
			{"POST schedule/pause?name=none", ``, "404 not_found", "no such schedule"},
			{"POST schedule/trigger", ``, "400 invalid", "name"},
		} {
			method, address, _ := strings.Cut(c.request, " ")
			p := s.call(method, address, c.body)
			if e := decode[wire.Failure](p.body).Error; e == nil || fmt.Sprint(p.status, " ", e.Code) != c.want || !strings.Contains(e.Message, c.cause) {
				t.Errorf("%s %s: got %d %s, want %s with %q", c.request, c.body, p.status, p.body, c.want, c.cause)
			}
		}
		if s.settle(); s.read("instances") != before {
			t.Errorf("the instances were %s, and are %s", before, s.read("instances"))
		}
	})
}
