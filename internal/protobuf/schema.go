package protobuf

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// Schema describes a message and all that it refers to. It is stored in published definitions.
type Schema struct {
	Root     string                      `json:"root"`
	Messages map[string]*Message         `json:"messages"`        // by full name
	Enums    map[string]map[string]int32 `json:"enums,omitempty"` // by full name, and then by the value's name

	library *Library // nil in a process that has only read the schema
}

// Message describes one message type.
type Message struct {
	Fields     map[string]Field `json:"fields,omitempty"` // by the name in the .proto file
	Reserved   []string         `json:"reserved,omitempty"`
	Extensible bool             `json:"extensible,omitempty"`
}

// Field describes a field. Kind and Type are those of the elements of a list or a map.
type Field struct {
	JSONName string `json:"json"`
	Kind     string `json:"kind"`           // the name of a scalar type, or "enum", "message" or "group"
	Type     string `json:"type,omitempty"` // the full name of the enum or the message
	List     bool   `json:"list,omitempty"`
	Key      string `json:"key,omitempty"` // the kind of a map's keys
	Oneof    string `json:"oneof,omitempty"`
	// Presence says that the field tells a zero value from none.
	Presence bool `json:"presence,omitempty"`
}

// CanResolve reports whether this process has the message's Go type, and so can tell what an Any holds.
func (s *Schema) CanResolve() bool { return s.library != nil }

var resolved sync.Map // protoreflect.MessageType → *Schema

// Resolve returns the schema of the message that an Any names, or nil if the program does not link that message.
func (s *Schema) Resolve(url string) *Schema {
	if !s.CanResolve() {
		return nil
	}
	messageType, err := s.library.Find(url)
	if err != nil {
		return nil
	}
	known, ok := resolved.Load(messageType)
	if !ok {
		known, _ = resolved.LoadOrStore(messageType, s.library.describe(reflect.ValueOf(messageType)))
	}
	return known.(*Schema)
}

// FullName returns the name in the .proto file of a message's struct type, or "" for any other type.
func FullName(t reflect.Type) string {
	protoReflect := reflect.New(t).MethodByName("ProtoReflect")
	if !protoReflect.IsValid() {
		return ""
	}
	descriptor := call(call(protoReflect).MethodByName("Descriptor"))
	return call(descriptor.MethodByName("FullName")).String()
}

// describe returns the schema of a protoreflect.Message or a protoreflect.MessageType.
//
// The descriptors' methods return types that cannot be named here, so they are called by reflection. Each call of
// MethodByName has a constant name, since otherwise the linker would keep every exported method of every program.
func (l *Library) describe(message reflect.Value) *Schema {
	s := &Schema{Messages: map[string]*Message{}, Enums: map[string]map[string]int32{}, library: l}
	s.Root = s.addMessage(call(message.MethodByName("Descriptor")))
	return s
}

func (s *Schema) addMessage(descriptor reflect.Value) (fullName string) {
	fullName = call(descriptor.MethodByName("FullName")).String()
	if s.Messages[fullName] != nil {
		return fullName
	}
	m := &Message{Fields: map[string]Field{}, Extensible: len(listed(descriptor.MethodByName("ExtensionRanges"))) > 0}
	s.Messages[fullName] = m
	for _, name := range listed(descriptor.MethodByName("ReservedNames")) {
		m.Reserved = append(m.Reserved, name.String())
	}
	slices.Sort(m.Reserved)
	for _, field := range listed(descriptor.MethodByName("Fields")) {
		m.Fields[call(field.MethodByName("TextName")).String()] = s.describeField(field)
	}
	return fullName
}

func (s *Schema) describeField(descriptor reflect.Value) Field {
	f := Field{
		JSONName: call(descriptor.MethodByName("JSONName")).String(),
		List:     call(descriptor.MethodByName("IsList")).Bool(),
		Presence: call(descriptor.MethodByName("HasPresence")).Bool(),
	}
	if oneof := call(descriptor.MethodByName("ContainingOneof")); !oneof.IsNil() {
		f.Oneof = call(oneof.MethodByName("Name")).String()
	}
	if key := call(descriptor.MethodByName("MapKey")); !key.IsNil() {
		f.Key, descriptor = kindOf(key), call(descriptor.MethodByName("MapValue"))
	}
	f.Kind = kindOf(descriptor)
	if message := call(descriptor.MethodByName("Message")); !message.IsNil() {
		f.Type = s.addMessage(message)
	}
	if enum := call(descriptor.MethodByName("Enum")); !enum.IsNil() {
		f.Type = s.addEnum(enum)
	}
	return f
}

func (s *Schema) addEnum(descriptor reflect.Value) (fullName string) {
	numbers := map[string]int32{}
	for _, value := range listed(descriptor.MethodByName("Values")) {
		numbers[call(value.MethodByName("Name")).String()] = call(value.MethodByName("Number")).Convert(reflect.TypeFor[int32]()).Interface().(int32)
	}
	fullName = call(descriptor.MethodByName("FullName")).String()
	s.Enums[fullName] = numbers
	return fullName
}

func kindOf(field reflect.Value) string { return fmt.Sprint(call(field.MethodByName("Kind"))) }

func call(method reflect.Value, args ...reflect.Value) reflect.Value { return method.Call(args)[0] }

// listed calls a method that returns one of protoreflect's lists, and returns the list's elements.
func listed(method reflect.Value) []reflect.Value {
	list := call(method)
	elements := make([]reflect.Value, call(list.MethodByName("Len")).Int())
	for i := range elements {
		elements[i] = call(list.MethodByName("Get"), reflect.ValueOf(i))
	}
	return elements
}
