// Package payload turns users' values into the JSON that is stored, and back, so that a value either arrives as it was
// sent or does not arrive at all. Each value is stored with a stamp, which says what type wrote it. A reader whose type
// has changed since then checks the value against that type first, with package shape.
//
// The package knows nothing of histories, their limits, or what should happen when a value does not fit.
package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/shape"
)

// Value is a user's value as it is stored.
type Value struct {
	// JSON is nil if there is no value, which is not the same as null.
	JSON json.RawMessage
	// Stamp is empty for what format 1 has stored. Such a value is read as that version read it.
	Stamp string
}

// Encode returns a value with its stamp.
func Encode(v any) (Value, error) { return encode("", v) }

// encode puts a parameter's name in the stamp.
func encode(name string, v any) (encoded Value, err error) {
	defer func() {
		if r := recover(); r != nil {
			encoded, err = Value{}, fmt.Errorf("its marshaler panicked: %v", r)
		}
	}()
	s := shape.Of(reflect.TypeOf(v))
	if s.Message() != nil {
		return encodeMessage(name, v, s)
	}
	if err := checkUnregistered(v); err != nil {
		return Value{}, err
	}
	return encodePlain(name, v, s)
}

// encodePlain writes a value that has the shape s with encoding/json.
func encodePlain(name string, v any, s *shape.Shape) (Value, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return Value{}, err
	}
	value := reflect.ValueOf(v)
	stamp := stamp{fingerprint: s.Fingerprint(), name: name, note: s.NoteOn(value)}
	if floats := longFloats(value, data); floats != nil {
		stamp.note = cmp.Or(stamp.note, &shape.Note{})
		stamp.note.Floats = floats
	}
	return Value{JSON: keepInstants(value, data), Stamp: stamp.String()}, nil
}

// Loosened returns a value that Decode reads as DecodePart would. It is for one that was written with no reader's type in
// mind, and that nobody has checked against one.
func (v Value) Loosened() Value {
	written, err := parseStamp(v.Stamp)
	if err != nil || v.Stamp == "" {
		return v
	}
	written.note = cmp.Or(written.note, &shape.Note{})
	written.note.Loose = true
	return Value{JSON: v.JSON, Stamp: written.String()}
}

// IsAbsent reports whether the value stands for no value at all, as the result of a step that returns only an error does.
func (v Value) IsAbsent() bool { return v.JSON == nil || v.Stamp == shape.Of(nil).Fingerprint() }

// Decode decodes a value into what ptr points to, or says why that would lose or alter some of it. No value, or no ptr,
// leaves things as they are.
//
// A value with no stamp is decoded even if it does not fit, and warn, unless it is nil, is told what was lost.
func Decode(v Value, ptr any, warn func(error)) error {
	return reader{strictness: shape.Whole}.decode(v.JSON, v.Stamp, ptr, warn)
}

// DecodePart is Decode for a reader that may want only some of a struct's fields.
func DecodePart(v Value, ptr any) error {
	return reader{strictness: shape.Part}.decode(v.JSON, v.Stamp, ptr, nil)
}

// Readable returns the error that Decode would for a value of type t.
func Readable(v Value, t reflect.Type) error { return Decode(v, reflect.New(t).Interface(), nil) }

type reader struct {
	name       string // of the parameter
	strictness shape.Strictness
}

func (r reader) decode(data json.RawMessage, stampText string, ptr any, warn func(error)) (err error) {
	if data == nil || ptr == nil {
		return nil
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the unmarshaler of %T panicked: %v", ptr, p)
		}
	}()
	s := shape.Of(reflect.TypeOf(ptr))
	if s.Message() != nil {
		return r.decodeMessage(data, stampText, s, ptr, warn)
	}
	if stampText == "" {
		fitted, misfit := s.Fit(r.name, data, shape.Untyped(), r.strictness)
		return decodeUnstamped(fitted, misfit, ptr, warn)
	}
	if fingerprintOf(stampText) != s.Fingerprint() {
		written, err := parseStamp(stampText)
		if err != nil {
			return err
		}
		var misfit *shape.Misfit
		if data, misfit = s.Fit(r.name, data, written.note, r.strictness); misfit != nil {
			return misfit
		}
	}
	return decodeExactly(data, stampText, s, ptr)
}

// decodeUnstamped reads what format 1 has stored as that version read it, and only warns of a misfit.
func decodeUnstamped(data json.RawMessage, misfit *shape.Misfit, ptr any, warn func(error)) error {
	if err := json.Unmarshal(data, ptr); err != nil {
		return err
	}
	if misfit != nil && warn != nil {
		warn(misfit)
	}
	return nil
}

// Check says why a value that is about to be sent would not fit a reader that has the shape. JSON that no type has
// shaped may have no unknown key at all.
func Check(v Value, s *shape.Shape) error {
	if v.WrittenWith(s) {
		return nil
	}
	written, err := parseStamp(v.Stamp)
	if err != nil {
		return err
	}
	strictness := shape.Sent
	if v.IsUntyped() {
		strictness = shape.Exact
	}
	_, misfit := s.Fit("", v.JSON, written.note, strictness)
	if misfit != nil {
		return misfit.ForSender()
	}
	return nil
}

// WrittenWith reports whether the value was written by a type that has the shape.
func (v Value) WrittenWith(s *shape.Shape) bool { return fingerprintOf(v.Stamp) == s.Fingerprint() }

var untyped = []reflect.Type{nil, reflect.TypeFor[json.RawMessage](), reflect.TypeFor[map[string]any]()}

// IsUntyped reports whether the value is JSON that no type has shaped, such as what a person has typed.
func (v Value) IsUntyped() bool {
	return slices.ContainsFunc(untyped, func(t reflect.Type) bool { return v.WrittenWith(shape.Of(t)) })
}

// Same reports whether two values are the same to a reader that has the shape. The order of keys does not matter, and
// neither does a zero field that only one of them has.
func Same(a, b Value, s *shape.Shape) bool {
	if bytes.Equal(a.JSON, b.JSON) {
		return true
	}
	var trees [2]any
	for i, v := range [...]Value{a, b} {
		written, err := parseStamp(v.Stamp)
		if err != nil || decodeWithNumbers(s.Essence(v.JSON, written.note), &trees[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(trees[0], trees[1])
}

// decodeWithNumbers leaves a json.Number for each number in an interface.
func decodeWithNumbers(data []byte, ptr any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(ptr)
}
