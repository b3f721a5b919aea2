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

	began    *history.Event
	failure  *history.Event // WorkflowFailing
	end      *history.Event // nil again if the instance is reopened
	undoWish *history.Event // the latest UndoRequested

	paused, cancelled, timedOut bool
	stopped                     bool // the parent has cancelled it, and will say when to roll back
	ownerLost                   bool // an owner was lost while the history could not be read, and its attempts are not recorded yet
	deadline                    time.Time
	stuckSince, backoffSince    time.Time
	recoveredAt                 int  // the position of the latest recovery
	queued                      bool // nothing has happened that needs admission
	reservation                 time.Time
	pausedAt                    int

	pos, size int
	ops       []*op // by number, from 1
	counts    map[string]int
	openSteps int
	openKids  int // children whose result, or whose creation if they are detached, is still to come

	plans  []*plan // those that have not completed
	failed []*op   // steps whose rollback has run out of retries
	// undone is set once a rollback has served the instance as a whole, not just a scope.
	undone bool
	round  int // how often the rollback was retried

	compensation compensation
	marked       bool // the run has marks, so undoing is its own code's business
	// The steps of which an attempt, and an attempt at the rollback, have failed last.
	troubled, undoTroubled *op

	events []*history.Event // every EventReceived
	unread map[string][]int // by name, as numbers into events, from 1
	waits  map[string][]*op // open, by name
}

// op is one step, timer, wait, child, side effect or rollback.
type op struct {
	*history.Event     // the one that started it
	count          int // the nth of its name
	startPos       int
	endPos         int // 0 while it is open

	tries  tries
	output payload.Value
	err    *history.Error

	cancel *history.Event // why nothing waits for it any more
	// An attempt may be out that has timed out (strays) or whose worker was lost; strayAt is the latest such time.
	strays    int
	lost      bool
	strayAt   time.Time
	abandoned bool

	created   bool // a child exists
	settled   bool // a failed child left nothing to undo
	committed bool
	undo      *undo // set once a plan has it
}

// tries counts the attempts at a step or at its rollback.
type tries struct {
	failed     int
	forgiven   int // failures from before the operator's last retry
	last       int // the latest attempt that the history mentions
	due        time.Time
	err        *history.Error
	checkpoint *history.Event // the latest, or nil
}

func (o *op) open() bool     { return o.endPos == 0 }
func (o *op) out() bool      { return o.strays > 0 || o.lost }
func (o *op) detached() bool { return o.Flags.Has(history.Detached) }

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
		if err := s.apply(&events[i]); err != nil {
			return nil, fmt.Errorf("the history is damaged: event %d (%s): %w", i+1, events[i].Kind, err)
		}
	}
	if s.began != nil && s.began.N > Semantics {
		return nil, fmt.Errorf("the run follows version %d of the engine's rules, and this program has version %d: upgrade saga", s.began.N, Semantics)
	}
	return s, nil
}

// Apply adds the next event of the run. It keeps the pointer.
func (s *State) Apply(e *history.Event) error { return s.apply(e) }

// keyOf returns the key of the run that started an op. A restart carries ops over from earlier runs.
func (s *State) keyOf(o *op) string { return cmp.Or(o.Key, s.Start.Key) }

// op returns nil for a number that names none.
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

// Package returns the digest of the package whose run this is: the one that began it, or else the one that it was started
// for. It is empty if neither is known.
func (s *State) Package() string {
	if s.began != nil && s.began.Package != "" {
		return s.began.Package
	}
	return s.Start.Package
}

// Failure returns the error that failed the workflow, if one has.
func (s *State) Failure() *history.Error {
	if s.failure == nil {
		return nil
	}
	return s.failure.Err
}

// Ending returns how the instance ended, or nil if it has not.
func (s *State) Ending() *history.Ending {
	if s.end == nil || s.end.Kind == history.WorkflowContinued {
		return nil
	}
	ending := &history.Ending{Kind: s.end.Kind, Output: s.end.Value(), Err: s.end.Err}
	if s.end.Kind == history.WorkflowTerminated {
		ending.Err = s.Failure()
	} else {
		ending.Rollback = s.Report()
	}
	return ending
}

// Report returns how the instance's rollback has fared, or nil if it has had none.
func (s *State) Report() *history.RollbackReport {
	if !s.undone && !s.compensation.ended {
		return nil
	}
	report := &history.RollbackReport{Failures: slices.Clone(s.compensation.failures)}
	for _, o := range s.failed {
		report.Failures = append(report.Failures, history.UndoReport{Step: o.Name, Err: o.undo.tries.err})
	}
	for _, o := range slices.Backward(s.ops) {
		if o.undo != nil && o.undo.phase == undoSkipped {
			report.Skipped = append(report.Skipped, history.UndoReport{Step: o.Name, Err: o.undo.tries.err})
		}
	}
	return report
}

// Unresolved names the steps that may have had an effect of which the workflow knows nothing: they failed or were
// given up, have a rollback, and were not undone.
func (s *State) Unresolved() (names []string) {
	for _, o := range s.ops {
		doubtful := o.err != nil && !o.settled || o.abandoned || o.open() && s.end != nil || o.cancel != nil && !o.settled
		if doubtful && o.Kind != history.WaitStarted && undoable(o.Event) && (o.undo == nil || o.undo.phase != undoDone) {
			names = append(names, o.Name)
		}
	}
	return names
}

// Needs lists the handlers that the run may still call.
func (s *State) Needs() (steps, rollbacks []string) {
	for _, o := range s.ops {
		if o.Kind == history.StepStarted && o.open() && o.cancel == nil {
			steps = append(steps, o.Name)
		}
		if o.Undo != "" && !o.committed && (o.undo == nil || !o.undo.resolved()) {
			rollbacks = append(rollbacks, o.Undo)
		}
	}
	return steps, rollbacks
}

// eligible returns the steps that a failure would have to undo and that no rollback has yet, last started first.
func (s *State) eligible() (ops []int) {
	for _, o := range slices.Backward(s.ops) {
		if undoable(o.Event) && !o.committed && o.undo == nil {
			ops = append(ops, o.Op)
		}
	}
	return ops
}

// parented reports whether a parent waits for this instance's result and may undo it.
func (s *State) parented() bool { return s.Start.Link != "" && !s.Start.Flags.Has(history.Detached) }

// weight is what an event counts for against the limit on a run's size.
func weight(e *history.Event) int {
	n := 256 + len(e.Payload)
	if e.Err != nil {
		n += len(e.Err.Message)
	}
	return n
}

// UnreadEvents returns the events that a wait of this run may yet take, oldest first.
func (s *State) UnreadEvents() (events []*history.Event) {
	if s.end != nil || s.failure != nil {
		return nil
	}
	for _, n := range s.unreadEvents() {
		events = append(events, s.events[n-1])
	}
	return events
}

// HasBegun reports whether a worker has begun to run the workflow's code.
func (s *State) HasBegun() bool { return s.began != nil }
