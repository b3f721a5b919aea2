package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// This file decides what an operator's order to undo a run that has ended would undo, and carries it out. revival.go applies it to the state.

var errOwnCompensation = errors.New("it is a definition, which cannot begin a compensation once it has ended")

// PlanUndo returns the ops that an order to undo the op would undo, in that order, or why the order must be refused. Op 0 stands
// for the whole run.
func (s *State) PlanUndo(number int) ([]int, error) {
	switch {
	case s.end == nil:
		return nil, errors.New("it has not ended; cancel it instead")
	case s.marks.seen:
		return nil, errOwnCompensation
	case s.hasFailureToResolve():
		return nil, s.failureToResolve()
	case number != 0:
		return []int{number}, s.checkCanBeUndone(s.op(number))
	}
	if ops := s.standing(); len(ops) > 0 {
		return ops, nil
	}
	return nil, errors.New("it has nothing to undo")
}

// hasFailureToResolve reports whether a failed rollback must be retried or skipped before anything else is undone. That of a
// terminated run need not, since an undo dissolves it.
func (s *State) hasFailureToResolve() bool { return len(s.failedUndos) > 0 && !s.isTerminated() }

func (s *State) failureToResolve() error {
	return fmt.Errorf("the rollback of %s has failed; retry or skip that first", s.failedUndos[0].Name)
}

func (s *State) checkCanBeUndone(o *op) error {
	if o == nil || !o.isEffect() {
		return errors.New("that step has no rollback")
	}
	if fate := s.fateOf(o, s.end.Kind); fate != Kept && !fate.IsUnsettled() {
		return fmt.Errorf("%s (call %d) is %s", o.Name, o.count, fate)
	}
	if o.undoIs(undoDone) {
		return fmt.Errorf("the child %q has done all that it can to roll back; settle what it has left there, or skip it here", o.Instance)
	}
	return nil
}

// standing returns the effects of an ended run that an operator can have undone, last started first.
func (s *State) standing() (ops []int) {
	for _, o := range slices.Backward(s.ops) {
		if s.checkCanBeUndone(o) == nil {
			ops = append(ops, o.Op)
		}
	}
	return ops
}

// OnRequest returns the ops that a child which has ended would undo if its parent asked after an operator's order, in that order,
// or why that would fail.
func (s *State) OnRequest() ([]int, error) {
	if s.hasFailureToResolve() {
		return nil, s.failureToResolve()
	}
	if len(s.marks.failures) > 0 {
		return nil, fmt.Errorf("the compensation of %s has failed", s.marks.failures[0].Step)
	}
	if s.marks.seen && slices.ContainsFunc(s.Effects(s.EndKind()), func(e Effect) bool { return e.Op == 0 && e.Fate != Undone && e.Fate != Skipped }) {
		return nil, errOwnCompensation
	}
	return s.standing(), nil
}

// UndoesResult reports whether any of the ops of an ended run has had an effect that the workflow knows of.
func (s *State) UndoesResult(ops []int) bool {
	return slices.ContainsFunc(ops, func(n int) bool { return !s.op(n).mayHaveActedUnseen() })
}

// HasUndoneResult reports whether an operator has had something undone on which the run's result may rest.
func (s *State) HasUndoneResult() bool {
	return slices.ContainsFunc(s.ops, func(o *op) bool {
		isOrdered := o.undoneApart || o.undo != nil && o.undo.plan.Flags.Has(history.Ordered)
		return isOrdered && o.err == nil && o.cancel == nil
	})
}

// HasRolledBackAResult reports whether a step or a child that had succeeded has been undone, other than by a scope of the run's own code.
func (s *State) HasRolledBackAResult() bool {
	return slices.ContainsFunc(s.ops, func(o *op) bool {
		return o.err == nil && (o.undoneApart || o.undoIs(undoDone) && !o.undo.plan.Flags.Has(history.Scoped))
	})
}

// isWhollyUndoneBy reports whether an order to undo the op, or with 0 the run, leaves nothing of what the run has meant to do.
func (s *State) isWhollyUndoneBy(number int) bool {
	if number == 0 {
		return true
	}
	for e := range s.eachEffect(s.end.Kind) {
		if e.Op == number && e.Fate != Kept || e.Op != number && e.Fate != Undone {
			return false
		}
	}
	return s.end.Kind == history.WorkflowCompleted
}

// receiveUndoOrder starts the rollback that an operator has asked for. The worker has already checked the handlers and the children.
func (m *Machine) receiveUndoOrder(msg *history.Event) {
	s := m.state
	ops, err := s.PlanUndo(msg.Op)
	if err != nil {
		m.record(history.NewOrderRefused(msg, err))
		return
	}
	cause := history.Errorf("%w: an operator has had it undone", ErrCancelled)
	if msg.Order != nil && msg.Order.Reason != "" {
		cause = history.Errorf("%w: %s", cause, msg.Order.Reason)
	}
	mustFail := s.failure == nil && s.isWhollyUndoneBy(msg.Op)
	if !mustFail && msg.Op != 0 {
		cause = cmp.Or(s.op(msg.Op).err, cause)
	}
	cause = cmp.Or(s.Failure(), cause)
	m.record(history.Event{Kind: history.UndoOrdered, Op: msg.Op, Order: msg.Order})
	m.undoOnOrder(ops, cause, mustFail, msg.Order)
}

// undoOnOrder follows the event that has revived the run.
func (m *Machine) undoOnOrder(ops []int, cause *history.Error, mustFail bool, order *history.Order) {
	if mustFail {
		m.record(history.Event{Kind: history.WorkflowFailing, Err: cause, Flags: history.ByCancel})
	}
	if len(ops) > 0 {
		m.record(history.Event{
			Kind: history.RollbackStarted, Op: len(m.state.ops) + 1, Ops: ops, Err: cause, Flags: history.Ordered, Order: order.Unpaced(),
		})
	}
}

// OrderRefusal returns why the order that had the key was refused, or nil.
func (s *State) OrderRefusal(key string) *history.Error { return s.refusedOrders[key] }

// ProbeUndo says why cfg's code could not run the rollback of one of a run's ops. It runs no attempt.
func ProbeUndo(cfg Config, s *State, op int) error {
	return (&Machine{state: s, cfg: cfg}).probeUndo(s.op(op))
}

func (m *Machine) probeUndo(o *op) error {
	pending := *o
	if pending.undo == nil {
		pending.undo = &undo{plan: &plan{Event: &history.Event{}}}
	}
	return m.cfg.Workflow.Probe(m.attempt(&pending, true))
}

// IsUndoneOnOrder reports whether the run had ended, and an operator has since ordered an undo of it or of an ancestor.
func (s *State) IsUndoneOnOrder() bool { return s.isOrdered }
