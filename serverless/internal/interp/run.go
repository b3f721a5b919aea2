// Package interp is the workflow function that runs a definition. It is replayed, so it does no I/O and reads no clock,
// and a change to the order of its steps, waits and marks needs runtime.Patched. It must not know what runs a function
// or how an event arrives.
package interp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/correlate"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// run is one run of an instance.
type run struct {
	*Pinned
	data     any
	hasMask  bool     // a secret has been masked in a result, of this run or of one that its input has come from
	borrowed borrowed // the fields of data that its output leaves out

	// What $WORKFLOW tells.
	failure *StateError   // the latest
	undoing *call.Forward // nil outside a compensation

	current   *visit
	completed []*visit       // those with a compensation that has not run
	unsettled []*undo        // the compensations that are due or have failed, the last started state first
	active    *undo          // the one that is running, or nil
	entered   int            // states, to end a loop that never does
	visits    map[string]int // how often each state has been entered

	deadline   deadline
	background background
	mail       mailbox
}

// StateError is a state's failure.
type StateError struct {
	State string
	Err   error
}

func (e *StateError) Error() string { return fmt.Sprintf("state %q: %v", e.State, e.Err) }
func (e *StateError) Unwrap() error { return e.Err }

// Run runs a definition to its end, and returns its output or the engine's error for continuing as new.
func Run(ctx runtime.Context, def *Pinned, in Input) (any, error) {
	if in.Window != nil {
		if open, err := in.Window.await(ctx); !open || err != nil {
			return nil, err
		}
	}
	r := &run{Pinned: def, data: in.Data, hasMask: in.HasMask, visits: map[string]int{}}
	if in.Loan != nil && !in.Loan.StaysInOutput {
		r.borrowed = borrow(in.Data, in.Loan.Fields)
	}
	interpreter.TakeOrders(ctx, r.takeOrder)
	r.background.base = ctx
	r.mail = mailbox{known: correlate.Known{}, held: in.Held, claim: in.Claim, triggered: in.Triggered, consumed: map[string]bool{}}
	maps.Copy(r.mail.known, in.Known)

	var end *model.Exit
	err := r.checkInput(ctx, in)
	if err == nil {
		end, err = r.untilDeadline(ctx, cmp.Or(in.Timeout, r.Timeout))
	}
	var next error
	if err == nil && end.ContinueAs != nil {
		next, err = r.continuation(ctx, end.ContinueAs)
	} else if err == nil {
		err = r.checkOutput(ctx, end)
	}
	// Nothing may wait between the last look at the context and the return, or a cancellation would undo nothing.
	r.background.finish(ctx)
	if err == nil && next == nil {
		err = r.unsubscribe(ctx)
	}
	if err = cmp.Or(ctx.Err(), err); err == nil {
		return r.borrowed.takeOutOf(r.data), next
	}
	if r.CompensateOnError || ctx.Err() != nil {
		_, _ = r.compensate(ctx, err) // it is reported as the rollback's outcome, never in place of the cause
	}
	_ = r.unsubscribe(ctx) // an event that finds a subscription of an ended instance removes it
	if ctx.Err() != nil {
		_, _ = r.compensate(ctx, ctx.Err())
	}
	return nil, err
}

func (r *run) checkInput(ctx runtime.Context, in Input) error {
	if r.InputSchema == nil || in.Triggered && r.StartEvents() != nil {
		return nil
	}
	// A schema that allows no other fields may describe the iteration's data alone.
	if in.Loan != nil && r.InputSchema.Check(borrow(in.Data, in.Loan.Fields).takeOutOf(in.Data)) == nil {
		return nil
	}
	return r.checkData(ctx, r.InputSchema, "the input does not fit the dataInputSchema")
}

// checkOutput passes an instance that was abandoned before it had done anything.
func (r *run) checkOutput(ctx runtime.Context, end *model.Exit) error {
	if r.OutputSchema == nil || end == abandoned {
		return nil
	}
	return r.checkData(ctx, r.OutputSchema, "the output does not fit the outputSchema")
}

func (r *run) checkData(ctx runtime.Context, schema *model.Schema, complaint string) error {
	err := schema.Check(r.data)
	if err == nil {
		return nil
	}
	if err = errors.New(complaint + ": " + err.Error()); schema.Advisory {
		runtime.Logger(ctx).Warn(err.Error())
		return nil
	}
	return err
}

// continuation returns the error that starts the next run. That run inherits the subscriptions, so no event falls between.
func (r *run) continuation(ctx runtime.Context, c *model.Continuation) (next, err error) {
	if len(r.unsettled) > 0 {
		return nil, fmt.Errorf("the compensation of %q has failed, and could never be retried after a continueAs", r.unsettled[0].Name)
	}
	in := Input{Carried: Carried{Known: r.mail.known, Held: r.mail.held, Timeout: c.Timeout}}
	if in.Data, err = c.Data.Eval(r.data, r.variables(ctx)); err != nil {
		return nil, err
	}
	if untouched := r.borrowed.untouched(in.Data); len(untouched) > 0 && r.Definitions[c.Workflow] {
		in.Loan = &Loan{Fields: untouched}
	}
	in.HasMask = r.hasMask && r.Definitions[c.Workflow]
	if c.Workflow == r.ID {
		in.Claim = r.mail.claim
	}
	if next = interpreter.Continue(ctx, c.Workflow, in); errors.Is(next, runtime.ErrTooLarge) {
		return nil, next
	}
	return next, nil
}

// actionVariables returns the variables of an action's expressions.
func (r *run) actionVariables(ctx runtime.Context, locals jq.Locals) jq.Variables {
	vars := r.variables(ctx)
	vars.Locals = locals
	return vars
}

func (r *run) variables(ctx runtime.Context) jq.Variables {
	workflow := r.Identity()
	workflow["instanceId"] = ctx.InstanceID()
	if r.failure != nil {
		f := model.FailureOf(r.failure.Err)
		workflow["error"] = map[string]any{"state": r.failure.State, "code": f.Code, "message": f.Message}
	}
	if r.undoing != nil {
		keys := lists.Map(r.undoing.Keys, func(key string) any { return key })
		workflow["compensates"] = map[string]any{"state": r.undoing.State, "idempotencyKeys": keys}
	}
	return jq.Variables{Const: r.Constants.V, Workflow: workflow, Now: runtime.Now(ctx)}
}
