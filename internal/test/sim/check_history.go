package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// check judges an event as it becomes durable, against the history before it and against what has really happened.
func (g *ledger) check(by *process, r *run, e *history.Event) {
	id := r.life.id
	if r.end != nil && !slices.Contains(afterEnd, e.Kind) {
		g.violate("history", "%s records %s after its end", id, e.Kind)
	}
	g.checkVersion(by, r, e)
	switch e.Kind {
	case history.StepStarted, history.TimerStarted, history.WaitStarted, history.ChildStarted, history.SideEffect,
		history.SelectStarted, history.SendStarted:
		if e.Op != len(r.ops)+1 || r.failure != nil || r.paused {
			g.violate("history", "%s records %s out of place", id, e.Kind)
		}
		if e.Kind == history.SideEffect {
			g.checkFinish(r, e)
		}
	case history.RunBegan:
		g.checkDue(r, e, r.start.Due)
		g.checkAdmission(r)
	case history.WorkflowTimedOut:
		g.checkDue(r, e, r.began.Due)
	case history.WorkflowFailing:
		g.checkFailure(r, e)
	case history.CancelRequested, history.UndoRequested, history.WorkflowPaused, history.RollbackRetried:
		g.checkAsked(r, e)
	case history.WorkflowTerminated:
		g.checkAsked(r, e)
		g.checkCallsAtEnd(r, e)
	case history.WorkflowStuck, history.CodeAbandoned:
		g.checkStuck(by, r, e)
	case history.RollbackStarted:
		g.checkPlan(r, e)
	case history.Committed:
		for _, n := range e.Ops {
			// The cancellation of a wait is recorded at the end of the turn.
			if o := r.op(n); o == nil || o.open() && o.Kind != history.WaitStarted || o.plan != nil {
				g.violate("kept or undone", "%s commits op %d, which has not ended or is in a rollback", id, n)
			}
		}
	case history.EventReceived:
		g.checkReceived(r, e)
	case history.EventUnread, history.EventRejected:
		g.checkDiscard(by, r, e)
	case history.Published:
		if e.Name == stateKey {
			g.checkShown(r, &r.state, e.Payload)
		}
	case history.MetadataSet:
		r.label, r.life.labels = e.Metadata[metadataKey], append(r.life.labels, e.Metadata[metadataKey])
		g.checkShown(r, &r.metadata, []byte(r.label))
	case history.WorkflowCompleted, history.WorkflowContinued, history.WorkflowErrored, history.WorkflowCancelled:
		g.checkEnd(r, e)
		g.checkCallsAtEnd(r, e)
	default:
		if o := r.op(e.Op); o != nil {
			g.checkOp(by, o, e)
		} else if e.Op != 0 {
			g.violate("history", "%s records %s for op %d, which has not started", id, e.Kind, e.Op)
		}
	}
}

var afterEnd = []history.Kind{
	history.UndoRequested, history.WorkflowFailing, history.RollbackRetried, history.RollbackStepSkipped,
	history.EventReceived, history.EventUnread, history.EventRejected, history.WorkflowStuck, history.WorkflowRecovered,
	history.MoveRequested, history.WorkflowMoved, history.MoveRefused, history.ChildUndone,
}

func (g *ledger) checkOp(by *process, o *op, e *history.Event) {
	if g.checkOfferEvent(o, e); e.Kind == history.RollbackStepCompleted && e.Flags.Has(history.NothingToUndo) {
		g.checkUnneeded(o)
		return
	}
	switch e.Kind {
	case history.StepCompleted, history.StepErrored, history.AttemptErrored, history.TimerFired, history.WaitCompleted,
		history.WaitTimedOut, history.ChildCompleted, history.ChildErrored, history.SendCompleted, history.SendErrored:
		if !o.open() {
			g.violate("once", "%s has ended, and now records %s", o, e.Kind)
		}
	case history.RollbackStepCompleted, history.RollbackStepErrored, history.RollbackAttemptErrored:
		if o.undo != undoRunning {
			g.violate("once", "%s records %s, though its rollback is not under way", o, e.Kind)
		}
	}
	switch e.Kind {
	case history.StepCompleted, history.AttemptReturned:
		g.checkOutput(o, e)
	case history.AttemptErrored, history.StepErrored:
		g.checkCompact(o, e)
		g.checkAttemptFailure(by, o, e, false)
	case history.RollbackAttemptErrored, history.RollbackStepErrored:
		if o.Kind != history.ChildStarted {
			g.checkAttemptFailure(by, o, e, true)
		} else if o.child == nil || !o.child.troubled() {
			g.violate("infrastructure", "%s: its rollback fails, and the child's has not: %v", o, e.Err)
		}
	case history.Checkpointed:
		g.checkProgress(o, e)
	case history.RollbackStepStarted:
		g.checkOrder(o)
	case history.RollbackStepCompleted, history.ChildUndone:
		g.checkUndone(o)
	case history.RollbackStepSkipped:
		g.checkAsked(o.run, e)
	case history.TimerFired, history.WaitTimedOut:
		g.checkDue(o.run, e, o.Due)
	case history.WaitCompleted:
		g.checkTake(by, o, e)
	case history.CallAnswered:
		g.checkAnswer(by, o, e)
	case history.SendCompleted, history.SendErrored:
		g.checkSendResult(by, o, e)
	case history.ChildCompleted, history.ChildErrored:
		g.checkChildResult(o, e)
	}
}

