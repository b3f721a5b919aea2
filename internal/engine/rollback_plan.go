package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// plan is one rollback: a scope's or the instance's. No step is in two.
type plan struct {
	*history.Event           // RollbackStarted
	steps              []*op // last started first
	completed, errored bool
	active             int // handlers that have started and not ended

	// The cursors spare a search from the start at every event, so that a plan of n steps costs O(n log n).
	ended    int   // steps[:ended] have no attempt running
	finished int   // steps[:finished] are undone, skipped or failed
	launched int   // byEnd[:launched] have had their rollbacks started
	byEnd    []*op // the steps, last ended first; only for the parallel order
}

type undoPhase uint8

const (
	undoPending undoPhase = iota
	undoRunning
	undoDone
	undoFailed
	undoSkipped
)

// undo is a step's part in a plan. A step is undone at most once, so it has at most one.
type undo struct {
	plan  *plan
	phase undoPhase
	tries tries
	// wasGivenUp says that it is not an operator who has skipped it, but the engine; see marks.skipsFailedChildren.
	wasGivenUp bool
	failedAt   int // the position of its latest RollbackStepErrored
}

// hasBegun reports whether the handler may have been called. A rollback that has failed is pending again once it is retried.
func (u *undo) hasBegun() bool { return u != nil && (u.phase != undoPending || u.tries.failed > 0) }

// activePlan returns the oldest rollback that has neither completed nor failed, or nil.
func (s *State) activePlan() *plan {
	if len(s.activePlans) == 0 {
		return nil
	}
	return s.activePlans[0]
}

func (p *plan) isOpen() bool   { return !p.completed }
func (p *plan) isActive() bool { return !p.completed && !p.errored }

func (s *State) startPlan(rollback *op) error {
	p := &plan{Event: rollback.Event}
	rollback.plan = p
	for _, n := range p.Ops {
		o := s.op(n)
		if o == nil || o.undo != nil || !undoable(o.Event) {
			return errOutOfPlace
		}
		// Settling a step that had failed changes nothing in what the instance's result says. Undoing one that had succeeded does.
		s.rolledBack = s.rolledBack || s.amendment != nil && !o.mayHaveActedUnseen()
		s.endEligibility(o)
		o.undo = &undo{plan: p}
		if t := o.cutOffUndo; t != nil {
			o.undo.tries = tries{failed: t.failed, beforeRetry: t.failed, checkpoint: t.checkpoint}
		}
		p.steps = append(p.steps, o)
	}
	s.plans, s.activePlans = append(s.plans, p), append(s.activePlans, p)
	s.rolledBack = s.rolledBack || s.failure != nil && s.amendment == nil
	return nil
}

// endEligibility is called just before an op is committed or put in a plan.
func (s *State) endEligibility(o *op) {
	if o.isEligible() {
		s.eligibleOps--
	}
}

func (s *State) applyToPlan(e *history.Event) error {
	switch e.Kind {
	case history.Committed:
		for _, n := range e.Ops {
			o := s.op(n)
			if o == nil {
				return errOutOfPlace
			}
			s.endEligibility(o)
			o.committed = true
		}
	case history.RollbackRetried:
		s.retryRound++
		for _, o := range s.failedUndos {
			o.undo.phase, o.undo.tries.beforeRetry = undoPending, o.undo.tries.failed
		}
		s.failedUndos = nil
		for _, p := range s.plans {
			for _, o := range p.steps {
				o.undo.tries.due, o.undo.tries.timeLeft = e.Due, 0
				if o.isOffered() && o.remote.offer.undo && o.remote.offer.due.After(e.Time) {
					o.remote.offer.isOutdated, o.remote.losses = true, 0
				}
			}
		}
		s.applyRetryToCompensation(e)
		s.reopen()
	default:
		switch o := s.op(e.Op); {
		case o == nil || o.plan == nil || o.plan.completed:
			return errOutOfPlace
		case e.Kind == history.RollbackErrored:
			o.plan.errored = true
		default:
			o.plan.completed = true
		}
		s.plans, s.activePlans = fromFirst(s.plans, (*plan).isOpen), fromFirst(s.activePlans, (*plan).isActive)
	}
	return nil
}

// reopen lets rollbacks that had failed go on.
func (s *State) reopen() {
	s.isReopened = s.isReopened || s.end != nil
	s.beginAmendment()
	s.end, s.activePlans = nil, slices.Clone(s.plans)
	for _, p := range s.plans {
		p.errored, p.finished, p.launched = false, 0, 0
	}
}

