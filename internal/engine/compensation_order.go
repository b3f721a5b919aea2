package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// This file lets an operator retry or skip a compensation, which is an interpreter's workflow code. The engine judges the order by
// the marks and keeps the account, and passes the order on to the code, which carries it out. If the run has ended, its code is
// replayed first, and the run ends as it had before once the code has dealt with the order. compensation_code.go has the code's side.

// isResumed reports whether the run had ended, and its code is carrying out an order.
func (s *State) isResumed() bool { return s.amendment != nil && s.failure == nil }

// applyPassedOrder applies an OrderPassed.
func (s *State) applyPassedOrder(e *history.Event) {
	if s.end == nil {
		return
	}
	if isRetry := e.Name == ""; isRetry {
		s.marks.forgetFailures()
	}
	s.amendment = &amendment{end: s.end, failure: s.failure}
	s.end, s.failure, s.isReopened, s.marks.isCompensating = nil, nil, true, true
}

// checkResumable says why the code of a run whose compensation has failed cannot be given an order.
func (s *State) checkResumable() error {
	switch {
	case s.end == nil:
		return errors.New("a compensation that has failed can be retried or skipped only once the instance has ended; wait for that, or cancel it")
	case s.isTerminated():
		return errors.New("it was terminated, so its compensation cannot go on")
	case s.marks.isCodeLost:
		return errors.New("its code could not run to its end, so its compensation cannot go on")
	}
	return nil
}

// mayResume reports whether the run has ended with a failed compensation that can be retried or skipped.
func (s *State) mayResume() bool { return len(s.marks.failures) > 0 && s.checkResumable() == nil }

// isStateObstacle is isObstacle for a visit to a state.
func (s *State) isStateObstacle(v *visit) bool {
	if v.is(undoRunning) {
		return s.end == nil && s.failure == nil && slices.ContainsFunc(s.ops, (*op).holdsUpCode)
	}
	return v.is(undoFailed) && s.mayResume()
}

// holdsUpCode reports whether code waits for a step that is being retried or could not run, or for a child or an event.
//
// The run need not be stuck at this moment. Some lacks show only when the step runs, so the run recovers before each try, and
// also whenever a worker takes it up to read an order.
func (o *op) holdsUpCode() bool {
	return o.isAwaited() && (o.tries.failed > 0 || o.wasStuck || o.Kind == history.ChildStarted || isWait(o.Event))
}

// CheckRetryRollback says why there is nothing for an operator to retry.
func (s *State) CheckRetryRollback() error {
	switch {
	case s.RollbackOpen(), s.marks.isCompensating && s.end == nil:
		return nil
	case len(s.marks.failures) > 0:
		return s.checkResumable()
	}
	if i := slices.IndexFunc(s.ops, (*op).wasGivenUp); i >= 0 {
		return s.ops[i].givenUpError()
	}
	return errors.New("it has no rollback that has failed or is under way")
}

func (o *op) wasGivenUp() bool { return o.undoIs(undoSkipped) && o.undo.wasGivenUp }

func (o *op) givenUpError() error {
	return fmt.Errorf("it has gone on without its subflow %q, which could not be undone; retry or settle that instance", o.Instance)
}

// NextSkip returns the message that skips whatever holds up the run's rollback or compensation, and false if nothing does.
func (s *State) NextSkip() (history.Event, bool) {
	if op := s.obstacle(); op != 0 {
		return history.Event{Kind: history.RollbackStepSkipped, Op: op}, true
	}
	for i := range slices.Backward(s.marks.visits) {
		if v := &s.marks.visits[i]; s.isStateObstacle(v) {
			return history.NewStateSkipped(v.name, v.count), true
		}
	}
	return history.Event{}, false
}

// applyRetryToCompensation applies a RollbackRetried. The steps of a compensation that are waiting to retry are tried now.
func (s *State) applyRetryToCompensation(e *history.Event) {
	if !s.marks.isCompensating {
		return
	}
	for _, o := range s.ops {
		if o.needsAttempt(false) {
			o.tries.due = e.Due
		}
	}
}

// retryCompensation has the failed compensations run again, or hurries the one that is under way.
func (m *Machine) retryCompensation(order *history.Order) {
	s := m.state
	if s.mayResume() {
		m.passOrder(history.NewOrderPassed("", 0))
	}
	if s.marks.isCompensating && s.end == nil {
		m.record(history.Event{Kind: history.RollbackRetried, Order: order})
		m.forgetHandlerFault()
	}
}

// skipCompensation gives up on the compensation of one visit, for which isStateObstacle holds.
func (m *Machine) skipCompensation(msg *history.Event) {
	// Once the code has seen such an input, it may be past this compensation.
	if m.code != nil && m.code.hasUnseenInput() {
		m.record(history.NewOrderRefused(msg, fmt.Errorf("the compensation of %s has news that it has not acted on yet; resume the instance, and look again", msg.Name)))
		return
	}
	m.passOrder(history.NewOrderPassed(msg.Name, msg.Visit()))
	skipped := *msg
	skipped.Kind, skipped.Key = history.RollbackStepSkipped, ""
	m.record(skipped)
	m.forgetHandlerFault()
}

func (m *Machine) passOrder(e history.Event) {
	if m.code == nil {
		m.code = newRunner(&m.cfg, m.state.Start)
		for _, past := range m.retired {
			m.feed(past.Event, past.pos, true)
		}
	}
	m.record(e)
}
