package history

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/sagagen/saga/internal/payload"
)

// An extent says how much of a link goes into a value that is rebuilt from it.
type extent int

const (
	exportedOnly extent = iota
	withHidden
)

// rebuild makes a value of type t from the link. It also reports whether t has a place for all that the link holds, which
// it may not if the code has changed since. A field that no longer decodes stays zero.
func (e *Error) rebuild(t reflect.Type, extent extent) (v reflect.Value, fits bool) {
	if t.Kind() == reflect.Pointer {
		v, fits = e.rebuild(t.Elem(), extent)
		return v.Addr().Convert(t), fits
	}
	v = reflect.New(t).Elem()
	if t.Kind() != reflect.Struct {
		return v, e.decode("", e.Value, v) && len(e.Fields)+len(e.Hidden) == 0
	}
	r := rebuilder{link: e, placed: map[string]bool{}}
	if extent == withHidden {
		hiddenFields(v, r.setHidden) // first, since it allocates the embedded pointers that exported fields come through
	}
	for f := range exportedFields(v) {
		r.setExported(f)
	}
	return v, r.placedAll()
}

// decode sets v from the link's value that has the key, and reports whether all of it fitted. If not, v gets the parts
// that do: the only alternative for errors.As would be to say that the type does not match.
func (e *Error) decode(key string, data json.RawMessage, v reflect.Value) bool {
	stamp, target := e.Stamps[key], v.Addr().Interface()
	err := payload.Decode(payload.Value{JSON: data, Stamp: stamp}, target, nil)
	if err != nil && stamp != "" {
		_ = payload.Decode(payload.Value{JSON: data}, target, nil)
	}
	return err == nil
}

// A rebuilder fills a struct from a link, and notes which of the link's keys have found their fields.
type rebuilder struct {
	link   *Error
	placed map[string]bool
}

func (r rebuilder) setExported(f field) {
	key := r.keyOf(f, r.link.Fields)
	if !r.setError(key, f.value) {
		r.placed[key] = r.link.decode(key, r.link.Fields[key], f.value)
	}
}

func (r rebuilder) setHidden(f field) {
	key := r.keyOf(f, r.link.Hidden)
	if data, stored := r.link.Hidden[key]; stored {
		r.placed[key] = decodeHidden(data, f.value)
	} else {
		r.setError(key, f.value)
	}
}

// setError reports whether the link has an error under the key, and puts it in v if v can hold a link.
func (r rebuilder) setError(key string, v reflect.Value) bool {
	inner := r.link.inner(key)
	if inner != nil && v.Type() == errorType {
		v.Set(reflect.ValueOf(inner))
		r.placed[key] = true
	}
	return inner != nil
}

// keyOf returns the field's name, or the former one under which the link has it.
func (r rebuilder) keyOf(f field, values map[string]json.RawMessage) string {
	for _, key := range slices.Concat([]string{f.name}, f.former) {
		if values[key] != nil || r.link.inner(key) != nil {
			return key
		}
	}
	return f.name
}

func (r rebuilder) placedAll() bool {
	for _, values := range []map[string]json.RawMessage{r.link.Fields, r.link.Hidden} {
		for key, data := range values {
			if !r.placed[key] && !slices.Contains([]string{"null", "false", "0", `""`}, string(data)) {
				return false
			}
		}
	}
	return r.link.Value == nil && allPlaced(r.link.Wrapped, r.placed) && allPlaced(r.link.Held, r.placed)
}

func allPlaced[V any](stored map[string]V, placed map[string]bool) bool {
	for key := range stored {
		if !placed[key] {
			return false
		}
	}
	return true
}

// inner returns the error that the field with the given key held, or nil.
func (e *Error) inner(key string) *Error {
	if i, ok := e.Wrapped[key]; ok && i >= 0 && i < len(e.Causes) {
		return e.Causes[i]
	}
	return e.Held[key]
}
