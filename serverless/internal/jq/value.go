package jq

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/itchyny/gojq"
)

// Limits on a value: those of a payload, which it may become.
const (
	maxSize  = 4 << 20
	maxDepth = 1000
)

var (
	errTooLarge  = errors.New("a value is larger than the limit of 4 MiB")
	errTooDeep   = errors.New("a value is nested deeper than the limit of 1,000")
	errNotFinite = errors.New("a number is infinite or not a number, which JSON cannot hold")
)

// Value is any JSON value. It decodes numbers with all their digits. Values are shared, and never changed.
type Value struct{ V any }

// MarshalJSON encodes V.
func (v Value) MarshalJSON() ([]byte, error) { return json.Marshal(v.V) }

// UnmarshalJSON decodes V.
func (v *Value) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(&v.V)
}

// Decode returns the value of a JSON text.
func Decode(data []byte) (any, error) {
	var v Value
	err := json.Unmarshal(data, &v)
	return v.V, err
}

// Text returns a string as it is, and any other value as JSON.
func Text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	text, _ := gojq.Marshal(v) // it never fails
	return string(text)
}

// Equal reports whether jq takes two values for the same.
func Equal(a, b any) bool { return gojq.Compare(a, b) == 0 }

// Check says why a value cannot be stored.
func Check(v any) error { return checkSize(v, true) }

// checkSize stops at the limit, so it is quick also for a value whose parts are shared many times over.
func checkSize(v any, finite bool) error {
	room := maxSize
	var walk func(v any, depth int) error
	walk = func(v any, depth int) (err error) {
		if room -= 1 + shallowSize(v); room < 0 {
			return errTooLarge
		}
		if depth > maxDepth {
			return errTooDeep
		}
		switch v := v.(type) {
		case float64:
			if finite && (math.IsNaN(v) || math.IsInf(v, 0)) {
				return errNotFinite
			}
		case []any:
			for i := 0; i < len(v) && err == nil; i++ {
				err = walk(v[i], depth+1)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) { // so that replay finds the same error
				room -= len(key)
				if err = walk(v[key], depth+1); err != nil {
					break
				}
			}
		}
		return err
	}
	return walk(v, 1)
}

// shallowSize is a lower bound on the length of a value's JSON, without that of its members.
func shallowSize(v any) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case json.Number:
		return len(v) - 1
	case *big.Int:
		digits := v.BitLen() / 4
		return digits * max(1, digits/4096) // arithmetic on a long number takes more than linear time
	case []any:
		return len(v)
	case map[string]any:
		return 3 * len(v)
	}
	return 0
}

// Merge returns base with v merged into it. Objects merge key by key, and an array gains the elements that it does not
// have. Equal elements within one array stay, since they may be two equal items of an order. Otherwise v wins.
func Merge(base, v any) any {
	switch v := v.(type) {
	case map[string]any:
		if base, ok := base.(map[string]any); ok {
			merged := make(map[string]any, len(base)+len(v))
			maps.Copy(merged, base)
			for key, value := range v {
				merged[key] = Merge(base[key], value)
			}
			return merged
		}
	case []any:
		if base, ok := base.([]any); ok {
			had := slices.SortedFunc(slices.Values(base), gojq.Compare)
			merged := append(make([]any, 0, len(base)+len(v)), base...)
			for _, element := range v {
				if _, found := slices.BinarySearchFunc(had, element, gojq.Compare); !found {
					merged = append(merged, element)
				}
			}
			return merged
		}
	}
	return v
}

var getPath, setPath = must(Compile("getpath($CONST)")), must(Compile("setpath($CONST; $WORKFLOW)"))

// Update returns root with the value at a path, as jq's path gives it, replaced by what f makes of it.
func Update(root, path any, f func(old any) (any, error)) (any, error) {
	old, err := getPath.Run(root, Variables{Const: path})
	if err != nil {
		return nil, err
	}
	updated, err := f(old)
	if err != nil {
		return nil, err
	}
	return setPath.Run(root, Variables{Const: path, Workflow: updated})
}
