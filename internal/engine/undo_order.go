package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// This file is what an operator can do about the effects of a run that has ended: have them undone, or take one over.

// amendment is the undoing of single steps of a run that has completed or was terminated. Meanwhile the run counts as one that has
// failed, so that no code runs. Then it ends as it had before.
type amendment struct {
	end, failure *history.Event // those that the run had
}

var errOwnCompensation = errors.New("it is a definition, whose compensation is its own code, and that has ended")

// PlanUndo returns the ops that an order to undo the op would undo, in that order, or why the order must be refused. Op 0 stands
// for the whole run.
func (s *State) PlanUndo(number int) ([]int, error) {
	switch {
	case s.end == nil:
		return nil, errors.New("it has not ended; cancel it instead")
	case s.marks.seen:
		return nil, errOwnCompensation
	case len(s.failedUndos) > 0 && !s.isTerminated():
		return nil, fmt.Errorf("the rollback of %s has failed; retry or skip that first", s.failedUndos[0].Name)
	case number != 0:
		return []int{number}, s.checkCanBeUndone(s.op(number))
	}
	if ops := s.standing(); len(ops) > 0 {
		return ops, nil
	}
	return nil, errors.New("it has nothing to undo")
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
	if len(s.failedUndos) > 0 && !s.isTerminated() {
		return nil, fmt.Errorf("the rollback of %s has failed; retry or skip that first", s.failedUndos[0].Name)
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

// revive applies an UndoOrdered, or a parent's request that stems from one, to a run that has ended.
func (s *State) revive(isWhole bool) error {
	if s.end == nil {
		return errOutOfPlace
	}
	s.clearUpAfterTermination()
	s.stoppedByParent, s.isReopened, s.isOrdered = false, true, true
	if isWhole && s.failure != nil {
		s.end = nil
		s.cancelOpenOps(s.failure)
	} else {
		s.reopen()
	}
	return nil
}

// beginAmendment does nothing to a run that has failed and has rolled back, since that ends the same way again by itself.
func (s *State) beginAmendment() {
	if s.end == nil || s.end.Kind != history.WorkflowCompleted && !s.isTerminated() {
		return
	}
	s.amendment = &amendment{end: s.end, failure: s.failure}
	s.failure = &history.Event{Kind: history.WorkflowFailing, Time: s.end.Time}
	s.cancelOpenOps(s.failure)
}

// endAmendment gives the run back the failure that it had, if any.
func (s *State) endAmendment() {
	if s.amendment != nil {
		s.failure, s.amendment = s.amendment.failure, nil
	}
}

// closeLastDeliveries follows an operator's order about a terminated run, which is accepted only once a worker has made the run's
// last deliveries. They must not be made again: a detached child that has since been deleted would run twice.
func (s *State) closeLastDeliveries() {
	for _, o := range s.ops {
		if s.isTerminated() && (o.Kind == history.SendStarted || o.detached()) {
			s.close(o)
		}
	}
}

// clearUpAfterTermination dissolves the rollbacks that a termination has cut off, so that their steps can be in a new one.
func (s *State) clearUpAfterTermination() {
	if !s.isTerminated() {
		return
	}
	s.closeLastDeliveries()
	for _, o := range s.ops {
		switch {
		case o.plan != nil:
			o.plan.completed = true
		case o.open() && o.Kind == history.StepStarted && o.Undo != "" && !o.lost:
			o.lost, o.graceFrom = true, s.end.Time // nothing has waited for its attempt
		}
		if o.undo != nil && !o.undoIs(undoDone) && !o.undoIs(undoSkipped) {
			if o.undo.hasBegun() {
				o.cutOffUndo = &o.undo.tries
			}
			if o.undo = nil; o.isEligible() {
				s.eligibleOps++
			}
		}
	}
	s.plans, s.activePlans, s.failedUndos = nil, nil, nil
	s.retryRound++ // a child takes only a request of a later round than it has had
}

// CheckSkip says why an operator cannot take over an effect. Otherwise it returns the kind of the message that does so.
func (s *State) CheckSkip(e *Effect) (history.Kind, error) {
	switch _, canRetry, canSkip := s.Allows(e); {
	case canRetry:
		return history.RollbackStepSkipped, nil
	case canSkip:
		return history.EffectSkipped, nil
	case e.Fate == Undoing:
		return 0, fmt.Errorf("the rollback of %s (call %d) is under way or to come, and has not failed", e.Name, e.Count)
	}
	return 0, fmt.Errorf("%s (call %d) is %s", e.Name, e.Count, e.Fate)
}

// CheckRetry says why an effect is not one whose rollback has failed or is being retried.
func (s *State) CheckRetry(e *Effect) error {
	switch kind, err := s.CheckSkip(e); {
	case kind == history.RollbackStepSkipped || err != nil:
		return err
	case e.Op == 0:
		return errors.New("its compensation was the workflow's own code, which has ended")
	case len(s.failedUndos) > 0 && !s.isTerminated():
		return fmt.Errorf("it is the rollback of %s that has failed", s.failedUndos[0].Name)
	}
	return fmt.Errorf("%s (call %d) has no rollback under way; undo it instead", e.Name, e.Count)
}

// Allows reports which orders about an effect the history allows.
func (s *State) Allows(e *Effect) (undo, retry, skip bool) {
	o := s.op(e.Op)
	isBlocked := s.marks.seen || len(s.failedUndos) > 0 && !s.isTerminated()
	undo = s.end != nil && !isBlocked && (e.Fate == Kept || e.Fate.IsUnsettled()) && !o.undoIs(undoDone)
	retry = o != nil && s.isObstacle(o) && !s.isTerminated()
	return undo, retry, retry || s.end != nil && e.Fate.IsUnsettled()
}

// skipEffect takes an operator's order to take over an unsettled effect that no rollback is held up by.
func (m *Machine) skipEffect(msg *history.Event) {
	for e := range m.state.eachEffect(m.state.EndKind()) {
		if e.Op != msg.Op || e.Op == 0 && (e.Name != msg.Name || e.Count != msg.Visit()) {
			continue
		}
		switch kind, err := m.state.CheckSkip(&e); kind {
		case history.EffectSkipped:
			skipped := *msg
			skipped.Key = ""
			m.record(skipped)
		case history.RollbackStepSkipped:
			m.skipRollback(msg)
		default:
			m.record(history.NewOrderRefused(msg, err))
		}
		return
	}
}

// applySkip applies an EffectSkipped.
func (s *State) applySkip(e *history.Event) error {
	s.closeLastDeliveries()
	o := s.op(e.Op)
	if o == nil {
		return s.marks.skip(e)
	}
	if o.undo == nil {
		s.endEligibility(o)
		o.undo = &undo{plan: &plan{Event: e, completed: true}}
	}
	o.undo.phase, o.undo.tries.err, o.undo.wasGivenUp = undoSkipped, e.Err, false
	s.failedUndos = slices.DeleteFunc(s.failedUndos, func(f *op) bool { return f == o })
	return nil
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
