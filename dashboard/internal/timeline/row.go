// Package timeline turns a history into rows of bars on one axis of time. It knows nothing of HTTP or of markup.
package timeline

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// Kind is what a row stands for.
type Kind string

// The kinds. A mark is a fact that takes no time, such as an event's arrival.
const (
	Step   Kind = "step"
	Timer  Kind = "timer"
	Wait   Kind = "wait"   // also a select
	Answer Kind = "answer" // the function of a call, from when a select has taken that until its reply
	Send   Kind = "send"
	Child  Kind = "child"
	State  Kind = "state"
	Mark   Kind = "mark"
)

// Phase is how far a lane or an attempt has come.
type Phase string

// The phases.
const (
	Running     Phase = "running"
	Waiting     Phase = "waiting"  // for a timer or an event
	Retrying    Phase = "retrying" // between attempts
	Complete    Phase = "complete"
	Errored     Phase = "errored"
	Interrupted Phase = "interrupted"
	Skipped     Phase = "skipped"
	Pending     Phase = "pending"   // a rollback whose turn has not come
	Queued      Phase = "queued"    // on a queue, and waiting for a worker
	Withdrawn   Phase = "withdrawn" // taken back from its queue, as during a pause
	Held        Phase = "paused"    // its next attempt waits for the instance to be resumed
	Unneeded    Phase = "unneeded"  // the rollback of a step that never left its queue
)

// Row is one call of a workflow, a stay in a state, or a mark.
type Row struct {
	Event     int // the place in the history of the event that began it, from 1
	Kind      Kind
	Name      string
	Count     int
	Call      int
	Nested    bool            // it began inside a state
	Child     string          // the child's id
	Handler   string          // the name of its rollback, if it has one
	Queue     string          // the one to which its attempts go, if any
	Recipient string          // the id of the instance that a send is for
	Key       json.RawMessage // that of a keyed wait
	// IsSelect says that it is a select. Its Name has those of all its events, until it has taken one.
	IsSelect bool
	// Compensates says that it is part of the compensation of a state.
	Compensates bool
	Input       Value
	Do          Lane
	Undo        *Lane // nil unless a rollback has it in its plan
	Cause       error // why that rollback began
	// Effect is what has become of it. It is empty unless it has a rollback.
	Effect runtime.EffectState
}

// Title returns what the row is called.
func (r *Row) Title() string {
	switch {
	case r.IsSelect:
		return cmp.Or(format.Awaited(r.Name), "select")
	case r.Kind == Timer:
		return "sleep"
	case r.Kind == Step && r.Name == produceStep:
		return "produce an event"
	case r.Kind == Step && r.Name == subscribeStep:
		return "subscribe to events"
	}
	return r.Name
}

// Value is a payload, and the place in the history of the event that has it.
type Value struct {
	JSON  json.RawMessage
	Event int
}

// Lane is the attempts at a call, or at its rollback.
type Lane struct {
	Phase      Phase
	Start, End time.Time // while it is open, End is the present
	Due        time.Time // when the timer, the wait or the next attempt is due
	Attempts   []Attempt
	Output     Value
	Note       string
	// By and Reason say who has asked for a mark or has skipped a rollback, and why.
	By, Reason string

	isHeld      bool // its last attempt cannot begin, since the instance is paused
	isWithdrawn bool // its attempt has come back from a queue, and has not been put there again
}

// Attempt is one attempt. The history has no event for a retry's start, so that is taken to be when it was due.
type Attempt struct {
	// First is less than N if it stands for the attempts from First to N, of which the history has only the last.
	First, N   int
	Phase      Phase
	Start, End time.Time
	Err        error
}

// Took returns the length of the lane.
func (l *Lane) Took() time.Duration { return l.End.Sub(l.Start) }

// Took returns the length of the attempt.
func (a Attempt) Took() time.Duration { return a.End.Sub(a.Start) }

// Tries returns how many attempts there have been.
func (l *Lane) Tries() int {
	if len(l.Attempts) == 0 {
		return 0
	}
	return l.last().N
}

