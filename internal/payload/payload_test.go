package payload

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sagagen/saga/internal/shape"
)

func encoded(t *testing.T, v any) Value {
	t.Helper()
	value, err := Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// labelled adds a key when it is written, and is read by its fields.
type labelled struct{ Cents int }

func (l labelled) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"Cents":%d,"label":"%[1]d cents"}`, l.Cents), nil
}

// member leaves out the field that would lead round in a circle.
type member struct {
	Cents int
	Peer  *member
}

func (m member) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, `{"Cents":%d}`, m.Cents), nil }

func circle() *member {
	m := &member{Cents: 5}
	m.Peer = &member{Peer: m}
	return m
}

type relabelled struct{ Amount int }

func (l relabelled) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"Amount":%d,"label":"%[1]d cents"}`, l.Amount), nil
}

// lowerCase writes its field's name as encoding/json reads it, but not as that would write it.
type lowerCase struct{ Cents int }

func (l lowerCase) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"cents":%d}`, l.Cents), nil
}

// guarded leaves a field of any type to encoding/json.
type guarded[T any] struct{ V T }

func (g *guarded[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*of[T])(g)) }

// converting takes text, and keeps it as bytes.
type converting struct{ V []byte }

func (c *converting) UnmarshalJSON(data []byte) error {
	var text of[string]
	err := json.Unmarshal(data, &text)
	c.V = []byte(text.V)
	return err
}

// defaulted has a value for a field that is not stored.
type defaulted struct{ Amount int }

func (d *defaulted) UnmarshalJSON(data []byte) error {
	d.Amount = 100
	return json.Unmarshal(data, (*amount)(d))
}

// latin1 has text that only its own method reaches.
type latin1 struct{ text []byte }

func (l latin1) MarshalText() ([]byte, error) { return l.text, nil }

// handsOn has the usual UnmarshalJSON, which leaves the work to encoding/json.
type handsOn struct{ Amount int }

func (h *handsOn) UnmarshalJSON(data []byte) error {
	type plain handsOn
	return json.Unmarshal(data, (*plain)(h))
}

type handsOnDeclared struct {
	Amount int `saga:"was=Cents"`
}

func (h *handsOnDeclared) UnmarshalJSON(data []byte) error {
	type plain handsOnDeclared
	return json.Unmarshal(data, (*plain)(h))
}

// migrating reads its former key by itself.
type migrating struct{ Amount int }

func (m *migrating) UnmarshalJSON(data []byte) error {
	var both struct{ Amount, Cents int }
	err := json.Unmarshal(data, &both)
	m.Amount = both.Amount + both.Cents
	return err
}

// optional is written as null unless it is set.
type optional struct {
	set bool
	n   int
}

func (o optional) MarshalJSON() ([]byte, error) {
	if !o.set {
		return []byte("null"), nil
	}
	return json.Marshal(o.n)
}

func (o *optional) UnmarshalJSON(data []byte) error {
	o.set = string(data) != "null"
	return json.Unmarshal(data, &o.n)
}

// decimal has a zero value whose JSON does not look like one.
type decimal struct{ text string }

func (d decimal) MarshalText() ([]byte, error)     { return []byte("0" + d.text), nil }
func (d *decimal) UnmarshalText(text []byte) error { d.text = string(text[1:]); return nil }

type (
	cents    struct{ Cents int }
	amount   struct{ Amount int }
	declared struct {
		Amount int `saga:"was=Pence,Cents"`
	}
	givenUp struct {
		_    struct{} `saga:"dropped=Cents"`
		Note string
	}
	chain struct {
		Cents int
		Next  *chain
	}
	declaredChain struct {
		Amount int `saga:"was=Cents"`
		Next   *declaredChain
	}
	of[T any] struct{ V T }
	empty     struct{}
)

func TestAValueArrivesAsItWasSentOrNotAtAll(t *testing.T) {
	// A row has what must arrive, or a value of the reader's type and what the refusal must say.
	for name, c := range map[string]struct {
		written, read any
		says          string
	}{
		"the same type":                 {cents{5}, cents{5}, ""},
		"a field is added":              {cents{5}, struct{ Cents, Tip int }{5, 0}, ""},
		"a field changes case":          {struct{ ID int }{5}, struct{ Id int }{5}, ""}, //nolint:revive // the spelling is the point
		"a field is renamed":            {cents{5}, amount{}, `unknown field "Cents"; tag the field that replaces it ` + "`" + `saga:"was=Cents"`},
		"a field is dropped":            {cents{5}, empty{}, `saga:"dropped=Cents"`},
		"a rename is declared":          {cents{5}, declared{5}, ""},
		"a drop is declared":            {cents{5}, givenUp{}, ""},
		"renamed in a slice":            {of[[]cents]{[]cents{{0}, {5}}}, of[[]amount]{}, `"V[1].Cents"`},
		"renamed in a map":              {map[string]*cents{"a": {5}}, map[string]amount{}, `"a.Cents"`},
		"declared at any depth":         {chain{1, &chain{2, nil}}, declaredChain{1, &declaredChain{2, nil}}, ""},
		"declared in a map":             {map[int][]cents{1: {{5}}}, map[int][]declared{1: {{5}}}, ""},
		"moved into an embedded struct": {cents{5}, struct{ cents }{cents{5}}, ""},
		"moved into a field":            {cents{5}, of[cents]{}, `"Cents"`},
		"both names have values":        {struct{ Cents, Amount int }{5, 6}, declared{}, `"Cents"`},
		"two keys fall on one field":    {map[string]int{"Cents": 5, "cents": 6}, cents{}, `"cents"`},
		"JSON names are exchanged": {struct{ From, To int }{1, 2}, struct {
			From int `json:"To"`
			To   int `json:"From"`
		}{}, "From was written by the field whose JSON name is now To"},
		"short JSON names are exchanged": {struct {
			From int `json:"a"`
			To   int `json:"b,omitempty"`
		}{1, 0}, struct {
			From int `json:"b"`
			To   int `json:"a"`
		}{}, "a was written by the field whose JSON name is now b"},
		"a JSON name goes to a new field": {cents{5}, struct {
			Fee   int `json:"Cents"`
			Cents int `json:"gross"`
		}{}, "Cents was written by the field whose JSON name is now gross"},
		"one of two names that differ in case is dropped": {struct {
			Tax int `json:",omitempty"`
			TAX int
		}{0, 5}, struct{ Tax int }{}, `"TAX"`},
		"keys become integers":     {map[string]int{"7": 1, "-8": 2}, map[int]int{7: 1, -8: 2}, ""},
		"keys lose their spelling": {map[string]int{"007": 1}, map[int]int(nil), `the key "007"`},
		"a map has no Go names": {map[string]any{"From": 1, "To": 2}, struct {
			From int `json:"To"`
			To   int `json:"From"`
		}{2, 1}, ""},
		"a name is used again": {amount{5}, struct {
			Gross  int `saga:"was=Amount"`
			Amount int
		}{}, "a second meaning"},

		"an unknown zero":             {cents{0}, empty{}, ""},
		"an unknown zero struct":      {of[of[[]int]]{}, empty{}, ""},
		"an unknown zero time":        {of[time.Time]{}, empty{}, ""},
		"an unknown zero array":       {of[[2]byte]{}, empty{}, ""},
		"an unknown zero marshaler":   {of[decimal]{}, empty{}, ""},
		"an unknown unset optional":   {of[optional]{}, empty{}, ""},
		"an unknown marshaler":        {of[decimal]{decimal{".5"}}, empty{}, `"V"`},
		"an unknown optional zero":    {of[optional]{optional{set: true}}, empty{}, `"V"`},
		"an unknown pointer to false": {of[*bool]{new(false)}, empty{}, `"V"`},
		"an unknown map of zeros":     {of[map[string]int]{map[string]int{"a": 0}}, empty{}, `"V"`},
		"an unknown list of zeros":    {of[[]int]{[]int{0}}, empty{}, `"V"`},

		"a value becomes a pointer": {of[int]{5}, of[*int]{new(5)}, ""},
		"a struct becomes a map":    {cents{5}, map[string]int{"Cents": 5}, ""},
		"a number widens":           {of[int8]{5}, of[float64]{5}, ""},
		"a number overflows":        {of[int]{300}, of[uint8]{}, "V is a number that uint8 cannot hold"},
		"an integer is rounded":     {of[int64]{1<<53 + 1}, of[float64]{}, "float64 cannot hold exactly"},
		"a float is rounded":        {of[float64]{1234567.89}, of[float32]{}, "float32 cannot hold exactly"},
		"text becomes a number":     {of[string]{"5"}, of[int]{}, "V is of type string, want integer"},
		"text becomes bytes":        {of[string]{"abcd"}, of[[]byte]{}, "V is of type string, want bytes"},
		"bytes become text":         {of[[]byte]{[]byte("abc")}, of[string]{}, "V is of type bytes, want string"},
		"typed JSON has bytes":      {json.RawMessage(`{"V":"YWJj"}`), of[[]byte]{[]byte("abc")}, ""},
		"text becomes an address":   {of[string]{"127.0.0.1"}, of[netip.Addr]{netip.MustParseAddr("127.0.0.1")}, ""},
		"an array gets shorter":     {[3]int{1, 2, 3}, [2]int{}, "it has 3 elements, and the array holds 2"},
		"quoting is taken off": {struct {
			V string `json:",string"`
		}{"a"}, of[string]{}, "V is of type quoted, want string"},

		"a marshaler adds a key":              {labelled{5}, labelled{5}, ""},
		"a marshaler leaves out a circle":     {circle(), cents{5}, ""},
		"an unknown zero with a key added":    {of[labelled]{}, empty{}, ""},
		"that marshaler is taken off":         {labelled{5}, cents{5}, ""},
		"its field is renamed":                {labelled{5}, relabelled{}, `"Cents"`},
		"its rename is declared":              {labelled{5}, declared{5}, ""},
		"an unmarshaler ignores a key":        {[]cents{{5}}, []handsOn{}, `"[0].Cents"`},
		"an unmarshaler has it declared":      {cents{5}, handsOnDeclared{5}, ""},
		"an unmarshaler reads an old key":     {cents{5}, migrating{5}, ""},
		"a marshaler's key has another case":  {lowerCase{5}, amount{}, `"cents"`},
		"an unmarshaler rounds":               {of[float64]{1234567.89}, guarded[float32]{}, "V is a number that float32 cannot hold"},
		"an unmarshaler shortens":             {of[[3]int]{[3]int{1, 2, 3}}, guarded[[2]int]{}, "V has 3 elements"},
		"an unmarshaler takes bytes for text": {guarded[[]byte]{[]byte("abc")}, guarded[string]{}, "V is of type bytes"},
		"an unmarshaler converts text":        {of[string]{"abcd"}, converting{[]byte("abcd")}, ""},
		"a default replaces a renamed zero":   {cents{0}, defaulted{}, `"Cents"`},
		"nothing becomes something":           {nil, cents{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			into := reflect.New(reflect.TypeOf(c.read))
			err := Decode(encoded(t, c.written), into.Interface(), func(err error) { t.Errorf("a warning: %v", err) })
			switch got := into.Elem().Interface(); {
			case c.says == "" && (err != nil || !reflect.DeepEqual(got, c.read)):
				t.Errorf("got %+v, %v; want %+v", got, err, c.read)
			case c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says)):
				t.Errorf("got %+v, %v; want an error with %s", got, err, c.says)
			case c.says != "" && !into.Elem().IsZero():
				t.Errorf("the reader was given %+v all the same", got)
			}
		})
	}
}

