package sim

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// run is the checker's reading of one run's history.
type run struct {
	life                       *life
	start, began, failure, end *history.Event
	position, positionBefore   int // now, and before the latest write
	ops                        []*op

	paused, stuck, cancelled, timedOut, undoAsked bool
	uncommitted                                   bool // it is stuck, since it would continue as new with rollbacks left
	stopped                                       bool // its parent has cancelled it, and has not asked for the undo yet
	resumedAt                                     int  // the position of the latest retry or skip of a rollback

	heldUntil time.Time // after the loss of its workers

	version    string
	isArriving bool // the write at hand moves it
	// defeatsAll says that the new code has referred it, and so it will be stuck for the reason of whichever worker is asked last.
	defeatsAll   bool
	pinnings     []pinning
	refusedMoves []string // the keys of the requests

	events []*message

	// What it shows, the latest that a reply says it must, and the scopes that have had something shown or must not have.
	state, metadata state
	label           string // the metadata as it is stored
	promised        stage
	shown, dropped  []scope
}

type undoState uint8

const (
	undoNone undoState = iota
	undoPlanned
	undoRunning
	undoDone
	undoFailed
	undoSkipped
)

// op is something that a run has started, with what really became of it.
type op struct {
	*history.Event
	run              *run
	started, ended   int // positions
	result           history.Kind
	output           history.Payload
	givenUp          time.Time // when the workflow stopped waiting for it
	abandoned        bool
	committed        bool
	plan             *op
	undo             undoState
	forward, reverse attempts

	queue      string
	out        *offer // the attempt that its history says is on the queue
	isUnneeded bool   // its rollback was left out

	node   int     // the statement that has started a step
	scopes []scope // those that its code says it was started in
	undoes scope   // for the rollback of one

	// For a wait or a select. One that has taken an event counts as the wait for that.
	asks     string
	key      int
	isSelect bool
	took     *message
	takenBy  *process

	// For a send.
	sentBy  *process
	refusal *history.Error

	child              *life
	calls              []*call
	kills              int  // how many of them have killed their process
	standing, refunded bool // at the far side
}

// attempts is what the history says of the attempts at a step, or at its rollback.
type attempts struct {
	failed, forgiven int
	notBefore        time.Time
	heldUntil        time.Time // after the loss of its queue's workers
	checkpoints      []history.Payload
	spent            spending
}

func (o *op) String() string {
	return fmt.Sprintf("%s: op %d (%s %s)", o.run.life.id, o.Op, o.Kind, o.Name)
}

func (o *op) open() bool     { return o.ended == 0 }
func (o *op) detached() bool { return o.Flags.Has(history.Detached) }
func (o *op) undoable() bool { return o.Undo != "" || o.Kind == history.ChildStarted && !o.detached() }

func (o *op) isWait() bool { return o.Kind == history.WaitStarted || o.Kind == history.SelectStarted }

func (o *op) owesAnswer() bool { return o.took != nil && isCall(o.took.Name) && o.took.outcome == nil }

// owed reports whether a failure of the workflow would still have to undo it.
func (o *op) owed() bool {
	return o.undoable() && !o.committed && o.undo != undoDone && o.undo != undoSkipped
}

func (o *op) attempts(undo bool) *attempts {
	if undo {
		return &o.reverse
	}
	return &o.forward
}

func (o *op) close(kind history.Kind) {
	if o.open() {
		o.ended, o.result = o.run.position, kind
	}
}

func (r *run) op(n int) *op {
	if n < 1 || n > len(r.ops) {
		return nil
	}
	return r.ops[n-1]
}

// latestWait returns the wait for an event that the run has begun with its last write, or nil.
func (r *run) latestWait() *op {
	if o := r.op(len(r.ops)); o != nil && o.asks != "" && o.open() && o.started > r.positionBefore {
		return o
	}
	return nil
}

// newOp reads the start of an op, with what the code has put in its payload.
func (g *ledger) newOp(r *run, e *history.Event) *op {
	o := &op{Event: e, run: r, started: r.position, isSelect: e.Kind == history.SelectStarted}
	switch e.Kind {
	case history.StepStarted:
		in := decode[[1]parameter](g, e.Payload)[0]
		o.node, o.scopes, o.queue = in.Node, in.Scopes, e.Queue
	case history.ChildStarted:
		o.scopes = decode[input](g, e.Payload).Scopes
	case history.SendStarted:
		g.sends[decode[letter](g, e.Payload).Number] = o
	case history.WaitStarted, history.SelectStarted:
		if o.asks = e.Name; e.Payload != nil {
			o.key, _ = strconv.Atoi(strings.Trim(string(e.Payload), `"`))
		}
	}
	return o
}

func (r *run) endedWith(kind history.Kind) bool { return r.end != nil && r.end.Kind == kind }

func (r *run) count(state undoState) (n int) {
	for _, o := range r.ops {
		if o.undo == state {
			n++
		}
	}
	return n
}

