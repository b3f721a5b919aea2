package payload

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/shape"
)

func TestASenderIsToldOfWhatWouldNotArriveAsSent(t *testing.T) {
	type payment struct {
		Cents int
		Note  string         `json:",omitempty"`
		Split map[string]int `json:",omitzero"`
	}
	for name, c := range map[string]struct {
		sent any
		says string
	}{
		"the same type":                 {payment{Cents: 5}, ""},
		"an older build":                {cents{5}, ""},
		"a newer build, with zero":      {struct{ Cents, Tip int }{5, 0}, ""},
		"another type that is all zero": {struct{ Reason string }{}, `"Reason"`},
		"a key twice":                   {json.RawMessage(`{"Cents":5,"Cents":0}`), `"Cents" twice`},
		"a key twice in a map":          {json.RawMessage(`{"Split":{"a":1,"b":2,"a":3}}`), `Split has the key "a" twice`},
	} {
		err := Check(encoded(t, c.sent), shape.Of(reflect.TypeFor[payment]()))
		if (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %q", name, err, c.says)
		}
	}
}
