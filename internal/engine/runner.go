package engine

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// runner executes a workflow's function. It gives the code its inputs one at a time, in the order of the history, and
// lets every coroutine run until it waits before it gives the next. The calls that the code makes are matched against
// the recorded ones, in order; those past the last recorded one are new.
//
// One goroutine at a time touches a runner: the machine's, or the coroutine that it has resumed.
type runner struct {
	scheduler
	cfg   Config
	start *history.Event
	root  *cancelNode

	begun     bool
	semantics int
	fed       []recorded // all inputs and commands so far, from which another runner can replay the code
	position  int        // of the latest input
	inputs    []input
	recorded  []recorded
	last      string    // names the latest input, to say where the code is
	clock     time.Time // the machine's time, from which new deadlines count
	now       time.Time // the time of the latest input
	replay    atomic.Bool

	ops, steps, size int
	calls            map[int]*call // those that have not ended
	undoable         []*call       // those whose rollback is neither committed nor started
	patches          map[string]bool
	published        []history.Event
	refusals         int
	inSideEffect     bool
	panics           panicWatch

	returned *result // what the function returned
	result   *result // the same, once its coroutines are done too
	out      turn
}

type input struct {
	*history.Event
	pos    int
	value  payload.Value
	replay bool
}

type recorded struct {
	*history.Event
	pos int
}

type result struct {
	output payload.Value
	err    error
	next   *continuation
}

// turn is what code did with one input. If it ran into a fault, nothing else of the turn counts.
type turn struct {
	commands []*history.Event
	cancels  []history.Event // to record for those ops that are still open
	fault    *fault
}

func isCommand(k history.Kind) bool {
	switch k {
	case history.StepStarted, history.TimerStarted, history.WaitStarted, history.ChildStarted, history.SideEffect,
		history.Patched, history.Committed, history.RollbackStarted:
		return true
	}
	return false
}

func isInput(k history.Kind) bool {
	switch k {
	case history.RunBegan, history.CancelRequested, history.WorkflowTimedOut, history.StepCompleted, history.StepErrored,
		history.OpCancelled, history.TimerFired, history.TimerCancelled, history.WaitCompleted, history.WaitTimedOut,
		history.WaitCancelled, history.ChildCreated, history.ChildCompleted, history.ChildErrored, history.RollbackCompleted:
		return true
	}
	return false
}

func newRunner(cfg Config, start *history.Event) *runner {
	r := &runner{cfg: cfg, start: start, calls: map[int]*call{}, last: "its start"}
	r.root = &cancelNode{r: r}
	r.yielded = make(chan struct{}, 1)
	return r
}

// turn delivers the next input. It returns false if there is none.
func (r *runner) turn(clock time.Time) (turn, bool) {
	r.begun = true
	if len(r.inputs) == 0 {
		return turn{}, false
	}
	in := r.inputs[0]
	r.inputs = r.inputs[1:]
	if r.result != nil {
		return turn{}, true
	}
	r.clock, r.now, r.position, r.refusals = clock, in.Time, in.pos, 0
	r.size += weight(in.Event)
	r.replay.Store(in.replay)
	r.deliver(in)
	where := r.last
	for r.out.fault == nil && r.result == nil {
		if !r.runAll() {
			// The code is still running, and the runner is now its own.
			return turn{fault: &fault{runaway: true, err: fmt.Errorf("workflow code blocks or spins outside the engine, after %s: "+
				"it may wait only for steps, futures, runtime.Sleep and events", where)}}, true
		}
		if r.out.fault == nil && !r.windDown() {
			break
		}
	}
	if r.out.fault == nil {
		r.checkNothingMissed()
	}
	out := r.out
	r.out = turn{}
	return out, true
}

func (r *runner) deliver(in input) {
	switch in.Kind {
	case history.RunBegan:
		r.semantics = in.N
		r.runnable = append(r.runnable, r.spawn(nil, r.main))
	case history.CancelRequested:
		r.last = "its cancellation"
		r.root.cancel(ErrCancelled, false)
	case history.WorkflowTimedOut:
		r.last = "its timeout"
		r.root.cancel(ErrWorkflowTimeout, false)
	default:
		if c := r.calls[in.Op]; c != nil {
			r.resolve(c, in)
		}
	}
}

func (r *runner) main() {
	GrowStack()
	output, err := r.cfg.Workflow.Run(Context{r.root}, r.start.Value())
	if r.dead.Load() {
		return
	}
	r.returned = &result{output: output, err: err}
	switch next, isAlone := findContinuation(err); {
	case isAlone:
		r.returned.next, r.returned.err = next, nil
	case next != nil:
		r.returned.err = fmt.Errorf("the workflow has not continued as new, because of another error: %w", err)
	}
	if r.returned.err != nil || r.root.err != nil {
		r.result = r.returned // the rollback deals with what other coroutines have under way
	}
}

// windDown decides, once the function has returned, whether its coroutines have more to do. Those in a step, and those
// that have started one with a rollback, go on; the others only if one of those waits for a future. It reports whether
// it made any runnable.
func (r *runner) windDown() bool {
	if r.returned == nil || r.result != nil {
		return false
	}
	needed, joining := false, false
	for co := range r.coroutines {
		if co.undoable || co.call != nil && !co.call.idle() {
			if needed, joining = true, co.call == nil; joining || len(r.dormant) == 0 {
				break
			}
		}
	}
	if joining && len(r.dormant) > 0 {
		r.runnable, r.dormant = r.dormant, nil
		return true
	}
	if !needed {
		r.result = r.returned
		for co := range r.coroutines {
			if co.call != nil {
				r.abandon(co.call, false)
			}
		}
	}
	return false
}

// checkNothingMissed finds recorded calls that the code should have made by now.
func (r *runner) checkNothingMissed() {
	due := func() bool {
		return len(r.recorded) > 0 && (r.result != nil || len(r.inputs) == 0 || r.recorded[0].pos < r.inputs[0].pos)
	}
	for due() && isRetiredPatch(r.recorded[0].Event) {
		r.recorded = r.recorded[1:]
	}
	if !due() {
		return
	}
	found := "goes on waiting after " + r.last
	if r.result != nil {
		found = "returns after " + r.last
	}
	r.out.fault = mismatch(r.recorded[0].Event, found)
}