func TestAValueWithNoStampIsReadAsFormat1ReadItWithAWarning(t *testing.T) {
	var warnings []string
	warn := func(err error) { warnings = append(warnings, err.Error()) }
	var (
		renamed  amount
		mapped   declared
		withKey  labelled
		anything any
	)
	for ptr, data := range map[any]string{
		&renamed: `{"Cents":5}`, &mapped: `{"Cents":5}`, &withKey: `{"Cents":5,"label":"5 cents"}`, &anything: `1234567890123456789`,
	} {
		if err := Decode(Value{JSON: []byte(data)}, ptr, warn); err != nil {
			t.Fatal(err)
		}
	}
	if renamed.Amount != 0 || mapped.Amount != 5 || withKey.Cents != 5 || anything != float64(1234567890123456789) {
		t.Errorf("got %v, %v, %v and %v", renamed, mapped, withKey, anything)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], `"Cents"`) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAReaderOfAPartStillNoticesARename(t *testing.T) {
	whole := encoded(t, struct{ Cents, Tip int }{5, 1})
	var part cents
	if err := DecodePart(whole, &part); err != nil || part.Cents != 5 {
		t.Errorf("a part is %v, %v", part, err)
	}
	if err := DecodePart(whole, new(amount)); err == nil {
		t.Error("a renamed field was read as zero")
	}
}

