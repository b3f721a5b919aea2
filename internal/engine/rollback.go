package engine

import (
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// fail records that the workflow has failed, and lets go of its code. err is what the function returned, if it did.
func (m *Machine) fail(err error) {
	var reason error
	switch {
	case m.state.timedOut:
		reason = ErrWorkflowTimeout
	case m.state.cancelled:
		reason = ErrCancelled
	}
	stored := history.Capture(err) // whose methods, unlike the user's, cannot panic
	if stored == nil {
		stored = history.Capture(reason)
	} else if reason != nil && !errors.Is(stored, reason) {
		stored = history.Errorf("%w: %w", reason, stored)
	}
	m.record(history.Event{Kind: history.WorkflowFailing, Err: stored, Flags: history.ByCancel.If(m.state.cancelled && !m.state.timedOut)})
}

// driveRollbacks records at most a few events, and reports whether it recorded any.
func (m *Machine) driveRollbacks() bool {
	if m.state.failure == nil {
		return slices.ContainsFunc(m.state.plans, m.drive)
	}
	// Scopes that were rolling back finish first, one after the other. Then the instance's own rollback takes the rest.
	for _, p := range m.state.plans {
		if !p.errored {
			return m.drive(p)
		}
	}
	if m.planned || m.state.halted() || m.state.awaitsTurn() {
		return false
	}
	m.planned = true
	steps := m.state.eligible()
	if len(steps) > 0 {
		m.record(history.Event{Kind: history.RollbackStarted, Op: len(m.state.ops) + 1, Ops: steps, Err: m.state.failure.Err})
	}
	return len(steps) > 0
}

func (m *Machine) drive(p *plan) bool {
	if p.errored || !m.quiet(p) {
		return false
	}
	if !m.state.halted() {
		if o := p.next(m.state.began.Flags.Has(history.Parallel)); o != nil {
			m.record(history.Event{Kind: history.RollbackStepStarted, Op: o.Op})
			return true
		}
	}
	if p.active > 0 {
		return false
	}
	if !slices.ContainsFunc(p.steps, func(o *op) bool { return !o.undo.resolved() }) {
		m.record(history.Event{Kind: history.RollbackCompleted, Op: p.Op})
		return true
	}
	first := m.state.failed[0]
	if i := slices.IndexFunc(m.state.failed, func(o *op) bool { return o.undo.plan == p }); i >= 0 {
		first = m.state.failed[i]
	}
	m.record(history.Event{Kind: history.RollbackErrored, Op: p.Op, Err: first.undo.tries.err})
	if m.state.failure == nil {
		m.fail(first.undo.plan.Err.AsError())
	}
	return true
}

// quiet reports whether no attempt is out that one of the plan's handlers could overtake.
func (m *Machine) quiet(p *plan) bool {
	if !p.Flags.Has(history.Scoped) && m.state.openSteps > 0 {
		return false
	}
	for ; p.quiet < len(p.steps); p.quiet++ {
		if o := p.steps[p.quiet]; o.Kind == history.StepStarted && (o.open() || o.out()) {
			return false
		}
	}
	return true
}

// retryRollback resumes the handlers that failed, and wakes those that wait to retry or wait for a child.
func (m *Machine) retryRollback() {
	if len(m.state.plans) > 0 {
		m.record(history.Event{Kind: history.RollbackRetried})
		m.forgetHandlerFault()
	}
}

func (m *Machine) skipRollback(msg *history.Event) {
	o := m.state.op(msg.Op)
	if o == nil || o.undo == nil || o.undo.phase != undoFailed && o.undo.phase != undoRunning {
		return
	}
	if m.attemptsOf(o, true).running {
		m.interrupt(o, true)
	}
	m.record(history.Event{Kind: history.RollbackStepSkipped, Op: o.Op, Err: msg.Err})
	m.forgetHandlerFault()
}
