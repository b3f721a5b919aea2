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

// Trouble returns what is wrong with the run. It takes constant time, because the summary in every write includes it.
func (s *State) Trouble() (t Trouble) {
	t.Err = s.Failure()
	o, undoing := s.lastErrored, s.lastErroredUndo
	switch {
	case s.Stuck != nil:
		t.Err = s.Stuck.Err
		if o := s.op(s.Stuck.Op); o != nil {
			t.Step = o.Name
		}
	case len(s.failedUndos) > 0:
		t.Step, t.StepErr = s.failedUndos[0].Name, s.failedUndos[0].undo.tries.err
	case len(s.marks.failures) > 0:
		t.Step, t.StepErr = s.marks.failures[0].Step, s.marks.failures[0].Err
	case undoing != nil && undoing.undoIs(undoRunning):
		t.Step, t.StepErr = undoing.Name, undoing.undo.tries.err
	case o == nil:
	case o.isAwaited() && s.end == nil && len(s.plans) == 0: // while a scope is undone, an error would pass for its rollback's
		t.Step, t.StepErr = o.Name, o.tries.err
	case t.Err != nil && o.err != nil && errors.Is(t.Err, o.err):
		t.Step = o.Name
	}
	return t
}
