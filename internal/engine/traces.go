package engine

import (
	"errors"

	"github.com/sagagen/saga/internal/history"
)

// Trace is what a run that has ended may have left outside itself: an effect, or a child.
type Trace struct {
	Name string
	// Link and Op tell it from any other. A restart copies them into its new run, and a child's start has them too. A visit to a
	// state has a negative Op.
	Link string
	Op   int
	// Fate is empty for a child that is no effect.
	Fate Fate
	// Stands says that it is an effect, and has not been undone.
	Stands bool
	// Child is the id of a child. MayNotExist says that nothing shows that this child ever had that id.
	Child       string
	MayNotExist bool
	// WasCreated and HasSucceeded are what the parent has heard of it.
	WasCreated, HasSucceeded bool
	// Reuse is the policy of the child's workflow.
	Reuse history.Reuse
}

// Traces returns those of a run that has ended: its ops' in the order of their starts, and then its states'.
func (s *State) Traces() (traces []Trace) {
	for _, o := range s.ops {
		t := Trace{Name: o.Name, Link: s.keyOf(o), Op: o.Op}
		if o.isEffect() {
			tookNoEvent := isWait(o.Event) && o.taken == nil
			t.Fate = s.fateOf(o, s.EndKind())
			t.Stands = t.Fate != Undone && !tookNoEvent
		}
		if o.Kind == history.ChildStarted {
			hasFailedItself := o.err != nil && !errors.Is(o.err.AsError(), ErrAlreadyExists)
			t.Child, t.MayNotExist, t.Reuse = o.Instance, !o.created && !o.open() && !hasFailedItself, o.Reuse()
			t.WasCreated, t.HasSucceeded = o.created || hasFailedItself, !o.open() && o.err == nil && !o.detached()
		}
		if t.Fate != "" || t.Child != "" {
			traces = append(traces, t)
		}
	}
	for i := range s.marks.visits {
		if v := &s.marks.visits[i]; v.isEffect() {
			fate := v.effect(s.EndKind()).Fate
			traces = append(traces, Trace{Name: v.name, Link: s.Start.Key, Op: -1 - i, Fate: fate, Stands: fate != Undone})
		}
	}
	return traces
}

// IsOf reports whether a start is that of the trace's child.
func (t *Trace) IsOf(start *history.Event) bool { return start.Link == t.Link && start.Op == t.Op }

// HasChosenID reports whether workflow code has given the child its id. parent is the id of the trace's own instance.
func (t *Trace) HasChosenID(parent string) bool { return t.Child != childID(parent, t.Link, t.Op) }

// HasReleased reports whether the run can do without the child that has this start, though a rollback may still ask for it.
// That is so if the child has reported that it left nothing to undo, and the run is prepared to find its id reused.
func (s *State) HasReleased(child *history.Event) bool {
	o := s.opOfChild(child)
	return o != nil && o.nothingToUndo && o.Reuse() != history.ReuseNever
}

// MayUndo reports whether a rollback of this run could still reach a child, given the child's WorkflowStarted.
func (s *State) MayUndo(child *history.Event) bool {
	o := s.opOfChild(child)
	return o != nil && o.mayBeUndone()
}

// ReliesOn reports whether the run has taken a child for a success, and has not undone it.
func (s *State) ReliesOn(child *history.Event) bool {
	o := s.opOfChild(child)
	return o != nil && o.err == nil && !o.undoIs(undoDone) && !o.undoIs(undoSkipped)
}

// opOfChild returns nil if the child that has the start is not this run's.
func (s *State) opOfChild(start *history.Event) *op {
	if o := s.op(start.Op); o != nil && s.keyOf(o) == start.Link {
		return o
	}
	return nil
}
