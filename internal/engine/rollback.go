package engine

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// fail records that the workflow has failed, which ends its code and leads to the rollback. err is what the function
// returned, if it did. A cancellation or a timeout is added to it.
func (m *Machine) fail(err error) {
	var reason error
	switch {
	case m.state.timedOut:
		reason = ErrWorkflowTimeout
	case m.state.cancelled:
		reason = ErrCancelled
	}
	stored := history.Capture(err) // errors.Is below calls the error's methods, and the user's could panic
	if stored == nil {
		stored = history.Capture(reason)
	} else if reason != nil && !errors.Is(stored, reason) {
		stored = history.Errorf("%w: %w", reason, stored)
	}
	m.record(history.Event{Kind: history.WorkflowFailing, Err: stored, Flags: history.ByCancel.If(m.state.cancelled && !m.state.timedOut)})
}

// driveRollbacks takes the next step in a rollback, or starts the rollback of an instance that has failed. It reports
// whether there was anything to do. While the workflow has not failed, the rollbacks of its scopes run side by side.
func (m *Machine) driveRollbacks() bool {
	if m.state.failure == nil {
		return m.driveScopes()
	}
	// Scopes that were rolling back finish first, one after the other. Then the instance's own rollback takes the rest.
	if p := m.state.activePlan(); p != nil {
		return m.drive(p)
	}
	if m.planned || m.state.isOrdered || m.state.amendment != nil || m.state.rollbackHalted() || m.state.awaitsParent() {
		return false
	}
	m.planned = true
	steps := m.state.eligible()
	if len(steps) > 0 {
		m.record(history.Event{Kind: history.RollbackStarted, Op: len(m.state.ops) + 1, Ops: steps, Err: m.state.failure.Err})
	}
	return len(steps) > 0
}

// reviewPlanOf has driveScopes look at the rollback that an op is in. A rollback that had nothing to do can get something
// only through a change to one of its steps, and each such change is reviewed.
func (m *Machine) reviewPlanOf(o *op) {
	if o.undo != nil && o.undo.plan.isActive() && m.state.failure == nil {
		heap.Push(&m.toDrive, entry{op: o.undo.plan.Op})
	}
}

// driveScopes takes the next step in the oldest rollback that has one to take, and reports whether there was any.
func (m *Machine) driveScopes() bool {
	for len(m.toDrive) > 0 {
		if m.drive(m.state.op(m.toDrive[0].op).plan) {
			return true
		}
		heap.Pop(&m.toDrive)
	}
	return false
}

// drive starts a plan's next handler, or else ends the plan if no handler is running. It reports whether it did either.
func (m *Machine) drive(p *plan) bool {
	if !p.isActive() || !m.attemptsHaveEnded(p) {
		return false
	}
	if !m.state.rollbackHalted() {
		if o := p.next(m.state.began.Flags.Has(history.Parallel)); o != nil {
			m.startUndo(o)
			return true
		}
	}
	if p.active > 0 {
		return false
	}
	if !slices.ContainsFunc(p.steps, func(o *op) bool { return !o.undoIs(undoDone) && !o.undoIs(undoSkipped) }) {
		m.record(history.Event{Kind: history.RollbackCompleted, Op: p.Op})
		return true
	}
	// The plan fails with its own first failure. If it has none, it was halted by that of another plan.
	first := cmp.Or(p.firstFailure(), m.state.failedUndos[0])
	m.record(history.Event{Kind: history.RollbackErrored, Op: p.Op, Err: first.undo.tries.err})
	if m.state.failure == nil { // a scope's rollback has failed, so the scope's error fails the workflow
		m.fail(first.undo.plan.Err.AsError())
	}
	return true
}

// startUndo spares a step that has never left its queue a rollback, which would wait for the same missing worker. A child
// that has been undone by itself is spared one too, since it may have been deleted.
func (m *Machine) startUndo(o *op) {
	if o.Kind == history.StepStarted && o.nothingToUndo || o.undoneApart && !o.withLeftovers {
		m.record(history.Event{Kind: history.RollbackStepCompleted, Op: o.Op, Flags: history.NothingToUndo})
	} else {
		m.record(history.Event{Kind: history.RollbackStepStarted, Op: o.Op})
	}
}

// attemptsHaveEnded reports whether a plan's handlers may start. An undo must not overtake its step, so no attempt at any of
// the plan's steps may be running. The instance's own rollback waits for all other steps too.
func (m *Machine) attemptsHaveEnded(p *plan) bool {
	if !p.Flags.Has(history.Scoped) && m.state.openSteps > 0 {
		return false
	}
	for ; p.ended < len(p.steps); p.ended++ {
		if o := p.steps[p.ended]; o.Kind == history.StepStarted && (o.open() || o.mayStillRun()) {
			return false
		}
	}
	return true
}

// retryRollback runs the failed handlers again. Those that are waiting to retry are tried now, and children that have not
// answered are asked again.
func (m *Machine) retryRollback(order *history.Order) {
	if len(m.state.plans) > 0 {
		m.record(history.Event{Kind: history.RollbackRetried, Order: order})
		m.forgetHandlerFault()
	} else {
		m.retryCompensation(order)
	}
}

// skipRollback gives up on one step's rollback, which has failed or is under way. A sender that has given its message a key learns
// from the history if it has come too late.
func (m *Machine) skipRollback(msg *history.Event) {
	o := m.state.op(msg.Op)
	if o == nil {
		return
	}
	if m.state.isTerminated() || !o.undoIs(undoFailed) && !o.undoIs(undoRunning) {
		if msg.Key != "" {
			m.record(history.NewOrderRefused(msg, fmt.Errorf("%s (call %d) is %s", o.Name, o.count, m.state.fateOf(o, m.state.EndKind()))))
		}
		return
	}
	if m.attemptsOf(o, true).running {
		m.interrupt(o, true)
	} else if o.isOffered() {
		m.recall(o, Drop)
	}
	m.record(history.Event{Kind: history.RollbackStepSkipped, Op: o.Op, Err: msg.Err, Order: msg.Order})
	m.forgetHandlerFault()
}
