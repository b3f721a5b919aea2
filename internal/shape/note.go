package shape

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
)

// Note says what a value's JSON does not show of the type that wrote it. JSON has the names and the kinds of the fields
// already, so most values need no note, and the nil Note says that the JSON is what it looks like. Notes are stored.
type Note struct {
	// Form is Bytes or Quoted for a string that stands for something else, and Any for JSON that no type has shaped.
	Form Kind `json:"k,omitempty"`
	// Zero is the JSON of the zero value, where that is not the obvious one. For a pointer to 0, it is null.
	Zero json.RawMessage `json:"z,omitempty"`
	// Own lists the fields of a struct that has MarshalJSON and no method to decode it. The other keys are that method's
	// additions, and were never meant to be read.
	Own []string `json:"o,omitempty"`
	// Bytes lists the fields of a value in the form ProtoJSON, at any depth, whose strings stand for bytes.
	Bytes []string `json:"b,omitempty"`

	Fields map[string]*Note `json:"f,omitempty"`
	Elem   *Note            `json:"e,omitempty"` // for all elements together
}

// Untyped returns the note for JSON of which nothing is known.
func Untyped() *Note { return &Note{Form: Any} }

var null = json.RawMessage("null")

// NoteOn returns the note on a value that has this shape and that encoding/json has encoded.
func (s *Shape) NoteOn(v reflect.Value) *Note {
	isPointer := v.Kind() == reflect.Pointer
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if !v.IsValid() {
		return nil
	}
	n := s.noteOnContents(v)
	if isPointer && s.Kind != Nothing && looksZero(v) {
		n = n.with(&Note{Zero: null})
	}
	return n
}

func looksZero(v reflect.Value) bool {
	isCollection := v.Kind() == reflect.Slice || v.Kind() == reflect.Map
	return v.IsZero() || isCollection && v.Len() == 0
}

func (s *Shape) noteOnContents(v reflect.Value) (n *Note) {
	switch {
	case s.Marshals:
		return s.noteOnMarshaler(v)
	case s.Kind == Quoted:
		return &Note{Form: Quoted, Zero: s.Zero}
	case s.Zero != nil && v.IsZero():
		return &Note{Zero: s.Zero}
	case s.Kind == Any && !v.IsZero():
		return Untyped()
	case s.Kind == Bytes && v.Len() > 0:
		return &Note{Form: Bytes}
	case s.Elem != nil:
		return s.noteOnElements(v)
	}
	for _, f := range s.goFields {
		field, err := v.FieldByIndexErr(f.index)
		if err != nil {
			continue // it is promoted from a nil pointer, and so is not stored
		}
		if inner := s.Fields[f.name].NoteOn(field); inner != nil {
			n = n.with(&Note{Fields: map[string]*Note{f.name: inner}})
		}
	}
	return n
}

// noteOnMarshaler does not look inside the value, whose JSON may have nothing to do with its fields.
func (s *Shape) noteOnMarshaler(v reflect.Value) *Note {
	var n Note
	zeroIsNull := bytes.Equal(s.Zero, null)
	if v.IsZero() != zeroIsNull {
		n.Zero = s.Zero
	}
	if s.Kind == Object {
		n.Own = s.fieldNames()
	}
	if kind := kindOf(s.Zero); kind != String && kind != Number {
		n.Form = Any
	}
	if n.Zero == nil && n.Own == nil && n.Form == "" {
		return nil
	}
	return &n
}

func (s *Shape) noteOnElements(v reflect.Value) (n *Note) {
	var elements *Note
	if v.Kind() == reflect.Map {
		allZero := v.Len() > 0
		for entry := v.MapRange(); entry.Next(); {
			value := entry.Value()
			elements, allZero = elements.with(s.Elem.NoteOn(value)), allZero && looksZero(value)
		}
		if allZero { // its keys are data, though it looks like an empty struct
			n = &Note{Zero: null}
		}
	} else {
		for i := range v.Len() {
			elements = elements.with(s.Elem.NoteOn(v.Index(i)))
		}
	}
	if elements == nil {
		return n
	}
	return n.with(&Note{Elem: elements})
}

// with adds what other says to n, and returns the result. Either may be nil, and n may be changed.
func (n *Note) with(other *Note) *Note {
	if n == nil {
		return other
	}
	if other == nil {
		return n
	}
	if other.Form != "" {
		n.Form = other.Form
	}
	if other.Zero != nil {
		n.Zero = other.Zero
	}
	if other.Own != nil {
		n.Own = other.Own
	}
	n.Elem = n.Elem.with(other.Elem)
	for name, inner := range other.Fields {
		if n.Fields == nil {
			n.Fields = map[string]*Note{}
		}
		n.Fields[name] = n.Fields[name].with(inner)
	}
	return n
}

// member returns the note on what an object has under a key.
func (n *Note) member(key string) *Note {
	if n != nil && n.Fields[key] != nil {
		return n.Fields[key]
	}
	return n.element()
}

func (n *Note) element() *Note {
	switch {
	case n == nil:
		return nil
	case n.Form == Any:
		return Untyped()
	}
	return n.Elem
}

func (n *Note) form() Kind {
	if n == nil {
		return ""
	}
	return n.Form
}

// IsZero reports whether data, which the note is on, was written for a zero value. Leaving such a value out loses nothing.
func (n *Note) IsZero(data json.RawMessage) bool {
	const zeroTime = `"0001-01-01T00:00:00Z"`
	switch kind := kindOf(data); {
	case kind == Nothing:
		return true
	case n.form() == ProtoJSON:
		return false // it is a message that is not nil
	case n != nil && n.Zero != nil:
		return bytes.Equal(data, n.Zero)
	case kind == Object:
		for key, value := range membersOf(data) {
			if !n.member(key).IsZero(value) {
				return false
			}
		}
		return true
	case kind == Number:
		digits, _, _ := strings.Cut(strings.ToLower(string(data)), "e")
		return strings.Trim(digits, "-0.") == ""
	}
	text := string(data)
	return text == "false" || text == `""` || text == "[]" || text == zeroTime
}

// kindOf returns the kind of a JSON value that has no leading space. That of null, and of no value, is Nothing.
func kindOf(data json.RawMessage) Kind {
	if len(data) == 0 {
		return Nothing
	}
	switch data[0] {
	case 'n':
		return Nothing
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Boolean
	}
	return Number
}

// membersOf returns nil unless data is an object.
func membersOf(data json.RawMessage) (members map[string]json.RawMessage) {
	_ = json.Unmarshal(data, &members)
	return members
}

// elementsOf returns nil unless data is an array.
func elementsOf(data json.RawMessage) (elements []json.RawMessage) {
	_ = json.Unmarshal(data, &elements)
	return elements
}
