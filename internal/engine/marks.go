package engine

import "github.com/sagagen/saga/internal/history"

// An interpreter's workflow code does by itself what the engine otherwise does for a workflow: it compensates, with
// ordinary steps. It reports that in marks, which are events with the flag Marked. A mark borrows the kind of a state's or
// a rollback's event, so the kind alone does not say what an event is. This file and visits.go have what marks
// say, and compensation_order.go what an operator can do about it.

// Mark records, for those who read the history, that workflow code enters or leaves a state, or how its compensation is
// going. A mark causes no write of its own, works on a cancelled context, and is matched in replay by kind and name. It is
// refused if its name is too long, or if it has a value that cannot be stored.
func Mark(ctx Context, kind history.Kind, name string, value any, cause error) error {
	return mark(ctx, history.Event{Kind: kind, Name: name}, value, cause)
}

// MarkVisit is Mark for the start or the end of one visit's compensation.
func MarkVisit(ctx Context, kind history.Kind, v Visit, cause error) error {
	return mark(ctx, history.NewVisitMark(kind, v.State, v.Count), nil, cause)
}

// Stay is what the marks of a state say about its compensation.
type Stay struct {
	State string
	// CompensatedBy is empty in a StateExited if a compensation would leave out this visit.
	CompensatedBy string
	// DidNotAct, in a StateExited, says that the visit has begun nothing that could have had an effect.
	DidNotAct bool
}

// MarkState is Mark for a StateEntered or a StateExited.
func MarkState(ctx Context, kind history.Kind, s Stay, value any, cause error) error {
	return mark(ctx, history.Event{Kind: kind, Name: s.State, Undo: s.CompensatedBy, Flags: history.NothingToUndo.If(s.DidNotAct)}, value, cause)
}

func mark(ctx Context, e history.Event, value any, cause error) (err error) {
	r, name := ctx.enter(), e.Name
	e.Err, e.Flags = history.Capture(cause), e.Flags|history.Marked
	if value != nil {
		if err = r.checkLimits(false); err == nil {
			e.Payload, err = history.Marshal("the data of "+name, value)
		}
	}
	if err == nil && name != "" {
		err = history.CheckName("the name of a state", name)
	}
	if err != nil {
		return r.refuse(err)
	}
	r.command(&e, nil)
	return nil
}

// IsMark reports whether an event is a mark. A mark is always a command and never an input, whatever its kind, and it
// changes no op.
func IsMark(e *history.Event) bool { return e.Flags.Has(history.Marked) }

// marks is what a run's marks say.
type marks struct {
	seen           bool
	isCompensating bool // the run's phase is RollingBack
	hasCompensated bool // the instance has a rollback to report
	// isCodeLost says that the engine has ended the code or rolled back after it, so that the code cannot be resumed.
	isCodeLost      bool
	failures, skips []history.UndoReport

	visits []visit
	counts map[string]int // how many visits each state has had
	// planned is how many visits there were when the latest compensation began, and compensating is the index of the one that it
	// has got to.
	planned, compensating int
}

func (k *marks) apply(e *history.Event, pos int) {
	k.seen = true
	k.applyToVisits(e, pos)
	switch e.Kind {
	case history.RollbackStarted:
		k.isCompensating = true
	case history.RollbackCompleted, history.RollbackErrored:
		k.isCompensating, k.hasCompensated = false, true
	}
	// The error of the compensation as a whole counts only if none of its steps has reported one.
	if e.Kind == history.RollbackStepErrored || e.Kind == history.RollbackErrored && len(k.failures) == 0 {
		k.failures = append(k.failures, history.UndoReport{Step: e.Name, Err: e.Err})
	}
}

// mustKeepCode reports whether a cancelled run must stay stuck on a fault, and not abandon its code. Code that compensates
// by itself is kept while only a handler is missing, since its compensation would be lost with it.
func (k *marks) mustKeepCode(f *fault) bool { return k.seen && f.isAboutHandler() }

// skipsFailedChildren reports whether a child that cannot be undone is skipped, and does not fail the rollback. A failed
// rollback ends the workflow's code, and whatever that code has yet to compensate would be lost.
func (k *marks) skipsFailedChildren() bool { return k.seen }
