package interp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// frame is the data of a state, a branch or an iteration.
type frame struct {
	data any
	// behind is the state's data in an iteration. Expressions and subflows see it, but it is no part of the result.
	behind map[string]any
	// iteration is the index of the item in a foreach.
	iteration int
	added     []addition
	locals    jq.Locals // what the next action sees
}

// responseKey is where a value that is no object goes, if no filter gives it a key.
const responseKey = "response"

// addition is a result or an event's data, and where it goes.
type addition struct {
	value any
	path  []any  // empty for the top
	key   string // for a value that is no object, and so cannot be merged into one
	// isLiteral is set for the data of an inject state, which cannot have been made from the data.
	isLiteral bool
}

// visible returns the data as expressions see it.
func (f *frame) visible() any {
	own, ok := f.data.(map[string]any)
	if !ok || f.behind == nil {
		return f.data
	}
	all := maps.Clone(f.behind)
	maps.Copy(all, own)
	return all
}

func (f *frame) merge(additions ...addition) error {
	for _, a := range additions {
		data, err := jq.Update(f.data, append([]any{}, a.path...), func(old any) (any, error) { return a.onto(old), nil })
		if err != nil {
			return &model.Failure{Code: model.CodeExpression, Message: "a result cannot be merged at " + jq.Text(append([]any{}, a.path...)) + ": " + err.Error()}
		}
		f.data, f.added = data, append(f.added, a)
	}
	return nil
}

// onto loses nothing of an array, or of the state's data as a whole, to a value of another type.
func (a addition) onto(old any) any {
	_, isObject := a.value.(map[string]any)
	_, isArray := a.value.([]any)
	switch old := old.(type) {
	case map[string]any:
		if !isObject && len(a.path) == 0 {
			fields := maps.Clone(old)
			fields[cmp.Or(a.key, responseKey)] = a.value
			return fields
		}
	case []any:
		if !isArray {
			return append(slices.Clip(old), a.value)
		}
	}
	return jq.Merge(old, a.value)
}

// absorb filters a result or an event's data, merges it, and returns what the filter has selected. Null is nothing.
// rec, which may be nil, keeps the selection for a retry.
func (r *run) absorb(ctx runtime.Context, f *frame, filter model.Filter, value any, rec *record) (selected any, err error) {
	if filter.Discard {
		return value, nil
	}
	a, vars := addition{value: value}, r.actionVariables(ctx, f.locals)
	if filter.Select != nil {
		if a.value, err = rec.once(func() (any, error) { return filter.Select.Eval(value, vars) }); err != nil {
			return nil, err
		}
		program, _ := filter.Select.Program() // it has just run
		a.key = program.Key
	}
	if a.value == nil {
		return nil, nil
	}
	if filter.Into != nil {
		if a.path, err = pathOf(filter.Into, f.visible(), vars); err != nil {
			return nil, err
		}
	}
	return a.value, f.merge(a)
}

func pathOf(e *model.Expr, data any, vars jq.Variables) ([]any, error) {
	v, err := e.Eval(data, vars)
	if err != nil {
		return nil, err
	}
	path, ok := v.([]any)
	if ok && len(path) > 0 {
		_, several := path[0].([]any)
		ok = !several
	}
	if !ok {
		return nil, e.Errorf("it must select exactly one place in the data")
	}
	return path, nil
}
