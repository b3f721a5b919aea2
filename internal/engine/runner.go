package engine

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/stack"
)

// runner executes a workflow's function. It gives the code its inputs one at a time, in the order of the history, and
// lets every coroutine run until it waits before it gives the next. The calls that the code makes are matched against
// the recorded ones, in order; those past the last recorded one are new.
//
// One goroutine at a time touches a runner: the machine's, or the coroutine that it has resumed.
type runner struct {
	scheduler
	cfg   *Config
	start *history.Event
	root  *cancelNode

	begun       bool // it has been asked for an activation
	hasAllCalls bool // the history is of a function that has run to its end
	semantics   int
	inputs      []input    // those that the code has yet to be given
	recorded    []recorded // the commands in the history that the code has yet to make
	fed         []recorded // all inputs and commands so far, from which another runner can replay the code
	position    int        // of the latest input in the history
	last        landmark
	clock       time.Time   // the machine's time, from which new deadlines count
	now         time.Time   // the time of the latest input
	replay      atomic.Bool // the code is doing what it has done before, so its logger is silent

	ops, steps, size int             // how many ops, how many steps and children, and how many bytes the code has come to
	calls            map[int]*call   // those that have not ended, by op
	undoable         []*call         // those that have a rollback, in order
	patches          map[string]bool // what Patched has answered
	refusals         int             // in this activation
	inSideEffect     bool
	panics           panicWatch
	publisher        publisher
	conditions       conditions
	handleOrder      func(Context, Order)

	returned *result    // what the function returned
	result   *result    // the same, once its coroutines are done too
	out      activation // the one under way
}

// input is an event that code can wait for, with its position in the history.
type input struct {
	*history.Event
	pos      int
	value    payload.Value
	received *history.Event // for a WaitCompleted, the event that was taken
	order    *Order         // for an OrderPassed
	replay   bool
}

// recorded is an event with its position in the history.
type recorded struct {
	*history.Event
	pos int
}

// landmark is the latest input that code has acted on, by which an error says where the code is.
type landmark struct {
	call *history.Event // the command that the input has answered
	text string         // for any other input
}

func (l landmark) String() string {
	if l.call != nil {
		return describe(l.call)
	}
	return l.text
}

// result is what the workflow's function returned: an output, an error, or a continuation.
type result struct {
	output payload.Value
	err    error
	next   *continuation
}

// activation is what code did with one input. If it ran into a fault, nothing else that it did is recorded.
type activation struct {
	commands  []*history.Event
	cancels   []history.Event // to record for those ops that are still open
	listeners []*listener     // of the waits that it has begun, in replay too
	fault     *fault
}

// isCommand reports whether an event records a call that workflow code made.
func isCommand(e *history.Event) bool {
	switch e.Kind {
	case history.StepStarted, history.TimerStarted, history.WaitStarted, history.ChildStarted, history.SideEffect,
		history.SelectStarted, history.CallAnswered, history.Patched, history.Committed, history.RollbackStarted, history.SendStarted:
		return true
	}
	return IsMark(e)
}

// isInput reports whether an event is one that workflow code can wait for.
func isInput(e *history.Event) bool {
	switch e.Kind {
	case history.RunBegan, history.CancelRequested, history.WorkflowTimedOut, history.StepCompleted, history.StepErrored,
		history.OpCancelled, history.TimerFired, history.TimerCancelled, history.WaitCompleted, history.WaitTimedOut,
		history.WaitCancelled, history.ChildCreated, history.ChildCompleted, history.ChildErrored, history.RollbackCompleted,
		history.SendCompleted, history.SendErrored, history.OrderPassed:
		return !IsMark(e)
	}
	return false
}

func newRunner(cfg *Config, start *history.Event) *runner {
	r := &runner{cfg: cfg, start: start, calls: map[int]*call{}, last: landmark{text: "its start"}}
	r.root = &cancelNode{r: r}
	r.yielded = make(chan struct{}, 1)
	return r
}

