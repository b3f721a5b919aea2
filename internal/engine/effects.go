package engine

import (
	"errors"

	"github.com/sagagen/saga/internal/history"
)

// This file says what a run that has ended has left behind. An effect is a step or a child that has a rollback, or a wait that
// has one and has taken its event.

// Trace is an op that has a rollback, or a child.
type Trace struct {
	Name string
	// Link and Op tell it from any other. A restart copies them into its new run, and a child's start has them too.
	Link string
	Op   int
	// Stands says that it is an effect, and has not been undone. Unsettled adds that nobody has meant it to stand.
	Stands, Unsettled bool
	// Child is the id of a child. MayNotExist says that nothing shows that this child ever had that id.
	Child       string
	MayNotExist bool
}

// Traces returns those of a run that has ended, in the order of their starts.
func (s *State) Traces() (traces []Trace) {
	for _, o := range s.ops {
		t := Trace{Name: o.Name, Link: s.keyOf(o), Op: o.Op, Stands: o.stands()}
		wasLeft := s.isUnresolved(o) || o.undo != nil || s.isTerminated() && !o.committed
		t.Unsettled = t.Stands && wasLeft && !o.undoIs(undoSkipped)
		if o.Kind == history.ChildStarted {
			hasFailedItself := o.err != nil && !errors.Is(o.err.AsError(), ErrAlreadyExists)
			t.Child, t.MayNotExist = o.Instance, !o.created && !o.open() && !hasFailedItself
		}
		if undoable(o.Event) || t.Child != "" {
			traces = append(traces, t)
		}
	}
	return traces
}

// stands reports whether the op is an effect that has not been undone.
func (o *op) stands() bool {
	tookNoEvent := isWait(o.Event) && o.output.JSON == nil
	return undoable(o.Event) && !tookNoEvent && !o.nothingToUndo && !o.undoIs(undoDone)
}

// HasReleased reports whether the run can do without the child that has this start, though a rollback may still ask for it.
// That is so if the child has reported that it left nothing to undo, and the run is prepared to find its id reused.
func (s *State) HasReleased(child *history.Event) bool {
	o := s.op(child.Op)
	return o != nil && s.keyOf(o) == child.Link && o.nothingToUndo && o.Reuse() != history.ReuseNever
}
