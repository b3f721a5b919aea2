package interp

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
)

// compensate undoes the completed states, the last first, and passes the data from each compensation to the next. No
// cancellation or timeout of the workflow reaches it. After a failure, the rest are not compensated, then or later.
func (r *run) compensate(ctx runtime.Context, cause error) (err error) {
	visits := r.completed
	if r.completed = nil; len(visits) == 0 {
		return nil
	}
	ctx = runtime.WithoutCancel(ctx)
	r.background.finish(ctx)
	slices.Reverse(visits)
	names := lists.Map(visits, func(v *visit) string { return v.Name })
	if interpreter.Mark(ctx, history.RollbackStarted, "", names, cause) != nil {
		_ = interpreter.Mark(ctx, history.RollbackStarted, "", nil, cause) // a mark with no value always fits, here and below
	}

	base, entered, failure := r.background.base, r.entered, r.failure
	r.background.base = ctx
	for _, v := range visits {
		_ = interpreter.Mark(ctx, history.RollbackStepStarted, v.Name, nil, nil)
		r.undoing, r.entered = &call.Forward{State: v.Name, Keys: append([]string{}, v.keys...)}, 0
		_, err = r.flow(ctx, v.CompensatedBy)
		if r.background.finish(ctx); err != nil {
			_ = interpreter.Mark(ctx, history.RollbackStepErrored, v.Name, nil, err)
			break
		}
		_ = interpreter.Mark(ctx, history.RollbackStepCompleted, v.Name, nil, nil)
	}
	r.background.base, r.entered, r.failure, r.undoing = base, entered, failure, nil
	if err != nil {
		_ = interpreter.Mark(ctx, history.RollbackErrored, "", nil, err)
		return err
	}
	return interpreter.Mark(ctx, history.RollbackCompleted, "", nil, nil)
}
