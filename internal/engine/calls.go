package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// maxRefusals is how many calls in one activation may be refused before the code counts as spinning.
const maxRefusals = 100_000

var (
	errTooManySteps = fmt.Errorf("%w: the limit for one run is 100,000 steps; continue as new", history.ErrTooLarge)
	errRunTooLarge  = fmt.Errorf("%w: the limit for one run's history is 256 MiB; continue as new", history.ErrTooLarge)
)

// call is an op as the code that made it sees it.
type call struct {
	start *history.Event
	co    *coroutine
	scope *scope

	dropped bool // its rollback has been committed or started
	waited  bool // its coroutine still waits for it
	joined  bool // its coroutine goes on waiting for it after a cancellation
	ended   bool
	output  payload.Value
	err     error

	event    *history.Event // the EventReceived that a wait has taken
	timedOut bool           // a wait has had none in time
	keptBy   *scope         // the branch of a race in which it was committed, while that has not won
}

// onlyWaits reports whether the call is a timer or a wait, which does nothing that could be left half done.
func (c *call) onlyWaits() bool {
	return c.start.Kind == history.TimerStarted || isWait(c.start)
}

// StepCall is a call of a step.
type StepCall struct {
	Name       string
	Aliases    []string
	Policy     history.Policy
	Undo       string
	UndoPolicy history.Policy
	Queue      *string // nil for a step that runs on its instance's worker
	Params     []any
	Declared   shape.Params // what the parameters are called

	// For code that compensates by itself. With Join, a cancelled call returns only when its step has ended, and with
	// the output if there is one. Started is given the step's number and its own key once it has begun, in replay too.
	// Repeats is the number of an earlier step whose key this one is to have, or 0.
	Join    bool
	Started func(op int, key string)
	Repeats int
}

