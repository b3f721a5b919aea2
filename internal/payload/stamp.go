package payload

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sagagen/saga/internal/shape"
)

// stamp says what type wrote a value. It is stored as its three parts in a row: the fingerprint, which has a fixed
// length; a parameter's name; and the note as JSON, if there is one. A list of parameters has a line for each.
type stamp struct {
	fingerprint string
	name        string
	note        *shape.Note
}

func (s stamp) String() string {
	if s.note == nil {
		return s.fingerprint + s.name
	}
	note, _ := json.Marshal(s.note) // cannot fail: its raw parts came from the encoder
	return s.fingerprint + s.name + string(note)
}

func fingerprintOf(text string) string { return text[:min(len(text), shape.FingerprintLength)] }

func nameOf(text string) string {
	name, _, _ := strings.Cut(text[len(fingerprintOf(text)):], "{")
	return name
}

// parseStamp takes no text for a stamp that knows nothing of its value.
func parseStamp(text string) (stamp, error) {
	if text == "" {
		return stamp{note: shape.Untyped()}, nil
	}
	s := stamp{fingerprint: fingerprintOf(text), name: nameOf(text)}
	if note := text[len(s.fingerprint)+len(s.name):]; note != "" {
		if err := json.Unmarshal([]byte(note), &s.note); err != nil {
			return stamp{}, fmt.Errorf("its stamp is damaged: %w", err)
		}
	}
	return s, nil
}
