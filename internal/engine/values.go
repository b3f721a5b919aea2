package engine

import (
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// Encode encodes a value that workflow code hands over to be stored. what names it in messages.
func Encode(ctx Context, what string, v any) (payload.Value, error) {
	return ctx.enter().encode(what, v)
}

func (r *runner) encode(what string, v any) (payload.Value, error) {
	encoded, err := history.NewValue(what, v)
	r.checkText(what, v, encoded)
	return encoded, err
}

// checkText is silent while calls are being replayed, since their values were stored before.
func (r *runner) checkText(what string, v any, encoded payload.Value) {
	if len(r.recorded) == 0 {
		r.cfg.Warner.CheckText(what, v, encoded.JSON)
	}
}

// Decode decodes a stored value for workflow code. If it no longer fits, the run is stuck, and Decode does not return.
func Decode(ctx Context, what string, stored payload.Value, ptr any) {
	ctx.enter().decode(func() string { return what }, stored, ptr)
}

func (r *runner) decode(what func() string, stored payload.Value, ptr any) {
	warn := func(err error) { r.cfg.Warner.Misread(what(), err) }
	if err := payload.Decode(stored, ptr, warn); err != nil {
		r.halt(&fault{err: fmt.Errorf("%s no longer decodes: %w", what(), err)})
	}
}