// Err returns the latest error, unless the lane has succeeded since.
func (l *Lane) Err() error {
	for i := len(l.Attempts) - 1; i >= 0 && l.Phase != Complete; i-- {
		if err := l.Attempts[i].Err; err != nil {
			return err
		}
	}
	return nil
}

func (l *Lane) open() bool { return l.Phase == Running || l.Phase == Waiting }

func (l *Lane) last() *Attempt { return &l.Attempts[len(l.Attempts)-1] }

// begin opens an attempt. Times come from several clocks, so it and finish keep them from going backwards.
func (l *Lane) begin(at time.Time, phase Phase) {
	if at = later(at, l.End); len(l.Attempts) == 0 {
		l.Start = at
	}
	l.Phase, l.End = phase, at
	l.Attempts = append(l.Attempts, Attempt{First: l.Tries() + 1, N: l.Tries() + 1, Phase: phase, Start: at, End: at})
}

// finish ends the attempt that is open.
func (l *Lane) finish(at time.Time, phase Phase, err error) {
	if !l.open() {
		l.begin(at, Running)
	}
	a := l.last()
	if a.Start.After(at) && len(l.Attempts) > 1 {
		a.Start = l.Attempts[len(l.Attempts)-2].End
	}
	a.Phase, a.End, a.Err = phase, later(at, a.Start), err
	l.Phase, l.End, l.isHeld = phase, a.End, false
}

// retry ends the attempt that has the given number with an error, and opens the next. The history of a step that polls leaves
// out most attempts, so this one may stand for several.
func (l *Lane) retry(number int, at, due time.Time, err error) {
	l.finish(at, Errored, err)
	l.last().N = max(l.last().N, number)
	l.begin(due, Running)
}

// cut ends an open lane from outside. An attempt that was not yet due never happened.
func (l *Lane) cut(at time.Time, phase Phase) {
	switch {
	case !l.open():
	case len(l.Attempts) > 1 && (l.isHeld || l.last().Start.After(at)):
		l.dropLast(at, phase)
	default:
		l.finish(at, phase, nil)
	}
}

// dropLast takes back an attempt that has not begun.
func (l *Lane) dropLast(at time.Time, phase Phase) {
	l.Due, l.Attempts = l.last().Start, l.Attempts[:len(l.Attempts)-1]
	l.Phase, l.End, l.isHeld = phase, later(at, l.last().End), false
}

// extend brings an open lane up to the present.
func (l *Lane) extend(now time.Time) {
	switch {
	case l.isHeld && !l.isWithdrawn:
		l.cut(now, Held)
	case l.open() && len(l.Attempts) > 1 && l.last().Start.After(now):
		l.cut(now, Retrying)
	default:
		l.cut(now, l.Phase)
	}
	if l.isWithdrawn {
		l.hold(Withdrawn)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Trouble says how much a row deserves a look.
type Trouble int

// The degrees of trouble.
const (
	Fine Trouble = iota
	Undone
	Retried
	Failed
)

// Trouble returns the worse of the troubles of the call and of its rollback.
func (r *Row) Trouble() (worst Trouble) {
	if r.Effect.Unsettled() {
		return Failed
	}
	for _, l := range r.lanes() {
		switch {
		case l.Phase == Errored, l.Phase == Skipped:
			worst = Failed
		case len(l.Attempts) > 1, l.Phase == Retrying, l.Phase == Held && l.Err() != nil, l.Phase == Interrupted && r.mayBeHalfDone():
			worst = max(worst, Retried)
		case l == r.Undo:
			worst = max(worst, Undone)
		}
	}
	return worst
}

// mayBeHalfDone reports whether an interruption of the row can have left an effect behind.
func (r *Row) mayBeHalfDone() bool {
	isUndone := r.Undo != nil && (r.Undo.Phase == Complete || r.Undo.Phase == Unneeded)
	return r.Kind != Timer && r.Kind != Wait && !isUndone
}

// lanes returns those that have begun.
func (r *Row) lanes() []*Lane {
	if r.Undo == nil || len(r.Undo.Attempts) == 0 {
		return []*Lane{&r.Do}
	}
	return []*Lane{&r.Do, r.Undo}
}