func (g *ledger) checkDue(r *run, e *history.Event, due time.Time) {
	if time.Until(due) > time.Microsecond {
		g.violate("time", "%s records %s %s early", r.life.id, e.Kind, time.Until(due))
	}
}

// checkAsked requires that somebody has asked for what an event does to the instance.
func (g *ledger) checkAsked(r *run, e *history.Event) {
	passedOn := e.Kind == history.CancelRequested || e.Kind == history.RollbackRetried
	for _, m := range r.life.inbox {
		if m.Kind != e.Kind && (!passedOn || m.Kind != history.UndoRequested) || e.Op != 0 && m.Op != e.Op {
			continue
		}
		if m.Link == "" {
			return
		}
		o := g.runs[m.Link].op(m.Op)
		if o != nil && o.child == r.life && (m.Kind == history.UndoRequested && o.undo >= undoRunning ||
			m.Kind == history.CancelRequested && !o.givenUp.IsZero() ||
			m.Kind == history.WorkflowTerminated && o.run.endedWith(m.Kind)) {
			return
		}
	}
	g.violate("infrastructure", "%s records %s, for which nobody has asked", r.life.id, e.Kind)
}

var businessErrors = []error{
	errDeclined, runtime.ErrAttemptTimeout, runtime.ErrWaitTimeout, runtime.ErrWorkflowTimeout, runtime.ErrCancelled,
	runtime.ErrTerminated, runtime.ErrAlreadyExists,
}

// checkFailure goes by the error. Each of those that it allows has had its own cause checked where it arose.
func (g *ledger) checkFailure(r *run, e *history.Event) {
	forestalled := r.began == nil && g.runs[r.start.Link] != nil && g.runs[r.start.Link].op(r.start.Op).undo >= undoRunning
	switch {
	case r.life.program.safe:
		g.violate("infrastructure", "%s cannot fail, and does: %v", r.life.id, e.Err)
	case r.failure != nil || r.end != nil && !r.undoAsked:
		g.violate("infrastructure", "%s fails again, or after its end", r.life.id)
	case e.Flags.Has(history.ByCancel) && !r.cancelled && !r.undoAsked && !forestalled:
		g.violate("infrastructure", "%s is cancelled by nobody", r.life.id)
	case !isOneOf(e.Err, businessErrors...) && !isLostRace(e.Err) && !r.undoAsked:
		g.violate("infrastructure", "%s fails with %q", r.life.id, e.Err)
	}
}

func (g *ledger) checkStuck(by *process, r *run, e *history.Event) {
	says := func(text string) bool { return strings.Contains(e.Err.Message, text) }
	switch {
	case by.outdated && (says("no longer matches") && r.version == "" || says("does not list it")):
		g.checkNobodyCould(by, r, e)
	case says(errCodec.Error()) && (by.codecHasEverFailed || says("on the queue")): // the report was checked as it came
	case says("seems to kill its process"):
		g.checkBlame(r, e)
	case says("call runtime.Commit first") && slices.ContainsFunc(r.ops, (*op).owed):
	default:
		g.violate("stuck", "%s records %s for no good reason: %v", r.life.id, e.Kind, e.Err)
	}
}

func (g *ledger) checkOutput(o *op, e *history.Event) {
	if e.Payload == nil {
		return
	}
	out := decode[output](g, e.Payload)
	if out.Call < 1 || out.Call > len(o.calls) || !o.calls[out.Call-1].succeeded() || o.calls[out.Call-1].attempt != e.Attempt {
		g.violate("kept or undone", "%s records an output that attempt %d has not returned", o, e.Attempt)
	} else if e.Kind == history.StepCompleted && o.givenUp.IsZero() {
		g.checkAlive(o.calls[out.Call-1])
	}
}

func (c *call) succeeded() bool { return !c.ended.IsZero() && !c.interrupted && c.verdict == succeeds }

