package shape

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// scalarProblem says why a value that is not null cannot be read exactly, where it or the shape has no parts.
func (s *Shape) scalarProblem(data json.RawMessage, note *Note) string {
	found := kindOf(data)
	switch {
	case found == Boolean && s.Kind == Boolean:
		return ""
	case found == Number && s.Kind == Integer && !strings.ContainsAny(string(data), ".eE"):
		return s.integerProblem(string(data))
	case found == Number && s.Kind == Number:
		return s.floatProblem(string(data), note)
	case found == String && s.Kind == Time:
		if new(time.Time).UnmarshalJSON(data) != nil {
			return "is not a time such as 2030-01-31T12:00:00Z"
		}
		return ""
	case found == String && (s.Kind == String || s.Kind == Bytes || s.Kind == Quoted):
		return s.stringProblem(data, note)
	case found == Array && s.Kind == Bytes: // encoding/json also reads bytes from a list of numbers
		if json.Unmarshal(data, new([]byte)) != nil {
			return "is a list of other things than bytes"
		}
		return ""
	}
	return fmt.Sprintf("is of type %s, want %s", found, s.Kind)
}

func (s *Shape) integerProblem(literal string) string {
	var err error
	name := "int"
	switch {
	case s.Bits == 0: // an outline does not say, but Go has no wider integer
		_, signed := strconv.ParseInt(literal, 10, 64)
		if _, unsigned := strconv.ParseUint(literal, 10, 64); signed != nil && unsigned != nil {
			return "is a number that 64 bits cannot hold"
		}
	case s.Unsigned:
		name = "uint"
		_, err = strconv.ParseUint(literal, 10, s.Bits)
	default:
		_, err = strconv.ParseInt(literal, 10, s.Bits)
	}
	if err != nil {
		return fmt.Sprintf("is a number that %s%d cannot hold", name, s.Bits)
	}
	return ""
}

// floatProblem objects to digits that would be lost. A fraction that someone has typed may be rounded, as it is in source
// code.
func (s *Shape) floatProblem(literal string, note *Note) string {
	if s.Bits == 0 {
		return ""
	}
	f, err := strconv.ParseFloat(literal, s.Bits)
	exact := err == nil
	if isWhole := !strings.ContainsAny(literal, ".eE"); isWhole {
		exact = exact && strconv.FormatFloat(f, 'f', -1, s.Bits) == literal
	} else if note.form() != Any {
		stored, _ := strconv.ParseFloat(literal, 64)
		read, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, s.Bits), 64)
		exact = exact && stored == read
	}
	if !exact {
		return fmt.Sprintf("is a number that float%d cannot hold exactly", s.Bits)
	}
	return ""
}

// stringProblem tells text from the other things that JSON writes as strings.
func (s *Shape) stringProblem(data json.RawMessage, note *Note) string {
	written := cmp.Or(note.form(), String)
	if written != s.Kind && written != Any && string(data) != `""` {
		return fmt.Sprintf("is of type %s, want %s", written, s.Kind)
	}
	if s.Kind == Bytes && json.Unmarshal(data, new([]byte)) != nil {
		return "is not in base64"
	}
	if text := strings.Trim(string(data), `"`); s.Kind == Quoted && s.Bits > 0 && text != "null" {
		if _, isInteger := new(big.Int).SetString(text[:min(len(text), 100)], 10); !isInteger {
			return "is not an integer in quotes"
		}
		return s.integerProblem(text)
	}
	return ""
}
