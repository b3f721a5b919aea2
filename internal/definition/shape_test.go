package definition

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type audit struct{ By string }

type approval struct {
	audit
	OK     bool  `json:"ok,omitempty"`
	Cents  int64 `json:",string"`
	Count  uint8
	Rate   float64
	Lines  []struct{ SKU string }
	Labels map[string]int
	At     time.Time
	From   netip.Addr
	Next   *approval
	Extra  any
	Blob   []byte
	Local  string `json:"-"`
}

func TestPayloadsAreCheckedAgainstAStoredDefinition(t *testing.T) {
	data, _ := json.Marshal(Workflow{Name: "W", Events: []Event{NewEvent("Approval", reflect.TypeFor[approval]())}})
	w, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	whole, _ := json.Marshal(approval{OK: true, Lines: make([]struct{ SKU string }, 1), Next: &approval{}, Extra: 1, Blob: []byte("x")})
	for payload, says := range map[string]string{
		string(whole): "", `{}`: "", `{"by":"lower case","Rate":1,"Labels":{"a":1},"Lines":null}`: "",
		`null`:                  "it is null, want object",
		`"yes"`:                 "it is of type string, want object",
		`{"approved":true}`:     `unknown field "approved"`,
		`{"Local":""}`:          `unknown field "Local"`,
		`{"ok":"true"}`:         "ok is of type string, want boolean",
		`{"Count":1.5}`:         "Count is of type number, want integer",
		`{"Lines":[{"SKU":1}]}`: "Lines[0].SKU is of type number, want string",
		`{"Labels":{"a":[]}}`:   "Labels.a is of type array, want integer",
		`{"From":{}}`:           "From is of type object, want string",
	} {
		typed, err := w.Check("Approval", reflect.TypeFor[json.RawMessage](), []byte(payload))
		if typed || (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", payload, err, says)
		}
	}
	if typed, err := w.Check("Approval", reflect.TypeFor[approval](), []byte(`{"FromANewerVersion":1}`)); !typed || err != nil {
		t.Errorf("a value of the event's own type: %v, %v", typed, err)
	}
}
