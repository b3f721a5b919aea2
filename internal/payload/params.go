package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/sagagen/saga/internal/shape"
)

// droppedLine begins a last line in the stamp of a list of parameters, which has the names in the writer's dropped=.
const droppedLine = "\n!"

// EncodeParams returns a step's parameters as one value, a JSON array. Those past the end of the names have none.
func EncodeParams(params shape.Params, values []any) (Value, error) {
	if len(values) == 0 {
		return Value{JSON: json.RawMessage("[]")}, nil
	}
	var list Value
	for i, v := range values {
		param, err := encode(nameAt(params.Names, i), v)
		if err != nil {
			return Value{}, err
		}
		if i == 0 {
			list = Value{JSON: append(make(json.RawMessage, 0, len(param.JSON)+len("[]")), '['), Stamp: param.Stamp}
		} else {
			list = Value{JSON: append(list.JSON, ','), Stamp: list.Stamp + "\n" + param.Stamp}
		}
		list.JSON = append(list.JSON, param.JSON...)
	}
	if len(params.Dropped) > 0 {
		list.Stamp += droppedLine + strings.Join(params.Dropped, " ")
	}
	list.JSON = append(list.JSON, ']')
	return list, nil
}

func nameAt(names []string, i int) string {
	if i < len(names) {
		return names[i]
	}
	return ""
}

// DecodeParams is Decode for what EncodeParams has written, with a pointer for each of the present parameters. One that
// was not stored stays zero.
func DecodeParams(v Value, present shape.Params, ptrs []any, warn func(error)) error {
	if v.JSON == nil {
		return nil
	}
	if len(ptrs) == 1 && isOnlyParam(v, nameAt(present.Names, 0)) && len(present.Dropped)+len(present.Moved) == 0 {
		// Most steps have one parameter. What stands between the brackets is then its value, and need not be parsed twice.
		return reader{name: nameOf(v.Stamp)}.decode(v.JSON[1:len(v.JSON)-1], v.Stamp, ptrs[0], warn)
	}
	names := make([]string, len(ptrs))
	copy(names, present.Names)
	present.Names = names
	present.SameType = func(i, j int) bool { return reflect.TypeOf(ptrs[i]) == reflect.TypeOf(ptrs[j]) }
	var dropped string
	v.Stamp, dropped, _ = strings.Cut(v.Stamp, droppedLine)
	present.DroppedByWriter = strings.Fields(dropped)

	stored, err := splitParams(v)
	if err != nil {
		return err
	}
	places, err := placeParams(stored, present, warn)
	if err != nil {
		return err
	}
	for i, place := range places {
		if place == shape.Discarded {
			continue
		}
		r := reader{name: present.Names[place]}
		if err := r.decode(stored[i].JSON, stored[i].Stamp, ptrs[place], warn); err != nil {
			return err
		}
	}
	return nil
}

// Param is one of a step's stored parameters. Its Name is empty if it has none.
type Param struct {
	Name string
	JSON json.RawMessage
}

// ListParams returns what EncodeParams has written, in order, for a reader that has no types.
func ListParams(v Value) ([]Param, error) {
	if v.JSON == nil {
		return nil, nil
	}
	v.Stamp, _, _ = strings.Cut(v.Stamp, droppedLine)
	stored, err := splitParams(v)
	params := make([]Param, len(stored))
	for i, param := range stored {
		params[i] = Param{nameOf(param.Stamp), param.JSON}
	}
	return params, err
}

// isOnlyParam reports whether a list has just one parameter, which has the name and a stamp.
func isOnlyParam(list Value, name string) bool {
	return list.Stamp != "" && !strings.Contains(list.Stamp, "\n") && nameOf(list.Stamp) == name && len(list.JSON) > len("[]")
}

func splitParams(v Value) ([]Value, error) {
	var elements []json.RawMessage
	if err := json.Unmarshal(v.JSON, &elements); err != nil {
		return nil, err
	}
	stamps := make([]string, len(elements))
	if v.Stamp != "" {
		stamps = strings.Split(v.Stamp, "\n")
	}
	if len(stamps) != len(elements) {
		return nil, errors.New("its stamp is damaged: it does not have a line for each parameter")
	}
	params := make([]Value, len(elements))
	for i := range params {
		params[i] = Value{JSON: elements[i], Stamp: stamps[i]}
	}
	return params, nil
}

func placeParams(stored []Value, present shape.Params, warn func(error)) ([]int, error) {
	names := make([]string, len(stored))
	for i, param := range stored {
		names[i] = nameOf(param.Stamp)
	}
	isZero := func(i int) bool {
		written, err := parseStamp(stored[i].Stamp)
		return err == nil && written.note.IsZero(stored[i].JSON)
	}
	isUnstamped := len(stored) > 0 && stored[0].Stamp == ""
	if !isUnstamped || len(present.Dropped)+len(present.Moved) > 0 {
		return present.Place(names, isZero)
	}

	// Format 1 went by position alone, and ignored what was left over.
	places := make([]int, len(stored))
	for i := range places {
		if places[i] = i; i >= len(present.Names) {
			places[i] = shape.Discarded
		}
	}
	if len(stored) > len(present.Names) && warn != nil {
		warn(fmt.Errorf("%d parameters were stored, and the handler takes the first %d", len(stored), len(present.Names)))
	}
	return places, nil
}
