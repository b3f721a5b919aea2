package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// State is what one run's history says.
type State struct {
	Start     *history.Event // WorkflowStarted
	Stuck     *history.Event // the latest WorkflowStuck, until the run recovers
	Published map[string]history.Payload

	began       *history.Event // RunBegan
	failure     *history.Event // WorkflowFailing
	end         *history.Event // the event that ended the run; nil again if a rollback reopens the instance
	undoRequest *history.Event // the latest UndoRequested

	amendment     *amendment // nil unless single steps of a run that had ended are being undone, or its compensation is resumed
	isOrdered     bool       // an operator has said which steps to undo, so the run makes no plan of its own
	isReopened    bool       // the run has gone on after an end
	wasAttendedTo bool       // an operator's order has changed its account, or that of a child, after an end
	wasTerminated bool       // even if it has been revived since
	refusedOrders map[string]*history.Error
	turn          paceTurn

	paused, cancelled, timedOut bool
	pausedAt                    int       // the position of the latest pause
	deadline                    time.Time // the workflow's timeout, moved on by the time that the run has spent stuck
	stoppedByParent             bool      // the parent has cancelled the run, and will say when to roll back

	stuckSince, backoffSince time.Time // since when the run has been stuck, and from when its retries back off
	recoveredAt              int       // the position of the latest recovery
	ownerLost                bool      // an owner was lost while the history could not be read, and its attempts are not recorded yet
	suspicion                suspicion
	excusedUntil             time.Time // the end of the latest time for which the run or a descendant was held back

	pin pin

	queued         bool      // the run has not been past its workflow's limits
	reservation    time.Time // when the workflow's rate lets it in
	concurrencyKey string

	pos, size    int            // the position of the latest event, from 1, and the sum of sizeOf over all events
	unrecorded   int            // how many of the events are not in the history, and so not in that sum
	ops          []*op          // by number, from 1
	counts       map[string]int // how many ops have each name
	steps        int            // how many steps, children and sends have started
	openSteps    int
	openOffers   int  // how many ops have an attempt out on a queue
	hasEffects   bool // a step or a child has completed
	openChildren int  // children whose result, or whose creation if they are detached, is still to come

	eligibleOps int     // how many ops eligible would return
	plans       []*plan // the rollbacks, from the oldest that has not completed
	activePlans []*plan // the same, from the oldest that has neither completed nor failed
	failedUndos []*op   // the steps whose rollback has failed, in the order in which they did
	rolledBack  bool    // the instance as a whole has had a rollback, or an operator has had a result undone
	retryRound  int     // how often the rollback has been retried
	marks       marks

	// The latest step to have had an error, and the latest whose rollback has had one and is to be retried.
	lastErrored, lastErroredUndo *op

	received  received
	openWaits int // selects too

	metadata   map[string]string
	stateStamp string // of the value that is published under StateKey
}

// op is one step, timer, wait, child, side effect or rollback.
type op struct {
	*history.Event     // the event that started it
	count          int // it is the nth op of its name
	startPos       int
	endPos         int // 0 while it is open

	tries  tries
	output payload.Value
	err    *history.Error
	cancel *history.Event // the OpCancelled or WorkflowFailing after which no code waits for it
	taken  *history.Event // the EventReceived that a wait has taken

	wasStuck bool // the run has been stuck because a worker could not run this step or its rollback

	// What is known of attempts that may have an effect although nothing awaits their results.
	stillRunning int       // how many have timed out and not returned
	lost         bool      // one may be running on a worker that was lost
	graceFrom    time.Time // when the grace period of the latest began
	abandoned    bool      // a grace period has ended with one still running

	remote *remote // nil unless its attempts go to a queue

	created       bool // the child exists
	nothingToUndo bool // the child has failed and left nothing to undo, or the step has never left its queue
	withSkips     bool // the child has nothing left to undo, but an operator has taken over one of its effects
	withLeftovers bool // the child has nothing left to undo by itself, but one of its effects may still stand
	undoneApart   bool // an operator has had the child undone by itself
	committed     bool
	cutOffUndo    *tries // the attempts at a rollback that a termination has cut off
	undo          *undo  // set once the op is in a plan
	plan          *plan  // set if the op is a rollback
}

