package protobuf

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

// fieldName returns the name in the .proto file of a generated struct's field, or "" for one of protobuf's own.
func fieldName(f reflect.StructField) string {
	_, rest, _ := strings.Cut(f.Tag.Get("protobuf"), ",name=")
	name, _, _ := strings.Cut(rest, ",")
	return cmp.Or(name, f.Tag.Get("protobuf_oneof"))
}

// Hidden says which parts of a message encoding/json would not bring back.
type Hidden struct {
	Opaque    bool // a field of the opaque API, which is left out
	Extension bool // also left out
	Oneof     bool // written, but it cannot be decoded
}

// HiddenIn looks at the fields that are set in a message, at any depth.
func HiddenIn(message any) Hidden {
	var h Hidden
	h.add(reflect.ValueOf(message))
	return h
}

func (h *Hidden) add(v reflect.Value) {
	if !v.IsValid() || v.Type().Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		h.add(v.Elem())
	case reflect.Slice, reflect.Map:
		if v.Type().Elem().Kind() == reflect.Pointer {
			for _, element := range v.Seq2() {
				h.add(element)
			}
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			switch {
			case f.Name == "extensionFields":
				h.Extension = h.Extension || value.Len() > 0
			case f.Name == "XXX_presence": // it alone shows that a field of the opaque API is set to zero
				h.Opaque = h.Opaque || !value.IsZero()
			case fieldName(f) == "" || value.IsZero():
			case !f.IsExported():
				h.Opaque = true
			case value.Kind() == reflect.Interface:
				h.Oneof = true
			default:
				h.add(value)
			}
		}
	}
}

// repairText puts U+FFFD in place of each byte of a message's text that is not UTF-8. It returns the path of the first
// field that it has changed, or "" if there was none.
func repairText(message any) (firstPath string) {
	var r textRepair
	r.repair(reflect.ValueOf(message), "")
	return r.firstPath
}

type textRepair struct{ firstPath string }

func (r *textRepair) repair(v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			v.SetString(string([]rune(v.String())))
			r.firstPath = cmp.Or(r.firstPath, path)
		}
	case reflect.Pointer, reflect.Interface:
		r.repair(v.Elem(), path)
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			r.repair(v.Index(i), path+"[i]")
		}
	case reflect.Map:
		r.repairMap(v, path+"[k]")
	case reflect.Struct:
		for f, value := range v.Fields() {
			// This is the field itself, in a form that can be set even if the opaque API hides it.
			value = reflect.NewAt(f.Type, value.Addr().UnsafePointer()).Elem()
			if name := fieldName(f); value.Kind() == reflect.Interface && name != "" {
				r.repair(value, path) // a oneof's name is no part of the JSON
			} else if name != "" {
				r.repair(value, strings.TrimPrefix(path+"."+name, "."))
			}
		}
	}
}

// repairMap fills a new map, since the entries of one cannot be changed in place.
func (r *textRepair) repairMap(v reflect.Value, path string) {
	repaired := reflect.MakeMapWithSize(v.Type(), v.Len())
	key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		element.SetIterValue(entry)
		r.repair(key, path)
		r.repair(element, path)
		repaired.SetMapIndex(key, element)
	}
	v.Set(repaired)
}
