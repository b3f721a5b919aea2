package shape

import (
	"bytes"
	"reflect"
)

// NoteOn returns the note on a value that has this shape and that encoding/json has encoded.
func (s *Shape) NoteOn(v reflect.Value) *Note { return s.noteOn(v, nil) }

// trail holds the values that pointers have led to inside a struct that has MarshalJSON. That
// method may leave out a field which leads round in a circle. Elsewhere the trail is nil, as encoding/json allows no circle.
type trail map[reflect.Value]bool

func (s *Shape) noteOn(v reflect.Value, t trail) *Note {
	isPointer := v.Kind() == reflect.Pointer
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if !v.IsValid() || isPointer && t[v] {
		return nil
	}
	if isPointer && t != nil {
		t[v] = true
	}
	n := s.noteOnContents(v, t)
	if isPointer && s.Kind != Nothing && looksZero(v) {
		n = n.with(&Note{Zero: null})
	}
	return n
}

func looksZero(v reflect.Value) bool {
	isCollection := v.Kind() == reflect.Slice || v.Kind() == reflect.Map
	return v.IsZero() || isCollection && v.Len() == 0
}

func (s *Shape) noteOnContents(v reflect.Value, t trail) *Note {
	switch {
	case s.Marshals && s.Kind == Object:
		if t == nil {
			t = trail{}
		}
		return s.noteOnFields(v, t).with(&Note{Own: s.fieldNames()})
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
	case s.Kind == Map && s.Elem.Kind == Any && v.Len() > 0:
		return s.noteOnElements(v, t).with(Untyped())
	case s.Elem != nil:
		return s.noteOnElements(v, t)
	}
	return s.noteOnFields(v, t)
}

func (s *Shape) noteOnFields(v reflect.Value, t trail) (n *Note) {
	if s.GoNames != nil {
		n = &Note{GoNames: s.GoNames}
	}
	for _, f := range s.goFields {
		field, err := v.FieldByIndexErr(f.index)
		if err != nil {
			continue // it is promoted from a nil pointer, and so is not stored
		}
		if inner := s.Fields[f.name].noteOn(field, t); inner != nil {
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
	if kind := kindOf(s.Zero); kind != String && kind != Number {
		n.Form = Any
	}
	if n.Zero == nil && n.Form == "" {
		return nil
	}
	return &n
}

func (s *Shape) noteOnElements(v reflect.Value, t trail) (n *Note) {
	var elements *Note
	if v.Kind() == reflect.Map {
		allZero := v.Len() > 0
		for entry := v.MapRange(); entry.Next(); {
			value := entry.Value()
			elements, allZero = elements.with(s.Elem.noteOn(value, t)), allZero && looksZero(value)
		}
		if allZero { // its keys are data, though it looks like an empty struct
			n = &Note{Zero: null}
		}
	} else {
		for i := range v.Len() {
			elements = elements.with(s.Elem.noteOn(v.Index(i), t))
		}
	}
	if elements == nil {
		return n
	}
	return n.with(&Note{Elem: elements})
}