// tries counts the attempts at a step or at its rollback.
type tries struct {
	failed      int            // how many have failed, which is the number of the latest that did
	beforeRetry int            // how many had failed when an operator last retried the rollback; they do not count against the policy
	last        int            // the number of the latest attempt that the history mentions
	due         time.Time      // when the next may start
	timeLeft    time.Duration  // how much of the deadline the next has, or 0 for all
	err         *history.Error // the latest error, or the reason for a skip
	checkpoint  *history.Event // the latest, or nil
	series      series
}

func (o *op) open() bool     { return o.endPos == 0 }
func (o *op) detached() bool { return o.Flags.Has(history.Detached) }

// isAwaited reports whether the op is open and workflow code still wants its result.
func (o *op) isAwaited() bool { return o.open() && o.cancel == nil }

// mayStillRun reports whether an attempt that timed out, or whose worker was lost, may yet have an effect.
func (o *op) mayStillRun() bool { return o.stillRunning > 0 || o.lost }

// undoIs reports whether the op is in a plan, and in the given phase there.
func (o *op) undoIs(phase undoPhase) bool { return o.undo != nil && o.undo.phase == phase }

// mayBeUndone reports whether a rollback, now or later, could still have to undo the op.
func (o *op) mayBeUndone() bool {
	return undoable(o.Event) && !o.committed && !o.undoIs(undoDone) && !o.undoIs(undoSkipped)
}

// isEligible reports whether a failure would have to undo the op, and no plan has it yet.
func (o *op) isEligible() bool { return undoable(o.Event) && !o.committed && o.undo == nil }

// undoable reports whether a start event registers a rollback.
func undoable(start *history.Event) bool {
	return start.Undo != "" || start.Kind == history.ChildStarted && !start.Flags.Has(history.Detached)
}

// Fold returns the state that a run's events lead to. It keeps pointers into events.
func Fold(events []history.Event) (*State, error) {
	if len(events) == 0 || events[0].Kind != history.WorkflowStarted {
		return nil, errors.New("the history is damaged: it does not begin with workflow_started")
	}
	s := &State{counts: map[string]int{}}
	for i := range events {
		if err := s.Apply(&events[i]); err != nil {
			return nil, fmt.Errorf("the history is damaged: event %d (%s): %w", i+1, events[i].Kind, err)
		}
	}
	if s.began != nil && s.began.Semantics() > Semantics {
		return nil, fmt.Errorf("the run follows version %d of the engine's rules, and this program has version %d: %w",
			s.began.Semantics(), Semantics, history.ErrNewer)
	}
	return s, nil
}

// keyOf returns the key of the run that started an op. A restart carries ops over from earlier runs.
func (s *State) keyOf(o *op) string { return cmp.Or(o.Key, s.Start.Key) }

// op returns the op with the given number, or nil if there is none.
func (s *State) op(n int) *op {
	if n < 1 || n > len(s.ops) {
		return nil
	}
	return s.ops[n-1]
}

// Subject returns the event that started an op, or nil, and the op's number among those of its name.
func (s *State) Subject(op int) (start *history.Event, count int) {
	if o := s.op(op); o != nil {
		return o.Event, o.count
	}
	return nil, 0
}

// QueueOf returns the queue to which an op's attempts go, or "".
func (s *State) QueueOf(op int) string {
	if o := s.op(op); o != nil && o.remote != nil {
		return o.remote.queue
	}
	return ""
}

// Offers returns the attempts that are out on queues, in the order of their steps.
func (s *State) Offers() (ids []history.OfferID) {
	for o := range s.offered {
		ids = append(ids, s.offerID(o))
	}
	slices.Reverse(ids)
	return ids
}

// Package returns the digest of the package that the run belongs to: the one whose code began it, or else the one that its
// starter meant. It is empty if neither is known.
func (s *State) Package() string {
	if s.began != nil && s.began.Package != "" {
		return s.began.Package
	}
	return s.Start.Package
}

