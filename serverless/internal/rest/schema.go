package rest

import (
	"errors"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/lists"
)

// maxSchemas bounds the schemas that one body is composed of.
const maxSchemas = 10_000

// schema is what a request needs to know of a body's schema: its type, and the names of its properties.
type schema struct {
	kind string
	// properties says of each whether it is read-only. required may name others.
	properties map[string]bool
	required   []string
	// parts all apply. Of each list of alternatives, at least one does.
	parts        []*schema
	alternatives [][]*schema
}

// schemaReader reads a schema and those that it is composed of.
type schemaReader struct {
	doc   *document
	count int
	// within are the references that are being followed. A base schema often lists those that extend it.
	within []link
}

func (r *schemaReader) read(value any) (*schema, error) {
	if r.count++; r.count > maxSchemas {
		return nil, errors.New("the schema of its body has too many parts")
	}
	if ref, ok := field(value, "$ref").(link); ok {
		if slices.Contains(r.within, ref) {
			return &schema{}, nil
		}
		r.within = append(r.within, ref)
		defer func() { r.within = r.within[:len(r.within)-1] }()
	}
	if _, anything := value.(bool); anything {
		return &schema{}, nil
	}
	fields, err := r.doc.object(value, "the schema of its body")
	if err != nil {
		return nil, err
	}
	s := &schema{kind: kindOf(fields), properties: map[string]bool{}}
	for _, owner := range []any{fields, value} { // version 3.1 allows properties beside a reference
		properties, _ := field(owner, "properties").(object)
		for name, property := range properties {
			s.properties[name] = flag(field(property, "readOnly"))
		}
	}
	required, _ := fields["required"].([]any)
	s.required = lists.Map(required, text)
	if s.parts, err = r.readAll(fields, "allOf"); err != nil {
		return nil, err
	}
	for _, part := range s.parts {
		if s.kind == "" {
			s.kind = part.kind
		}
	}
	for _, key := range []string{"oneOf", "anyOf"} {
		alternatives, err := r.readAll(fields, key)
		if err != nil {
			return nil, err
		}
		s.alternatives = append(s.alternatives, alternatives)
	}
	return s, nil
}

func (r *schemaReader) readAll(fields object, key string) ([]*schema, error) {
	values, err := list(fields[key], key)
	schemas := make([]*schema, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		schemas[i], err = r.read(values[i])
	}
	return schemas, err
}

// kind returns the type of a schema, or nothing if that is not plain from the document.
func (d *document) kind(value any) (string, error) {
	fields, err := d.object(value, "a schema")
	return kindOf(fields), unlessFetch(err)
}

func kindOf(schema object) string {
	several, _ := schema["type"].([]any)
	if kinds := lists.Filter(lists.Map(several, text), func(k string) bool { return k != "null" && k != "" }); len(kinds) == 1 {
		return kinds[0]
	}
	return text(schema["type"])
}

// takes reports whether the argument of a parameter belongs in the body too. others are the arguments that only the body
// can take, and they choose among alternatives: those count that name the most of them.
func (s *schema) takes(name string, others object) bool {
	if _, own := s.properties[name]; own {
		return true
	}
	found, readOnly := s.find(name, others)
	return found && !readOnly
}

func (s *schema) find(name string, others object) (found, readOnly bool) {
	readOnly, found = s.properties[name]
	found = found || slices.Contains(s.required, name)
	for _, part := range slices.Concat(s.parts, lists.FlatMap(s.alternatives, func(all []*schema) []*schema { return fittest(all, others) })) {
		inPart, readOnlyInPart := part.find(name, others)
		found, readOnly = found || inPart, readOnly || readOnlyInPart
	}
	return found, readOnly
}

func fittest(alternatives []*schema, arguments object) (best []*schema) {
	most := 0
	for _, s := range alternatives {
		named := s.names()
		switch n := lists.Count(slices.Collect(maps.Keys(arguments)), func(name string) bool { return named[name] }); {
		case n > most:
			best, most = []*schema{s}, n
		case n == most:
			best = append(best, s)
		}
	}
	return best
}

// names returns the properties that a schema or any of its parts and alternatives has.
func (s *schema) names() map[string]bool {
	names := map[string]bool{}
	for name := range s.properties {
		names[name] = true
	}
	for _, part := range slices.Concat(s.parts, slices.Concat(s.alternatives...)) {
		maps.Copy(names, part.names())
	}
	return names
}
