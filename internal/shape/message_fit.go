package shape

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/protobuf"
)

// messageFitter walks a value and a message's schema side by side. It takes both of a message's forms, and returns JSON
// that protojson reads. That JSON is canonical: equal messages give the same keys and the same values.
type messageFitter struct {
	fitter
	schema *protobuf.Schema
	// isProtoJSON says that protojson wrote the value. It writes only the fields that are set, so even a zero is data.
	isProtoJSON bool
	// bytesFields are the routes at which protojson wrote bytes. With noteBytes they are collected, and otherwise checked.
	bytesFields []string
	noteBytes   bool
}

func newMessageFitter(schema *protobuf.Schema, note *Note) *messageFitter {
	f := &messageFitter{schema: schema}
	if note.form() == ProtoJSON {
		f.isProtoJSON, f.bytesFields = true, note.Bytes
	}
	return f
}

// location is a part of the value that is being fitted.
type location struct {
	path  string // for people, as in order.lines[2].sku
	route string // the stored names of the fields that lead to it, as in lines.sku
	note  *Note  // what encoding/json's writer has noted on it
}

func (l location) field(key string) location {
	return location{join(l.path, key), join(l.route, key), l.note.member(key)}
}

func (f *messageFitter) wrongKind(at location, data json.RawMessage, want string) json.RawMessage {
	f.report(at.path, fmt.Sprintf("is of type %s, want %s", kindOf(data), want), restoreType)
	return data
}

func (f *messageFitter) fitMessage(name string, at location, data json.RawMessage) json.RawMessage {
	if fitted, ok := f.fitWellKnown(name, at, data); ok {
		return fitted
	}
	if kindOf(data) != Object {
		return f.wrongKind(at, data, name)
	}
	return encodeQuietly(f.fitFields(name, at, membersOf(data)))
}

// fitFields returns the fields that are set, under their present names.
func (f *messageFitter) fitFields(name string, at location, members map[string]json.RawMessage) map[string]json.RawMessage {
	m := f.schema.Messages[name]
	fitted := make(map[string]json.RawMessage, len(members))
	takenBy := map[string]string{} // the key that has filled each field and each oneof
	var unread []string
	for _, key := range sortedKeys(members) {
		fieldName := f.fieldFor(m, key)
		field := m.Fields[fieldName]
		switch {
		case fieldName == "" && m.Extensible && strings.HasPrefix(key, "["):
			fitted[key] = members[key] // protojson refuses an extension that the program does not link
		case fieldName == "" && slices.ContainsFunc(m.Reserved, f.matches(key)):
		case fieldName == "":
			unread = append(unread, key)
		case kindOf(members[key]) == Nothing && !holdsNull(field):
		default:
			if rival := rivalOf(m, fieldName); rival != "" {
				f.report(join(at.path, key), fmt.Sprintf("could be the field %s or the field %s, which has that json_name", fieldName, rival),
					"rename "+fieldName+", since a name cannot have two meanings")
			}
			slot := cmp.Or(field.Oneof, fieldName)
			if earlier, isTaken := takenBy[slot]; isTaken {
				f.report(at.path, fmt.Sprintf("has both %s and %s, and %s holds only one", earlier, key, slot), "make them separate fields again")
			}
			takenBy[slot] = key
			if value := f.fitField(field, at.field(key), members[key]); field.Presence || !isDefault(field, value) {
				fitted[fieldName] = value
			}
		}
	}
	for _, key := range unread {
		isZero := !f.isProtoJSON && f.strictness != Exact && at.note.member(key).IsZero(members[key])
		isUnwanted := f.strictness == Part && len(takenBy) == len(m.Fields)
		if !isZero && !isUnwanted {
			f.fail(unknownMessageField(name, m, key, join(at.path, key)))
			fitted[key] = members[key]
		}
	}
	return fitted
}

func unknownMessageField(name string, m *protobuf.Message, key, path string) *Misfit {
	return &Misfit{
		Problem: fmt.Sprintf("it has the unknown field %q", path),
		Remedy: fmt.Sprintf("in the message %s, give the field that replaces it [json_name = %q], or give it up with reserved %[2]q, "+
			"or run the newer build that has it", name, key),
		Fields: sortedKeys(m.Fields),
	}
}

// fieldFor returns the name of the field that takes a stored key, or "".
func (f *messageFitter) fieldFor(m *protobuf.Message, key string) string {
	if _, ok := m.Fields[key]; ok {
		return key
	}
	names := sortedKeys(m.Fields)
	i := slices.IndexFunc(names, func(name string) bool { return m.Fields[name].JSONName == key })
	if i < 0 && !slices.Contains(m.Reserved, key) {
		matches := f.matches(key)
		i = slices.IndexFunc(names, func(name string) bool { return matches(name) || matches(m.Fields[name].JSONName) })
	}
	if i < 0 {
		return ""
	}
	return names[i]
}

// matches returns a test for the names that stand for a key. encoding/json ignores case, and protojson does not.
func (f *messageFitter) matches(key string) func(name string) bool {
	return func(name string) bool { return name == key || !f.isProtoJSON && strings.EqualFold(name, key) }
}

// isDefault reports whether a canonical value is the one that a field has when it is not set.
func isDefault(field protobuf.Field, value json.RawMessage) bool {
	return slices.Contains([]string{"0", "false", `""`, "[]", "{}"}, string(value)) || field.Type == nullEnum && kindOf(value) == Nothing
}

func (f *messageFitter) fitField(field protobuf.Field, at location, data json.RawMessage) json.RawMessage {
	switch found := kindOf(data); {
	case field.List && found == Array:
		elements := elementsOf(data)
		for i, element := range elements {
			elements[i] = f.fitValue(field, location{fmt.Sprintf("%s[%d]", at.path, i), at.route, at.note.element()}, element)
		}
		return encodeQuietly(elements)
	case field.List:
		return f.wrongKind(at, data, string(Array))
	case field.Key != "" && found == Object:
		entries := membersOf(data)
		for _, key := range sortedKeys(entries) {
			entry := location{join(at.path, key), at.route, at.note.member(key)}
			if !isMapKey(field.Key, key) {
				f.report(entry.path, "has a key that is not of type "+field.Key, restoreType)
			}
			entries[key] = f.fitValue(field, entry, entries[key])
		}
		return encodeQuietly(entries)
	case field.Key != "":
		return f.wrongKind(at, data, string(Map))
	}
	return f.fitValue(field, at, data)
}

// fitValue fits a field that is no list or map, or an element of one that is.
func (f *messageFitter) fitValue(field protobuf.Field, at location, data json.RawMessage) json.RawMessage {
	switch {
	case field.Kind == "enum":
		return f.fitEnum(field.Type, at, data)
	case field.Type == "":
		return f.fitScalar(field.Kind, at, data)
	case kindOf(data) == Nothing && field.Type != valueMessage:
		data = json.RawMessage("{}") // to protobuf, a nil element is an empty message
	}
	return f.fitMessage(field.Type, at, data)
}

// fitEnum lets through any number, as protobuf does: the field keeps it, so nothing is lost.
func (f *messageFitter) fitEnum(name string, at location, data json.RawMessage) json.RawMessage {
	if name == nullEnum && kindOf(data) == Nothing {
		return data
	}
	if kindOf(data) != String {
		return f.fitScalar("int32", at, data)
	}
	number, ok := f.schema.Enums[name][textOf(data)]
	if !ok {
		f.report(at.path, fmt.Sprintf("is %s, which the enum %s does not have", data, name),
			"restore that value, as an alias if it was renamed, or run the newer build that has it")
		return data
	}
	return encodeQuietly(number)
}