// Failure returns the error that failed the workflow, if one has.
func (s *State) Failure() *history.Error {
	failure := s.failure
	if s.amendment != nil {
		failure = s.amendment.failure
	}
	if failure == nil {
		return nil
	}
	return failure.Err
}

// WasTerminated reports whether the history has a termination, even if an operator has had the run undone since.
func (s *State) WasTerminated() bool { return s.wasTerminated }

// isTerminated reports whether the instance was ended from outside, with no rollback.
func (s *State) isTerminated() bool { return s.end != nil && s.end.Kind == history.WorkflowTerminated }

// Ending returns how the instance ended, or nil if it has not.
func (s *State) Ending() *history.Ending {
	if s.end == nil || s.end.Kind == history.WorkflowContinued {
		return nil
	}
	ending := &history.Ending{Kind: s.end.Kind, Output: s.end.Value(), Err: s.end.Err}
	if s.isTerminated() {
		ending.Err = s.Failure()
	} else {
		ending.Rollback = s.Report()
	}
	return ending
}

// Report returns which steps the instance's rollback has failed or skipped, or nil if the instance has had no rollback.
func (s *State) Report() *history.RollbackReport {
	if !s.rolledBack && !s.marks.hasCompensated && len(s.failedUndos) == 0 {
		return nil
	}
	report := &history.RollbackReport{Failures: slices.Clone(s.marks.failures), Skipped: slices.Clone(s.marks.skips)}
	for _, o := range s.failedUndos {
		report.Failures = append(report.Failures, history.UndoReport{Step: o.Name, Err: o.undo.tries.err})
	}
	for _, o := range slices.Backward(s.ops) {
		if o.undoIs(undoSkipped) {
			report.Skipped = append(report.Skipped, history.UndoReport{Step: o.Name, Err: o.undo.tries.err})
		}
	}
	return report
}

// Unresolved names the steps that may have had an effect of which the workflow knows nothing. They have a rollback and were
// not undone, and they failed, were cancelled or never answered.
func (s *State) Unresolved() (names []string) {
	for _, o := range s.ops {
		if s.isUnresolved(o) {
			names = append(names, o.Name)
		}
	}
	return names
}

func (s *State) isUnresolved(o *op) bool {
	didNotSucceed := (o.err != nil || o.cancel != nil) && !o.nothingToUndo
	neverAnswered := o.abandoned || o.open() && s.end != nil
	return (didNotSucceed || neverAnswered) && o.Kind != history.WaitStarted && undoable(o.Event) && !o.undoIs(undoDone)
}

// Needs lists the handlers that the run may still call on its own worker.
func (s *State) Needs() (steps, rollbacks []string) {
	for _, o := range s.ops {
		if o.remote != nil { // its handlers are on other workers
			continue
		}
		if o.needsAttempt(false) {
			steps = append(steps, o.Name)
		}
		if o.Undo != "" && o.mayBeUndone() {
			rollbacks = append(rollbacks, o.Undo)
		}
	}
	return steps, rollbacks
}

// eligible returns the ops that a failure would have to undo and that are in no plan yet, last started first.
func (s *State) eligible() (ops []int) {
	for _, o := range slices.Backward(s.ops) {
		if o.isEligible() {
			ops = append(ops, o.Op)
		}
	}
	return ops
}

// isAttachedChild reports whether a parent waits for this instance's result and may undo it.
func (s *State) isAttachedChild() bool {
	return s.Start.Link != "" && !s.Start.Flags.Has(history.Detached)
}

// sizeOf returns how many bytes an event counts for against the limit on a run's size.
func sizeOf(e *history.Event) int {
	n := 256 + len(e.Payload)
	if e.Err != nil {
		n += len(e.Err.Message)
	}
	return n
}

// Size returns how many bytes the run counts for against the limit on its size.
func (s *State) Size() int { return s.size }

// HasBegun reports whether a worker has begun to run the workflow's code.
func (s *State) HasBegun() bool { return s.began != nil }