func (s *State) applyToUndo(e *history.Event) error {
	if e.Kind == history.RollbackStepSkipped && e.Op == 0 {
		return s.marks.skip(e, s.pos)
	}
	o := s.op(e.Op)
	if o == nil || o.undo == nil {
		return errOutOfPlace
	}
	u, next := o.undo, undoRunning
	if o.remote != nil {
		s.endOffer(o, e)
	}
	switch e.Kind {
	case history.RollbackAttemptErrored:
		s.noteRetry(&u.tries, e)
		s.lastErroredUndo = o
	case history.RollbackStepCompleted:
		next, o.withSkips = undoDone, o.withSkips || e.Flags.Has(history.WithSkips)
		o.withLeftovers = e.Flags.Has(history.WithLeftovers)
	case history.RollbackStepErrored:
		next, u.tries.failed, u.tries.err, u.failedAt = undoFailed, e.Attempt, e.Err, s.pos
		s.failedUndos = append(s.failedUndos, o)
	case history.RollbackStepSkipped:
		next, u.tries.err, u.wasGivenUp = undoSkipped, e.Err, e.Attempt > 0
		s.failedUndos = slices.DeleteFunc(s.failedUndos, func(f *op) bool { return f == o })
		s.reopen()
	}
	if u.phase == undoRunning {
		u.plan.active--
	}
	u.phase = next
	if next == undoRunning {
		u.plan.active++
	} else if next != undoFailed {
		s.close(o) // a child that was undone before it reported a result
	}
	return nil
}

// rollbackHalted reports whether a failed handler keeps others from starting.
func (s *State) rollbackHalted() bool {
	return len(s.failedUndos) > 0 && !s.began.Flags.Has(history.KeepGoing)
}

// obstacle returns the step whose rollback an operator can retry or skip: the first that failed, or else one that is
// waiting to retry or cannot run, or else a child or a queue that has not answered. It returns 0 if there is none.
func (s *State) obstacle() (child int) {
	if len(s.failedUndos) > 0 {
		return s.failedUndos[0].Op
	}
	for _, p := range s.plans {
		for _, o := range p.steps {
			switch u := o.undo; {
			case u.phase != undoRunning:
			case u.tries.failed > 0 || s.Stuck != nil && s.Stuck.Op == o.Op:
				return o.Op
			case (o.Kind == history.ChildStarted || o.remote != nil) && child == 0:
				child = o.Op
			}
		}
	}
	return child
}

// isObstacle reports whether an operator can retry or skip an op's rollback. obstacle picks one such op.
func (s *State) isObstacle(o *op) bool {
	if !o.undoIs(undoRunning) {
		return o.undoIs(undoFailed)
	}
	cannotRun := s.Stuck != nil && s.Stuck.Op == o.Op
	return o.undo.tries.failed > 0 || cannotRun || o.Kind == history.ChildStarted || o.remote != nil
}

// firstFailure returns the step whose rollback was the first of the plan's to fail, or nil.
func (p *plan) firstFailure() (first *op) {
	for _, o := range p.steps {
		if o.undoIs(undoFailed) && (first == nil || o.undo.failedAt < first.undo.failedAt) {
			first = o
		}
	}
	return first
}

// latest returns the last started step that the plan has not finished with, or nil.
func (p *plan) latest() *op {
	for ; p.finished < len(p.steps); p.finished++ {
		if o := p.steps[p.finished]; o.undoIs(undoPending) || o.undoIs(undoRunning) {
			return o
		}
	}
	return nil
}

// next returns a step whose rollback may start now, or nil. It decides the order of a rollback: last started first, and one
// at a time unless the order is parallel.
func (p *plan) next(parallel bool) *op {
	latest := p.latest()
	switch {
	case latest == nil, !parallel && p.active > 0:
		return nil
	case !parallel:
		return latest
	case p.byEnd == nil:
		p.byEnd = slices.Clone(p.steps)
		slices.SortStableFunc(p.byEnd, func(a, b *op) int { return cmp.Compare(p.endOf(b), p.endOf(a)) })
	}
	// A step waits for the unfinished ones that started after it had ended. latest is the last started of all that are
	// unfinished, so a step that ended after latest had started has nothing to wait for.
	for ; p.launched < len(p.byEnd) && p.endOf(p.byEnd[p.launched]) > latest.startPos; p.launched++ {
		if o := p.byEnd[p.launched]; o.undo.phase == undoPending {
			return o
		}
	}
	return nil
}

// endOf returns the position at which a step ended, for the parallel order. All steps that were still open when the plan's
// last step started count as ending last, so the order does not depend on when they have ended since.
func (p *plan) endOf(o *op) int {
	if o.open() || o.endPos > p.steps[0].startPos {
		return math.MaxInt
	}
	return o.endPos
}

// RollbackOpen reports whether a rollback has started and not completed.
func (s *State) RollbackOpen() bool { return len(s.plans) > 0 }
