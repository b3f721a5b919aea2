package shape

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/sagagen/saga/internal/protobuf"
)

// A protobuf message has two JSON forms. protojson writes it if it is a whole value and its type is registered, and the
// note then has the form ProtoJSON. encoding/json writes it everywhere else, and wrote it in format 1. So the shape of a
// registered message is that of its Go struct, with the schema of its .proto file beside it.

// ProtoJSON is the form of a value that protojson has written.
const ProtoJSON Kind = "protojson"

// unsetOneof is the kind of the Go field of a oneof. encoding/json reads only null into it.
const unsetOneof Kind = "oneof"

// message is what a process that has a registered message's type knows about it.
type message struct {
	*protobuf.Type
	// hidesFields says that the message has a oneof or uses the opaque API, at some depth.
	hidesFields bool
	// hasBytes says that a value may have bytes, which JSON does not tell from text.
	hasBytes bool
	// alwaysFit says that the fingerprint does not prove that a value is read as it was written.
	alwaysFit bool
}

var messageShapes sync.Map // *protobuf.Type → *Shape

// ofMessage returns nil unless t is a registered message or leads to one. These shapes have a cache of their own, so that
// it does not matter whether Of has seen a type before it was registered.
func ofMessage(t reflect.Type) *Shape {
	if t == nil {
		return nil
	}
	registered := protobuf.Lookup(pointee(t))
	if registered == nil {
		return nil
	}
	if cached, ok := messageShapes.Load(registered); ok {
		return cached.(*Shape)
	}
	b := builder{}
	plain, schema, known := b.shapeOf(t), registered.Schema(), &message{Type: registered}
	for _, part := range b {
		known.hidesFields = part.keepDecodableFields() || known.hidesFields
		part.declareFromProto(schema)
	}
	for name, m := range schema.Messages {
		known.alwaysFit = known.alwaysFit || name == anyMessage
		for fieldName, f := range m.Fields {
			known.hasBytes = known.hasBytes || f.Kind == "bytes"
			known.alwaysFit = known.alwaysFit || rivalOf(m, fieldName) != ""
		}
	}
	s := new(*plain) // a copy, since a message that contains itself is not a whole value there
	s.Proto, s.message = schema, known
	s.fingerprint = sync.OnceValue(s.digest)
	messageShapes.Store(registered, s)
	return s
}

// keepDecodableFields leaves in the shape of a part of a message only what encoding/json is sure to decode. It reports
// whether the part has fields that only protojson can fill.
func (s *Shape) keepDecodableFields() (hidesFields bool) {
	if s.Kind == Custom {
		s.Kind = kindDecodedBy(s.goType)
	}
	if s.Kind != Object {
		return false
	}
	for f := range s.goType.Fields() {
		isOneof := f.Tag.Get("protobuf_oneof") != ""
		if isOneof {
			s.Fields[f.Name] = &Shape{traits: traits{Kind: unsetOneof}}
		} else if strings.HasPrefix(f.Name, "XXX_") {
			delete(s.Fields, f.Name)
		}
		hidesFields = hidesFields || isOneof || !f.IsExported() && f.Tag.Get("protobuf") != ""
	}
	return hidesFields
}

// kindDecodedBy returns the kind that the UnmarshalJSON method of a part of a message takes, if protobuf has written it.
func kindDecodedBy(t reflect.Type) Kind {
	switch name := protobuf.FullName(t); {
	case t.Kind() == reflect.Int32:
		return Integer // a proto2 enum, which also reads names; those are checked against the schema
	case name == wellKnown+"Struct":
		return Map
	case name == wellKnown+"ListValue":
		return Array
	}
	return Custom
}

