package interp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

const (
	// maxStates ends a loop that never does, while the run still has room for its compensation.
	maxStates = 25_000
	// turnStates is how many states may follow each other before the engine gets its turn, to commit and to hear of a
	// cancellation.
	turnStates = 100
)

var errTooManyStates = fmt.Errorf("%w: the limit for one run is 25,000 states; end the loop, or use continueAs", runtime.ErrTooLarge)

// visit is one execution of a state.
type visit struct {
	*model.State
	id    interpreter.Visit
	acted bool     // it has begun something that may have had an effect
	keys  []string // the idempotency keys of its calls
	// expired is set if its events did not come in time, and it has a handler for that.
	expired bool
}

// flow runs states from the named one, and returns the end that it comes to.
func (r *run) flow(ctx runtime.Context, name string) (*model.Exit, error) {
	for {
		if err := r.admit(ctx); err != nil {
			return nil, err
		}
		s := r.State(name)
		if s == nil {
			return nil, fmt.Errorf("the workflow %s has no state %q", r.ID, name)
		}
		if r.active != nil {
			r.active.enter(name, r.data, r.failure)
		}
		exit, err := r.visit(ctx, s)
		switch {
		case err != nil:
			return nil, err
		case exit == nil, exit.Next == "" && s.Compensates:
			return &model.Exit{}, nil
		case s.Compensates && !r.State(exit.Next).Compensates:
			return nil, &detour{r.failure, exit}
		}
		if exit, err = r.leave(ctx, s, exit); err != nil || exit.Next == "" {
			return exit, err
		}
		name = exit.Next
	}
}

func (r *run) admit(ctx runtime.Context) error {
	switch r.entered++; {
	case r.entered > maxStates:
		return errTooManyStates
	case r.entered%turnStates == 0:
		return runtime.Sleep(ctx, 0)
	}
	return ctx.Err()
}

// visit runs a state, records it, and returns its way out, which may be a handler's.
func (r *run) visit(ctx runtime.Context, s *model.State) (exit *model.Exit, err error) {
	stay := interpreter.Stay{State: s.Name, CompensatedBy: s.CompensatedBy}
	if err := interpreter.MarkState(ctx, history.StateEntered, stay, jq.Value{V: r.data}, nil); err != nil {
		return nil, &StateError{s.Name, err}
	}
	r.visits[s.Name]++
	v := &visit{State: s, id: interpreter.Visit{State: s.Name, Count: r.visits[s.Name]}}
	r.current = v
	if r.data, err = r.filter(ctx, s.Input, r.recordAt(site{expression: s.Input})); err == nil {
		err = r.subscribe(ctx)
	}
	if err == nil {
		err = within(ctx, s.Timeout, "the state", func(ctx runtime.Context) (err error) {
			exit, err = r.execute(ctx, s)
			return err
		})
	}
	// From here on its work is done, whatever becomes of its output. One that is cut off may have done a part, and a
	// callback whose event did not come has done its action.
	isDone, isPartlyDone := err == nil && exit != abandoned, v.acted && (ctx.Err() != nil || v.expired)
	if s.CompensatedBy != "" && (isDone || isPartlyDone) {
		r.completed = append(r.completed, v)
	} else if s.CompensatedBy != "" {
		stay.CompensatedBy, stay.DidNotAct = "", !v.acted
	}
	if err == nil {
		r.data, err = r.filter(ctx, s.Output, nil)
	}
	if err == nil {
		err = interpreter.MarkState(ctx, history.StateExited, stay, jq.Value{V: r.data}, nil)
	}
	if err == nil {
		return exit, nil
	}
	_ = interpreter.MarkState(ctx, history.StateExited, stay, nil, err) // a mark with no value always fits
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	r.failure = &StateError{s.Name, err}
	if v.expired {
		return s.EventTimeoutExit(), nil
	}
	f := model.FailureOf(err)
	if f.Code == "" && errors.Is(err, runtime.ErrAttemptTimeout) {
		f = &model.Failure{Code: model.CodeTimeout}
	}
	for _, h := range s.OnErrors {
		if h.Errors.Match(f.Code, f.Message) {
			return h.Exit, nil
		}
	}
	return nil, r.failure
}

// filter leaves the data as it is if the expression selects nothing, or fails. rec, which may be nil, keeps the selection for a retry.
func (r *run) filter(ctx runtime.Context, e *model.Expr, rec *record) (any, error) {
	if e == nil {
		return r.data, nil
	}
	selected, err := rec.once(func() (any, error) { return e.Eval(r.data, r.variables(ctx)) })
	if selected == nil {
		return r.data, err
	}
	return selected, err
}

// leave does what a transition or an end asks for. It returns another way out if a failed compensation's handler leads there.
func (r *run) leave(ctx runtime.Context, s *model.State, exit *model.Exit) (*model.Exit, error) {
	if exit.Compensate {
		var cause error
		if r.failure != nil && r.failure.State == s.Name {
			cause = r.failure
		}
		detour, err := r.compensate(ctx, cause)
		if err != nil {
			return nil, fmt.Errorf("the compensation failed: %w", err)
		}
		if detour != nil {
			exit, r.failure = detour.exit, detour.StateError
		}
	}
	if err := r.failAtEnd(ctx, exit); err != nil {
		return nil, &StateError{s.Name, err}
	}
	for _, p := range exit.Produce {
		if err := r.produce(ctx, p, input{own: r.data, visible: r.data, record: r.recordAt(site{production: p})}); err != nil {
			return nil, &StateError{s.Name, err}
		}
	}
	return exit, nil
}

// failAtEnd returns the error that an end has for the instance, if it has one.
func (r *run) failAtEnd(ctx runtime.Context, end *model.Exit) error {
	if end.ErrorMessage == nil {
		return nil
	}
	message, err := end.ErrorMessage.Eval(r.data, r.variables(ctx))
	if err != nil || message == nil || message == false || strings.TrimSpace(jq.Text(message)) == "" {
		return err
	}
	return &model.Failure{Message: fmt.Sprintf("%.2000s", jq.Text(message))}
}
