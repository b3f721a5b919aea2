package definition

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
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
	events := map[string]*shape.Shape{"Approval": shape.Of(reflect.TypeFor[approval]())}
	for format, def := range map[string]Workflow{
		"1": {Name: "W", Events: []Event{NewEvent("Approval", reflect.TypeFor[approval]())}},
		"2": {Name: "W", Variants: Variants{NewVariant("", nil, events)}},
	} {
		t.Run("format "+format, func(t *testing.T) { checkPayloads(t, def) })
	}
}

func checkPayloads(t *testing.T, def Workflow) {
	data, _ := json.Marshal(def)
	w, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	whole, _ := json.Marshal(approval{OK: true, Lines: make([]struct{ SKU string }, 1), Next: &approval{}, Extra: 1, Blob: []byte("x")})
	for text, says := range map[string]string{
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
		value, _ := payload.Encode(json.RawMessage(text))
		_, err := w.AllVariants().Accept("W", "Approval", value)
		if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", text, err, says)
		}
	}
	for newer, accepted := range map[int]bool{0: true, 1: false} {
		value, _ := payload.Encode(struct {
			approval
			FromANewerVersion int
		}{approval{OK: true}, newer})
		if _, err := w.AllVariants().Accept("W", "Approval", value); (err == nil) != accepted {
			t.Errorf("a field that no worker knows, with the value %d: %v", newer, err)
		}
	}
	for says, sent := range map[string]any{`"Reason"`: struct{ Reason string }{}, "nil pointer": (*approval)(nil)} {
		value, _ := payload.Encode(sent)
		if _, err := w.AllVariants().Accept("W", "Approval", value); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%#v: got %v", sent, err)
		}
	}
}

func TestADefinitionKeepsTheLiveVariantsAndTheLastOfEachPackage(t *testing.T) {
	variant := func(pkg, event string) Variant { return NewVariant(pkg, nil, map[string]*shape.Shape{event: nil}) }
	want := func(vs Variants, events ...string) {
		t.Helper()
		if got := vs.EventNames(); !slices.Equal(got, events) {
			t.Errorf("the variants take %q, want %q", got, events)
		}
	}
	var vs Variants
	vs = vs.Join(variant("shop", "Old"), 1, []int64{1})
	vs = vs.Join(variant("shop", "New"), 2, []int64{1, 2})
	vs = vs.Join(variant("shop", "Old"), 3, []int64{2, 3}) // the old pod has restarted
	want(vs.Current([]int64{2, 3}), "New", "Old")
	want(vs.Current([]int64{2}), "New")
	want(vs.Current(nil), "New", "Old")

	vs = vs.Join(variant("moved", "Moved"), 4, []int64{4})
	want(vs, "Moved", "New")
	want(vs.Current(nil), "Moved")
	want(vs.Of(PackageDigest("shop")), "New")
	for i := range 20 {
		vs = vs.Join(variant(strconv.Itoa(i), "E"), int64(5+i), nil)
	}
	if len(vs) != 1+maxRetired {
		t.Errorf("%d variants are kept", len(vs))
	}
}

func TestANameCarriesItsPackageAndStillEqualsTheName(t *testing.T) {
	cards, loyalty := NameIn("cards", "Refund"), NameIn("loyalty", "Refund")
	if cards != "Refund" || PackageOf(cards) != "cards" || PackageOf(loyalty) != "loyalty" || PackageOf(NameIn("cards", "Refund")) != "cards" {
		t.Errorf("%q is of %q, and %q of %q", cards, PackageOf(cards), loyalty, PackageOf(loyalty))
	}
	for _, other := range []string{"Refund", cards[:3], ""} {
		if pkg := PackageOf(other); pkg != "" {
			t.Errorf("%q is of %q", other, pkg)
		}
	}
}
