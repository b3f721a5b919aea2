package engine

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// maxRefusals is how many calls in one turn may be refused before the code counts as spinning.
const maxRefusals = 100_000

// cancelledByCode, as the N of OpCancelled, says that no rollback is about to reach the op.
const cancelledByCode = 1

var (
	errTooManySteps = fmt.Errorf("%w: the limit for one run is 100,000 steps; continue as new", history.ErrTooLarge)
	errRunTooLarge  = fmt.Errorf("%w: the limit for one run's history is 256 MiB; continue as new", history.ErrTooLarge)
)

// call is an op as the code that made it sees it.
type call struct {
	start *history.Event
	co    *coroutine
	scope *scope

	waited bool // its coroutine still waits for it
	joined bool // and goes on waiting if it is cancelled
	ended  bool
	output payload.Value
	err    error
}

// idle reports whether the call only waits, and so does nothing that could be left half done.
func (c *call) idle() bool {
	return c.start.Kind == history.TimerStarted || c.start.Kind == history.WaitStarted
}

// StepCall is a call of a step.
type StepCall struct {
	Name       string
	Aliases    []string
	Policy     history.Policy
	Undo       string
	UndoPolicy history.Policy
	Params     []any
	ParamNames []string

	// For code that compensates by itself. With Join, a cancelled call returns only when its step has ended, and with
	// the output if there is one. Started is given the idempotency key once the step has begun, in replay too.
	Join    bool
	Started func(key string)
}

// Step runs a step and decodes its output into out.
func Step(ctx Context, s StepCall, out any) error {
	e := history.Event{Kind: history.StepStarted, Name: s.Name, Policy: s.Policy, Undo: s.Undo, UndoPolicy: s.UndoPolicy}
	c, err := launch(ctx, &e, s.Aliases, func(e *history.Event) error {
		what := "the input of " + s.Name
		params, err := history.NewParams(what, s.ParamNames, s.Params)
		e.SetValue(params)
		ctx.node.r.checkText(what, s.Params, params)
		return err
	})
	if err != nil {
		return err
	}
	if c.joined = s.Join; s.Started != nil {
		s.Started(stepKey(cmp.Or(c.start.Key, ctx.node.r.start.Key), c.start.Op))
	}
	return c.await(ctx, out)
}

// Sleep waits for d.
func Sleep(ctx Context, d time.Duration) error { return SleepUntil(ctx, ctx.enter().clock.Add(d)) }

// SleepUntil waits until t.
func SleepUntil(ctx Context, t time.Time) error {
	if now := ctx.enter().clock; t.Before(now) {
		t = now
	}
	return perform(ctx, history.Event{Kind: history.TimerStarted, Due: ClampTime(t)}, nil, nil, nil)
}

// ClampTime brings a time in the far future within what every store and encoding can hold.
func ClampTime(t time.Time) time.Time {
	if last := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC); t.After(last) {
		return last
	}
	return t
}

// WaitCall is a wait for an event.
type WaitCall struct {
	Name       string
	Timeout    time.Duration // zero for none
	Undo       string
	UndoPolicy history.Policy
}

// Wait waits for an event and decodes it into out.
func Wait(ctx Context, w WaitCall, out any) error {
	e := history.Event{Kind: history.WaitStarted, Name: w.Name, Undo: w.Undo, UndoPolicy: w.UndoPolicy}
	if w.Timeout != 0 {
		e.Due = ctx.enter().clock.Add(max(0, w.Timeout))
	}
	return perform(ctx, e, nil, out, nil)
}

// ChildCall is a call of a child workflow.
type ChildCall struct {
	Name     string
	Aliases  []string
	Package  string // its digest, if it is known
	Input    any
	ID       *string // nil to derive one
	Metadata map[string]string
	Detached bool
}

// Child runs a child workflow and decodes its output into out. For a detached one it waits only until it exists.
func Child(ctx Context, c ChildCall, out any) error {
	r := ctx.enter()
	e := history.Event{Kind: history.ChildStarted, Name: c.Name, Package: c.Package, Flags: history.Detached.If(c.Detached), Metadata: r.start.Metadata}
	if len(c.Metadata) > 0 {
		e.Metadata = map[string]string{}
		maps.Copy(e.Metadata, r.start.Metadata)
		maps.Copy(e.Metadata, c.Metadata)
	}
	return perform(ctx, e, c.Aliases, out, func(e *history.Event) (err error) {
		if e.Instance = childID(r.cfg.ID, r.start.Key, r.ops+1); c.ID != nil {
			e.Instance = *c.ID
		}
		if err = history.CheckName("the id of the child "+c.Name, e.Instance); err != nil {
			return err
		}
		if err = history.CheckMetadata(e.Metadata); err != nil {
			return err
		}
		input, err := r.encode("the input of "+c.Name, c.Input)
		e.SetValue(input)
		return err
	})
}

