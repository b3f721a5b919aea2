// Package protobuf writes and reads protobuf messages with protojson, without importing the protobuf module. A user's
// generated file imports that module, and registers each of its message types here together with the module's functions.
//
// The package knows nothing of stamps, or of whether a stored value fits a message.
package protobuf

import (
	"reflect"
	"sync"
)

// Library is the functions of the protobuf module that are needed. Each any is a proto.Message, unless it says otherwise.
type Library struct {
	Marshal   func(any) ([]byte, error)
	Unmarshal func([]byte, any) error
	Clone     func(any) any
	// Find returns the protoreflect.MessageType that a google.protobuf.Any names.
	Find func(url string) (any, error)
}

// Type is a registered message type.
type Type struct {
	library *Library
	goType  reflect.Type // the struct
	schema  func() *Schema
}

var registered sync.Map // the struct's reflect.Type → *Type

// Register has the messages of a struct type stored with protojson. It may be called before the package that declares the
// message has built its descriptors, and more than once.
func Register(message reflect.Type, library *Library) {
	t := &Type{library: library, goType: message}
	t.schema = sync.OnceValue(func() *Schema {
		return library.describe(call(reflect.New(message).MethodByName("ProtoReflect")))
	})
	registered.LoadOrStore(message, t)
}

// Lookup returns nil unless the struct type is registered.
func Lookup(message reflect.Type) *Type {
	t, _ := registered.Load(message)
	found, _ := t.(*Type)
	return found
}

// Schema returns what the message's .proto file says about its JSON.
func (t *Type) Schema() *Schema { return t.schema() }
