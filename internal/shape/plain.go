package shape

import (
	"bytes"
	"encoding"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
)

// maxPlainDepth is far less than the depth at which encoding/json refuses a value.
const maxPlainDepth = 64

// DecodePlain is a shortcut for json.Unmarshal, for the usual case in which data is what json.Marshal has written for this
// very shape. ptr must point to a value that has the shape.
//
// It reads structs, slices, pointers, times, booleans, numbers, and strings that have no escapes. It reports false at
// anything else, and at anything that json.Marshal would have written differently. The caller must then give the same data
// and ptr to json.Unmarshal, which has the last word, and sets again whatever has been set here.
func (s *Shape) DecodePlain(data []byte, ptr any) bool {
	target := reflect.ValueOf(ptr)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return false
	}
	r := plainReader{rest: data}
	return r.value(s, target.Elem(), 0) && len(r.rest) == 0
}

// plainReader has methods that each read one thing, and report whether it was there and was plain.
type plainReader struct{ rest []byte }

func (r *plainReader) skip(text string) bool {
	isThere := len(r.rest) >= len(text) && string(r.rest[:len(text)]) == text
	if isThere {
		r.rest = r.rest[len(text):]
	}
	return isThere
}

func (r *plainReader) value(s *Shape, v reflect.Value, depth int) bool {
	switch kind := v.Kind(); {
	case !s.isPlain || !v.CanSet() || depth > maxPlainDepth:
		return false
	case (kind == reflect.Pointer || kind == reflect.Slice) && !v.IsNil():
		return false // encoding/json has its own rules for what is there already
	case (kind == reflect.Pointer || kind == reflect.Slice) && r.skip("null"):
		return true
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return r.value(s, v.Elem(), depth+1)
	case kind == reflect.Slice:
		return r.elements(s.Elem, v, depth+1)
	case s.Kind == Object:
		return r.fields(s, v, depth+1)
	}
	return r.scalar(s, v)
}

// fields expects the keys in the order of the struct's fields. Any may be missing.
func (r *plainReader) fields(s *Shape, v reflect.Value, depth int) bool {
	if !r.skip("{") {
		return false
	}
	separator := ""
	for i := range s.goFields {
		f, before := &s.goFields[i], r.rest
		if !r.skip(separator) || !r.skip(`"`) || !r.skip(f.name) || !r.skip(`":`) {
			r.rest = before
			continue
		}
		field, err := v.FieldByIndexErr(f.index)
		if err != nil || f.quoted || !r.value(s.Fields[f.name], field, depth) {
			return false
		}
		separator = ","
	}
	return r.skip("}")
}

func (r *plainReader) elements(elem *Shape, v reflect.Value, depth int) bool {
	if !r.skip("[") {
		return false
	}
	if r.skip("]") {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		return true
	}
	for i := 0; i == 0 || r.skip(","); i++ {
		v.Grow(1)
		v.SetLen(i + 1)
		if !r.value(elem, v.Index(i), depth) {
			return false
		}
	}
	return r.skip("]")
}

// scalar sets v only if it reports true.
func (r *plainReader) scalar(s *Shape, v reflect.Value) bool {
	switch s.Kind {
	case Boolean:
		isTrue := r.skip("true")
		return set(v.SetBool, isTrue, isTrue || r.skip("false"))
	case String:
		literal := r.text()
		return set(v.SetString, string(bytes.Trim(literal, `"`)), literal != nil)
	case Time:
		literal := r.text()
		return literal != nil && v.Addr().Interface().(*time.Time).UnmarshalJSON(literal) == nil
	case Number:
		n, err := strconv.ParseFloat(string(r.number()), s.Bits)
		return set(v.SetFloat, n, err == nil)
	}
	if s.Unsigned {
		n, err := strconv.ParseUint(string(r.number()), 10, s.Bits)
		return set(v.SetUint, n, err == nil)
	}
	n, err := strconv.ParseInt(string(r.number()), 10, s.Bits)
	return set(v.SetInt, n, err == nil)
}

func set[T any](setter func(T), value T, isValid bool) bool {
	if isValid {
		setter(value)
	}
	return isValid
}

// text returns a string with its quotes, or nil unless it is UTF-8 that needs no escape.
func (r *plainReader) text() []byte {
	start := r.rest
	if !r.skip(`"`) {
		return nil
	}
	for i, c := range r.rest {
		switch {
		case c < ' ' || c == '\\':
			return nil
		case c == '"' && !utf8.Valid(r.rest[:i]):
			return nil
		case c == '"':
			r.rest = r.rest[i+1:]
			return start[:i+len(`""`)]
		}
	}
	return nil
}

// number returns a number that has no exponent, or nil.
func (r *plainReader) number() []byte {
	start := r.rest
	r.skip("-")
	hasWholePart := r.skip("0") || r.digits()
	if !hasWholePart || r.skip(".") && !r.digits() {
		return nil
	}
	return start[:len(start)-len(r.rest)]
}

func (r *plainReader) digits() bool {
	n := 0
	for n < len(r.rest) && '0' <= r.rest[n] && r.rest[n] <= '9' {
		n++
	}
	r.rest = r.rest[n:]
	return n > 0
}

// readsPlainly reports whether a plainReader can read the type, whose shape s is complete, if it can read its parts.
func readsPlainly(s *Shape, t reflect.Type) bool {
	switch s.Kind {
	case Object, Time, Boolean, Integer:
		return true
	case String:
		return !has[encoding.TextUnmarshaler](t)
	case Number:
		return s.Bits > 0 // a json.Number has none
	case Array:
		return s.Length == nil
	}
	return false
}
