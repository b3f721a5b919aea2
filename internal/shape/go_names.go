package shape

import (
	"encoding/json"
	"strings"
)

// Two fields that exchange their JSON names leave the JSON looking as it did, and each then reads the other's value. Only
// their Go names show it. Most Go names are their JSON names in another spelling, so shapes and notes list just the rest.

var separators = strings.NewReplacer("_", "", "-", "")

// spellAlike reports whether two names differ only as AmountCents and amount_cents do.
func spellAlike(a, b string) bool {
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

func (s *Shape) noteGoName(f structField) {
	if spellAlike(f.name, f.goName) {
		return
	}
	if s.GoNames == nil {
		s.GoNames = map[string]string{}
	}
	s.GoNames[f.name] = f.goName
}

// goNameOf returns the Go name that goes with a JSON name, in some spelling.
func goNameOf(key string, goNames map[string]string) string {
	if name, ok := goNames[key]; ok {
		return name
	}
	return key
}

// exchangedWith returns the JSON name that the field which wrote a key has now, if that field has exchanged names with the
// key's present reader. A field that has merely left its JSON name to a successor has exchanged nothing.
func (s *Shape) exchangedWith(key string, members map[string]json.RawMessage, note *Note) string {
	var written map[string]string
	if note != nil {
		written = note.GoNames
	}
	writer, reader := goNameOf(key, written), goNameOf(key, s.GoNames)
	if _, isField := s.Fields[key]; !isField || note.form() == Any || writer == reader || spellAlike(writer, reader) {
		return ""
	}
	for _, name := range s.fieldNames() {
		_, wasStored := members[name]
		if spellAlike(goNameOf(name, s.GoNames), writer) && (wasStored || spellAlike(goNameOf(name, written), reader)) {
			return name
		}
	}
	return ""
}
