// Package wire is the JSON form of what an operator sees, for both the command line and the dashboard's API.
//
// Other programs depend on it, so keys may be added but never renamed, retyped or removed. Keys are snake_case. Times
// are RFC 3339 in UTC, and durations are seconds. A payload is the stored JSON, digit for digit, and is left out if
// there is none or its codec is missing. Whatever else is empty is left out too, except the list that an answer is about.
//
// An id can be any bytes and a JSON string cannot, so an id that is not UTF-8 has a sibling key that ends in _base64.
//
// The package must not know about terminals or HTTP.
package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Write writes v as one line of JSON. The line is UTF-8 and safe to show: whatever is not visible is escaped.
func Write(w io.Writer, v any) error { return write(w, v, "") }

// WriteIndented is Write on as many lines as it takes, for a file that people will compare.
func WriteIndented(w io.Writer, v any) error { return write(w, v, "  ") }

func write(w io.Writer, v any, indent string) error {
	var plain bytes.Buffer
	enc := json.NewEncoder(&plain)
	enc.SetIndent("", indent)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	// Anything but ASCII is inside a string, where its escape means the same.
	line := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err := w.Write(line)
	return err
}

// Ref names an instance.
type Ref struct {
	ID       string `json:"id"`
	IDBase64 string `json:"id_base64,omitempty"`
}

// NewRef returns the Ref of an id.
func NewRef(id string) Ref { return Ref{id, exact(id)} }

// EncodeID returns an id as a _base64 key has it.
func EncodeID(id string) string { return base64.URLEncoding.EncodeToString([]byte(id)) }

// DecodeID returns the id that the value of a _base64 key stands for.
func DecodeID(encoded string) (string, error) {
	id, err := base64.URLEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("%.80q is not an id in base64, with the alphabet for URLs and padding", encoded)
	}
	return string(id), nil
}

// exact returns the value for the _base64 sibling of an id.
func exact(id string) string {
	if utf8.ValidString(id) {
		return ""
	}
	return EncodeID(id)
}