// hasFailed reports whether the call is one whose failure an event may record.
func (c *call) hasFailed(by *process, undo bool, e *history.Event) bool {
	if c.offer != c.op.out || c.offer == nil && c.by != by || c.undo != undo || c.attempt != e.Attempt {
		return false
	}
	if errors.Is(e.Err, runtime.ErrAttemptTimeout) {
		return !c.isSaving && !time.Now().Before(c.expiry()) && (c.ended.IsZero() || !c.ended.Before(c.expiry()))
	}
	return errors.Is(e.Err, errDeclined) && !c.ended.IsZero() && !c.interrupted && c.verdict != succeeds
}

// checkAttemptFailure requires that a failure is the body's own, and costs one retry.
func (g *ledger) checkAttemptFailure(by *process, o *op, e *history.Event, undo bool) {
	a, policy := o.attempts(undo), o.policy(undo)
	last := e.Kind == history.StepErrored || e.Kind == history.RollbackStepErrored
	if last && !undo && !o.givenUp.IsZero() {
		return // the workflow has cancelled it, and does not hear the error
	}
	causes := slices.DeleteFunc(slices.Clone(o.calls), func(c *call) bool { return !c.hasFailed(by, undo, e) })
	final := slices.ContainsFunc(o.calls, func(c *call) bool {
		return c.undo == undo && c.attempt == e.Attempt && c.verdict == declinesForGood
	})
	spent := policy.Retries >= 0 && e.Attempt-a.forgiven > policy.Retries
	switch {
	case len(causes) == 0:
		g.violate("infrastructure", "%s records that attempt %d failed with %q, which its body did not cause", o, e.Attempt, e.Err)
	case e.Attempt != a.failed+1:
		g.violate("infrastructure", "%s records failure %d after %d", o, e.Attempt, a.failed)
	case g.spend(causes[len(causes)-1], e):
	case last && !spent && !final, !last && spent:
		g.violate("retries", "%s records %s at attempt %d, with %d retries", o, e.Kind, e.Attempt, policy.Retries)
	}
}

func (g *ledger) checkChildResult(o *op, e *history.Event) {
	var ended, completed bool
	if o.child != nil {
		r := o.child.run()
		ended, completed = r.end != nil || r.failure != nil, r.endedWith(history.WorkflowCompleted) || r.undoAsked
	}
	switch {
	case e.Kind == history.ChildCompleted && !completed:
		g.violate("kept or undone", "%s has not completed, and its parent records that it has", o)
	case e.Kind == history.ChildCompleted:
	case o.child == nil && o.Instance == contestedID && errors.Is(e.Err, runtime.ErrAlreadyExists):
	case !ended || o.child.run().endedWith(history.WorkflowCompleted):
		g.violate("infrastructure", "%s has not failed, and its parent records %q", o, e.Err)
	}
}

// troubled reports whether the instance was terminated, or one of its rollbacks has ever failed.
func (l *life) troubled() bool {
	return l.run().endedWith(history.WorkflowTerminated) || slices.ContainsFunc(l.run().ops, func(o *op) bool { return o.reverse.failed > 0 })
}

// checkTaken requires that orders which leave the inbox have had their effect.
func (g *ledger) checkTaken(l *life, messages []*message) {
	r := l.run()
	wantPaused := false
	for _, m := range messages {
		mine := m.Link == "" || m.Link == r.start.Link && m.Op == r.start.Op
		var lost bool
		switch {
		case !mine:
		case m.Kind == history.CancelRequested:
			wantPaused, lost = false, !m.ended && !r.cancelled && r.failure == nil && !r.endedWith(history.WorkflowTerminated)
		case m.Kind == history.WorkflowTerminated:
			lost = !m.ended && !r.endedWith(m.Kind)
		case m.Kind == history.RollbackRetried:
			lost = m.failed && r.resumedAt <= m.position && !r.endedWith(history.WorkflowTerminated)
		case m.Kind == history.WorkflowPaused:
			wantPaused = !m.ended
		case m.Kind == history.WorkflowResumed, m.Kind == history.UndoRequested:
			wantPaused = false
		}
		if lost {
			g.violate("accepted", "%s has taken %s from its inbox, to no effect", l.id, m.Kind)
		}
	}
	if wantPaused && !r.paused && r.end == nil {
		g.violate("accepted", "%s has taken a pause from its inbox, and is not paused", l.id)
	}
}

func (g *ledger) checkStarted(id string, prog *program) {
	if !slices.ContainsFunc(g.lives, func(l *life) bool { return l.id == id && l.program == prog }) {
		g.violate("accepted", "the start of %s has returned, and there is no such instance", id)
	}
}
