package linked

import (
	"encoding"
	"encoding/json"
	"reflect"
)

var jsonInterfaces = []reflect.Type{
	reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](),
	reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
}

// CanCodeJSON reports whether the program has the code of every method that encoding/json may call on a type from [Named].
func CanCodeJSON(t reflect.Type) bool { return canCodeJSON(t, map[reflect.Type]bool{}) }

func canCodeJSON(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return true
	}
	seen[t] = true
	for _, iface := range jsonInterfaces {
		if pointer := reflect.PointerTo(t); pointer.Implements(iface) && !Callable(pointer, iface) {
			return false
		}
	}
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if (f.IsExported() || f.Anonymous) && !canCodeJSON(f.Type, seen) {
				return false
			}
		}
	case reflect.Map:
		return canCodeJSON(t.Key(), seen) && canCodeJSON(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return canCodeJSON(t.Elem(), seen)
	}
	return true
}
