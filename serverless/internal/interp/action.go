package interp

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

func (r *run) actions(ctx runtime.Context, actions model.Actions, f *frame) (err error) {
	r.deadline.busy++
	f.locals.Previous.V = nil
	if n := len(actions.List); actions.Parallel {
		err = fork(ctx, f, n, n, func(ctx runtime.Context, i int, f *frame) error { return r.action(ctx, actions.List[i], f) })
	} else {
		for i := 0; i < n && err == nil; i++ {
			err = r.action(ctx, actions.List[i], f)
		}
	}
	r.deadline.busy--
	r.deadline.enforce()
	return err
}

// input is an action's data: what it hands on, and what its expressions see.
type input struct {
	own, visible any
	locals       jq.Locals
	record       *record
}

func (r *run) action(ctx runtime.Context, a *model.Action, f *frame) (err error) {
	in := input{own: f.data, visible: f.visible(), locals: f.locals, record: r.recordAt(site{action: a, iteration: f.iteration})}
	if a.If != nil {
		if holds, err := r.test(a.If, f.iteration, in.visible, r.actionVariables(ctx, in.locals)); !holds {
			return err
		}
	}
	if a.From != nil {
		if in.own, err = r.decide(a.From, f.iteration, in.visible, r.actionVariables(ctx, in.locals)); err != nil {
			return err
		}
		in.visible = in.own
	}
	if err := pause(ctx, a.Before); err != nil {
		return err
	}
	result, err := in.record.once(func() (any, error) {
		switch {
		case a.Subflow != nil:
			return r.callSubflow(ctx, a, in)
		case a.Produce != nil:
			return r.request(ctx, a, in)
		}
		return r.function(ctx, a, in)
	})
	r.noteMask(in.visible, result)
	if err == nil && !a.Async {
		result, err = r.absorb(ctx, f, a.Filter, result, r.recordAt(site{expression: a.Filter.Select, iteration: f.iteration}))
	}
	if err != nil {
		return err
	}
	f.locals.Previous.V = result
	return pause(ctx, a.After)
}

// noteMask looks for a secret that has been masked in an action's result. A mask that the action was given may be a user's text.
func (r *run) noteMask(given, result any) {
	if r.Rules >= model.Format2Rules && !r.hasMask {
		r.hasMask = call.HasMask(result) && !call.HasMask(given)
	}
}

func pause(ctx runtime.Context, d time.Duration) error {
	if d == 0 {
		return nil
	}
	return runtime.Sleep(ctx, d)
}

// function evaluates the arguments here unless they read secrets, so that the history shows what was sent.
func (r *run) function(ctx runtime.Context, a *model.Action, in input) (result any, err error) {
	fn, vars, data := r.Functions[a.Function], r.actionVariables(ctx, in.locals), in.own
	job := &call.Job{
		Function: fn, State: r.current.Name, Explicit: a.Arguments != nil, Retry: a.Retry, Timeout: a.Timeout, Compensates: r.undoing,
	}
	switch {
	case a.Arguments.Secret():
		job.Deferred, data = a.Arguments, in.visible
	case a.Arguments != nil:
		if data, err = a.Arguments.Eval(in.visible, vars); err != nil {
			return nil, err
		}
	case fn.Expr != nil:
		data = in.visible
	}
	if fn.Expr != nil {
		return fn.Expr.Eval(data, vars)
	}
	if err := jq.Check(data); err != nil {
		return nil, fmt.Errorf("the arguments of %q: %w", fn.Name, err)
	}
	if job.Deferred != nil || fn.CallAuth != nil || fn.DocumentAuth != nil {
		job.Variables = vars
		job.Variables.Locals = job.Deferred.Needed(in.locals) // they are stored with the step, and may be large
	}
	if fn.NamesDocument() {
		job.Dir, job.Rules, job.AfterMask = r.Dir, r.Rules, r.hasMask
	}
	for _, s := range r.Secrets {
		job.Secrets = append(job.Secrets, s.Name)
	}
	if !a.Async {
		return r.step(ctx, job, data, in.record)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.background.start(r.background.base, func(ctx runtime.Context) error {
		_, err := r.step(ctx, job, data, in.record)
		return err
	})
	return nil, nil
}

// step joins a cancelled call, so that no compensation overtakes it.
func (r *run) step(ctx runtime.Context, job *call.Job, data any, rec *record) (any, error) {
	var result jq.Value
	v := r.current
	err := rec.step(ctx, interpreter.StepCall{
		Name: job.Function.Name, Policy: job.Policy(), Params: []any{data, job}, Join: true,
		Started: func(_ int, key string) {
			// A foreach may have thousands, and each call of its compensation would store them all.
			if v.acted = true; v.Type != model.ForEach {
				v.keys = append(v.keys, key)
			}
		},
	}, &result)
	if err != nil {
		return nil, fmt.Errorf("function %q: %w", job.Function.Name, err)
	}
	return result.V, nil
}
