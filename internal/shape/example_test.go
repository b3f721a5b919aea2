package shape

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

// published returns the shape as a process without the type has it.
func published[T any](t *testing.T) (s *Shape) {
	t.Helper()
	if err := json.Unmarshal(encodeQuietly(Of(reflect.TypeFor[T]())), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestExampleHasEveryFieldAndFitsItsType(t *testing.T) {
	type order struct {
		Item   string `json:"item,omitempty"`
		Cents  int64  `json:"cents,string"`
		Gift   *bool
		At     time.Time
		Photo  []byte
		Lines  []struct{ Weight float64 }
		Shelf  map[int8]string
		Extra  any
		Follow []order
	}
	const want = `{"At":"2030-01-31T12:00:00Z","Extra":null,"Follow":[],"Gift":false,"Lines":[{"Weight":0}],"Photo":"","Shelf":{"1":""},"cents":"0","item":""}`
	s := published[order](t)
	got := s.Example()
	if string(got) != want {
		t.Errorf("the example is %s", got)
	}
	if _, misfit := s.Fit("", got, Untyped(), Exact); misfit != nil || json.Unmarshal(got, new(order)) != nil {
		t.Errorf("the example does not fit: %v", misfit)
	}
	if got := published[json.RawMessage](t).Example(); got != nil {
		t.Errorf("a type that takes anything has the example %s", got)
	}
}

func TestIntegerTooLargeIsRefusedWhereverItStands(t *testing.T) {
	type amounts struct {
		Plain  int32
		Quoted uint8 `json:",string"`
		Keyed  map[int8]string
		Bytes  []byte
		Deep   []struct{ N *int16 }
	}
	s := published[amounts](t)
	for typed, want := range map[string]string{
		`{"Plain": 2147483647, "Quoted": "255", "Keyed": {"-128": ""}, "Bytes": [255]}`: "",

		`{"Plain": 2147483648}`:    "Plain is a number that int32 cannot hold",
		`{"Quoted": "256"}`:        "Quoted is a number that uint8 cannot hold",
		`{"Quoted": "many"}`:       "Quoted is not an integer in quotes",
		`{"Keyed": {"128": ""}}`:   `Keyed has the key "128", which is a number that int8 cannot hold`,
		`{"Bytes": [256]}`:         "Bytes is a list of other things than bytes",
		`{"Deep": [{"N": 32768}]}`: "Deep[0].N is a number that int16 cannot hold",
	} {
		got := ""
		if _, misfit := s.Fit("", json.RawMessage(typed), Untyped(), Exact); misfit != nil {
			got = misfit.Problem
		}
		if decodes := json.Unmarshal([]byte(typed), new(amounts)) == nil; got != want || decodes != (want == "") {
			t.Errorf("%s: the problem is %q, want %q; it decodes: %t", typed, got, want, decodes)
		}
	}
	// A worker of format 1 does not publish how wide its integers are, but none is wider than 64 bits.
	if _, misfit := s.Outline().Fit("", json.RawMessage(`{"Plain": 99999999999999999999}`), Untyped(), Exact); misfit == nil || !strings.Contains(misfit.Problem, "64 bits") {
		t.Errorf("the misfit with an outline is %v", misfit)
	}
}