// declareFromProto gives the struct of a message what saga tags would: json_name is was=, and reserved is dropped=.
func (s *Shape) declareFromProto(schema *protobuf.Schema) {
	m := schema.Messages[protobuf.FullName(s.goType)]
	if m == nil || s.Kind != Object {
		return
	}
	s.Was, s.Dropped = map[string]string{}, slices.Clone(m.Reserved)
	for name, f := range m.Fields {
		// A name that leads to a hidden field is left for protojson, even if it is reserved too.
		s.Dropped = slices.DeleteFunc(s.Dropped, func(dropped string) bool { return dropped == f.JSONName })
		if s.Fields[name] != nil && f.JSONName != name {
			s.Was[f.JSONName] = name
		}
	}
}

// Message returns nil unless this is the shape of a registered message, in a process that has its type.
func (s *Shape) Message() *protobuf.Type {
	if s.message == nil {
		return nil
	}
	return s.message.Type
}

// HidesFields reports whether a registered message has fields that encoding/json cannot fill.
func (s *Shape) HidesFields() bool { return s.message.hidesFields }

// TrustsFingerprint reports whether a registered message reads whatever protojson wrote under its own fingerprint. One
// with a google.protobuf.Any does not, since the fingerprint says nothing of what that holds.
func (s *Shape) TrustsFingerprint() bool { return !s.message.alwaysFit }

// Nested returns the shape that a type has as a part of another value, where even a registered message is a plain struct.
func Nested(t reflect.Type) *Shape { return builder{}.shapeOf(t) }

// NoteOnMessage returns the note on what protojson has written for a registered message.
func (s *Shape) NoteOnMessage(data json.RawMessage) *Note {
	n := &Note{Form: ProtoJSON}
	if s.message.hasBytes {
		f := messageFitter{schema: s.Proto, isProtoJSON: true, noteBytes: true}
		f.fitMessage(s.Proto.Root, location{}, data)
		slices.Sort(f.bytesFields)
		n.Bytes = slices.Compact(f.bytesFields)
	}
	return n
}

// FitMessage is Fit for the shape of a registered message. It also says whether the result is for protojson to decode,
// and not for encoding/json. What encoding/json can read whole is left to it, so that it opens as it always has.
func (s *Shape) FitMessage(name string, data json.RawMessage, note *Note, strictness Strictness) (_ json.RawMessage, forProtoJSON bool, _ *Misfit) {
	if kindOf(data) == Nothing {
		if strictness == Exact && len(s.Proto.Messages[s.Proto.Root].Fields) > 0 {
			return data, false, &Misfit{Problem: cmp.Or(name, "it") + " is null, want " + s.Proto.Root, Remedy: restoreType}
		}
		return data, false, nil
	}
	forStruct := data
	if note.form() != ProtoJSON {
		plain := fitter{strictness: Exact}
		if forStruct = plain.fit(s, name, data, note); plain.misfit == nil {
			return forStruct, false, nil
		}
	}
	f := newMessageFitter(s.Proto, note)
	f.strictness = strictness
	if fitted := f.fitMessage(s.Proto.Root, location{path: name, note: note}, data); f.misfit == nil {
		return fitted, true, nil
	}
	return forStruct, false, f.misfit
}

// refuseProtoJSON returns the misfit for a reader that is not a registered message, if protojson wrote the value. Only a
// reader that keeps any JSON as it is can do without protojson.
func (s *Shape) refuseProtoJSON(name string, note *Note) *Misfit {
	keepsAll := func(s *Shape) bool { return s == nil || s.Kind == Any }
	if note.form() != ProtoJSON || keepsAll(s) || s.Kind == Nothing || s.Kind == Map && keepsAll(s.Elem) {
		return nil
	}
	return &Misfit{
		Problem: cmp.Or(name, "it") + " is a protobuf message that protojson wrote, and the type that reads it is not a registered message",
		Remedy:  "read it as that message, and run sagagen again so that the generated file registers it",
	}
}

// rivalOf returns the other field, if there is one, whose JSON name is this field's own name. protojson would give it
// this field's values.
func rivalOf(m *protobuf.Message, name string) string {
	for other, f := range m.Fields {
		if other != name && f.JSONName == name {
			return other
		}
	}
	return ""
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