// perform starts an op and waits for its end.
func perform(ctx Context, e history.Event, aliases []string, out any, prepare func(*history.Event) error) error {
	c, err := launch(ctx, &e, aliases, prepare)
	if err != nil {
		return err
	}
	return c.await(ctx, out)
}

// launch starts an op. prepare fills in what can be refused. A refused call leaves no trace, and replay refuses it again.
func launch(ctx Context, e *history.Event, aliases []string, prepare func(*history.Event) error) (*call, error) {
	r := ctx.enter()
	counted := e.Kind == history.StepStarted || e.Kind == history.ChildStarted
	err := ctx.node.cause()
	if err == nil {
		err = r.room(counted)
	}
	if err == nil && prepare != nil {
		err = prepare(e)
	}
	if err == nil && (r.panics.rehearsing || !r.hasRecorded(e)) {
		err = r.checkPanic()
	}
	if err != nil {
		return nil, r.refuse(err)
	}
	if counted {
		r.steps++
	}
	return r.begin(e, aliases), nil
}

func (c *call) await(ctx Context, out any) error {
	ctx.node.r.block(ctx.node, c)
	if c.err == nil {
		ctx.node.r.decode(func() string { return "the result of " + describe(c.start) }, c.output, out)
	}
	return c.err
}

func (r *runner) room(forStep bool) error {
	switch {
	case forStep && r.steps >= history.MaxOps:
		return errTooManySteps
	case r.size >= history.MaxRun:
		return errRunTooLarge
	}
	return nil
}

func (r *runner) refuse(err error) error {
	if r.refusals++; r.refusals > maxRefusals {
		r.halt(&fault{err: fmt.Errorf("workflow code spins at %s on calls that are refused: %w", caller(), err), spinning: true})
	}
	return err
}

// begin numbers an op and starts it. Whether it has a rollback is for the history to say, not today's code.
func (r *runner) begin(e *history.Event, aliases []string) *call {
	r.ops++
	e.Op = r.ops
	c := &call{start: r.command(e, aliases), co: r.current, scope: r.current.scope, waited: true}
	r.calls[e.Op] = c
	if undoable(c.start) {
		if r.undoable = append(r.undoable, c); !c.idle() {
			c.co.markUndoable()
		}
	}
	return c
}

func (co *coroutine) markUndoable() {
	for ; co != nil && !co.undoable; co = co.parent {
		co.undoable = true
	}
}

// resolve gives a call an input that concerns it.
func (r *runner) resolve(c *call, in input) {
	if in.Kind == history.ChildCreated && !c.start.Flags.Has(history.Detached) {
		return
	}
	if c.ended = in.Kind != history.OpCancelled; c.ended {
		delete(r.calls, in.Op)
	}
	if !c.waited || c.joined && !c.ended {
		return
	}
	if c.waited, c.output = false, in.value; c.err == nil || in.Err == nil { // else it is why a joined call was cancelled
		c.err = in.Err.AsError()
	}
	switch in.Kind {
	case history.WaitCompleted:
		if undoable(c.start) {
			c.co.markUndoable()
		}
	case history.WaitTimedOut:
		c.err = fmt.Errorf("%w: no %s came", ErrWaitTimeout, c.start.Name)
	case history.OpCancelled, history.TimerCancelled, history.WaitCancelled:
		c.err = ErrCancelled
	}
	r.last = describe(c.start)
	r.wake(c.co)
}

// abandon tells the machine that no code waits for a call any more.
func (r *runner) abandon(c *call, byCode bool) {
	c.waited, c.ended = c.joined, c.idle()
	e := history.Event{Kind: history.OpCancelled, Op: c.start.Op}
	switch {
	case c.start.Kind == history.TimerStarted:
		e.Kind = history.TimerCancelled
	case c.start.Kind == history.WaitStarted:
		e.Kind = history.WaitCancelled
	case c.start.Flags.Has(history.Detached):
		return
	case byCode:
		e.N = cancelledByCode
	}
	r.out.cancels = append(r.out.cancels, e)
}
