package history

import (
	"encoding"
	"encoding/json"
	"iter"
	"reflect"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/sagagen/saga/internal/shape"
)

var (
	errorType = reflect.TypeFor[error]()
	timeType  = reflect.TypeFor[time.Time]()
)

// A field is a part of an error that a link may keep.
type field struct {
	name   string   // its key in the link
	former []string // the keys that it had before it was renamed
	value  reflect.Value
	// entered marks an embedded pointer, whose own fields are visited next.
	entered bool
}

// exportedFields yields a struct's exported fields, promoted ones included, except those tagged `json:"-"`.
func exportedFields(v reflect.Value) iter.Seq[field] {
	return func(yield func(field) bool) {
		for _, f := range reflect.VisibleFields(v.Type()) {
			if !f.IsExported() || f.Tag.Get("json") == "-" || !promotedFromHidden(v.Type(), f) {
				continue
			}
			value, err := v.FieldByIndexErr(f.Index)
			if err == nil && value.CanInterface() && !yield(field{name: f.Name, former: formerNames("", f), value: value}) {
				return
			}
		}
	}
}

// promotedFromHidden is false for a field that is stored anyway, as part of an exported embedded one.
func promotedFromHidden(t reflect.Type, f reflect.StructField) bool {
	for depth := 1; depth < len(f.Index); depth++ {
		if t.FieldByIndex(f.Index[:depth]).IsExported() {
			return false
		}
	}
	return true
}

// maxDepth bounds every walk into an error's fields, which ends a cycle.
const maxDepth = 4

// hiddenFields calls visit with the fields of an addressable struct that [exportedFields] leaves out because they are
// unexported, by paths such as "detail.code". It enters structs and embedded pointers, a pointer after it has visited it.
func hiddenFields(v reflect.Value, visit func(field)) { walkHidden(v, "", false, visit) }

func walkHidden(v reflect.Value, prefix string, insideHidden bool, visit func(field)) {
	if strings.Count(prefix, ".") > maxDepth {
		return
	}
	for i := range v.NumField() {
		f := v.Type().Field(i)
		if f.Name == "_" || f.Tag.Get("json") == "-" || isLock(f.Type) {
			continue
		}
		if f.IsExported() && !f.Anonymous && !insideHidden {
			continue
		}
		value := expose(v.Field(i))
		here := field{name: prefix + f.Name, former: formerNames(prefix, f), value: value}
		if f.Anonymous && f.Type.Kind() == reflect.Pointer && isPlainStruct(f.Type.Elem()) {
			here.entered = true
			visit(here)
			value = value.Elem()
		}
		switch {
		case !value.IsValid():
		case isPlainStruct(value.Type()):
			walkHidden(value, here.name+".", insideHidden || !f.Anonymous, visit)
		case insideHidden || !f.IsExported():
			visit(here)
		}
	}
}

// isPlainStruct is false for a struct with a marshaler, which may be there to keep something out of the JSON.
func isPlainStruct(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return t.Kind() == reflect.Struct && !pointer.Implements(reflect.TypeFor[json.Marshaler]()) && !pointer.Implements(textMarshaler)
}

// isLock picks out state that a copy must not get: a lock that was held would never be released.
func isLock(t reflect.Type) bool {
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]()
}

var textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()

// expose lets an addressable field be read and set although it is unexported.
func expose(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
}

// addressable returns v, or a copy of it, such that [expose] works on its fields.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// formerNames returns the keys that a field's `saga:"was=…"` gives it. A malformed tag gives none.
func formerNames(prefix string, f reflect.StructField) (keys []string) {
	declared, _ := shape.ParseTag(f.Tag.Get("saga"))
	for _, name := range declared.Was {
		keys = append(keys, prefix+name)
	}
	return keys
}
