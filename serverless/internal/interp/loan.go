package interp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// Loan names the fields of a subflow's input that are the data of a foreach state, and not the iteration's own. The subflow
// leaves them out of its output, or each result would have a copy of the whole collection. Only the subflow can tell such a
// field from one to which it has given the same value itself.
type Loan struct {
	Fields []string `json:"fields"`
	// StaysInOutput is set if the parent has a results filter, which sees all the fields.
	StaysInOutput bool `json:"stays_in_output,omitempty"`
}

// stateFields returns the names of the fields that an action sees and does not own.
func (in input) stateFields() []string {
	own, _ := in.own.(map[string]any)
	visible, _ := in.visible.(map[string]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(visible)), func(key string) bool {
		_, isOwn := own[key]
		return isOwn
	})
}

// borrowed is the fields that a run was lent, and what has become of them. Its zero value has none.
type borrowed struct {
	values  map[string]any
	written map[string]bool
}

func borrow(data any, names []string) borrowed {
	fields, _ := data.(map[string]any)
	b := borrowed{values: map[string]any{}, written: map[string]bool{}}
	for _, name := range names {
		b.values[name] = fields[name]
	}
	return b
}

// allAreIn reports whether a value is an object with every borrowed field, and so was made from the data as a whole.
func (b borrowed) allAreIn(value any) bool {
	fields, isObject := value.(map[string]any)
	for key := range b.values { // the order does not change the outcome, here and below
		if _, isThere := fields[key]; !isThere {
			return false
		}
	}
	return isObject
}

// noteWrites records the fields that results have set. A result that hands back the data as a whole sets none.
func (b borrowed) noteWrites(additions []addition) {
	if len(b.values) == 0 {
		return
	}
	for _, a := range additions {
		switch fields, isObject := a.value.(map[string]any); {
		case len(a.path) > 0:
			key, _ := a.path[0].(string)
			b.written[key] = true
		case !isObject:
			b.written[cmp.Or(a.key, responseKey)] = true
		case a.isLiteral || !b.allAreIn(fields):
			for key := range fields {
				b.written[key] = true
			}
		}
	}
}

// untouched returns the borrowed fields that a value has as they were lent. A value that lacks any of them was shaped on
// purpose, and so has none.
func (b borrowed) untouched(value any) []string {
	if !b.allAreIn(value) {
		return nil
	}
	fields, _ := value.(map[string]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.values)), func(key string) bool {
		return b.written[key] || !jq.Equal(b.values[key], fields[key])
	})
}

// takeOutOf returns an output without the untouched fields.
func (b borrowed) takeOutOf(output any) any {
	untouched := b.untouched(output)
	if len(untouched) == 0 {
		return output
	}
	fields, _ := output.(map[string]any)
	rest := maps.Clone(fields)
	for _, key := range untouched {
		delete(rest, key)
	}
	return rest
}
