package shape

import (
	"encoding/json"
	"slices"
)

// JSONNameOf returns the JSON name of a struct's field, given its Go name, in a process that has the type. It is empty if
// there is no such field, or if the struct has a JSON form of its own.
func (s *Shape) JSONNameOf(goName string) string {
	if s == nil || s.Kind != Object || s.Marshals {
		return ""
	}
	declared, _ := s.goType.FieldByName(goName)
	for _, f := range s.goFields {
		if slices.Equal(f.index, declared.Index) {
			return f.name
		}
	}
	return ""
}

// Member returns the shape of a struct's field, and the part of a value that the field would read, which is nil if there is none.
func (s *Shape) Member(data json.RawMessage, field string) (*Shape, json.RawMessage) {
	members := membersOf(data)
	if own, found := members[field]; found {
		return s.Fields[field], own
	}
	for _, key := range sortedKeys(members) {
		if reader, _ := s.fieldFor(key); reader == field {
			return s.Fields[field], members[key]
		}
	}
	return s.Fields[field], nil
}

// ScalarText returns the string, or the integer in decimal, that a type of this shape would read from a value. No value gives
// the zero one. It reports false if only the type itself could tell.
func (s *Shape) ScalarText(data json.RawMessage) (text string, isKnown bool) {
	if s == nil || s.Marshals {
		return "", false
	}
	isAbsent := data == nil || kindOf(data) == Nothing
	switch s.Kind {
	case String:
		isKnown = isAbsent || json.Unmarshal(data, &text) == nil
		return text, isKnown
	case Integer, Quoted:
		if isAbsent {
			return "0", s.Kind == Integer
		}
		var number json.Number // it also reads a number in quotes, as protojson writes the large ones
		err := json.Unmarshal(data, &number)
		return number.String(), err == nil && integerSpelling.MatchString(number.String())
	}
	return "", false
}
