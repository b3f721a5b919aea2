package call

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Runner runs the steps of one workflow.
type Runner struct {
	// Resolve finds what runs a job, or says what this worker lacks.
	Resolve func(*Job) (Handler, error)
	// Secret returns the value of a secret.
	Secret func(ctx context.Context, name string) (string, error)
	// Settings are the names of the secrets that need not be hidden.
	Settings []string
	Log      *slog.Logger
}

// Body is the step's body. What the worker lacks is no failure of the function, and must start no compensation: it
// makes the instance stuck.
func (r *Runner) Body(ctx context.Context, args *interpreter.Args) (any, error) {
	var (
		data jq.Value
		job  Job
	)
	if args.Params(&data, &job); job.Function == nil {
		return nil, args.Unfit(errors.New("the step's stored input names no function"))
	}
	handler, err := r.Resolve(&job)
	if err != nil {
		return nil, args.Unfit(fmt.Errorf("the function %q cannot run: %w", job.Function.Name, err))
	}
	if args.Err() != nil {
		return nil, args.Err()
	}
	v := &vault{settings: r.Settings}
	if err := v.open(ctx, job.Secrets, r.Secret); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, args.Unfit(err)
	}
	request, err := v.prepare(&job, data.V)
	if err != nil {
		return nil, runtime.NonRetryable(err)
	}
	request.Hidden, request.SecretValues = v.hidden, v.values
	result, err := try(ctx, handler, request)
	switch {
	case isUnavailable(err) && ctx.Err() != nil:
		return nil, ctx.Err()
	case isUnavailable(err):
		return nil, args.Unfit(fmt.Errorf("the function %q cannot run: %s", job.Function.Name, request.Redact(err.Error())))
	case err != nil:
		return nil, job.judge(ctx, err, v)
	}
	masked := v.redactValue(result)
	if len(v.hidden) > 0 && !reflect.DeepEqual(masked, result) {
		r.Log.Warn("saga: a secret was masked in a function's result, so what uses that value gets the mask; "+SettingAdvice,
			"instance", runtime.Step(ctx).InstanceID, "state", job.State, "function", job.Function.Name)
	}
	return masked, nil
}

// try returns the result as a JSON value. It recovers from a panic itself, since the message may have a secret in it.
func try(ctx context.Context, handler Handler, request *Request) (result any, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the function panicked: %v", p)
		}
	}()
	limited := ctx
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	result, err = handler(limited, request)
	if isUnavailable(err) {
		return nil, err
	}
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return nil, &model.Failure{Code: model.CodeTimeout, Message: "it took longer than " + request.Timeout.String(), Cause: runtime.ErrAttemptTimeout}
	} else if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(result)
	if err == nil {
		result, err = jq.Decode(encoded)
	}
	if err != nil {
		return nil, runtime.NonRetryable(fmt.Errorf("its result is not JSON: %w", err))
	}
	return result, nil
}

// judge returns the error to store, marked with what the engine is to do about it. A function's own marks come first.
func (j *Job) judge(ctx context.Context, err error, v *vault) error {
	failure := model.FailureOf(err)
	stored := v.redactFailure(failure)
	if errors.As(err, new(*interpreter.Final)) || j.Retry == nil || !j.Retry.Covers(failure.Code, failure.Message) {
		return runtime.NonRetryable(stored)
	}
	if delayed, ok := errors.AsType[*interpreter.Delayed](err); ok {
		return runtime.RetryAfter(stored, delayed.Delay)
	}
	wait := j.Retry.Wait(runtime.Step(ctx).Attempt, 2*rand.Float64()-1)
	return runtime.RetryAfter(stored, max(wait, leastWait(err)))
}
