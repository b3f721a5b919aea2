package history

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// withheld stands for an unexported string that was not stored. Unlike "", it is equal to nothing that an Is method
// would compare the field with.
const withheld = "(not stored)"

var plainErrorType = reflect.TypeOf(errors.New(""))

// hiddenState stores what an Is method may need of an error's unexported fields: booleans, numbers, times, and the
// errors that it wraps. A text may be a secret, so it is stored only if the message shows it anyway.
func (c *capture) hiddenState(e *Error, v reflect.Value, causes []error) {
	if v.Kind() != reflect.Struct {
		return
	}
	hiddenFields(addressable(v), func(f field) {
		if f.value.Type() == errorType {
			c.hiddenError(e, f, causes)
		} else if value := storable(f, e.Message); value != nil {
			if data := c.value(value).JSON; data != nil {
				put(&e.Hidden, f.name, data)
			}
		}
	})
}

func (c *capture) hiddenError(e *Error, f field, causes []error) {
	held, ok := reflect.TypeAssert[error](f.value)
	if !ok {
		return
	}
	if i := indexOf(causes, f.value.Elem()); i >= 0 {
		put(&e.Wrapped, f.name, i)
		return
	}
	isOnlyText := reflect.TypeOf(held) == plainErrorType
	if isOnlyText && strings.Contains(e.Message, held.Error()) && c.links > 0 {
		put(&e.Held, f.name, c.link(held))
	}
}

// storable returns what is stored of an unexported field, or nil. It goes by the field's kind, and ignores any marshaler.
func storable(f field, message string) any {
	switch v := f.value; {
	case v.Kind() == reflect.Uintptr:
		return nil // an address means nothing in another process
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.String && strings.Contains(message, v.String()):
		return v.String()
	case v.Kind() == reflect.String:
		return withheld
	case v.Type() == timeType:
		return v.Interface()
	case f.entered && !v.IsNil():
		return struct{}{} // only that it is not nil; its fields follow
	}
	return nil
}

// decodeHidden is the reverse of [storable]. It reports whether the value suits the field.
func decodeHidden(data json.RawMessage, v reflect.Value) bool {
	switch {
	case v.Kind() == reflect.Bool:
		return decodeAs[bool](data, v)
	case v.CanInt():
		return decodeAs[int64](data, v)
	case v.CanUint():
		return decodeAs[uint64](data, v)
	case v.CanFloat():
		return decodeAs[float64](data, v)
	case v.Kind() == reflect.String:
		return decodeAs[string](data, v)
	case v.Type() == timeType:
		return payload.Decode(payload.Value{JSON: data, Stamp: shape.Of(timeType).Fingerprint()}, v.Addr().Interface(), nil) == nil
	case v.Kind() == reflect.Pointer && string(data) == "{}":
		v.Set(reflect.New(v.Type().Elem()))
		return true
	}
	return false
}

// decodeAs reads a T, and reports whether v's type, which is of the same kind but may be narrower, holds it exactly.
func decodeAs[T comparable](data json.RawMessage, v reflect.Value) bool {
	var value T
	if json.Unmarshal(data, &value) != nil {
		return false
	}
	v.Set(reflect.ValueOf(value).Convert(v.Type()))
	return v.Convert(reflect.TypeFor[T]()).Interface() == value
}

// sameState reports whether a rebuilt value has all the state of the original. A link counts as the error that it was
// made from. The walk ends even if the original has a cycle, because the rebuilt value has none.
func sameState(original, rebuilt reflect.Value) bool {
	if !original.IsValid() || !rebuilt.IsValid() {
		return original.IsValid() == rebuilt.IsValid()
	}
	t := original.Type()
	switch {
	case t != rebuilt.Type():
		return false
	case t == errorType:
		return original.IsNil() == rebuilt.IsNil()
	case t == timeType:
		return original.Interface().(time.Time).Equal(rebuilt.Interface().(time.Time))
	case isLock(t):
		return true
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface:
		return sameState(original.Elem(), rebuilt.Elem())
	case reflect.Struct:
		return sameFields(addressable(original), addressable(rebuilt))
	case reflect.Slice, reflect.Array, reflect.Map:
		return sameElements(original, rebuilt)
	case reflect.Func:
		return original.IsNil() && rebuilt.IsNil()
	}
	return original.Equal(rebuilt)
}

func sameFields(original, rebuilt reflect.Value) bool {
	for i := range original.NumField() {
		if !sameState(expose(original.Field(i)), expose(rebuilt.Field(i))) {
			return false
		}
	}
	return true
}

func sameElements(original, rebuilt reflect.Value) bool {
	if original.Len() != rebuilt.Len() {
		return false
	}
	for key, element := range rebuilt.Seq2() {
		var theirs reflect.Value
		if original.Kind() == reflect.Map {
			theirs = original.MapIndex(key)
		} else {
			theirs = original.Index(int(key.Int()))
		}
		if !sameState(theirs, element) {
			return false
		}
	}
	return true
}
