package shape

import (
	"encoding/json"
	"slices"
)

// maxExampleParts bounds an example, which could otherwise grow exponentially with the depth of a type.
const maxExampleParts = 200

// Example returns a value that fits the shape and has all its fields, for a person who is to type one. Its strings, numbers and
// booleans are zero. It is nil if the shape says nothing about the value.
func (s *Shape) Example() json.RawMessage {
	if s == nil || s.Kind == Any || s.Kind == Nothing {
		return nil
	}
	e := exampler{room: maxExampleParts}
	return encodeQuietly(e.of(s))
}

type exampler struct {
	within []*Shape // the shapes that the present part is inside of
	room   int
}

// of returns nil where the shape takes anything, contains itself, or is too large.
func (e *exampler) of(s *Shape) any {
	if e.room--; s == nil || e.room < 0 || slices.Contains(e.within, s) {
		return nil
	}
	e.within = append(e.within, s)
	defer func() { e.within = e.within[:len(e.within)-1] }()
	switch {
	case s.Kind == Time:
		return "2030-01-31T12:00:00Z"
	case s.Zero != nil && s.Kind != Array:
		return s.Zero
	case s.Kind == String, s.Kind == Bytes:
		return ""
	case s.Kind == Integer, s.Kind == Number:
		return 0
	case s.Kind == Boolean:
		return false
	case s.Kind == Array:
		if element := e.of(s.Elem); element != nil && (s.Length == nil || *s.Length > 0) {
			return []any{element}
		}
		return []any{}
	case s.Kind == Map:
		key := "key"
		if s.IntegerKeys {
			key = "1"
		}
		return map[string]any{key: e.of(s.Elem)}
	case s.Kind == Object, len(s.Fields) > 0:
		members := map[string]any{}
		for _, name := range s.fieldNames() {
			if member := e.of(s.Fields[name]); e.room >= 0 {
				members[name] = member
			}
		}
		return members
	}
	return nil
}
