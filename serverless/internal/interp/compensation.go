package interp

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/model"
)

// undo is the compensation of one visit.
type undo struct {
	*visit
	// progress is where it has got to, and is nil until it begins.
	progress *progress
	cancel   func()

	isDone, isSkipped bool
	// err is why it has failed. With a detour, a handler has taken that error to an ordinary state.
	err    error
	detour *detour
}

// detour is the error of a compensating state whose handler leads to an ordinary state.
type detour struct {
	*StateError
	exit *model.Exit
}

func (u *undo) isSettled() bool { return u.isDone || u.isSkipped }

// holdsUpOthers reports whether the compensation has failed, and no handler has taken the error.
func (u *undo) holdsUpOthers() bool { return u.err != nil && u.detour == nil && !u.isSkipped }

// compensate undoes the completed states, the last first, and passes the data from each compensation to the next. No
// cancellation or timeout of the workflow reaches it. After an error that no handler takes, the rest wait for an operator. The
// detour, if there is one, is the first that a handler has asked for.
func (r *run) compensate(ctx runtime.Context, cause error) (*detour, error) {
	undos := lists.Map(r.completed, func(v *visit) *undo { return &undo{visit: v} })
	if r.completed = nil; len(undos) == 0 {
		return nil, nil
	}
	ctx = runtime.WithoutCancel(ctx)
	r.background.finish(ctx)
	slices.Reverse(undos)
	names := lists.Map(undos, func(u *undo) string { return u.Name })
	if interpreter.Mark(ctx, history.RollbackStarted, "", names, cause) != nil {
		_ = interpreter.Mark(ctx, history.RollbackStarted, "", nil, cause) // a mark with no value always fits, here and below
	}
	r.unsettled = slices.Concat(undos, r.unsettled)
	return r.undoAll(ctx, undos)
}

// undoAll runs those of the compensations that are due, and marks how the whole has ended.
func (r *run) undoAll(ctx runtime.Context, undos []*undo) (first *detour, halt error) {
	var failure error
	for _, u := range undos {
		if u.err == nil && !u.isSkipped {
			r.undo(ctx, u)
		}
		if u.isSkipped && u.progress != nil { // the next gets nothing of a state that was left half done
			r.data = u.progress.data
		}
		if u.isSettled() {
			continue
		}
		failure, first = cmp.Or(failure, u.err), cmp.Or(first, u.detour)
		if u.holdsUpOthers() {
			halt = u.err
			break
		}
	}
	r.unsettled = slices.DeleteFunc(slices.Clone(r.unsettled), (*undo).isSettled)
	if failure != nil {
		_ = interpreter.Mark(ctx, history.RollbackErrored, "", nil, cmp.Or(halt, failure))
	} else {
		_ = interpreter.Mark(ctx, history.RollbackCompleted, "", nil, nil)
	}
	return first, halt
}

// undo runs one compensation. One that has failed before goes on from the state in which it did.
func (r *run) undo(ctx runtime.Context, u *undo) {
	_ = interpreter.MarkVisit(ctx, history.RollbackStepStarted, u.id, nil)
	from, base, entered, failure := u.CompensatedBy, r.background.base, r.entered, r.failure
	if p := u.progress; p != nil {
		from, r.data, r.failure, p.isRetry = p.state, p.data, p.failure, true
	}
	inner, cancel := runtime.WithCancel(ctx)
	defer cancel()
	r.background.base, r.entered, r.active, u.cancel = inner, 0, u, cancel
	r.undoing = &call.Forward{State: u.Name, Keys: append([]string{}, u.keys...)}

	_, err := r.flow(inner, from)
	r.background.finish(ctx)
	r.background.base, r.entered, r.failure, r.active, r.undoing = base, entered, failure, nil, nil
	switch {
	case u.isSkipped: // the engine has recorded that
	case err != nil:
		u.err = err
		if u.detour, _ = errors.AsType[*detour](err); u.detour != nil {
			u.err = u.detour.StateError
		}
		_ = interpreter.MarkVisit(ctx, history.RollbackStepErrored, u.id, u.err)
	default:
		u.isDone = true
		_ = interpreter.MarkVisit(ctx, history.RollbackStepCompleted, u.id, nil)
	}
}

// takeOrder carries out an operator's retry or skip. The flow never goes on after that, since its end has been reported.
func (r *run) takeOrder(ctx runtime.Context, order interpreter.Order) {
	for _, u := range r.unsettled {
		u.isSkipped = u.isSkipped || slices.Contains(order.Skipped, u.id)
		if u.isSkipped && u == r.active {
			u.cancel()
		}
		if order.IsRetry {
			u.err, u.detour = nil, nil
		}
	}
	if order.HasReturned {
		_, _ = r.undoAll(ctx, r.unsettled) // the marks say how it has ended
		_ = r.unsubscribe(ctx)             // as in Run
	}
}
