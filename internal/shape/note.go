package shape

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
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
	// GoNames are those of the struct's shape.
	GoNames map[string]string `json:"g,omitempty"`
	// Bytes lists the fields of a value in the form ProtoJSON, at any depth, whose strings stand for bytes.
	Bytes []string `json:"b,omitempty"`
	// Floats lists those long integers in a whole value's JSON that stand for float64s.
	Floats []string `json:"d,omitempty"`
	// Loose says that a whole value was not written for its reader's type, and may have more than that wants.
	Loose bool `json:"l,omitempty"`

	Fields map[string]*Note `json:"f,omitempty"`
	Elem   *Note            `json:"e,omitempty"` // for all elements together
}

// Untyped returns the note for JSON of which nothing is known.
func Untyped() *Note { return &Note{Form: Any} }

var null = json.RawMessage("null")

// with adds what other says to n, and returns the result. Either may be nil, and n may be changed.
func (n *Note) with(other *Note) *Note {
	if n == nil {
		return other
	}
	if other == nil {
		return n
	}
	n.Form = cmp.Or(other.Form, n.Form)
	if other.Zero != nil {
		n.Zero = other.Zero
	}
	if other.Own != nil {
		n.Own = other.Own
	}
	if other.GoNames != nil {
		n.GoNames = other.GoNames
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

// isAddition reports whether the writer's MarshalJSON has added a key to the fields of its struct.
func (n *Note) isAddition(key string) bool {
	if n == nil || n.Own == nil {
		return false
	}
	return !slices.ContainsFunc(n.Own, func(field string) bool { return strings.EqualFold(field, key) })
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
			if !n.isAddition(key) && !n.member(key).IsZero(value) {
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

// repeatedKey returns a key that an object has twice. encoding/json would keep only its last value.
func repeatedKey(object json.RawMessage) (key string, found bool) {
	decoder, seen := json.NewDecoder(bytes.NewReader(object)), map[string]bool{}
	_, err := decoder.Token() // the opening brace
	for err == nil && decoder.More() {
		token, _ := decoder.Token()
		if key, _ = token.(string); seen[key] {
			return key, true
		}
		seen[key] = true
		err = decoder.Decode(new(json.RawMessage))
	}
	return "", false
}
