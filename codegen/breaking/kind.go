package breaking

import (
	"go/types"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

// A jsonKind is the sort of JSON that a type writes or reads, in the words of a message.
type jsonKind string

const (
	object     jsonKind = "a struct"
	dictionary jsonKind = "a map"
	list       jsonKind = "a list"
	str        jsonKind = "a string"
	base64     jsonKind = "bytes in base64"
	number     jsonKind = "a number"
	boolean    jsonKind = "a boolean"
	anything   jsonKind = "any value"
	text       jsonKind = "text"     // from MarshalText, or for UnmarshalText
	custom     jsonKind = "its JSON" // from MarshalJSON, or for UnmarshalJSON
)

func kindWritten(form jsonform.Form) jsonKind {
	switch {
	case takesAnything(form.Type):
		return anything
	case form.Encoder.Is(jsonform.MarshalJSON):
		return custom
	case form.Encoder != nil:
		return text
	}
	return structureOf(form.Type)
}

func kindRead(form jsonform.Form) jsonKind {
	switch {
	case form.Decoder.Is(jsonform.UnmarshalJSON):
		return custom
	case form.Decoder != nil:
		return text
	}
	return structureOf(form.Type)
}

// structureOf returns the kind that a type would have without its methods.
func structureOf(t types.Type) jsonKind {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return object
	case *types.Map:
		return dictionary
	case *types.Array:
		return list
	case *types.Slice:
		if jsonform.IsBytes(t) {
			return base64
		}
		return list
	case *types.Basic:
		switch {
		case u.Info()&types.IsNumeric != 0 || gotype.IsNamed(t, "encoding/json", "Number"):
			return number
		case u.Info()&types.IsString != 0:
			return str
		case u.Info()&types.IsBoolean != 0:
			return boolean
		}
	}
	return anything
}

func isTime(t types.Type) bool { return gotype.IsNamed(t, "time", "Time") }

// takesAnything reports whether a type keeps whatever JSON it is given. Functions and channels, which JSON never reads or
// writes, count too.
func takesAnything(t types.Type) bool {
	return structureOf(t) == anything || gotype.IsNamed(t, "encoding/json", "RawMessage") || gotype.IsNamed(t, "encoding/json/jsontext", "Value")
}

// A numeric is what a type of number can hold.
type numeric struct {
	digits           int // the binary digits of its whole numbers
	signed, fraction bool
}

// An int counts as 64 bits wide, as it is on the machines that run workers.
var numerics = map[types.BasicKind]numeric{
	types.Int8: {7, true, false}, types.Int16: {15, true, false}, types.Int32: {31, true, false},
	types.Int64: {63, true, false}, types.Int: {63, true, false},
	types.Uint8: {8, false, false}, types.Uint16: {16, false, false}, types.Uint32: {32, false, false},
	types.Uint64: {64, false, false}, types.Uint: {64, false, false}, types.Uintptr: {64, false, false},
	types.Float32: {24, true, true}, types.Float64: {53, true, true},
	types.String: {1 << 30, true, true}, // json.Number
}

// holds reports whether one type of number holds every value of another.
func holds(reader, writer types.Type) bool {
	r, w := numerics[reader.Underlying().(*types.Basic).Kind()], numerics[writer.Underlying().(*types.Basic).Kind()]
	return r.digits >= w.digits && (r.signed || !w.signed) && (r.fraction || !w.fraction)
}
