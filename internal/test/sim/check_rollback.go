package sim

import (
	"errors"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// checkPlan requires a reason for a rollback, and that it takes in the steps that it should and no others. For a scope,
// the code's own account of where it started each step says which those are.
func (g *ledger) checkPlan(r *run, e *history.Event) {
	scoped, s := e.Flags.Has(history.Scoped), r.scopeUndoneBy(e)
	failure, _ := errors.AsType[*scopeError](e.Err)
	if r.life.program.safe || scoped && failure == nil && !isLostRace(e.Err) && !isCancellation(e.Err) || !scoped && r.failure == nil {
		g.violate("infrastructure", "%s starts a rollback, and nothing has failed", r.life.id)
		return
	}
	if r.stopped && !scoped {
		g.violate("order", "%s starts its rollback before its parent has reached it", r.life.id)
	}
	for _, n := range e.Ops {
		if o := r.op(n); o == nil || !o.owed() || o.plan != nil {
			g.violate("kept or undone", "%s plans to undo op %d, which has no rollback, is committed, or is in another plan", r.life.id, n)
		}
	}
	for _, o := range r.ops {
		if !o.owed() || o.plan != nil || scoped && o.isWait() {
			continue
		}
		want, is := !scoped || slices.Contains(o.scopes, s), slices.Contains(e.Ops, o.Op)
		if isKept := scoped && want && o.mayBeKept(s, failure); want != is && !isKept {
			g.violate("kept or undone", "%s: belongs in the rollback %d: %t; is in it: %t", o, e.Op, want, is)
		}
	}
}

// mayBeKept reports whether a Commit inside a race, which the history does not show yet, may keep an op from the rollback of
// the scope s. failure is nil if the scope's function has returned no error.
func (o *op) mayBeKept(s scope, failure *scopeError) bool {
	switch {
	case o.open() || o.plan != nil:
		return false
	case failure != nil:
		return failure.MayKeep
	}
	return !s.isBranch() && slices.ContainsFunc(o.scopes, scope.isBranch)
}

func isCancellation(err error) bool {
	return isOneOf(err, runtime.ErrCancelled, runtime.ErrWorkflowTimeout)
}

func isLostRace(err *history.Error) bool { return strings.HasSuffix(err.Message, "has won the race") }

// scopeUndoneBy returns the scope that a rollback is for, or "". The cause names none for a loser, or for a call that has
// succeeded after a cancellation, so it is then the innermost such scope around all the steps.
func (r *run) scopeUndoneBy(e *history.Event) scope {
	if failure, ok := errors.AsType[*scopeError](e.Err); ok && e.Flags.Has(history.Scoped) {
		return failure.Scope
	}
	var common []scope
	for _, n := range e.Ops {
		switch o := r.op(n); {
		case o == nil || o.isWait() || !e.Flags.Has(history.Scoped):
		case common == nil:
			common = slices.Clone(o.scopes)
		default:
			common = slices.DeleteFunc(common, func(s scope) bool { return !slices.Contains(o.scopes, s) })
		}
	}
	for _, s := range slices.Backward(common) {
		if !s.isPlain() && s.isBranch() == isLostRace(e.Err) {
			return s
		}
	}
	return ""
}

// checkOrder judges the start of a step's rollback.
func (g *ledger) checkOrder(o *op) {
	r := o.run
	if o.undo != undoPlanned {
		g.violate("once", "%s: its rollback starts, and no plan is waiting for it", o)
	}
	if r.count(undoFailed) > 0 && !r.has(history.KeepGoing) {
		g.violate("order", "%s: its rollback starts after another has failed", o)
	}
	for _, other := range r.ops {
		if other == o || other.plan != o.plan || other.undo != undoPlanned && other.undo != undoRunning {
			continue
		}
		first := other.started > o.started || other.undo == undoRunning
		if r.has(history.Parallel) {
			first = !o.open() && other.started > o.ended
		}
		if first {
			g.violate("order", "%s: its rollback starts before that of op %d has ended", o, other.Op)
		}
	}
}

// checkUndone requires that what the history calls undone is.
func (g *ledger) checkUndone(o *op) {
	switch {
	case o.Kind != history.ChildStarted:
		if !o.refunded || !slices.ContainsFunc(o.calls, func(c *call) bool { return c.undo && c.succeeded() }) {
			g.violate("kept or undone", "%s is recorded as undone, and no handler has succeeded", o)
		}
	case o.child == nil:
		if o.Instance != contestedID {
			g.violate("kept or undone", "%s is recorded as undone, and nothing keeps the child from starting", o)
		}
	default:
		if r := o.child.run(); r.end == nil && r.failure == nil || slices.ContainsFunc(r.ops, (*op).owed) {
			g.violate("kept or undone", "%s is recorded as undone, and the child has not been", o)
		}
	}
}

// checkEnd requires that a run ends with nothing half done.
func (g *ledger) checkEnd(r *run, e *history.Event) {
	good := e.Kind == history.WorkflowCompleted || e.Kind == history.WorkflowContinued
	if good == (r.failure != nil) || good && (r.cancelled || r.timedOut) {
		g.violate("history", "%s records %s, which is not how it has fared", r.life.id, e.Kind)
	}
	stopped := r.count(undoFailed) > 0 && !r.has(history.KeepGoing)
	for _, o := range r.ops {
		switch {
		case o.open() && (o.Kind == history.StepStarted || o.Kind == history.SendStarted || o.Kind == history.ChildStarted && good):
			g.violate("kept or undone", "%s is under way at the end", o)
		case !o.owed():
		case e.Kind == history.WorkflowCompleted && o.plan == nil:
		case !good && (o.undo == undoFailed || stopped && o.undo != undoRunning):
		default:
			g.violate("kept or undone", "%s is neither kept nor undone at %s", o, e.Kind)
		}
	}
}
