package script

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// slots keeps a foreach over thousands of items from starting as many processes.
var slots = make(chan struct{}, 64)

// Run makes one attempt. The process, and those that it started, end with ctx at the latest.
func (s *Script) Run(ctx context.Context, r *call.Request, log *slog.Logger) (any, error) {
	step, marker := runtime.Step(ctx), rand.Text()
	request, err := json.Marshal(map[string]any{"path": s.path, "marker": marker, "ctx": map[string]any{
		"data": r.Data, "attempt": step.Attempt, "idempotencyKey": step.IdempotencyKey, "instanceId": step.InstanceID,
		"workflow": step.Workflow, "state": r.State, "compensates": r.Compensates,
	}})
	if err != nil {
		return nil, err
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	name := filepath.Base(s.path)
	log = log.With("script", name, "instance", step.InstanceID)
	stdout, stderr := &output{log: log, redact: r.Redact, marker: marker}, &output{log: log.With("stream", "stderr"), redact: r.Redact}
	cmd := exec.CommandContext(ctx, s.command[0], s.command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(request), stdout, stderr
	cmd.Dir, cmd.Env = filepath.Dir(filepath.Dir(s.path)), environment()
	cmd.WaitDelay = 250 * time.Millisecond // for a process that the script left behind with its pipes
	err = runGroup(cmd)
	stdout.flush()
	stderr.flush()

	switch {
	case stdout.tooLarge:
		return nil, runtime.NonRetryable(fmt.Errorf("%w: the result of %s is past the limit of 4 MiB", history.ErrTooLarge, name))
	case stdout.answer != nil:
		return interpret(name, stdout.answer)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fmt.Errorf("%s ended with no result: %w", name, err)
	}
	return nil, fmt.Errorf("%s ended before its function returned", name)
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
