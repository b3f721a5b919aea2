package shape

import (
	"cmp"
	"slices"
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
	hasTwin := slices.ContainsFunc(s.goFields, func(other structField) bool {
		return other.name != f.name && strings.EqualFold(other.name, f.name)
	})
	if spellAlike(f.name, f.goName) && !hasTwin {
		return
	}
	if s.GoNames == nil {
		s.GoNames = map[string]string{}
	}
	s.GoNames[f.name] = f.goName
}

// goNameOf returns the Go name that goes with a JSON name, in some spelling.
func goNameOf(key string, goNames map[string]string) string {
	return cmp.Or(goNames[key], key)
}

// areTwins reports whether the writer had two fields with these names, which differ only in case.
func (n *Note) areTwins(key, field string) bool {
	return n != nil && key != field && strings.EqualFold(key, field) && n.GoNames[key] != "" && n.GoNames[field] != ""
}

// presentNameOfWriter returns the JSON name that the field which wrote a key has now, if another field has taken the key.
func (s *Shape) presentNameOfWriter(key string, note *Note) string {
	var written map[string]string
	if note != nil {
		written = note.GoNames
	}
	writer, reader := goNameOf(key, written), goNameOf(key, s.GoNames)
	if _, isField := s.Fields[key]; !isField || note.form() == Any || spellAlike(writer, reader) {
		return ""
	}
	for _, name := range s.fieldNames() {
		if spellAlike(goNameOf(name, s.GoNames), writer) {
			return name
		}
	}
	return ""
}
