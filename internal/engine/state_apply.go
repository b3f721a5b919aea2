package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

var errOutOfPlace = errors.New("it does not fit the events before it")

func (s *State) apply(e *history.Event) error {
	s.pos++
	s.size += weight(e)
	if e.Flags.Has(history.Marked) {
		s.marked = true
		s.compensation.apply(e)
		return nil
	}
	switch e.Kind {
	case history.StepStarted, history.TimerStarted, history.WaitStarted, history.ChildStarted, history.SideEffect,
		history.RollbackStarted:
		return s.startOp(e)
	case history.RollbackCompleted, history.RollbackErrored, history.RollbackRetried, history.Committed:
		return s.applyToPlan(e)
	case history.RollbackStepStarted, history.RollbackAttemptErrored, history.RollbackStepCompleted,
		history.RollbackStepErrored, history.RollbackStepSkipped:
		return s.applyToUndo(e)
	case history.AttemptErrored, history.StepCompleted, history.StepErrored, history.AttemptLost, history.AttemptReturned,
		history.AttemptAbandoned, history.OpCancelled, history.Checkpointed, history.TimerFired, history.TimerCancelled,
		history.WaitCompleted, history.WaitTimedOut, history.WaitCancelled, history.ChildCreated, history.ChildCompleted,
		history.ChildErrored:
		o := s.op(e.Op)
		if o == nil {
			return fmt.Errorf("nothing with the number %d has started", e.Op)
		}
		return s.applyToOp(o, e)
	case history.EventReceived:
		s.events = append(s.events, e)
		if s.unread == nil {
			s.unread = map[string][]int{}
		}
		s.unread[e.Name] = append(s.unread[e.Name], len(s.events))
	case history.EventUnread:
		return s.takeEvent(e.Name, e.N)
	case history.Published:
		if s.Published == nil {
			s.Published = map[string]history.Payload{}
		}
		s.Published[e.Name] = e.Payload
	default:
		return s.applyToRun(e)
	}
	return nil
}

func (s *State) applyToRun(e *history.Event) error {
	switch e.Kind {
	case history.WorkflowStarted:
		if s.Start != nil {
			return errOutOfPlace
		}
		s.Start, s.queued = e, e.N <= 1 || e.Flags.Has(history.Restarted)
	case history.WorkflowQueued:
		s.queued, s.reservation = true, e.Due
	case history.RunBegan:
		if s.began != nil {
			return errOutOfPlace
		}
		s.began, s.deadline, s.queued = e, e.Due, false
	case history.WorkflowFailing:
		s.fail(e)
	case history.WorkflowCompleted, history.WorkflowErrored, history.WorkflowCancelled, history.WorkflowTerminated,
		history.WorkflowContinued:
		s.end, s.Stuck, s.paused = e, nil, false
	case history.WorkflowStuck:
		if s.Stuck == nil {
			s.stuckSince = e.Time
			// Some handlers learn only by running that they cannot. A recovery that led nowhere must not reset the backoff.
			if s.recoveredAt != s.pos-1 || s.backoffSince.IsZero() {
				s.backoffSince = e.Time
			}
		}
		s.Stuck, s.ownerLost = e, s.ownerLost || e.Flags.Has(history.StillRunning)
	case history.WorkflowRecovered:
		// Time spent stuck does not count towards the timeout, or the fix would be what triggers the rollback.
		if s.Stuck != nil && !s.deadline.IsZero() {
			s.deadline = s.deadline.Add(e.Time.Sub(s.stuckSince))
		}
		s.Stuck, s.ownerLost, s.recoveredAt = nil, false, s.pos
	case history.WorkflowPaused:
		s.paused, s.pausedAt = true, s.pos
	case history.WorkflowResumed:
		s.paused = false
	case history.WorkflowTimedOut:
		s.timedOut = true
	case history.CancelRequested:
		s.cancelled, s.paused, s.stopped = true, false, e.Flags.Has(history.Deferred)
	case history.CodeAbandoned:
		s.Stuck = nil
	case history.UndoRequested:
		s.undoWish, s.stopped = e, false
	}
	return nil
}

