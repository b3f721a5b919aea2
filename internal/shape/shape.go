// Package shape describes the JSON form of Go types, and decides whether a value that one version of a program has
// written fits the type that another version reads it into. encoding/json cannot say: it drops a key that it does not
// know, and leaves the field that should have had the value at zero.
//
// The package knows nothing of histories, workflows or stores.
package shape

import (
	"crypto/sha256"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/protobuf"
)

// Kind is the sort of JSON that a type reads. The values are stored in published definitions.
type Kind string

// The kinds.
const (
	Object  Kind = "object" // a struct
	Map     Kind = "map"
	Array   Kind = "array"
	String  Kind = "string"
	Number  Kind = "number"
	Integer Kind = "integer"
	Boolean Kind = "boolean"
	Bytes   Kind = "bytes"   // a []byte, in base64
	Time    Kind = "time"    // a time.Time
	Quoted  Kind = "quoted"  // a field with the option ",string"
	Custom  Kind = "custom"  // a type with UnmarshalJSON
	Any     Kind = "any"     // a type that keeps whatever it is given
	Nothing Kind = "nothing" // the absence of an input or a result
)

// Shape is the JSON form of a Go type. A pointer has the shape of what it points to, and the shape of a recursive type
// contains itself. The nil Shape takes anything.
type Shape struct {
	traits
	Fields map[string]*Shape // of a struct, by JSON name
	Elem   *Shape            // of a map, a slice or an array

	// pointers lists the fields that are pointers, in a shape that was read from what MarshalWithPointers wrote.
	pointers []string

	// The rest is known only in a process that has the type.
	goType      reflect.Type
	goFields    []structField
	isPlain     bool // DecodePlain can read it
	fingerprint func() string
	message     *message
}

// traits are the parts of a shape that do not refer to other shapes.
type traits struct {
	Kind Kind `json:"kind,omitempty"`

	Bits     int  `json:"bits,omitempty"` // of a number, an integer in quotes or a map's integer keys; zero if it is not known
	Unsigned bool `json:"unsigned,omitempty"`
	Length   *int `json:"length,omitempty"` // of a Go array
	// IntegerKeys says that a map's keys are numbers, which have only one spelling.
	IntegerKeys bool `json:"integer_keys,omitempty"`
	// Optional lists the fields that are left out when they are zero.
	Optional []string `json:"optional,omitempty"`

	// GoNames maps a field's JSON name to its Go name, where the one is not just another spelling of the other, or
	// where two JSON names differ only in case.
	GoNames map[string]string `json:"go_names,omitempty"`
	// Was maps each former name of a field to its present one, and Dropped lists the fields that were given up.
	Was     map[string]string `json:"was,omitempty"`
	Dropped []string          `json:"dropped,omitempty"`
	// Mistake says what is wrong with the struct's saga tags.
	Mistake string `json:"mistake,omitempty"`

	// Marshals says that the type has MarshalJSON or MarshalText.
	Marshals bool `json:"marshals,omitempty"`
	// Zero is the JSON of the type's zero value, for the types whose JSON does not show whether a value is zero.
	Zero json.RawMessage `json:"zero,omitempty"`

	// Proto is the schema of a registered protobuf message that is a whole value.
	Proto *protobuf.Schema `json:"proto,omitempty"`
}

// FingerprintLength is the length of every fingerprint.
const FingerprintLength = 6

// Digest returns a short name for data. Two edits of one type have the same name once in 69 billion times.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:])[:FingerprintLength]
}

// Fingerprint names the shape. Types with the same fingerprint read each other's values whole.
func (s *Shape) Fingerprint() string {
	if s != nil && s.fingerprint != nil {
		return s.fingerprint()
	}
	return s.digest()
}

func (s *Shape) digest() string {
	data, _ := json.Marshal(s) // cannot fail: Zero came from the encoder, and the rest is plain data
	return Digest(data)
}

var shapes sync.Map // reflect.Type → *Shape

// Of returns the shape of a type. The nil type has the kind Nothing.
func Of(t reflect.Type) *Shape {
	if s := ofMessage(t); s != nil {
		return s
	}
	if known, ok := shapes.Load(t); ok {
		return known.(*Shape)
	}
	s := builder{}.shapeOf(t)
	s.fingerprint = sync.OnceValue(s.digest)
	shapes.Store(t, s)
	return s
}

// builder holds the shapes that one call of Of has begun, so that a recursive type leads back to its own.
type builder map[reflect.Type]*Shape

