package shape

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type (
	left struct {
		Shared, Tagged, Hidden int
		OnlyLeft               int
	}
	right struct {
		Shared int
		Other  int `json:"Tagged"`
	}
	twice    struct{ Twice int }
	viaLeft  struct{ twice }
	viaRight struct{ twice }
	tree     struct {
		Kids   []tree
		ByName map[string]*tree
		At     time.Time
		Cents  int32 `saga:"was=Pence"`
	}
)

func TestFieldsAreThoseThatEncodingJSONWrites(t *testing.T) {
	// These fields clash on purpose, which go vet would object to in source code.
	fields := []reflect.StructField{
		{Name: "Hidden", Type: reflect.TypeFor[string]()},
		{Name: "Skipped", Type: reflect.TypeFor[int](), Tag: `json:"-"`},
		{Name: "Dash", Type: reflect.TypeFor[int](), Tag: `json:"-,"`},
		{Name: "Barred", Type: reflect.TypeFor[int](), Tag: `json:"it's"`},
		{Name: "Spaced", Type: reflect.TypeFor[int](), Tag: `json:"a b/é"`},
		{Name: "Named", Type: reflect.TypeFor[twice](), Anonymous: true, Tag: `json:"named"`},
		{Name: "Left", Type: reflect.TypeFor[left](), Anonymous: true},
		{Name: "Right", Type: reflect.TypeFor[right](), Anonymous: true},
		{Name: "ViaLeft", Type: reflect.TypeFor[viaLeft](), Anonymous: true},
		{Name: "ViaRight", Type: reflect.TypeFor[viaRight](), Anonymous: true},
	}
	for subset := range 1 << len(fields) {
		var chosen []reflect.StructField
		for i, f := range fields {
			if subset&(1<<i) != 0 {
				chosen = append(chosen, f)
			}
		}
		typ := reflect.StructOf(chosen)
		want := slices.Sorted(maps.Keys(membersOf(zeroOf(typ))))
		if got := Of(typ).fieldNames(); !slices.Equal(got, want) {
			t.Fatalf("%v has the fields %q, and encoding/json writes %q", typ, got, want)
		}
	}
}

func TestARecursiveShapeSurvivesBeingPublished(t *testing.T) {
	original := Of(reflect.TypeFor[tree]())
	data, err := json.Marshal(original)
	if err != nil {
		t.Fatal(err)
	}
	var read *Shape
	if err := json.Unmarshal(data, &read); err != nil || read.Fingerprint() != original.Fingerprint() {
		t.Fatalf("%s is read as another shape (%v)", data, err)
	}
	_, misfit := read.Fit("", []byte(`{"Kids":[{"ByName":{"a":{"Pence":1,"Kids":[{"At":"soon"}]}}}]}`), nil, Exact)
	if misfit == nil || !strings.HasPrefix(misfit.Problem, "Kids[0].ByName.a.Kids[0].At is not a time") {
		t.Errorf("got %v", misfit)
	}
	if outline, _ := json.Marshal(original.Outline()); strings.Contains(string(outline), "ref") || strings.Contains(string(outline), "time") {
		t.Errorf("format 1 cannot read %s", outline)
	}
	if err := json.Unmarshal([]byte(`{"kind":"array","elem":{"ref":2}}`), &read); err == nil {
		t.Error("a reference to nothing was accepted")
	}
}

func TestTagsAreReadAsPeopleTypeThem(t *testing.T) {
	want := Declared{Was: []string{"A", "B"}, Dropped: []string{"C"}}
	for _, tag := range []string{"was=A,B dropped=C", " dropped = C  was=A, B ", "was=A was=B dropped=C"} {
		if got, err := ParseTag(tag); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", tag, got, err)
		}
	}
	for tag, says := range map[string]string{
		"Amount": "unknown option", "was": "lacks a name", "was=A,": "lacks a name", "was=A,dropped=C": "separate options with a space",
	} {
		if _, err := ParseTag(tag); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", tag, err, says)
		}
	}
}