func TestALooseValueMayHaveMoreThanItsReaderWants(t *testing.T) {
	loose := encoded(t, map[string]any{"Cents": 5, "trace": "x"}).Loosened()
	var part cents
	if err := Decode(loose, &part, nil); err != nil || part.Cents != 5 {
		t.Errorf("got %v, %v", part, err)
	}
	if err := Decode(loose, new(amount), nil); err == nil {
		t.Error("a field with no key was read as zero, though a key was left over")
	}
}

func TestIntegersInAnInterfaceKeepTheirDigits(t *testing.T) {
	for _, c := range []struct{ sent, want any }{
		{7, 7.0},
		{0.1234567890123456, 0.1234567890123456},
		{int64(1 << 53), float64(1 << 53)},
		{int64(1<<53 + 1), int64(1<<53 + 1)},
		{int64(1 << 60), int64(1 << 60)}, // a float64 holds it, but would write it with other digits
		{int64(1234567890123456800), int64(1234567890123456800)},
		{int64(math.MinInt64), int64(math.MinInt64)},
		{uint64(math.MaxUint64), uint64(math.MaxUint64)},
		{1e18, 1e18},
		{float64(1 << 55), float64(1 << 55)}, // it is written as an integer that a float64 cannot hold
		{1.2345678901234567e20, 1.2345678901234567e20},
		{json.Number("123456789012345678901234567890"), json.Number("123456789012345678901234567890")},
	} {
		type bag struct {
			Bare any
			Deep map[string][]any
			Text json.Number
		}
		sent := encoded(t, bag{c.sent, map[string][]any{"k": {map[string]any{"n": c.sent}, 1, nil}}, "1"})
		want := bag{c.want, map[string][]any{"k": {map[string]any{"n": c.want}, 1.0, nil}}, "1"}
		var got bag
		if err := Decode(sent, &got, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v came back as %#v, %v", c.sent, got, err)
		}
		if again := encoded(t, got); string(again.JSON) != string(sent.JSON) {
			t.Errorf("%s is written again as %s", sent.JSON, again.JSON)
		}
	}
}

