package payload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/sagagen/saga/internal/protobuf"
	"github.com/sagagen/saga/internal/shape"
)

// encodeMessage is encode for a registered protobuf message, which has the shape s.
func encodeMessage(name string, v any, s *shape.Shape) (Value, error) {
	data, err := s.Message().Marshal(reflect.ValueOf(v))
	if err != nil {
		if plain, ok := encodeAsStruct(name, v); ok {
			return plain, nil
		}
		return Value{}, err
	}
	written := stamp{fingerprint: s.Fingerprint(), name: name}
	if data == nil {
		return Value{JSON: json.RawMessage("null"), Stamp: written.String()}, nil
	}
	written.note = s.NoteOnMessage(data)
	return Value{JSON: data, Stamp: written.String()}, nil
}

// encodeAsStruct writes a message with encoding/json, unless that would lose some of it. It is for the values that
// protojson refuses and format 1 stored, such as an Any of a type that the program does not link.
func encodeAsStruct(name string, v any) (_ Value, ok bool) {
	if protobuf.HiddenIn(v) != (protobuf.Hidden{}) {
		return Value{}, false
	}
	t := reflect.TypeOf(v)
	plain, err := encodePlain(name, v, shape.Nested(t))
	return plain, err == nil && Readable(plain, t) == nil
}

// checkUnregistered refuses a message that no generated file has registered, if encoding/json would silently empty it.
func checkUnregistered(v any) error {
	if _, isMessage := v.(interface{ ProtoMessage() }); isMessage && protobuf.HiddenIn(v).Opaque {
		return fmt.Errorf("%T uses protobuf's opaque API, and no generated file in this program registers it; "+
			"link a package that has it as a parameter, a result or an event, and run sagagen there", v)
	}
	return nil
}

// decodeMessage is decode for a registered protobuf message, which has the shape s.
func (r reader) decodeMessage(data json.RawMessage, stampText string, s *shape.Shape, ptr any, warn func(error)) error {
	isNil := string(data) == "null"
	if !isNil && fingerprintOf(stampText) == s.Fingerprint() && s.TrustsFingerprint() {
		return r.unmarshalMessage(data, s, ptr)
	}
	written, err := parseStamp(stampText)
	if err != nil {
		return err
	}
	fitted, forProtoJSON, misfit := s.FitMessage(r.name, data, written.note, r.strictness)
	switch {
	case misfit == nil && forProtoJSON:
		return r.unmarshalMessage(fitted, s, ptr)
	case misfit == nil:
		return json.Unmarshal(fitted, ptr)
	case stampText != "" || s.HidesFields():
		return misfit
	}
	return decodeUnstamped(fitted, misfit, ptr, warn)
}

func (r reader) unmarshalMessage(data json.RawMessage, s *shape.Shape, ptr any) error {
	if err := s.Message().Unmarshal(data, ptr); err != nil {
		return fmt.Errorf("protojson cannot read it as %s: %w", s.Proto.Root, err)
	}
	return nil
}

// invalidMessageText returns the path of text that is not UTF-8 in v, if that is a registered message with the encoding
// data. Otherwise it returns "".
func invalidMessageText(v any, data json.RawMessage) (path string) {
	if !bytes.Contains(data, []byte("\uFFFD")) {
		return ""
	}
	if message := shape.Of(reflect.TypeOf(v)).Message(); message != nil {
		return message.InvalidText(reflect.ValueOf(v))
	}
	return ""
}
