package engine

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// scope is the extent of one call of Scope. It belongs to coroutines, not to contexts, so a step is inside it even if
// the code passes it an outer Context.
type scope struct {
	parent *scope
	live   int        // coroutines started inside that have not ended
	joiner *coroutine // the caller of Scope, while it waits for them
	calls  undoList   // those made inside, also in inner scopes
}

// within reports whether s is outer or inside it. Everything is inside the nil scope.
func (s *scope) within(outer *scope) bool {
	for ; s != outer; s = s.parent {
		if s == nil {
			return false
		}
	}
	return true
}

// leaveScope notes the end of a coroutine that was started inside s.
func (r *runner) leaveScope(s *scope) {
	for ; s != nil; s = s.parent {
		s.live--
		if s.live == 0 && s.joiner != nil {
			r.wake(s.joiner)
			s.joiner = nil
		}
	}
}

// Scope runs f, and if it fails rolls back the steps that were started inside it. If that rollback fails, so does the
// workflow, and Scope does not return.
func Scope(ctx Context, f func(Context) error) error {
	r := ctx.enter()
	co := r.current
	s := &scope{parent: co.scope}
	inner := &cancelNode{r: r, parent: ctx.node, scope: s}
	err := func() error {
		co.scope = s
		defer func() { co.scope = s.parent }()
		return f(Context{inner})
	}()
	ctx.enter()
	// Continuing as new is not a failure. Before version 2 of the rules, it was not even if another error was joined to it.
	next, isAlone := findContinuation(err)
	if err == nil || isAlone || next != nil && r.semantics < 2 {
		return err
	}
	if r.checkPanicBeforeWait() != nil {
		return err
	}
	inner.cancel(ErrCancelled, false)
	if s.live > 0 {
		s.joiner = co
		r.block(nil, nil)
	}
	steps := s.calls.ops(func(*call) bool { return true })
	if len(steps) > 0 {
		slices.Reverse(steps)
		c := r.startOp(&history.Event{Kind: history.RollbackStarted, Ops: steps, Err: history.Capture(err), Flags: history.Scoped}, nil)
		r.dropUndoable(c.start.Ops)
		r.block(nil, c)
	}
	return err
}

// Commit forgets the rollbacks of the steps that have ended, are inside the current scope, and were started by the calling
// coroutine or by its finished descendants.
func Commit(ctx Context) {
	r := ctx.enter()
	if ctx.node.cause() != nil {
		return
	}
	co := r.current
	// Either list has all the steps that qualify, so the shorter is searched.
	candidates := &co.calls
	if co.scope != nil && len(co.scope.calls) < len(co.calls) {
		candidates = &co.scope.calls
	}
	steps := candidates.ops(func(c *call) bool { return c.ended && c.scope.within(co.scope) && c.co.isInheritedBy(co) })
	if len(steps) > 0 {
		r.dropUndoable(r.command(&history.Event{Kind: history.Committed, Ops: steps}, nil).Ops)
	}
}

// isInheritedBy reports whether co is heir, or descends from it through coroutines that have all finished.
func (co *coroutine) isInheritedBy(heir *coroutine) bool {
	for ; co != heir; co = co.parent {
		if co == nil || !co.done {
			return false
		}
	}
	return true
}
