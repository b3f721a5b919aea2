package engine

import (
	"errors"

	"github.com/sagagen/saga/internal/history"
)

// Trouble is what is wrong with a run, in brief.
type Trouble struct {
	Err *history.Error // why the workflow failed or is stuck
	// Step is the one whose rollback has failed or is being retried, or that cannot run, is being retried, or has failed the
	// workflow. StepErr is the latest error of that rollback or those retries.
	Step    string
	StepErr *history.Error
}

// Trouble takes constant time, since every write asks.
func (s *State) Trouble() (t Trouble) {
	if t.Err = s.Failure(); s.Stuck != nil {
		t.Err = s.Stuck.Err
	}
	o, undoing := s.troubled, s.undoTroubled
	switch {
	case s.Stuck != nil:
		if o := s.op(s.Stuck.Op); o != nil {
			t.Step = o.Name
		}
	case len(s.failed) > 0:
		t.Step, t.StepErr = s.failed[0].Name, s.failed[0].undo.tries.err
	case len(s.compensation.failures) > 0:
		t.Step, t.StepErr = s.compensation.failures[0].Step, s.compensation.failures[0].Err
	case undoing != nil && undoing.undo.phase == undoRunning:
		t.Step, t.StepErr = undoing.Name, undoing.undo.tries.err
	case o == nil:
	case o.open() && o.cancel == nil && s.end == nil:
		t.Step, t.StepErr = o.Name, o.tries.err
	case t.Err != nil && o.err != nil && errors.Is(t.Err, o.err):
		t.Step = o.Name
	}
	return t
}

// MayUndo reports whether a rollback of this run, or the rest of one, would reach the child that has this start.
func (s *State) MayUndo(child *history.Event) bool {
	o := s.op(child.Op)
	return o != nil && s.keyOf(o) == child.Link && undoable(o.Event) && !o.committed && (o.undo == nil || !o.undo.resolved())
}
