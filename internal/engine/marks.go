package engine

import "github.com/sagagen/saga/internal/history"

// Mark records, for those who read the history, something that workflow code does by itself: that it enters or leaves a
// state, or that it compensates, which it tells in the kinds of a rollback. A mark costs no commit, works on a cancelled
// context, and is matched in replay by kind and name. Only one with a value can be refused.
func Mark(ctx Context, kind history.Kind, name string, value any, cause error) (err error) {
	r := ctx.enter()
	e := history.Event{Kind: kind, Name: name, Err: history.Capture(cause), Flags: history.Marked}
	if value != nil {
		if err = r.room(false); err == nil {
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

// compensation is what marks say of rollbacks.
type compensation struct {
	open, ended bool
	failures    []history.UndoReport
}

func (c *compensation) apply(e *history.Event) {
	switch e.Kind {
	case history.RollbackStarted:
		c.open = true
	case history.RollbackStepErrored:
		c.failures = append(c.failures, history.UndoReport{Step: e.Name, Err: e.Err})
	case history.RollbackCompleted, history.RollbackErrored:
		if c.open, c.ended = false, true; e.Kind == history.RollbackErrored && c.failures == nil {
			c.failures = []history.UndoReport{{Step: e.Name, Err: e.Err}}
		}
	}
}
