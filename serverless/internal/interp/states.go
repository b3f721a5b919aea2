package interp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// execute does a state's work. Also after an error, the data has the results of the actions that succeeded.
func (r *run) execute(ctx runtime.Context, s *model.State) (exit *model.Exit, err error) {
	f := &frame{data: r.data}
	exit = s.Exit
	switch {
	case s.Triggers != nil:
		exit, err = r.awaitEvents(ctx, s, f)
	case s.Type == model.Switch:
		exit, err = r.choose(ctx, s)
	case s.Type == model.Operation:
		err = r.actions(ctx, s.Actions, f)
	case s.Type == model.Parallel:
		err = r.parallel(ctx, s, f)
	case s.Type == model.ForEach:
		err = r.forEach(ctx, s, f)
	case s.Type == model.Inject:
		err = f.merge(addition{value: s.Data.V, isLiteral: true})
	case s.Type == model.Sleep:
		err = runtime.Sleep(ctx, s.Duration)
	}
	r.borrowed.noteWrites(f.added)
	if r.data = f.data; s.Type == model.Switch && exit == nil && err == nil {
		err = r.noWayOut(s)
	}
	return exit, err
}

// noWayOut returns the error of a switch that needs its default condition and has none.
func (r *run) noWayOut(s *model.State) error {
	if s.Triggers != nil && r.Rules >= model.Format2Rules {
		return &model.Failure{Code: model.CodeTimeout, Message: fmt.Sprintf("no event came in %s, and there is no defaultCondition", s.EventTimeout)}
	}
	return errors.New("no condition was met, and there is no defaultCondition")
}

func (r *run) choose(ctx runtime.Context, s *model.State) (*model.Exit, error) {
	for _, c := range s.Conditions {
		if holds, err := r.test(c.If, 0, r.data, r.variables(ctx)); holds || err != nil {
			return c.Exit, err
		}
	}
	return s.Exit, nil
}

// test takes null for false, as jq does, but not any other value for true: "false" and 0 would be.
func (r *run) test(e *model.Expr, iteration int, data any, vars jq.Variables) (bool, error) {
	v, err := r.decide(e, iteration, data, vars)
	holds, ok := v.(bool)
	if err == nil && !ok && v != nil {
		err = e.Errorf("a condition must be true or false, not %s", describe(v))
	}
	return holds, err
}

func describe(v any) string {
	if s, ok := v.(string); ok {
		return fmt.Sprintf("%.60q", s)
	}
	return fmt.Sprintf("%.60s", jq.Text(v))
}

// fork runs n things side by side, each on its own copy of the data, until enough have succeeded or one has failed. The
// rest are cancelled and awaited. Results are merged in the order of the definition, not in that of their arrival.
func fork(ctx runtime.Context, f *frame, n, enough int, do func(runtime.Context, int, *frame) error) (failure error) {
	inner, cancel := runtime.WithCancel(ctx)
	defer cancel()
	frames, futures := make([]*frame, n), make([]runtime.Awaitable, n)
	for i := range n {
		frames[i] = &frame{data: f.data, behind: f.behind, iteration: f.iteration, locals: f.locals}
		futures[i] = runtime.Go(inner, func(ctx runtime.Context) (none struct{}, _ error) {
			if err := do(ctx, i, frames[i]); err == nil {
				enough--
			} else if enough > 0 && failure == nil {
				failure = err
			}
			if enough <= 0 || failure != nil {
				cancel()
			}
			return none, nil
		})
	}
	_ = runtime.All(runtime.WithoutCancel(ctx), futures...) // they report through failure
	for _, branch := range frames {
		failure = cmp.Or(failure, f.merge(branch.added...))
	}
	return failure
}

// forEach starts no more iterations after one has failed, and lets those under way end.
func (r *run) forEach(ctx runtime.Context, s *model.State, f *frame) error {
	selected, err := r.decide(s.Loop.Items, 0, f.data, r.variables(ctx))
	if err != nil {
		return err
	}
	items, ok := selected.([]any)
	if !ok {
		return s.Loop.Items.Errorf("inputCollection must be an array, not %s", describe(selected))
	}
	behind, _ := f.data.(map[string]any)
	iterations := make([]*frame, len(items))
	for i, item := range items {
		iterations[i] = &frame{data: map[string]any{s.Loop.Param: item}, behind: behind, iteration: i}
		iterations[i].locals.Item.V = item
	}
	results, err := runtime.Map(ctx, iterations, s.Loop.Batch, func(ctx runtime.Context, iteration *frame) (any, error) {
		result := &frame{}
		err := r.actions(ctx, s.Actions, iteration)
		if err == nil {
			err = result.merge(iteration.added...)
		}
		return result.data, err
	})
	if err != nil || s.Loop.Into == nil {
		return err
	}
	path, err := pathOf(s.Loop.Into, f.data, r.variables(ctx))
	if err != nil {
		return err
	}
	data, err := jq.Update(f.data, path, func(old any) (any, error) {
		had, ok := old.([]any)
		if !ok && old != nil {
			return nil, fmt.Errorf("it must be an array, not %s", describe(old))
		}
		return append([]any{}, slices.Concat(had, results)...), nil
	})
	if err != nil {
		return s.Loop.Into.Errorf("outputCollection: %v", err)
	}
	f.data = data
	return nil
}