// hiddenTime keeps its time where only its own methods reach it.
type hiddenTime struct{ t *time.Time }

func (h hiddenTime) MarshalJSON() ([]byte, error)     { return json.Marshal(h.t) }
func (h *hiddenTime) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &h.t) }

func TestATimeKeepsItsInstantAndOffsetAndNeverTakesTheLocalZone(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	defer func(local *time.Location) { time.Local = local }(time.Local)
	time.Local = berlin
	type bag struct {
		At     time.Time
		List   []*time.Time
		ByTime map[time.Time]of[time.Time]
		Hidden hiddenTime
		Old    time.Time
	}
	winter := time.Date(2027, 1, 1, 1, 30, 0, 0, berlin)
	var got bag
	sent := bag{winter, []*time.Time{&winter, nil}, map[time.Time]of[time.Time]{winter: {winter}}, hiddenTime{&winter}, time.Time{}.In(berlin)}
	if err := Decode(encoded(t, sent), &got, nil); err != nil {
		t.Fatal(err)
	}
	times := []time.Time{got.At, *got.List[0], *got.Hidden.t}
	for key, value := range got.ByTime {
		times = append(times, key, value.V)
	}
	for i, at := range times {
		if summer := at.AddDate(0, 6, 0).Format(time.RFC3339); summer != "2027-07-01T01:30:00+01:00" {
			t.Errorf("half a year after time %d is %s", i, summer)
		}
	}
	if len(times) != 5 || !got.Old.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func TestTextThatIsNotUTF8IsFoundWithItsPath(t *testing.T) {
	for _, c := range []struct {
		value any
		says  string
	}{
		{"caf\xe9", "it has text"},
		{of[[]of[string]]{[]of[string]{{"caf\xe9"}}}, "V[i].V has text"},
		{map[string]int{"k\xe9": 1}, "[i] has text"},
		{of[any]{&[]string{"\xff"}}, "V[i] has text"},
		{json.RawMessage("\"caf\xe9\""), "it has text"},
		{of[latin1]{latin1{[]byte("caf\xe9")}}, "it has text"},
		{json.RawMessage(`"a\ud83d"`), "it has half of a surrogate pair"},
		{json.RawMessage(`"\ud83d\ude00 \\ud83d"`), ""},
		{"caf\uFFFD", ""},
		{`\ufffd`, ""},
		{json.RawMessage(`"\ufffd"`), ""},
		{[]byte("caf\xe9"), ""},
	} {
		err := CheckText(c.value, encoded(t, c.value).JSON)
		if (err == nil) != (c.says == "") || err != nil && !strings.HasPrefix(err.Error(), c.says) {
			t.Errorf("%+q: got %v, want %q", c.value, err, c.says)
		}
	}
}

func TestValuesAreTheSameWhateverZeroFieldsTheyHave(t *testing.T) {
	type withTip struct {
		Amount int `saga:"was=Cents"`
		Tip    int
		At     time.Time
		Split  map[string]int
		Gift   *bool
	}
	s := shape.Of(reflect.TypeFor[withTip]())
	for _, c := range []struct {
		other any
		same  bool
	}{
		{withTip{Amount: 5}, true},
		{json.RawMessage(`{"Tip":0,"amount":5}`), true},
		{withTip{Amount: 6}, false},
		{withTip{Amount: 5, Tip: 1}, false},
		{withTip{Amount: 5, Gift: new(false)}, false},
		{withTip{Amount: 5, Split: map[string]int{"ann": 0}}, false},
		{struct{ Amount, Unknown int }{5, 1}, false},
	} {
		if got := Same(encoded(t, cents{5}), encoded(t, c.other), s); got != c.same {
			t.Errorf("%+v: got %v", c.other, got)
		}
	}
}
