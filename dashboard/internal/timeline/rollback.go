package timeline

import (
	"cmp"
	"time"

	"github.com/sagagen/saga/runtime"
)

func (b *builder) readRollback(e *runtime.HistoryEvent, value Value) {
	switch e.Kind {
	case runtime.RollbackStarted:
		b.enterRollback(e.Time)
		b.plan(e)
	case runtime.RollbackCompleted, runtime.RollbackErrored:
		b.leaveRollback(e)
	case runtime.RollbackRetried:
		b.reopen(e.Time)
		b.mark(e, value)
		for _, r := range b.undoing {
			if l := r.Undo; l.open() && len(l.Attempts) > 1 && l.last().Start.After(e.Time) {
				l.last().Start = later(e.Time, l.Attempts[len(l.Attempts)-2].End)
			}
		}
		b.undoing = nil
	default:
		if r := b.subject(e); r != nil {
			b.undo(r, e, value)
		}
	}
}

func (b *builder) enterRollback(at time.Time) {
	if b.rolling++; b.rolling == 1 {
		b.Rollbacks = append(b.Rollbacks, Period{at, at})
	}
}

// reopen is for an operator's action, which takes up a failed rollback with no rollback_started.
func (b *builder) reopen(at time.Time) {
	if b.rolling == 0 {
		b.enterRollback(at)
	}
}

func (b *builder) leaveRollback(e *runtime.HistoryEvent) {
	if b.rolling > 0 {
		b.rolling--
		b.Rollbacks[len(b.Rollbacks)-1].End = e.Time
	}
	if e.Kind == runtime.RollbackErrored {
		return
	}
	for _, r := range b.plans[e.Call] {
		if r.Undo != nil && r.Undo.Phase == Pending { // it had nothing to undo
			r.Undo = nil
		}
	}
	delete(b.plans, e.Call)
}

// plan notes what a rollback is going to undo. A compensation has only the names of states, and the latest stays are undone first.
func (b *builder) plan(e *runtime.HistoryEvent) {
	for i, name := range e.Steps {
		var r *Row
		if e.Call == 0 {
			r = lastOf(b.states[name], func(r *Row) bool { return r.Undo == nil })
		} else {
			r = b.calls[e.StepCalls[i]]
		}
		if r != nil {
			r.Undo = cmp.Or(r.Undo, &Lane{}) // it keeps the attempts that a termination has cut off
			r.Undo.Phase, r.Cause = Pending, e.Err
			b.plans[e.Call] = append(b.plans[e.Call], r)
		}
	}
}

// subject returns the row that an event of a step's rollback is about. Compensation names a state, and has no call. In
// format 1 it has no count either.
func (b *builder) subject(e *runtime.HistoryEvent) *Row {
	if e.Call != 0 {
		return b.calls[e.Call]
	}
	if stays := b.states[e.Step]; e.Count > 0 && e.Count <= len(stays) {
		return stays[e.Count-1]
	}
	return lastOf(b.states[e.Step], func(r *Row) bool {
		if e.Kind == runtime.RollbackStepStarted {
			return r.Undo == nil || r.Undo.Phase == Pending
		}
		return r.Undo != nil && r.Undo.open()
	})
}

func (b *builder) undo(r *Row, e *runtime.HistoryEvent, value Value) {
	if r.Undo == nil {
		r.Undo = &Lane{Phase: Pending}
	}
	switch l := r.Undo; e.Kind {
	case runtime.RollbackStepStarted:
		if r.Kind != Child { // a running child is cancelled by its rollback, and then reports its end
			r.Do.cut(e.Time, Interrupted)
		}
		if !l.open() {
			l.begin(e.Time, Running)
			b.holdIfPaused(r, l)
		}
		if r.Kind == State {
			b.compensated = r
		}
	case runtime.RollbackAttemptErrored:
		l.retry(e.Attempt, e.Time, e.Due, e.Err)
		if b.holdIfPaused(r, l); len(b.undoing) == 0 || b.undoing[len(b.undoing)-1] != r {
			b.undoing = append(b.undoing, r)
		}
	case runtime.RollbackStepCompleted:
		r.Do.cut(e.Time, Interrupted)
		l.finish(e.Time, Complete, nil)
		l.Output = value
	case runtime.RollbackStepUnneeded:
		markUnneeded(r, e)
	case runtime.RollbackStepErrored:
		l.finish(e.Time, Errored, e.Err)
	case runtime.RollbackStepSkipped:
		b.reopen(e.Time)
		l.skip(e)
	}
}

// skipEffect is for an effect that holds up no rollback. r is nil for a state, which has no call.
func (b *builder) skipEffect(r *Row, e *runtime.HistoryEvent) {
	if r = cmp.Or(r, b.subject(e)); r != nil {
		r.Undo = cmp.Or(r.Undo, &Lane{})
		r.Undo.skip(e)
	}
}

func (l *Lane) skip(e *runtime.HistoryEvent) {
	l.cut(e.Time, Skipped)
	l.Phase, l.By, l.Note = Skipped, e.By, "Skipped by "+cmp.Or(e.By, "an operator")
	if e.Err != nil {
		l.Note += ": " + e.Err.Error()
	}
}
