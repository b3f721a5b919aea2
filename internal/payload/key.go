package payload

import (
	"fmt"
	"reflect"
	"strconv"
)

// KeyText returns a string or an integer, of any named type, as the text by which keys are compared.
func KeyText(key any) (string, error) { return keyText(reflect.ValueOf(key)) }

// KeyField is KeyText for a field of a struct, or of the struct that a pointer points to.
func KeyField(v any, name string) (string, error) {
	holder := reflect.Indirect(reflect.ValueOf(v))
	if holder.Kind() != reflect.Struct {
		return "", fmt.Errorf("it has no value for its key, %s", name)
	}
	field, found := holder.Type().FieldByName(name)
	if !found {
		return "", fmt.Errorf("its key is %s, and %s has no such field", name, holder.Type())
	}
	key, err := holder.FieldByIndexErr(field.Index)
	if err != nil {
		return "", fmt.Errorf("it has no value for its key, %s", name)
	}
	return keyText(key)
}

func keyText(key reflect.Value) (string, error) {
	switch {
	case key.Kind() == reflect.String:
		return key.String(), nil
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10), nil
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10), nil
	}
	return "", fmt.Errorf("a key must be a string or an integer, and this one is of the kind %s", key.Kind())
}
