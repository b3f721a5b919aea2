package serverless

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/rest"
	"github.com/sagagen/saga/serverless/internal/script"
)

// Func makes one attempt at a function, and returns a result that encodes as JSON. It is a step's body: it may run more
// than once, runtime.Step(ctx) has its idempotency key, and runtime.NonRetryable and runtime.RetryAfter work.
type Func func(ctx context.Context, c Call) (result any, err error)

// Call is what a Func is asked to do.
type Call struct {
	// Function, Operation and Metadata are those of the function's definition. Metadata is null if it has none.
	Function, Operation string
	Metadata            json.RawMessage
	// State is the name of the state that calls it.
	State string
	// Data is the action's arguments, or its input data if it has none.
	Data json.RawMessage
	// Compensates is nil outside a compensation.
	Compensates *Compensated
}

// Compensated is the state that a compensation undoes.
type Compensated struct {
	State string
	// IdempotencyKeys are those of its calls, in the order of their starts. A foreach state has none here.
	IdempotencyKeys []string
}

// Errorf returns the error with which a Func raises one of a definition's errors: onErrors and retries match its code.
func Errorf(code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &model.Failure{Code: code, Message: err.Error(), Cause: err}
}

// ErrorCode returns the code of the error that failed a function, a state or an instance, if it has one.
func ErrorCode(err error) string {
	if f, ok := errors.AsType[*model.Failure](err); ok {
		return f.Code
	}
	return ""
}

func (f Func) handle(ctx context.Context, r *call.Request) (any, error) {
	c := Call{Function: r.Function.Name, Operation: r.Function.Operation, State: r.State}
	c.Metadata, _ = json.Marshal(r.Function.Metadata) // JSON values always encode
	c.Data, _ = json.Marshal(r.Data)
	if r.Compensates != nil {
		c.Compensates = &Compensated{r.Compensates.State, r.Compensates.Keys}
	}
	return f(ctx, c)
}

// resolve finds what runs a job. The job may be that of a definition which no file has any more.
func (d *Definitions) resolve(job *call.Job, scripts script.Runner, log *slog.Logger) (call.Handler, error) {
	f := job.Function
	switch s := d.schemes[f.Scheme()]; {
	case s.function != nil:
		return s.function.handle, nil
	case s.dir != "":
		found, err := script.Find(s.dir, f.Operation)
		return func(ctx context.Context, r *call.Request) (any, error) { return scripts.Run(ctx, found, r) }, err
	case f.Sysout():
		return d.sysout, nil
	case !f.NamesDocument() || f.Type != "rest":
		return nil, unknownScheme(f)
	case rest.Remote(f.Operation):
		return func(ctx context.Context, r *call.Request) (any, error) {
			var op *rest.Operation
			err := d.keeper.Fetch(ctx, r, func(r *call.Request) (err error) {
				op, err = d.rest.Fetch(ctx, r)
				return err
			})
			if err != nil {
				return nil, err
			}
			return op.CallWith(ctx, d.keeper, r, log)
		}, nil
	}
	op, err := d.rest.Local(job)
	return func(ctx context.Context, r *call.Request) (any, error) { return op.CallWith(ctx, d.keeper, r, log) }, err
}

// unknownScheme advises scripts only for an operation that can name one.
func unknownScheme(f *model.Function) error {
	const instead = "write it as a script, named like shop://FOLDER#NAME, or in Go give WithFunc for the scheme"
	switch {
	case script.IsName(f.Operation):
		return fmt.Errorf("nothing runs the scheme %[1]s; give --scripts %[1]s=DIR, or in Go WithScripts or WithFunc", f.Scheme())
	case f.Foreign() != "":
		return fmt.Errorf("it is %s, which is not supported; %s %s", f.Foreign(), instead, f.Scheme())
	}
	return fmt.Errorf("nothing runs the scheme %[1]s; %[2]s %[1]s", f.Scheme(), instead)
}

func (d *Definitions) lookUpSecret(ctx context.Context, name string) (string, error) {
	if d.secret != nil {
		return d.secret(ctx, name)
	}
	return environmentSecret(name)
}

const secretVariablePrefix = "SAGA_SECRET_"

var notInVariable = regexp.MustCompile(`\W`)

func environmentSecret(name string) (string, error) {
	variable := secretVariablePrefix + notInVariable.ReplaceAllString(name, "_")
	inCapitals := strings.ToUpper(variable)
	if value := cmp.Or(os.Getenv(variable), os.Getenv(inCapitals)); value != "" {
		return value, nil
	}
	if inCapitals != variable {
		return "", fmt.Errorf("%s is not set, nor is %s", variable, inCapitals)
	}
	return "", fmt.Errorf("%s is not set", variable)
}
