package shape

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// structField is a field that encoding/json stores.
type structField struct {
	name     string // in JSON
	goName   string
	index    []int // through embedded structs
	typ      reflect.Type
	tagged   bool // the name comes from its json tag
	quoted   bool
	optional bool   // it has omitempty or omitzero
	saga     string // its saga tag
}

// fieldTag is a saga tag, with the JSON name of the field that has it. A field that is not stored has no name.
type fieldTag struct{ field, text string }

// embedding is a struct whose fields are promoted, and the way to it.
type embedding struct {
	typ   reflect.Type
	index []int
}

// structFields returns the fields that encoding/json stores, and the saga tags of the struct and of those that it embeds.
// It goes through the embedded structs level by level, because the shallowest field of a name hides the deeper ones.
func structFields(t reflect.Type) (stored []structField, tags []fieldTag) {
	decided := map[string]bool{}
	expanded := map[reflect.Type]bool{}
	for level := []embedding{{typ: t}}; len(level) > 0; {
		var found levelFields
		for _, e := range level {
			found.add(e)
			expanded[e.typ] = true
		}
		for _, f := range found.candidates {
			if !decided[f.name] && found.wins(f) {
				stored = append(stored, f)
				tags = append(tags, fieldTag{f.name, f.saga})
			}
		}
		for _, f := range found.candidates {
			decided[f.name] = true
		}
		tags = append(tags, found.unstoredTags...)
		level = slices.DeleteFunc(found.embedded, func(e embedding) bool { return expanded[e.typ] })
	}
	return stored, tags
}

// levelFields is what the structs at one depth of embedding hold.
type levelFields struct {
	candidates   []structField
	embedded     []embedding
	unstoredTags []fieldTag
}

func (l *levelFields) add(owner embedding) {
	for f := range owner.typ.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		if !IsJSONName(name) {
			name = ""
		}
		index := append(slices.Clip(owner.index), f.Index[0])
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct
		isSkipped := tag == "-" || !f.IsExported() && !embedsStruct
		isPromoted := embedsStruct && name == ""
		if isSkipped || isPromoted {
			l.unstoredTags = append(l.unstoredTags, fieldTag{text: f.Tag.Get("saga")})
			if !isSkipped {
				l.embedded = append(l.embedded, embedding{inner, index})
			}
			continue
		}
		field := structField{name: cmp.Or(name, f.Name), goName: f.Name, index: index, typ: f.Type, tagged: name != "", saga: f.Tag.Get("saga")}
		hasOption := func(option string) bool { return slices.Contains(strings.Split(options, ","), option) }
		field.quoted = hasOption("string") && isScalar(inner.Kind())
		field.optional = hasOption("omitempty") || hasOption("omitzero")
		l.candidates = append(l.candidates, field)
	}
}

// wins reports whether f is stored, of all the fields with its name at its depth. It must be alone, or alone in being
// tagged.
func (l *levelFields) wins(f structField) bool {
	return !slices.ContainsFunc(l.candidates, func(rival structField) bool {
		isOther := !slices.Equal(rival.index, f.index)
		return rival.name == f.name && isOther && (rival.tagged || !f.tagged)
	})
}

// IsJSONName reports whether encoding/json takes a name from a tag. It silently uses the Go name in place of any other.
func IsJSONName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, isBarredFromNames)
}

// isBarredFromNames reports whether a character makes encoding/json ignore the name in a tag.
func isBarredFromNames(r rune) bool {
	if r > unicode.MaxASCII {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	return !unicode.IsPrint(r) || strings.ContainsRune("\"'`\\", r)
}

func isScalar(k reflect.Kind) bool {
	return k == reflect.String || k >= reflect.Bool && k <= reflect.Float64
}