func (s *State) fail(e *history.Event) {
	s.failure, s.end = e, nil
	s.undone = s.undone || len(s.plans) > 0
	for _, o := range s.ops {
		switch {
		case !o.open():
		case o.Kind == history.TimerStarted || o.Kind == history.WaitStarted:
			s.close(o)
		case o.Kind == history.StepStarted && o.cancel == nil:
			o.cancel = e
		}
	}
}

func (s *State) startOp(e *history.Event) error {
	if e.Op != len(s.ops)+1 {
		return errOutOfPlace
	}
	o := &op{Event: e, startPos: s.pos}
	s.ops, s.queued = append(s.ops, o), false
	if e.Name != "" {
		s.counts[e.Name]++
		o.count = s.counts[e.Name]
	}
	switch e.Kind {
	case history.StepStarted:
		s.openSteps++
	case history.ChildStarted:
		s.openKids++
	case history.WaitStarted:
		if s.waits == nil {
			s.waits = map[string][]*op{}
		}
		s.waits[e.Name] = append(s.waits[e.Name], o)
	case history.SideEffect:
		s.close(o)
	case history.RollbackStarted:
		s.close(o)
		return s.startPlan(e)
	}
	return nil
}

func (s *State) close(o *op) {
	if !o.open() {
		return
	}
	o.endPos = s.pos
	switch o.Kind {
	case history.StepStarted:
		s.openSteps--
	case history.ChildStarted:
		s.openKids--
	case history.WaitStarted:
		s.waits[o.Name] = slices.DeleteFunc(s.waits[o.Name], func(w *op) bool { return w == o })
	}
}

func (s *State) applyToOp(o *op, e *history.Event) error {
	o.tries.last = max(o.tries.last, e.Attempt)
	if e.Flags.Has(history.StillRunning) {
		if o.strays++; o.cancel == nil {
			o.strayAt = e.Time
		} else if o.strayAt.Before(o.cancel.Time) {
			o.strayAt = o.cancel.Time
		}
	}
	if e.Err != nil && o.cancel == nil {
		s.troubled = o
	}
	switch e.Kind {
	case history.AttemptErrored:
		o.tries.failed, o.tries.due, o.tries.err = e.Attempt, e.Due, e.Err
	case history.StepCompleted, history.ChildCompleted:
		// The far side has now seen the key, so an attempt on a lost worker can only be a repeat.
		o.output, o.lost, o.created = e.Value(), false, true
		s.close(o)
	case history.StepErrored, history.ChildErrored:
		o.err, o.settled = e.Err, e.Flags.Has(history.Settled)
		s.close(o)
	case history.AttemptLost:
		o.lost, o.strays, o.strayAt, s.ownerLost = true, 0, e.Time, false
	case history.AttemptReturned:
		if o.strays = max(0, o.strays-1); o.output.JSON == nil {
			o.output = e.Value()
		}
	case history.AttemptAbandoned:
		o.lost, o.strays, o.abandoned = false, 0, true
	case history.OpCancelled:
		o.cancel = e
	case history.Checkpointed:
		if !e.Flags.Has(history.OnUndo) {
			o.tries.checkpoint = e
		} else if o.undo != nil {
			o.undo.tries.checkpoint = e
		}
	case history.ChildCreated:
		if o.created = true; o.detached() {
			s.close(o)
		}
	case history.WaitCompleted:
		if err := s.takeEvent(o.Name, e.N); err != nil {
			return err
		}
		o.output = s.events[e.N-1].Value()
		s.close(o)
	default:
		s.close(o)
	}
	return nil
}

// takeEvent removes event n, which must be the oldest of its name, from the unread ones.
func (s *State) takeEvent(name string, n int) error {
	queue := s.unread[name]
	if len(queue) == 0 || queue[0] != n {
		return errOutOfPlace
	}
	if s.unread[name] = queue[1:]; len(queue) == 1 {
		delete(s.unread, name)
	}
	return nil
}

// unreadEvents returns the numbers of all unread events, oldest first.
func (s *State) unreadEvents() (numbers []int) {
	for _, queue := range s.unread {
		numbers = append(numbers, queue...)
	}
	slices.Sort(numbers)
	return numbers
}
