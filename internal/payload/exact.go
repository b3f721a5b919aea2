package payload

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/shape"
)

// decodeExactly is json.Unmarshal without two of its habits. That rounds a long integer in an interface to a float64,
// and gives a time the process's own zone if the offsets happen to agree, so that adding a month to it comes out
// differently on another machine.
func decodeExactly(data json.RawMessage, stampText string, s *shape.Shape, ptr any) error {
	holds := contentsOf(reflect.TypeOf(ptr))
	m := mender{numbers: holds.interfaces && hasLongNumber(data)}
	var err error
	if m.numbers {
		if written, _ := parseStamp(stampText); written.note != nil {
			m.floats = written.note.Floats
		}
		err = decodeWithNumbers(data, ptr)
	} else if !s.DecodePlain(data, ptr) {
		err = json.Unmarshal(data, ptr)
	}
	if err == nil && (m.numbers || holds.times) {
		m.mend(reflect.ValueOf(ptr))
	}
	return err
}

// hasLongNumber reports whether data may have an integer that a float64 cannot hold. Those have at least 16 digits.
func hasLongNumber(data []byte) bool {
	digits := 0
	for _, c := range data {
		if c < '0' || c > '9' {
			digits = 0
		} else if digits++; digits == 16 {
			return true
		}
	}
	return false
}

// longFloats returns the float64s in a value that its JSON, which is data, has as long integers. Without that list they
// would come back into an interface as int64s.
func longFloats(v reflect.Value, data []byte) (literals []string) {
	if !v.IsValid() || !contentsOf(v.Type()).interfaces || !hasLongNumber(data) {
		return nil
	}
	in := inspector{visit: func(part reflect.Value, _ *path) bool {
		if part.CanFloat() && math.Abs(part.Float()) > 1<<53 && math.Abs(part.Float()) <= math.MaxUint64 {
			literals = append(literals, strconv.FormatFloat(part.Float(), 'f', -1, part.Type().Bits()))
		}
		return true
	}}
	in.inspect(v, nil)
	slices.Sort(literals)
	return slices.Compact(literals)
}

// mender puts right a value that has just been decoded.
type mender struct {
	// numbers says that interfaces hold json.Numbers, which must become the numbers that users expect.
	numbers bool
	floats  []string // the long integers that stand for float64s
	// visited has the pointers that were followed inside a type which decodes itself, and so may have made a cycle.
	visited map[reflect.Value]bool
}

var unmarshalerType = reflect.TypeFor[json.Unmarshaler]()

func (m mender) mend(v reflect.Value) {
	t := v.Type()
	if holds := contentsOf(t); !holds.times && (!holds.interfaces || !m.numbers) {
		return
	}
	if isTime(t) {
		v.Set(reflect.ValueOf(withFixedZone(v.Convert(timeType).Interface().(time.Time))).Convert(t))
		return
	}
	if m.visited == nil && reflect.PointerTo(t).Implements(unmarshalerType) {
		m = mender{visited: map[reflect.Value]bool{}} // what such a type has put in an interface is its own business
	}
	switch t.Kind() {
	case reflect.Interface:
		if m.numbers && !v.IsNil() && t.NumMethod() == 0 {
			v.Set(reflect.ValueOf(m.withExactNumbers(v.Interface())))
		}
	case reflect.Pointer:
		if target := v.Elem(); !v.IsNil() && !m.visited[target] {
			if m.visited != nil {
				m.visited[target] = true
			}
			m.mend(target)
		}
	case reflect.Struct:
		m.mendFields(v)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			m.mend(v.Index(i))
		}
	case reflect.Map:
		m.mendMap(v)
	}
}

func (m mender) mendFields(v reflect.Value) {
	insideCustom := m.visited != nil
	for i := range v.NumField() {
		f := v.Type().Field(i)
		isDecoded := (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-"
		if isDecoded || insideCustom {
			// This is the field itself, in a form that can be set even if it is not exported.
			m.mend(reflect.NewAt(f.Type, v.Field(i).Addr().UnsafePointer()).Elem())
		}
	}
}

// mendMap works on copies, since a map's entries cannot be changed in place.
func (m mender) mendMap(v reflect.Value) {
	for _, oldKey := range v.MapKeys() {
		key, element := reflect.New(oldKey.Type()).Elem(), reflect.New(v.Type().Elem()).Elem()
		key.Set(oldKey)
		element.Set(v.MapIndex(oldKey))
		m.mend(key)
		m.mend(element)
		v.SetMapIndex(oldKey, reflect.Value{})
		v.SetMapIndex(key, element)
	}
}

// withExactNumbers replaces the json.Numbers in what encoding/json has decoded into an interface.
func (m mender) withExactNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		return m.exactNumber(v)
	case []any:
		for i := range v {
			v[i] = m.withExactNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = m.withExactNumbers(v[key])
		}
	}
	return v
}

// exactNumber returns a float64, unless that would change an integer's digits now or when it is written again.
func (m mender) exactNumber(n json.Number) any {
	literal := string(n)
	f, err := n.Float64()
	if err != nil {
		return n
	}
	if strings.ContainsAny(literal, ".eE") || slices.Contains(m.floats, literal) {
		return f
	}
	writtenAlike := strconv.FormatFloat(f, 'f', -1, 64) == literal
	if writtenAlike && strconv.FormatFloat(f, 'f', 0, 64) == literal {
		return f
	}
	if i, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return i
	}
	if u, err := strconv.ParseUint(literal, 10, 64); err == nil {
		return u
	}
	if writtenAlike {
		return f // it is past 64 bits, so a float64 has most likely written it
	}
	return n
}
