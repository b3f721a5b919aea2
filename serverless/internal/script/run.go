package script

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Runner makes attempts at scripts for one worker.
type Runner interface {
	// Run makes one attempt. What the script has started ends with ctx at the latest.
	Run(ctx context.Context, s *Script, r *call.Request) (any, error)
}

// Cold is the Runner that starts a process for each attempt.
type Cold struct{ Log *slog.Logger }

// slots keeps a foreach over thousands of items from starting as many processes.
var slots = make(chan struct{}, 64)

// Run implements Runner.
func (c Cold) Run(ctx context.Context, s *Script, r *call.Request) (any, error) {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p, err := start(s, false, c.Log)
	if err != nil {
		return nil, err
	}
	defer p.end()
	return p.outcome(ctx, p.call(ctx, r))
}

// environment is the worker's, without what only the worker may know.
func environment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SAGA_") })
	return append(kept, "PYTHONIOENCODING=utf-8")
}

// interpret takes nothing for no data, and refuses anything else that is neither {data} nor {error}: it may be a result
// that would be lost.
func interpret(name string, answer []byte) (any, error) {
	value, err := jq.Decode(answer)
	fields, isObject := value.(map[string]any)
	data, hasData := fields["data"]
	_, hasError := fields["error"]
	switch failure := fields["error"]; {
	case err != nil, value != nil && !isObject, len(fields) > 0 && !hasData && !hasError:
		return nil, runtime.NonRetryable(errors.New(name + " must return {data: ...} or {error: {message, code}}"))
	case failure == nil || failure == false:
		return data, nil
	}
	f := &model.Failure{Message: jq.Text(fields["error"])}
	if details, ok := fields["error"].(map[string]any); ok {
		message, _ := details["message"].(string)
		if f.Message = cmp.Or(message, f.Message); details["code"] != nil {
			f.Code = jq.Text(details["code"])
		}
	}
	return nil, f
}