// Step runs a step and decodes its output into out.
func Step(ctx Context, s StepCall, out any) error {
	e := history.Event{Kind: history.StepStarted, Name: s.Name, Policy: s.Policy, Undo: s.Undo, UndoPolicy: s.UndoPolicy}
	e.SetRepeats(s.Repeats)
	c, err := startCall(ctx, &e, s.Aliases, func(e *history.Event) error {
		if s.Queue != nil {
			if err := history.CheckLabel("the queue of "+s.Name, *s.Queue); err != nil {
				return history.Invalid(err)
			}
			e.Queue = *s.Queue
		}
		what := "the input of " + s.Name
		params, err := history.NewParams(what, s.Declared, s.Params)
		e.SetValue(params)
		ctx.node.r.checkText(what, s.Params, params)
		return err
	})
	if err != nil {
		return ctx.node.r.panics.answer(err, out)
	}
	c.joined = s.Join
	if s.Started != nil {
		s.Started(c.start.Op, stepKey(cmp.Or(c.start.Key, ctx.node.r.start.Key), c.start.Op))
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
	Key        *string       // nil to take any event of the name
	Timeout    time.Duration // zero for none
	Undo       string
	UndoPolicy history.Policy
}

func (w *WaitCall) topic() topic {
	if w.Key == nil {
		return topic{name: w.Name}
	}
	return topic{name: w.Name, key: *w.Key, isKeyed: true}
}

// Wait waits for an event and decodes it into out.
func Wait(ctx Context, w WaitCall, out any) error {
	r := ctx.enter()
	e := history.Event{Kind: history.WaitStarted, Name: w.Name, Undo: w.Undo, UndoPolicy: w.UndoPolicy}
	if w.Timeout != 0 {
		e.Due = r.clock.Add(max(0, w.Timeout))
	}
	c, err := startCall(ctx, &e, nil, func(e *history.Event) (err error) {
		if w.Key != nil { // it is recorded for operators to see
			e.Payload, err = history.Marshal("the key of a wait for "+w.Name, *w.Key)
		}
		return err
	})
	if err != nil {
		return r.panics.answer(err, out)
	}
	r.listen(c, &listener{cases: []listenedCase{{topic: w.topic()}}, hasTimeout: true})
	return c.await(ctx, out)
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
	Reuse    history.Reuse
	// ConcurrencyKey, unless it is nil, returns the key that the child takes from its input.
	ConcurrencyKey func() (string, error)
	// IsLoose says that the input may have more fields than the child reads.
	IsLoose bool
}

// Child runs a child workflow and decodes its output into out. For a detached one it waits only until it exists.
func Child(ctx Context, c ChildCall, out any) error {
	r := ctx.enter()
	e := history.Event{Kind: history.ChildStarted, Name: c.Name, Package: c.Package, Flags: history.Detached.If(c.Detached) | c.Reuse.Flags()}
	e.Metadata = merged(r.metadata(), c.Metadata)
	return perform(ctx, e, c.Aliases, out, func(e *history.Event) error {
		e.Instance = childID(r.cfg.ID, r.start.Key, r.ops+1)
		if c.ID != nil {
			e.Instance = *c.ID
		}
		if err := cmp.Or(history.CheckName("the id of the child "+c.Name, e.Instance), history.CheckMetadata(e.Metadata)); err != nil {
			return err
		}
		input, err := r.encode("the input of "+c.Name, c.Input)
		if c.IsLoose {
			input = input.Loosened()
		}
		e.SetValue(input)
		if err == nil && c.ConcurrencyKey != nil {
			e.ConcurrencyKey, err = c.ConcurrencyKey()
		}
		return err
	})
}

// perform starts an op and waits for its end.
func perform(ctx Context, e history.Event, aliases []string, out any, prepare func(*history.Event) error) error {
	c, err := startCall(ctx, &e, aliases, prepare)
	if err != nil {
		return ctx.node.r.panics.answer(err, out)
	}
	return c.await(ctx, out)
}

// startCall starts an op for workflow code, unless the call must be refused. prepare, if it is not nil, fills in the parts
// of the event that can fail, such as an encoded input. A refused call is not recorded, and replay refuses it again for the
// same reason.
func startCall(ctx Context, e *history.Event, aliases []string, prepare func(*history.Event) error) (*call, error) {
	r := ctx.enter()
	counted := e.Kind == history.StepStarted || e.Kind == history.ChildStarted || e.Kind == history.SendStarted
	err := cmp.Or(ctx.node.cause(), r.checkLimits(counted))
	if err == nil && prepare != nil {
		err = prepare(e)
	}
	// A call that the history has was proper when it was made, so replay spares the look at the stack.
	if err == nil && (r.panics.isRehearsing() || !r.hasRecorded(e)) {
		err = r.checkPanic()
	}
	if err != nil {
		return nil, r.refuse(err)
	}
	if counted {
		r.steps++
	}
	return r.startOp(e, aliases), nil
}

func (c *call) await(ctx Context, out any) error {
	ctx.node.r.block(ctx.node, c)
	if c.err == nil {
		ctx.node.r.decode(func() string { return "the result of " + describe(c.start) }, c.output, out)
	}
	return c.err
}

// checkLimits returns an error if the run has no room for another call. Only steps, children and sends count against the
// limit on steps.
func (r *runner) checkLimits(forStep bool) error {
	switch {
	case forStep && r.steps >= history.MaxOps:
		return errTooManySteps
	case r.size >= history.MaxRun:
		return errRunTooLarge
	}
	return nil
}

// refuse returns err for a call that is not made. Such a call does not wait, so code that ignores the error and loops would
// never yield. Too many refusals therefore make the run stuck.
func (r *runner) refuse(err error) error {
	if r.refusals++; r.refusals > maxRefusals {
		r.halt(&fault{err: fmt.Errorf("workflow code spins at %s on calls that are refused: %w", caller(), err), spinning: true})
	}
	return err
}

// startOp numbers an op and issues its command. In replay the recorded event says whether the op has a rollback, even if the
// code has changed since.
func (r *runner) startOp(e *history.Event, aliases []string) *call {
	r.ops++
	e.Op = r.ops
	c := &call{start: r.command(e, aliases), co: r.current, scope: r.current.scope, waited: true}
	r.calls[e.Op] = c
	if undoable(c.start) {
		r.addUndoable(c)
		if !c.onlyWaits() { // a wait has something to undo only once its event has come
			r.markUndoable(c.co)
		}
	}
	return c
}

// markUndoable notes that a coroutine, and so each of its ancestors, has started something that has a rollback.
func (r *runner) markUndoable(co *coroutine) {
	for ; co != nil && !co.undoable; co = co.parent {
		r.update(co, func() { co.undoable = true })
	}
}

// resolve gives a call an input that is about its op, and wakes the call's coroutine if that is what it was waiting for.
func (r *runner) resolve(c *call, in input) {
	if in.Kind == history.ChildCreated && !c.start.Flags.Has(history.Detached) {
		return
	}
	c.ended = in.Kind != history.OpCancelled
	if c.ended {
		delete(r.calls, in.Op)
	}
	isChoice := c.start.Kind == history.SelectStarted && in.Kind == history.WaitCompleted
	if isChoice && !c.waited { // the event would be lost
		r.out.fault = lostCase("a select that took "+in.Name, in.Op)
	}
	if !c.waited || c.joined && !c.ended {
		return
	}
	if isChoice {
		if c.start = chosenWait(c.start, in.Event); undoable(c.start) {
			r.addUndoable(c)
		}
	}
	c.waited, c.output, c.event = false, in.value, in.received
	// A joined call that was cancelled already has that as its error, and keeps it unless the step has succeeded.
	if c.err == nil || in.Err == nil {
		c.err = in.Err.AsError()
	}
	switch in.Kind {
	case history.WaitCompleted:
		if undoable(c.start) {
			r.markUndoable(c.co)
		}
	case history.WaitTimedOut:
		c.timedOut, c.err = true, fmt.Errorf("%w: no %s came", ErrWaitTimeout, c.start.Name)
	case history.OpCancelled, history.TimerCancelled, history.WaitCancelled:
		c.err = ErrCancelled
	}
	r.last = landmark{call: c.start}
	r.wake(c.co)
}

// stopWaiting tells the machine that a call is cancelled. byCode says that the code goes on, and that no rollback is about
// to reach the op.
func (r *runner) stopWaiting(c *call, byCode bool) {
	c.waited, c.ended = c.joined, c.onlyWaits()
	e := history.NewOpCancelled(c.start.Op, byCode)
	switch {
	case c.start.Kind == history.TimerStarted:
		e = history.Event{Kind: history.TimerCancelled, Op: c.start.Op}
	case isWait(c.start):
		e = history.Event{Kind: history.WaitCancelled, Op: c.start.Op}
	case c.start.Flags.Has(history.Detached):
		return
	}
	r.out.cancels = append(r.out.cancels, e)
}
