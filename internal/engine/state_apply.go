package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/history"
)

var errOutOfPlace = errors.New("it does not fit the events before it")

// Apply adds the next event of the run to the state. It keeps the pointer.
func (s *State) Apply(e *history.Event) error {
	s.pos++
	if e.IsUnrecorded() {
		s.unrecorded++
	} else {
		s.size += sizeOf(e)
	}
	if IsMark(e) {
		s.marks.apply(e, s.pos)
		return nil
	}
	if e.Kind == history.AttemptLost && e.Queue != "" {
		return s.applyToOffer(e)
	}
	s.suspicion.apply(e)
	s.turn.apply(e)
	switch e.Kind {
	case history.UndoOrdered:
		s.wasAttendedTo = true
		return s.revive(e.Op == 0)
	case history.EffectSkipped:
		s.wasAttendedTo = true
		return s.applySkip(e)
	case history.OrderPassed:
		s.applyPassedOrder(e)
	case history.OrderRefused:
		if put(&s.refusedOrders, e.Key, e.Err); e.Name == history.UndoOrdered.String() {
			s.closeLastDeliveries()
		}
	case history.AttemptOffered, history.AttemptWithdrawn:
		return s.applyToOffer(e)
	case history.MoveRequested, history.WorkflowMoved, history.MoveRefused:
		s.applyToPin(e)
	case history.StepStarted, history.TimerStarted, history.WaitStarted, history.ChildStarted, history.SideEffect,
		history.SelectStarted, history.RollbackStarted, history.SendStarted:
		return s.startOp(e)
	case history.RollbackCompleted, history.RollbackErrored, history.RollbackRetried, history.Committed:
		return s.applyToPlan(e)
	case history.RollbackStepStarted, history.RollbackAttemptErrored, history.RollbackStepCompleted,
		history.RollbackStepErrored, history.RollbackStepSkipped:
		return s.applyToUndo(e)
	case history.AttemptErrored, history.StepCompleted, history.StepErrored, history.AttemptLost, history.AttemptReturned,
		history.AttemptAbandoned, history.OpCancelled, history.Checkpointed, history.TimerFired, history.TimerCancelled,
		history.WaitCompleted, history.WaitTimedOut, history.WaitCancelled, history.ChildCreated, history.ChildCompleted,
		history.ChildErrored, history.ChildUndone, history.SendCompleted, history.SendErrored:
		o := s.op(e.Op)
		if o == nil {
			return fmt.Errorf("nothing with the number %d has started", e.Op)
		}
		return s.applyToOp(o, e)
	case history.EventReceived:
		s.received.add(e)
	case history.EventUnread, history.EventRejected:
		if e.Kind == history.EventUnread || e.EventNumber() > 0 {
			return s.received.take(e.Name, e.EventNumber())
		}
	case history.CallAnswered:
		delete(s.received.unanswered, e.Op)
	case history.Published:
		if put(&s.Published, e.Name, e.Payload); e.Name == StateKey {
			s.stateStamp = e.Stamp
		}
	case history.MetadataSet:
		s.metadata = merged(s.metadata, e.Metadata)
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
		s.metadata, s.concurrencyKey = e.Metadata, e.ConcurrencyKey
		// A run that continues another was admitted with it.
		s.Start, s.queued = e, e.Run() <= 1 || e.Flags.Has(history.Restarted)
	case history.WorkflowQueued:
		s.queued, s.reservation, s.concurrencyKey = true, e.Due, cmp.Or(e.ConcurrencyKey, s.concurrencyKey)
		s.retryRound = max(s.retryRound, e.RetryRound())
	case history.RunBegan:
		if s.began != nil {
			return errOutOfPlace
		}
		s.began, s.deadline, s.queued, s.pin.version = e, e.Due, false, e.Version
	case history.WorkflowFailing:
		s.fail(e)
	case history.WorkflowCompleted, history.WorkflowErrored, history.WorkflowCancelled, history.WorkflowTerminated,
		history.WorkflowContinued:
		s.end, s.Stuck, s.paused, s.received.unanswered, s.turn = e, nil, false, nil, paceTurn{}
		s.wasTerminated = s.wasTerminated || s.isTerminated()
		s.endAmendment()
		for o := range s.offered {
			o.remote.mayHaveBegun = true
			s.setOffer(o, nil)
		}
	case history.WorkflowStuck:
		if s.Stuck == nil {
			s.stuckSince = e.Time
			// Some faults show only when a handler runs, so a run can recover and be stuck again at once. That must not
			// reset the backoff.
			if s.recoveredAt != s.pos-1 || s.backoffSince.IsZero() {
				s.backoffSince = e.Time
			}
		}
		if stuckOn := s.op(e.Op); stuckOn != nil {
			stuckOn.wasStuck = true
		}
		s.Stuck, s.ownerLost = e, s.ownerLost || e.Flags.Has(history.StillRunning)
	case history.WorkflowRecovered:
		// Time spent stuck does not count towards the timeout, or the fix would be what triggers the rollback.
		if s.Stuck != nil && !s.deadline.IsZero() {
			s.deadline = s.deadline.Add(e.Time.Sub(s.stuckSince))
		}
		s.Stuck, s.ownerLost, s.recoveredAt = nil, false, s.pos
	case history.WorkersLost:
		if !s.suspicion.isGuilty() { // a guilty run is stuck instead
			s.excuse(e.Time, e.Due)
		}
	case history.ChildHeldBack:
		s.excuse(e.HeldSince(), e.Due)
	case history.WorkflowPaused:
		s.paused, s.pausedAt = true, s.pos
	case history.WorkflowResumed:
		s.paused = false
	case history.WorkflowTimedOut:
		s.timedOut = true
	case history.CancelRequested:
		s.cancelled, s.paused, s.stoppedByParent = true, false, e.Flags.Has(history.Deferred)
	case history.CodeAbandoned:
		s.Stuck, s.marks.isCodeLost = nil, true
	case history.UndoRequested:
		if s.undoRequest, s.stoppedByParent, s.isOrdered = e, false, false; e.Flags.Has(history.Ordered) {
			return s.revive(true)
		}
	}
	return nil
}

