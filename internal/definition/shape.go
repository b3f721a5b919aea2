package definition

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Shape is the JSON that a Go type takes. The nil Shape takes anything: it stands for a type that decodes itself.
type Shape struct {
	Kind   string            `json:"kind"` // object, map, array, string, number, integer or boolean
	Fields map[string]*Shape `json:"fields,omitempty"`
	Elem   *Shape            `json:"elem,omitempty"`
}

// shapeOf gives up, returning nil, on a type inside itself.
func shapeOf(t reflect.Type, open map[reflect.Type]bool) *Shape {
	if open[t] || t == reflect.TypeFor[json.Number]() || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return &Shape{Kind: "string"}
	}
	open[t] = true
	defer delete(open, t)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return shapeOf(t.Elem(), open)
	case kind == reflect.Struct:
		s := &Shape{Kind: "object", Fields: map[string]*Shape{}}
		s.addFields(t, open)
		return s
	case kind == reflect.Map:
		return &Shape{Kind: "map", Elem: shapeOf(t.Elem(), open)}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return nil // base64 or numbers
	case kind == reflect.Slice || kind == reflect.Array:
		return &Shape{Kind: "array", Elem: shapeOf(t.Elem(), open)}
	case kind == reflect.String:
		return &Shape{Kind: "string"}
	case kind == reflect.Bool:
		return &Shape{Kind: "boolean"}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return &Shape{Kind: "number"}
	case kind >= reflect.Int && kind <= reflect.Uintptr:
		return &Shape{Kind: "integer"}
	}
	return nil
}

func (s *Shape) addFields(t reflect.Type, open map[reflect.Type]bool) {
	var embedded []reflect.Type
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		holdsFields := f.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case tag == "-" || !f.IsExported() && !holdsFields:
		case holdsFields && name == "":
			embedded = append(embedded, inner)
		default:
			if name == "" {
				name = f.Name
			}
			if _, shadowed := s.Fields[name]; shadowed {
				continue
			}
			if s.Fields[name] = nil; !slices.Contains(strings.Split(options, ","), "string") {
				s.Fields[name] = shapeOf(f.Type, open)
			}
		}
	}
	for _, inner := range embedded {
		if !open[inner] {
			open[inner] = true
			s.addFields(inner, open)
			delete(open, inner)
		}
	}
}

// Check says where a payload departs from the shape. It refuses a field that the type does not have, which a decoder
// would drop in silence.
func (s *Shape) Check(payload []byte) error {
	dec := json.NewDecoder(bytes.NewReader(payload))
	dec.UseNumber()
	var v any
	if err := dec.Decode(&v); err != nil {
		return err
	}
	if v == nil && s != nil && (s.Kind != "object" || len(s.Fields) > 0) {
		return fmt.Errorf("it is null, want %s", s.Kind)
	}
	return s.check("it", v)
}

func (s *Shape) check(path string, v any) error {
	if s == nil || v == nil {
		return nil
	}
	found := "string"
	switch v := v.(type) {
	case bool:
		found = "boolean"
	case json.Number:
		if found = "number"; s.Kind == "integer" && !strings.ContainsAny(v.String(), ".eE") {
			return nil
		}
	case []any:
		if found = "array"; s.Kind == found {
			for i, elem := range v {
				if err := s.Elem.check(fmt.Sprintf("%s[%d]", path, i), elem); err != nil {
					return err
				}
			}
		}
	case map[string]any:
		if found = "object"; s.Kind == found || s.Kind == "map" {
			return s.checkFields(path, v)
		}
	}
	if found != s.Kind {
		return fmt.Errorf("%s is of type %s, want %s", path, found, s.Kind)
	}
	return nil
}

func (s *Shape) checkFields(path string, object map[string]any) error {
	names := slices.Sorted(maps.Keys(s.Fields))
	for _, key := range slices.Sorted(maps.Keys(object)) {
		shape, known := s.Fields[key]
		if s.Kind == "map" {
			shape = s.Elem
		} else if !known {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
			if i < 0 {
				return fmt.Errorf("%s has the unknown field %q; the fields are %q", path, key, names)
			}
			shape = s.Fields[names[i]]
		}
		if err := shape.check(strings.TrimPrefix(path+"."+key, "it."), object[key]); err != nil {
			return err
		}
	}
	return nil
}
