package dashboard_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

type receipt struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
	Fee   *int64 `json:"fee"`
	Note  string `json:"note,omitempty"`
	Extra any    `json:"extra,omitempty"`
}

// returning declares a workflow whose step on the queue pci returns an Out. Its own result is that value's JSON.
func returning[Out any](r *rig.Rig, name string) *rig.Workflow {
	step := outsideStep(r, name)
	step.Output = reflect.TypeFor[Out]()
	return r.Workflow(name, func(ctx runtime.Context, in string) (string, error) {
		out, err := gen.Call[Out](ctx, &step.Step, nil, in)
		return string(must(json.Marshal(out))), err
	})
}

func TestResultThatDoesNotFitIsRefusedAndCanBeCorrected(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := returning[receipt](r, "Charge")
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		a := o.claim("Charge")
		for result, want := range map[string]string{
			`null`:                                 "is null",
			`{}`:                                   `lacks the field "cents"`,
			`"{\"id\": \"r\"}"`:                    "is of type string, want object",
			`{"id": "r", "fee": null}`:             `lacks the field "cents"`,
			`{"id": "r", "fee": null, "cnets": 5}`: `unknown field "cnets"`,
			`{"id": "r", "fee": null, "cents": 5, "tip": 0}`:         `unknown field "tip"`,
			`{"id": "r", "fee": null, "cents": null}`:                "cents is null, want integer",
			`{"id": "r", "fee": null, "cents": "5"}`:                 "cents is of type string, want integer",
			`{"id": "r", "fee": null, "cents": 5.5}`:                 "cents is of type number, want integer",
			`{"id": "r", "fee": null, "cents": 9223372036854775808}`: "int64 cannot hold",
			`{"id": "r", "fee": null, "cents": 5, "cents": 0}`:       `the key "cents" twice`,
			`{"id": "r", "fee": null, "cents": NaN}`:                 "cannot be read",
			`{"id": "\ud800", "fee": null, "cents": 5}`:              "surrogate",
			"{\"id\": \"caf\xe9\", \"fee\": null, \"cents\": 5}":     "not UTF-8",
		} {
			o.send("complete", a, `"result": `+result).refuses(http.StatusBadRequest, want)
		}
		o.send("complete", a).refuses(http.StatusBadRequest, "the result is missing")
		o.send("complete", a, `"output": {}`).refuses(http.StatusBadRequest, `unknown field "output"`)
		o.gets("accepted", "complete", a, `"result": {"ID": "caf\u00e9", "fee": null, "cents": 9007199254740993, "extra": 9007199254740995}`)
		if got, want := r.Result(id), `{"id":"café","cents":9007199254740993,"fee":null,"extra":9007199254740995}`; got != want {
			t.Errorf("the workflow got %s, want %s", got, want)
		}
	})
}

func TestTooLargeAResultOrCheckpointIsRefused(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		if r.Forgetful {
			t.Skip("eviction plays no part, and megabytes are slow under the race detector")
		}
		wf := r.Sequence(outsideStep(r, "Charge"))
		r.Worker()
		o, id := newOutsider(t, r), wf.Start()
		a, long := o.claim("Charge"), strings.Repeat("x", 4<<20)
		o.send("complete", a, `"result": "`+long+`"`).refuses(http.StatusRequestEntityTooLarge, "the result", "4 MiB")
		o.send("heartbeat", a, `"checkpoint": "`+long+`"`).refuses(http.StatusRequestEntityTooLarge, "the checkpoint", "4 MiB")
		o.send("complete", a, `"result": "`+long+long+`"`).refuses(http.StatusRequestEntityTooLarge, "5 MiB")
		o.gets("accepted", "complete", a, `"result": "short"`)
		r.Result(id)
	})
}

func TestStepWithNoResultTakesNone(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := returning[gen.None](r, "Mail")
		r.Worker()
		o := newOutsider(t, r)
		for _, result := range [][]string{nil, {`"result": null`}} {
			id, a := wf.Start(), o.claim("Mail")
			o.send("complete", a, `"result": {"id": 7}`).refuses(http.StatusBadRequest, "the code takes none")
			o.gets("accepted", "complete", a, result...)
			r.Result(id)
		}
	})
}

func TestBodiesAreReadAsCommonToolsWriteThem(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(outsideStep(r, "Charge"))
		r.Worker()
		o := newOutsider(t, r)
		for _, c := range []struct{ tool, contentType, claim, complete string }{
			{"Python", "application/json",
				`{"claim_id": "0123456789abcdef", "queues": ["pci"], "handlers": null, "version": null, "lease_seconds": 30.0}`,
				`{"ticket": %q, "result": "caf\u00e9 \ud83d\ude00"}`},
			{"curl -d", "application/x-www-form-urlencoded",
				`{"claim_id":"0123456789abcdef","queues":["pci"]}`, `{"ticket":%q,"result":"café 😀"}` + "\n"},
			{"PowerShell, from a file", "application/json; charset=utf-8",
				"\uFEFF{\r\n    \"Queues\":  [\r\n  \"pci\"\r\n ],\r\n    \"claim_id\":  \"0123456789abcdef\"\r\n}\r\n",
				"\uFEFF{\r\n    \"Result\":  \"café 😀\",\r\n    \"Ticket\":  %q\r\n}\r\n"},
		} {
			id := wf.Start()
			claimed := o.ask(http.MethodPost, "api/v1/attempt/claim", c.claim, "Content-Type", c.contentType).is(http.StatusOK)
			ticket := decode[struct{ Attempt struct{ Ticket string } }](claimed.body).Attempt.Ticket
			o.ask(http.MethodPost, "api/v1/attempt/complete", fmt.Sprintf(c.complete, ticket), "Content-Type", c.contentType).is(http.StatusOK)
			if got := r.Result(id); got != "café 😀" {
				t.Errorf("%s: the result is %q", c.tool, got)
			}
		}
	})
}

func TestMalformedClaimSaysWhatIsWrong(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		o := newOutsider(t, r)
		const id = `"claim_id": "0123456789abcdef"`
		for body, want := range map[string]string{
			``:                                       "claim_id must be a random text",
			`{"claim_id": "1", "queues": ["pci"]}`:   "claim_id must be a random text",
			object(id):                               "queues is empty",
			object(id, `"queues": "pci"`):            "queues cannot be a JSON string",
			object(id, `"queues": ["pci,gpu"]`):      "no spaces, commas",
			object(id, `"queue": "pci"`):             `unknown field "queue"`,
			claimBody(`"handlers": []`):              "leave it out to take all",
			claimBody(`"handlers": [""]`):            "the name of a handler is empty",
			claimBody(`"version": "v 1"`):            "the version",
			claimBody(`"lease_seconds": 0`):          "from 1 to 3600",
			claimBody(`"lease_seconds": 1e300`):      "from 1 to 3600",
			claimBody(`"lease_seconds": "30"`):       "lease_seconds cannot be a JSON string",
			`{claim_id: 0123456789abcdef}`:           "cannot be read", // a shell has eaten the quotes
			"\xff\xfe{\x00\"\x00q\x00\"\x00}\x00":    "not UTF-8",
			claimBody() + claimBody(`"version": ""`): "goes on after",
		} {
			o.post("claim", body).refuses(http.StatusBadRequest, want)
		}
		o.post("claim?wait_seconds=61", claimBody()).refuses(http.StatusBadRequest, "wait_seconds")
	})
}
