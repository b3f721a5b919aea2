package shape

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// numbers has the shape of each of protobuf's numeric types.
var numbers = map[string]traits{
	"int32":    {Kind: Integer, Bits: 32},
	"sint32":   {Kind: Integer, Bits: 32},
	"sfixed32": {Kind: Integer, Bits: 32},
	"int64":    {Kind: Integer, Bits: 64},
	"sint64":   {Kind: Integer, Bits: 64},
	"sfixed64": {Kind: Integer, Bits: 64},
	"uint32":   {Kind: Integer, Bits: 32, Unsigned: true},
	"fixed32":  {Kind: Integer, Bits: 32, Unsigned: true},
	"uint64":   {Kind: Integer, Bits: 64, Unsigned: true},
	"fixed64":  {Kind: Integer, Bits: 64, Unsigned: true},
	"float":    {Kind: Number, Bits: 32},
	"double":   {Kind: Number, Bits: 64},
}

func (f *messageFitter) fitScalar(kind string, at location, data json.RawMessage) json.RawMessage {
	found := kindOf(data)
	if found == String && !f.agreesOnBytes(kind, at, data) {
		return data
	}
	number, isNumeric := numbers[kind]
	switch {
	case kind == "bool" && found == Boolean, kind == "string" && found == String:
		return data
	case kind == "bytes" && (found == String || found == Array):
		return f.fitBytes(at, data)
	case isNumeric && (found == Number || found == String):
		return f.fitNumber(&Shape{traits: number}, at, data)
	}
	return f.wrongKind(at, data, kind)
}

// agreesOnBytes reports a misfit if a string was written as bytes and is read as something else, or the other way round.
func (f *messageFitter) agreesOnBytes(kind string, at location, data json.RawMessage) bool {
	wantsBytes := kind == "bytes"
	if f.noteBytes && wantsBytes {
		f.bytesFields = append(f.bytesFields, at.route)
	}
	if f.noteBytes || at.note.form() == Any || string(data) == `""` {
		return true
	}
	switch isBytes := at.note.form() == Bytes || slices.Contains(f.bytesFields, at.route); {
	case isBytes && !wantsBytes:
		f.report(at.path, "is of type bytes, want "+kind, restoreType)
	case !isBytes && wantsBytes:
		f.wrongKind(at, data, kind)
	default:
		return true
	}
	return false
}

// fitBytes takes what either decoder does: base64 in both alphabets, with or without padding, and a list of numbers.
func (f *messageFitter) fitBytes(at location, data json.RawMessage) json.RawMessage {
	var (
		value []byte
		err   error
	)
	if kindOf(data) == String {
		standard := strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(textOf(data), "="))
		value, err = base64.RawStdEncoding.DecodeString(standard)
	} else {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		f.report(at.path, "is not in base64", restoreType)
		return data
	}
	return encodeQuietly(value)
}

// fitNumber takes a number with or without quotes. protojson puts them around 64-bit integers, NaN and the infinities.
func (f *messageFitter) fitNumber(s *Shape, at location, data json.RawMessage) json.RawMessage {
	literal := data
	if kindOf(data) == String {
		text := textOf(data)
		if s.Kind == Number && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, text) {
			return data
		}
		if literal = json.RawMessage(text); !isNumber(text) {
			return f.wrongKind(at, data, string(s.Kind))
		}
	}
	if problem := s.scalarProblem(literal, at.note); problem != "" {
		f.report(at.path, problem, restoreType)
		return data
	}
	if s.Kind == Integer {
		return literal
	}
	value, _ := strconv.ParseFloat(string(literal), s.Bits) // scalarProblem has parsed it
	return strconv.AppendFloat(nil, value, 'g', -1, s.Bits)
}

func isNumber(text string) bool {
	return text == strings.TrimSpace(text) && kindOf([]byte(text)) == Number && json.Valid([]byte(text))
}

func isMapKey(kind, key string) bool {
	if number, ok := numbers[kind]; ok {
		return (&Shape{traits: number}).integerProblem(key) == ""
	}
	return kind == "string" || key == "true" || key == "false"
}

// textOf returns "" unless data is a string.
func textOf(data json.RawMessage) (text string) {
	_ = json.Unmarshal(data, &text)
	return text
}
