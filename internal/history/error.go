package history

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Error is an error as the history keeps it: a tree of links, each with its type's name, its message and its exported
// fields. errors.Is and errors.As see through it to the types that it was made from, with no registration.
type Error struct {
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
	// Fields holds a struct's exported fields by name. Value holds an error that is no struct.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	Value  json.RawMessage            `json:"value,omitempty"`
	// Wrapped says which fields hold errors, as indexes into Causes; Held has those that the link did not unwrap to.
	Wrapped map[string]int    `json:"wrapped,omitempty"`
	Held    map[string]*Error `json:"held,omitempty"`
	Causes  []*Error          `json:"causes,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the links that this one wrapped.
func (e *Error) Unwrap() []error {
	causes := make([]error, 0, len(e.Causes))
	for _, c := range e.Causes {
		if c != nil {
			causes = append(causes, c)
		}
	}
	return causes
}

// AsError returns e as an error that is nil if e is.
func (e *Error) AsError() error {
	if e == nil {
		return nil
	}
	return e
}

// Is reports whether target has this link's type, message and fields, or satisfies that type's own Is method.
func (e *Error) Is(target error) bool {
	other, stored := target.(*Error)
	if !stored {
		t := reflect.TypeOf(target)
		if typeName(t) != e.Type {
			return false
		}
		if e.ownIs(t, target) {
			return true
		}
		other = Capture(target)
	}
	if other == nil || other.Type != e.Type || other.Message != e.Message || !bytes.Equal(other.Value, e.Value) {
		return false
	}
	for name, value := range e.Fields {
		if theirs, ok := other.Fields[name]; ok && !bytes.Equal(theirs, value) {
			return false
		}
	}
	return true
}

func (e *Error) ownIs(t reflect.Type, target error) (is bool) {
	if _, ok := target.(interface{ Is(error) bool }); !ok {
		return false
	}
	defer func() { _ = recover() }() // the method may rely on unexported fields, which were not stored
	return e.rebuild(t).Interface().(interface{ Is(error) bool }).Is(target)
}

// As sets target to a copy of this link if target points to its type. Unexported fields are zero.
func (e *Error) As(target any) bool {
	v := reflect.ValueOf(target).Elem()
	if typeName(v.Type()) != e.Type {
		return false
	}
	v.Set(e.rebuild(v.Type()))
	return true
}

// rebuild makes a value of type t from the link. A field that no longer decodes stays zero: the type still matches.
func (e *Error) rebuild(t reflect.Type) reflect.Value {
	if t.Kind() == reflect.Pointer {
		return e.rebuild(t.Elem()).Addr().Convert(t)
	}
	v := reflect.New(t).Elem()
	if t.Kind() != reflect.Struct {
		_ = Unmarshal(e.Value, v.Addr().Interface())
		return v
	}
	for name, field := range storedFields(v) {
		inner := e.Held[name]
		if i, ok := e.Wrapped[name]; ok && i >= 0 && i < len(e.Causes) {
			inner = e.Causes[i]
		}
		switch {
		case inner == nil:
			_ = Unmarshal(e.Fields[name], field.Addr().Interface())
		case field.Type() == errorType:
			field.Set(reflect.ValueOf(inner))
		}
	}
	return v
}

var errorType = reflect.TypeFor[error]()

// storedFields yields a struct's exported fields, promoted ones included, except those tagged `json:"-"`.
func storedFields(v reflect.Value) func(func(string, reflect.Value) bool) {
	return func(yield func(string, reflect.Value) bool) {
		for _, f := range reflect.VisibleFields(v.Type()) {
			if !f.IsExported() || f.Tag.Get("json") == "-" || !promotedFromHidden(v.Type(), f) {
				continue
			}
			if field, err := v.FieldByIndexErr(f.Index); err == nil && field.CanInterface() && !yield(f.Name, field) {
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

func typeName(t reflect.Type) string {
	switch {
	case t == nil:
		return ""
	case t.Name() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Kind() == reflect.Pointer:
		return "*" + typeName(t.Elem())
	}
	return t.String()
}
