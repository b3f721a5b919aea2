package shape_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/shape"
)

type ownMoney struct{ units int }

func (m ownMoney) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"units":%d}`, m.units), nil
}
func (*ownMoney) UnmarshalJSON([]byte) error { return nil }

type chainLink struct {
	Cents int `saga:"was=Amount"`
	Next  *chainLink
}

func TestCheckCompleteFindsEveryZeroThatIsNotSpelledOut(t *testing.T) {
	type optional struct {
		N    int       `json:",omitempty"`
		When time.Time `json:",omitzero"`
	}
	for _, c := range []struct {
		of         any
		data, want string
	}{
		{0, `0`, ""},
		{0, `null`, "it is null"},
		{[]byte{}, `null`, "it is null"},
		{new(any), `null`, ""},
		{chainLink{}, `{"cents": 0, "Next": null}`, ""},
		{chainLink{}, `{"Amount": 1, "Next": null}`, ""},
		{chainLink{}, `{"Cents": 1}`, `lacks the field "Next"`},
		{chainLink{}, `{"Cents": 1, "Next": {"Next": null}}`, `lacks the field "Next.Cents"`},
		{chainLink{}, `{"Cents": 1, "Next": {"Cents": null, "Next": null}}`, "Next.Cents is null"},
		{optional{}, `{"N": null}`, ""},
		{[]int{}, `[1, null]`, "[1] is null"},
		{[2]int{}, `[1]`, "has 1 elements, want 2"},
		{map[string]chainLink{}, `{"a": {}}`, `lacks the field "a.Cents"`},
		{struct{ L []int }{}, `{"L": null}`, ""},
		{struct{ L []int }{}, `{}`, `lacks the field "L"`},
		{struct{ T time.Time }{}, `{"T": null}`, "T is null"},
		{struct{ M ownMoney }{}, `{"M": {"units": 5}}`, ""},
		{struct{ M ownMoney }{}, `{"M": {"unit": 5}}`, `lacks the field "M.units"`},
		{struct{ M ownMoney }{}, `{"M": null}`, "M is null"},
	} {
		written := shape.Of(reflect.TypeOf(c.of))
		data, err := written.MarshalWithPointers()
		var read shape.Shape
		if err != nil || json.Unmarshal(data, &read) != nil || read.Fingerprint() != written.Fingerprint() {
			t.Fatalf("the shape of %T does not come back from %s: %v", c.of, data, err)
		}
		if err := read.CheckComplete([]byte(c.data)); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%T from %s: got %v, want %q", c.of, c.data, err, c.want)
		}
	}
}
