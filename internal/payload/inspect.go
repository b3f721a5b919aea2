package payload

import "reflect"

// inspector visits the parts of a value that is being encoded, and never changes it.
type inspector struct {
	// visit is given each part with its path, and reports whether to look inside the part.
	visit    func(part reflect.Value, path *path) bool
	followed map[reflect.Value]bool
}

// path leads from a part of a value back to the whole, which has the nil path.
type path struct {
	outer *path
	field string // empty for an element
}

func (p *path) String() string {
	switch {
	case p == nil:
		return ""
	case p.field == "":
		return p.outer.String() + "[i]"
	case p.outer == nil:
		return p.field
	}
	return p.outer.String() + "." + p.field
}

func (in *inspector) inspect(v reflect.Value, at *path) {
	if !v.IsValid() || !in.visit(v, at) {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		in.inspect(v.Elem(), at)
	case reflect.Pointer:
		if in.isNew(v.Elem()) {
			in.inspect(v.Elem(), at)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			// What an unexported field points to may be shared with other goroutines, and is not encoded as a rule.
			f := v.Type().Field(i)
			isOwn := f.IsExported() || f.Anonymous || f.Type.Kind() == reflect.String
			if isOwn && f.Tag.Get("json") != "-" {
				in.inspect(v.Field(i), &path{at, f.Name})
			}
		}
	case reflect.Slice, reflect.Array:
		inner := &path{outer: at}
		for i := range v.Len() {
			in.inspect(v.Index(i), inner)
		}
	case reflect.Map:
		inner := &path{outer: at}
		for entry := v.MapRange(); entry.Next(); {
			in.inspect(entry.Key(), inner)
			in.inspect(entry.Value(), inner)
		}
	}
}

// isNew ends a cycle, which a value can have in the fields that are not encoded.
func (in *inspector) isNew(target reflect.Value) bool {
	if in.followed == nil {
		in.followed = map[reflect.Value]bool{}
	}
	isNew := !in.followed[target]
	in.followed[target] = true
	return isNew
}