func (r *run) has(flag history.Flags) bool { return r.began != nil && r.began.Flags.Has(flag) }

// apply takes in an event that has passed the checks.
func (g *ledger) apply(r *run, e *history.Event) {
	r.position++
	switch e.Kind {
	case history.StepStarted, history.TimerStarted, history.WaitStarted, history.ChildStarted, history.SideEffect,
		history.SelectStarted, history.SendStarted:
		r.ops = append(r.ops, g.newOp(r, e))
	case history.RollbackStarted:
		plan := &op{Event: e, run: r, started: r.position, undoes: r.scopeUndoneBy(e)}
		r.ops = append(r.ops, plan)
		for _, n := range e.Ops {
			r.op(n).plan, r.op(n).undo = plan, undoPlanned
		}
	case history.Committed:
		for _, n := range e.Ops {
			r.op(n).committed = true
		}
	case history.RollbackRetried:
		r.end, r.resumedAt = nil, r.position
		for _, o := range r.ops {
			if o.reverse.notBefore, o.reverse.spent = (time.Time{}), (spending{}); o.undo == undoFailed {
				o.undo, o.reverse.forgiven = undoPlanned, o.reverse.failed
			}
		}
	case history.WorkflowStuck:
		r.stuck, r.uncommitted = true, strings.Contains(e.Err.Message, "call runtime.Commit first")
	case history.WorkflowRecovered, history.CodeAbandoned:
		r.stuck = false
	default:
		if o := r.op(e.Op); o != nil {
			o.apply(e)
		} else {
			r.applyToRun(e)
		}
	}
}

func (r *run) applyToRun(e *history.Event) {
	switch e.Kind {
	case history.RunBegan:
		r.began = e
		fallthrough
	case history.WorkflowMoved:
		r.version, r.pinnings = e.Version, append(r.pinnings, pinning{e.Version, time.Now()})
	case history.MoveRefused:
		r.refusedMoves = append(r.refusedMoves, e.Key)
	case history.WorkflowFailing:
		r.failure, r.end, r.uncommitted = e, nil, false
		for _, o := range r.ops {
			if o.isWait() || o.Kind == history.TimerStarted {
				o.close(e.Kind)
			} else if o.open() && o.givenUp.IsZero() && o.Kind != history.SendStarted {
				o.givenUp = e.Time
			}
		}
	case history.WorkflowCompleted, history.WorkflowErrored, history.WorkflowCancelled, history.WorkflowTerminated,
		history.WorkflowContinued:
		r.end, r.paused = e, false
	case history.WorkflowPaused, history.WorkflowResumed:
		r.paused = e.Kind == history.WorkflowPaused
	case history.CancelRequested:
		r.cancelled, r.paused, r.stopped = true, false, e.Flags.Has(history.Deferred)
	case history.WorkersLost:
		r.heldUntil = e.Due
	case history.WorkflowTimedOut:
		r.timedOut = true
	case history.UndoRequested:
		r.undoAsked, r.stopped = true, false
	}
}

func (o *op) apply(e *history.Event) {
	r := o.run
	o.applyToOffer(e)
	switch e.Kind {
	case history.AttemptErrored:
		o.forward.failed, o.forward.notBefore = e.Attempt, e.Due
	case history.StepCompleted, history.ChildCompleted:
		o.output = e.Payload
		o.close(e.Kind)
	case history.WaitCompleted:
		if o.output = o.took.Payload; o.isSelect {
			o.Event = &history.Event{Kind: history.WaitStarted, Op: o.Op, Name: e.Name, Undo: e.Undo, UndoPolicy: e.UndoPolicy}
		}
		o.close(e.Kind)
	case history.StepErrored, history.ChildErrored, history.TimerFired, history.TimerCancelled, history.WaitTimedOut,
		history.WaitCancelled, history.SendCompleted, history.SendErrored:
		o.close(e.Kind)
	case history.ChildCreated:
		if o.detached() {
			o.close(e.Kind)
		}
	case history.OpCancelled:
		o.givenUp = e.Time
	case history.AttemptReturned:
		if o.output == nil {
			o.output = e.Payload
		}
	case history.AttemptAbandoned:
		o.abandoned = true
	case history.Checkpointed:
		a := o.attempts(e.Flags.Has(history.OnUndo))
		a.checkpoints = append(a.checkpoints, e.Payload)
	case history.RollbackStepStarted:
		o.undo = undoRunning
	case history.RollbackAttemptErrored:
		o.reverse.failed, o.reverse.notBefore = e.Attempt, e.Due
	case history.RollbackStepErrored:
		o.undo, o.reverse.failed = undoFailed, e.Attempt
	case history.RollbackStepCompleted:
		o.undo = undoDone
		o.close(e.Kind)
	case history.RollbackStepSkipped:
		o.undo, r.end, r.resumedAt = undoSkipped, nil, r.position
		o.close(e.Kind)
	}
}
