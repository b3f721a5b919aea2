package shape

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

// MarshalWithPointers is MarshalJSON that also says which fields are pointers, for CheckComplete in another process. The two are
// apart because a fingerprint must not depend on that.
func (s *Shape) MarshalWithPointers() ([]byte, error) {
	n := s.toNode(map[*Shape]int{})
	n.notePointers(s)
	return json.Marshal(n)
}

func (n *node) notePointers(s *Shape) {
	if n == nil || n.Ref != 0 {
		return
	}
	for _, f := range s.goFields {
		if f.typ.Kind() == reflect.Pointer {
			n.Pointers = append(n.Pointers, f.name)
		}
	}
	n.Elem.notePointers(s.Elem)
	for name, field := range n.Fields {
		field.notePointers(s.Fields[name])
	}
}

// CheckComplete says where a value that fits the shape would leave a zero that its writer has not spelled out. It is for JSON from a
// program that does not have the type, and for a shape that has come through MarshalWithPointers.
//
// A struct needs every field that Go would write, so only those with omitempty or omitzero may be missing. Those may be null too, as
// may a pointer field, a slice, a map and an interface. The whole value may be null only if it is an interface.
func (s *Shape) CheckComplete(data json.RawMessage) error {
	switch {
	case s.Kind == Any || s.Kind == Nothing:
		return nil
	case kindOf(data) == Nothing:
		return fmt.Errorf("it is null, want %s", s.Kind)
	case s.Proto != nil: // protobuf's own encoders leave out whatever is zero
		return nil
	}
	return s.checkComplete("", data)
}

func (s *Shape) checkComplete(path string, data json.RawMessage) error {
	switch found := kindOf(data); {
	case s == nil || s.Kind == Any || s.Kind == Nothing:
	case found == Nothing:
		if isNilable := s.Kind == Map || s.Kind == Bytes || s.Kind == Array && s.Length == nil; !isNilable {
			return fmt.Errorf("%s is null, want %s", path, s.Kind)
		}
	case s.Kind == Custom && s.Marshals: // all that is known of its form is what it writes for its zero value
		members := membersOf(data)
		for _, key := range sortedKeys(membersOf(s.Zero)) {
			if members != nil && members[key] == nil {
				return missingField(path, key)
			}
		}
	case found == Array && s.Elem != nil:
		return s.checkElements(path, elementsOf(data))
	case found == Object && s.Elem != nil:
		members := membersOf(data)
		for _, key := range sortedKeys(members) {
			if err := s.Elem.checkComplete(join(path, key), members[key]); err != nil {
				return err
			}
		}
	case found == Object:
		return s.checkFields(path, membersOf(data))
	}
	return nil
}

func (s *Shape) checkElements(path string, elements []json.RawMessage) error {
	if s.Length != nil && len(elements) < *s.Length {
		return fmt.Errorf("%s has %d elements, want %d", cmp.Or(path, "it"), len(elements), *s.Length)
	}
	for i, element := range elements {
		if err := s.Elem.checkComplete(fmt.Sprintf("%s[%d]", path, i), element); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shape) checkFields(path string, members map[string]json.RawMessage) error {
	given := make(map[string]json.RawMessage, len(members))
	for _, key := range sortedKeys(members) {
		if field, _ := s.fieldFor(key); field == key || given[field] == nil {
			given[field] = members[key]
		}
	}
	for _, field := range s.fieldNames() {
		switch value := given[field]; {
		case kindOf(value) == Nothing && slices.Contains(s.Optional, field):
		case value == nil:
			return missingField(path, field)
		case kindOf(value) == Nothing && slices.Contains(s.pointers, field):
		default:
			if err := s.Fields[field].checkComplete(join(path, field), value); err != nil {
				return err
			}
		}
	}
	return nil
}

func missingField(path, field string) error {
	return fmt.Errorf("it lacks the field %q", join(path, field))
}
