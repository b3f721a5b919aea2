package protobuf

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Marshal returns the protojson of a message, which v is or points to. The result is nil for a nil pointer.
//
// Like encoding/json, it writes U+FFFD for each byte of text that is not UTF-8.
func (t *Type) Marshal(v reflect.Value) (json.RawMessage, error) {
	message := t.pointerTo(v)
	if message == nil {
		return nil, nil
	}
	data, err := t.library.Marshal(message)
	if err != nil {
		if repaired := t.library.Clone(message); repairText(repaired) != "" {
			data, err = t.library.Marshal(repaired)
		}
	}
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing from one build to the next, on purpose.
	var compact bytes.Buffer
	err = json.Compact(&compact, data)
	return compact.Bytes(), err
}

// InvalidText returns the path of a field of the message whose text is not UTF-8, or "" if there is none.
func (t *Type) InvalidText(v reflect.Value) (path string) {
	if message := t.pointerTo(v); message != nil {
		return repairText(t.library.Clone(message))
	}
	return ""
}

// pointerTo returns the message that v is or points to as a proto.Message, or nil if there is none.
func (t *Type) pointerTo(v reflect.Value) any {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if !v.IsValid() {
		return nil
	}
	if !v.CanAddr() {
		addressable := reflect.New(t.goType).Elem()
		addressable.Set(v)
		v = addressable
	}
	return v.Addr().Interface()
}

// Unmarshal reads protojson into the message that ptr leads to, and allocates any pointer on the way that is nil.
func (t *Type) Unmarshal(data json.RawMessage, ptr any) error {
	v := reflect.ValueOf(ptr)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return &json.InvalidUnmarshalError{Type: v.Type()}
	}
	for v = v.Elem(); v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	return t.library.Unmarshal(data, v.Addr().Interface())
}