// activate gives the code its next input, and runs its coroutines until all wait. It returns false if there is no input.
func (r *runner) activate(clock time.Time) (activation, bool) {
	r.begun = true
	if len(r.inputs) == 0 {
		return activation{}, false
	}
	in := pop(&r.inputs)
	if r.result != nil && in.order == nil {
		return activation{}, true
	}
	r.clock, r.now, r.position, r.refusals, r.conditions.met = clock, in.Time, in.pos, 0, 0
	r.size += sizeOf(in.Event)
	r.replay.Store(in.replay)
	r.deliver(in)
	where := r.last
	for r.out.fault == nil && r.result == nil {
		if !r.runAll() {
			// The code is still running, so nothing else may touch the runner from now on.
			return activation{fault: &fault{runaway: true, err: fmt.Errorf("workflow code blocks or spins outside the engine, after %s: "+
				"it may wait only for steps, futures, runtime.Sleep and events", where)}}, true
		}
		if r.out.fault != nil || r.result != nil {
			break
		}
		if !r.wakeNextCondition() && !r.drain() {
			break
		}
	}
	if r.out.fault == nil {
		r.checkNothingMissed()
	}
	out := r.out
	r.out = activation{}
	return out, true
}

func (r *runner) deliver(in input) {
	switch in.Kind {
	case history.RunBegan:
		r.semantics = in.Semantics()
		r.runnable = append(r.runnable, r.spawn(nil, r.main))
	case history.CancelRequested:
		r.last = landmark{text: "its cancellation"}
		r.root.cancel(ErrCancelled, false)
	case history.WorkflowTimedOut:
		r.last = landmark{text: "its timeout"}
		r.root.cancel(ErrWorkflowTimeout, false)
	case history.OrderPassed:
		r.deliverOrder(*in.order)
	default:
		if c := r.calls[in.Op]; c != nil {
			r.resolve(c, in)
		}
	}
}

// main is the first coroutine, which calls the workflow's function.
func (r *runner) main() {
	stack.GrowTo8KiB()
	output, err := r.cfg.Workflow.Run(Context{r.root}, r.start.Value())
	if r.dead.Load() {
		return
	}
	r.returned = &result{output: output, err: err}
	switch next, isAlone := findContinuation(err); {
	case isAlone:
		r.returned.next, r.returned.err = next, nil
		for co := range r.coroutines {
			r.countOpenCalls(co, 0)
		}
	case next != nil:
		r.returned.err = fmt.Errorf("the workflow has not continued as new, because of another error: %w", err)
	}
	if r.returned.err != nil || r.root.err != nil {
		r.result = r.returned // the rollback deals with what other coroutines have under way
	}
}

// drain decides, once the function has returned, whether its coroutines have more to do. The run goes on while there is one
// that must finish. The others are dormant, and run only if one that must finish waits for a future. When none must, the
// function's result is final. drain reports whether it made any coroutine runnable.
func (r *runner) drain() bool {
	if r.returned == nil || r.result != nil {
		return false
	}
	if r.joining > 0 && len(r.dormant) > 0 { // one waits for other coroutines, and those may be dormant
		r.runnable, r.dormant = r.dormant, nil
		return true
	}
	if r.unfinished == 0 {
		r.result = r.returned
		for co := range r.coroutines {
			if co.call != nil {
				r.stopWaiting(co.call, false)
			}
		}
	}
	return false
}

// mustFinish reports whether a coroutine is in a step or a child, has started something that has a rollback, or owes a reply
// that the next run could not give.
func (co *coroutine) mustFinish() bool {
	return co.undoable || co.mustAnswer || co.call != nil && !co.call.onlyWaits()
}

// checkNothingMissed faults the activation if the history has a command that the code should have made by now, which is any
// that comes before the next input.
func (r *runner) checkNothingMissed() {
	due := func() bool {
		switch {
		case len(r.recorded) == 0:
			return false
		case r.result != nil:
			return !r.awaitsOrderBefore(r.recorded[0].pos)
		}
		return len(r.inputs) == 0 || r.recorded[0].pos < r.inputs[0].pos
	}
	for due() && isRetiredPatch(r.recorded[0].Event) {
		r.recorded = r.recorded[1:]
	}
	if !due() {
		return
	}
	found := "goes on waiting after " + r.last.String()
	if r.result != nil {
		found = "returns after " + r.last.String()
	}
	r.out.fault = mismatch(r.recorded[0].Event, found)
}
