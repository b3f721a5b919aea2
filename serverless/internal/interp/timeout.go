package interp

import (
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/model"
)

// within runs f, and cancels it after d, unless that is zero.
func within(ctx runtime.Context, d time.Duration, what string, f func(runtime.Context) error) error {
	expired, err := limit(ctx, d, f)
	if expired {
		return &model.Failure{Code: model.CodeTimeout, Message: fmt.Sprintf("%s took longer than %s", what, d)}
	}
	return err
}

// limit is within for a caller to which the timeout is no error. It reports whether the timeout made f fail.
func limit(ctx runtime.Context, d time.Duration, f func(runtime.Context) error) (expired bool, err error) {
	if d == 0 {
		return false, f(ctx)
	}
	inner, cancel := runtime.WithCancel(ctx)
	defer cancel()
	after(inner, d, cancel)
	err = f(inner)
	return err != nil && inner.Err() != nil && ctx.Err() == nil, err
}

func after(ctx runtime.Context, d time.Duration, f func()) {
	runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
		if err = runtime.Sleep(ctx, d); err == nil {
			f()
		}
		return none, err
	})
}

// deadline is the workflowExecTimeout.
type deadline struct {
	passed, interrupt bool
	busy              int // lists of actions that are under way
	cancel            func()
}

func (d *deadline) enforce() {
	if d.passed && (d.interrupt || d.busy == 0) {
		d.cancel()
	}
}

// untilDeadline runs the main flow, and after a timeout what is to run before the instance ends.
func (r *run) untilDeadline(ctx runtime.Context, t *model.Timeout) (*model.Exit, error) {
	if t == nil {
		end, _, err := r.whileActive(ctx)
		return end, err
	}
	inner, cancel := runtime.WithCancel(ctx)
	defer cancel()
	r.deadline = deadline{interrupt: t.Interrupt, cancel: cancel}
	after(inner, t.Duration, func() {
		r.deadline.passed = true
		r.deadline.enforce()
	})
	end, kept, err := r.whileActive(inner)
	switch {
	case !r.deadline.passed || ctx.Err() != nil || !errors.Is(err, runtime.ErrCancelled):
		return end, err
	case t.RunBefore != "":
		return r.flow(ctx, t.RunBefore)
	case kept:
		return &model.Exit{}, nil
	}
	return nil, &model.Failure{Code: model.CodeTimeout, Message: "the workflow took longer than " + t.Duration.String(), Cause: runtime.ErrWorkflowTimeout}
}

// whileActive runs the main flow. With keepActive, an end that does not terminate leads back to a start state that takes
// events, and otherwise to waiting; kept reports that this is where the instance was when it was cut off.
func (r *run) whileActive(ctx runtime.Context) (end *model.Exit, kept bool, err error) {
	for {
		end, err = r.flow(ctx, r.Start)
		switch {
		case err != nil:
			return nil, kept && r.current.Name == r.Start && !r.current.acted, err
		case !r.KeepActive || end.Terminate || end.ContinueAs != nil:
			return end, false, nil
		case r.StartEvents() == nil:
			return end, true, runtime.Sleep(ctx, 2*model.Longest)
		}
		kept = true
	}
}
