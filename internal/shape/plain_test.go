package shape_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/shape"
)

type (
	parcel struct {
		ID     string `json:"id"`
		Paid   bool   `json:"paid,omitempty"`
		Cents  int64
		Small  int8
		Count  uint16
		Weight float64
		Ratio  float32
		Sent   time.Time `json:",omitzero"`
		Lines  []parcelLine
		Next   *parcel `json:",omitempty"`
		Secret int     `json:"-"`
		parcelLabel
	}
	parcelLine struct {
		Price *int
		Tags  []string
	}
	parcelLabel struct{ Label string }

	// oddParcel has the fields that only encoding/json can read.
	oddParcel struct {
		ID      string
		Quoted  int             `json:",string,omitempty"`
		Number  json.Number     `json:",omitempty"`
		Raw     json.RawMessage `json:",omitempty"`
		Bytes   []byte          `json:",omitempty"`
		Any     any             `json:",omitempty"`
		Map     map[string]int  `json:",omitempty"`
		Pair    [2]int          `json:",omitzero"`
		Address netip.Addr      `json:",omitzero"`
		Shout   shout           `json:",omitempty"`
		Doubled *doubled        `json:",omitempty"`
		*parcelLabel
	}
	shout   string
	doubled int
)

func (s *shout) UnmarshalText(text []byte) error {
	*s = shout(strings.ToUpper(string(text)))
	return nil
}

func (d *doubled) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*int)(d))
	*d *= 2
	return err
}

var plainValues = []any{
	true, math.MinInt64, uint64(math.MaxUint64), -0.25, "", "größer", []int{}, []int(nil), [][]int{{1, 2}, nil}, (*int)(nil), new(0), struct{}{},
	parcel{}, oddParcel{ID: "none of the odd fields"},
	parcel{
		ID: "a", Paid: true, Cents: math.MaxInt64, Small: -128, Count: 65535, Weight: 0.1, Ratio: 0.1, Sent: time.Unix(1e9, 5).UTC(),
		Lines: []parcelLine{{new(3), []string{"x", ""}}, {}}, Next: &parcel{ID: "b"}, parcelLabel: parcelLabel{"fragile"},
	},
}

func TestDecodePlainReadsWhatMarshalHasWritten(t *testing.T) {
	for _, want := range plainValues {
		data, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		got := reflect.New(reflect.TypeOf(want))
		if ok := shape.Of(got.Type()).DecodePlain(data, got.Interface()); !ok || !reflect.DeepEqual(got.Elem().Interface(), want) {
			t.Errorf("%s is read as %+v, %t", data, got.Elem(), ok)
		}
	}
}

// FuzzDecodePlain checks that trying the shortcut first never changes what json.Unmarshal makes of any data.
func FuzzDecodePlain(f *testing.F) {
	for _, v := range plainValues {
		data, _ := json.Marshal(v)
		f.Add(data)
	}
	for _, data := range []string{
		``, `null`, `nul`, `01`, `-`, `-0`, `1.`, `.5`, `1.5`, `1e2`, `+1`, `0x1`, `1_0`, `1 `, `truefalse`, `"a\nb"`, `"a\"`, "\"a\nb\"", "\"\xff\"", `"a`,
		`[1,]`, `[,1]`, `[1 ,2]`, `[null]`, `[ ]`, `{,}`, `{"id":"a",}`, `{"id":"a""paid":true}`, `{"ID":"a"}`, `{"id":"a","id":"b"}`, `{"id":null}`,
		`{"Cents":1,"id":"a"}`, `{"Small":128}`, `{"Count":-1}`, `{"Count":65536}`, `{"Cents":9223372036854775808}`, `{"Cents":"1"}`, `{"Secret":1}`,
		`{"Ratio":1` + strings.Repeat("0", 39) + `}`, `{"Sent":"yesterday"}`, `{"Sent":null}`, `{"Next":null}`, `{"Next": null}`, `{"Next":{"x":1}}`,
		`{"Lines":[{"Price":1},{"Tags":["\u0041"]}]}`, `{"Lines":[{"Price":1}],"Lines":[{"Tags":[]}]}`, `{"Lines":null}`, `{"Lines":[{}]}`,
		`{"Quoted":"1"}`, `{"Quoted":1}`, `{"Number":1.50}`, `{"Raw":1}`, `{"Bytes":"AQ=="}`, `{"Bytes":[1]}`, `{"Any":1}`, `{"Map":{}}`, `{"Pair":[1]}`,
		`{"Address":"::1"}`, `{"Shout":"a"}`, `{"Doubled":2}`, `{"Label":"a"}`, strings.Repeat(`{"Next":`, 10_001) + `{}` + strings.Repeat(`}`, 10_001),
	} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, newTarget := range []func() any{
			func() any { return new(parcel) }, func() any { return new(oddParcel) }, func() any { return new(bool) }, func() any { return new(*int) },
			func() any { return new(float64) }, func() any { return new(string) }, func() any { return new([]int) },
			func() any {
				return &parcel{ID: "old", Lines: []parcelLine{{Price: new(1)}, {}}, Next: &parcel{Cents: 1}}
			},
		} {
			got, want := newTarget(), newTarget()
			var err error
			if !shape.Of(reflect.TypeOf(got)).DecodePlain(data, got) {
				err = json.Unmarshal(data, got)
			}
			if wantErr := json.Unmarshal(data, want); (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("%.200q is read as %+v, %v, and by encoding/json as %+v, %v", data, got, err, want, wantErr)
			}
		}
	})
}