// excuse keeps a time for which the run or a descendant is held back from counting towards the timeout, since that may be for
// a neighbour's fault. Times that overlap count once.
func (s *State) excuse(from, until time.Time) {
	if from = later(from, s.excusedUntil); !until.After(from) {
		return
	}
	if s.excusedUntil = until; !s.deadline.IsZero() {
		s.deadline = s.deadline.Add(until.Sub(from))
	}
}

// fail applies WorkflowFailing.
func (s *State) fail(e *history.Event) {
	s.failure, s.end, s.amendment = e, nil, nil
	s.rolledBack = s.rolledBack || len(s.plans) > 0
	s.marks.isCodeLost = s.marks.isCodeLost || s.eligibleOps > 0 || len(s.plans) > 0
	s.cancelOpenOps(e)
}

// cancelOpenOps follows an event after which no code waits for anything. Timers and waits end, and open steps are cancelled.
func (s *State) cancelOpenOps(e *history.Event) {
	for _, o := range s.ops {
		switch {
		case !o.open():
		case o.Kind == history.TimerStarted || isWait(o.Event):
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
	push(&s.ops, o)
	s.queued = false
	if e.Kind != history.SelectStarted { // a select has a name and a rollback only once it has taken an event
		s.register(o)
	}
	switch e.Kind {
	case history.StepStarted:
		s.steps++
		if s.openSteps++; e.Queue != "" {
			o.remote = &remote{queue: e.Queue}
		}
	case history.ChildStarted:
		s.steps++
		s.openChildren++
	case history.SendStarted:
		s.steps++
	case history.WaitStarted, history.SelectStarted:
		s.openWaits++
	case history.SideEffect:
		s.close(o)
	case history.RollbackStarted:
		s.close(o)
		return s.startPlan(o)
	}
	return nil
}

// register counts an op among those of its name, and among those that a failure would undo.
func (s *State) register(o *op) {
	if o.isEligible() {
		s.eligibleOps++
	}
	if o.Name != "" {
		s.counts[o.Name]++
		o.count = s.counts[o.Name]
	}
}

// close notes that an op has ended, unless it had already.
func (s *State) close(o *op) {
	if !o.open() {
		return
	}
	o.endPos = s.pos
	switch o.Kind {
	case history.StepStarted:
		s.openSteps--
	case history.ChildStarted:
		s.openChildren--
	case history.WaitStarted, history.SelectStarted:
		s.openWaits--
	}
}

func (s *State) applyToOp(o *op, e *history.Event) error {
	o.tries.last = max(o.tries.last, e.Attempt)
	if e.Flags.Has(history.StillRunning) {
		o.stillRunning++
		// The grace period of a step that was cancelled has been running since then.
		if o.cancel == nil {
			o.graceFrom = e.Time
		} else if o.graceFrom.Before(o.cancel.Time) {
			o.graceFrom = o.cancel.Time
		}
	}
	if e.Err != nil && o.cancel == nil {
		s.lastErrored = o
	}
	if o.remote != nil && (e.Kind == history.AttemptErrored || e.Kind == history.StepCompleted || e.Kind == history.StepErrored) {
		s.endOffer(o, e)
	}
	switch e.Kind {
	case history.AttemptErrored:
		s.noteRetry(&o.tries, e)
	case history.StepCompleted, history.ChildCompleted:
		// The service that was called has now seen the key, so an attempt on a lost worker can only be a repeat.
		o.output, o.lost, o.created, s.hasEffects = e.Value(), false, true, true
		s.close(o)
	case history.StepErrored, history.ChildErrored, history.SendErrored:
		o.err, o.nothingToUndo, o.withSkips = e.Err, e.Flags.Has(history.NothingToUndo), e.Flags.Has(history.WithSkips)
		o.withLeftovers = e.Flags.Has(history.WithLeftovers)
		s.close(o)
	case history.ChildUndone:
		s.rolledBack = s.rolledBack || s.EndKind() == history.WorkflowCompleted && o.err == nil
		o.created, o.nothingToUndo, o.undoneApart, o.withSkips = true, true, true, e.Flags.Has(history.WithSkips)
		o.withLeftovers, s.wasAttendedTo = e.Flags.Has(history.WithLeftovers), true
		if o.wasGivenUp() {
			o.undo.phase = undoDone
		}
	case history.AttemptLost:
		o.lost, o.stillRunning, o.graceFrom, s.ownerLost = true, 0, e.Time, false
	case history.AttemptReturned:
		if o.remote == nil || s.noteLateReturn(o, e) {
			o.stillRunning = max(0, o.stillRunning-1)
		}
		if o.output.JSON == nil {
			o.output = e.Value()
		}
	case history.AttemptAbandoned:
		o.lost, o.stillRunning, o.abandoned = false, 0, true
	case history.OpCancelled:
		o.cancel = e
	case history.Checkpointed:
		if o.isOffered() {
			o.remote.offer.checkpoint = e.CheckpointSerial()
		}
		if !e.Flags.Has(history.OnUndo) {
			o.tries.checkpoint = e
		} else if o.undo != nil {
			o.undo.tries.checkpoint = e
		}
	case history.ChildCreated:
		o.created = true
		if o.detached() {
			s.close(o)
		}
	case history.WaitCompleted:
		return s.completeWait(o, e)
	default:
		s.close(o)
	}
	return nil
}

// put sets a key of a map, and makes the map first if it is nil. Most runs never use most of their maps.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