func (b builder) shapeOf(t reflect.Type) *Shape {
	if t == nil {
		return &Shape{traits: traits{Kind: Nothing}}
	}
	if t = pointee(t); b[t] != nil {
		return b[t]
	}
	s := &Shape{goType: t}
	b[t] = s
	switch {
	case t == reflect.TypeFor[time.Time]():
		s.Kind = Time
	case t == reflect.TypeFor[json.RawMessage]():
		s.Kind = Any
	case t == reflect.TypeFor[json.Number]():
		s.Kind = Number
	case t.Size() == 0 && has[json.Unmarshaler](t):
		s.Kind = Nothing
	default:
		b.describeStructure(s, t)
		describeMethods(s, t)
	}
	s.isPlain = readsPlainly(s, t)
	return s
}

// pointee returns what t points to, through any number of pointers.
func pointee(t reflect.Type) reflect.Type {
	const most = 100 // a pointer type may point to itself
	for i := 0; i < most && t.Kind() == reflect.Pointer; i++ {
		t = t.Elem()
	}
	return t
}

func (b builder) describeStructure(s *Shape, t reflect.Type) {
	switch t.Kind() {
	case reflect.Struct:
		s.Kind = Object
		b.describeFields(s, t)
	case reflect.Map:
		s.Kind, s.Elem = Map, b.shapeOf(t.Elem())
		s.IntegerKeys = t.Key().Kind() != reflect.String && !has[encoding.TextUnmarshaler](t.Key())
		if s.IntegerKeys {
			key := b.shapeOf(t.Key())
			s.Bits, s.Unsigned = key.Bits, key.Unsigned
		}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 && !marshals(t.Elem()) {
			s.Kind = Bytes
		} else {
			s.Kind, s.Elem = Array, b.shapeOf(t.Elem())
		}
	case reflect.Array:
		s.Kind, s.Elem, s.Length, s.Zero = Array, b.shapeOf(t.Elem()), new(t.Len()), zeroOf(t)
	case reflect.String:
		s.Kind = String
	case reflect.Bool:
		s.Kind = Boolean
	case reflect.Float32, reflect.Float64:
		s.Kind, s.Bits = Number, t.Bits()
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		s.Kind, s.Bits = Integer, t.Bits()
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		s.Kind, s.Bits, s.Unsigned = Integer, t.Bits(), true
	default:
		s.Kind = Any
	}
}

func (b builder) describeFields(s *Shape, t reflect.Type) {
	var tags []fieldTag
	s.goFields, tags = structFields(t)
	s.Fields = make(map[string]*Shape, len(s.goFields))
	for _, f := range s.goFields {
		field := b.shapeOf(f.typ)
		if f.quoted && !field.Marshals {
			zero, _ := json.Marshal(string(zeroOf(field.goType))) // a string always encodes
			quoted := traits{Kind: Quoted, Zero: zero}
			if field.Kind == Integer {
				quoted.Bits, quoted.Unsigned = field.Bits, field.Unsigned
			}
			field = &Shape{traits: quoted}
		}
		s.Fields[f.name] = field
		s.noteGoName(f)
		if f.optional {
			s.Optional = append(s.Optional, f.name)
		}
	}
	slices.Sort(s.Optional)
	if err := s.declare(tags); err != nil {
		s.Mistake = err.Error()
	}
}

// describeMethods adds what the type's own methods change. A type that decodes itself keeps its fields, since it
// usually hands them to encoding/json in the end.
func describeMethods(s *Shape, t reflect.Type) {
	if s.Marshals = marshals(t); s.Marshals {
		s.Zero = zeroOf(t)
	}
	switch {
	case has[json.Unmarshaler](t):
		s.Kind = Custom
	case has[encoding.TextUnmarshaler](t):
		s.Kind, s.Fields, s.Elem, s.goFields = String, nil, nil, nil
	}
}

// has reports whether t or its pointer has the methods of the interface I.
func has[I any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[I]()) }

func marshals(t reflect.Type) bool { return has[json.Marshaler](t) || has[encoding.TextMarshaler](t) }

// zeroOf returns nil for a type whose zero value cannot be encoded.
func zeroOf(t reflect.Type) json.RawMessage { return encodeQuietly(reflect.New(t).Interface()) }

// encodeQuietly returns nil if v's marshaler fails or panics, as it may on a value that the program never makes.
func encodeQuietly(v any) (data json.RawMessage) {
	defer func() { _ = recover() }()
	data, _ = json.Marshal(v)
	return data
}
