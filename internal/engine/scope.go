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
	ctx    *cancelNode

	// held is what has been published inside a tentative scope, until that has succeeded. It is nil for any other.
	held *updates
	// defersCommits is set for a branch of a race that has not won. A Commit inside it only sets the keptBy of its calls.
	defersCommits bool
}

func (r *runner) newScope(ctx Context) *scope {
	s := &scope{parent: r.current.scope}
	s.ctx = &cancelNode{r: r, parent: ctx.node, scope: s}
	return s
}

// newTentativeScope returns a scope whose published values and metadata are dropped if it fails.
func (r *runner) newTentativeScope(ctx Context) *scope {
	s := r.newScope(ctx)
	s.held = new(updates)
	return s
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

// stepsToUndo returns the ops that the scope's failure would undo, in the order of their starts.
func (s *scope) stepsToUndo() []int {
	return s.calls.ops(func(c *call) bool { return c.keptBy == nil || c.keptBy == s })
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
	return r.runScope(r.newScope(ctx), f)
}

func (r *runner) runScope(s *scope, f func(Context) error) error {
	co, inner := r.current, Context{s.ctx}
	err := func() error {
		co.scope = s
		defer func() { co.scope = s.parent }()
		return f(inner)
	}()
	inner.enter()
	// Continuing as new is not a failure. Before version 2 of the rules, it was not even if another error was joined to it.
	next, _ := findContinuation(err)
	isForgiven := next != nil && r.semantics < 2 && s.held == nil
	if !isFailure(err) || isForgiven {
		r.publisher.release(s)
		return err
	}
	if r.checkPanicBeforeWait() != nil {
		return err
	}
	s.ctx.cancel(ErrCancelled, false)
	if s.live > 0 {
		s.joiner = co
		r.block(nil, nil)
	}
	steps := s.stepsToUndo()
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
	r.commit(co.scope, steps)
}

// commit forgets the rollbacks of steps in a scope. Inside a race it leaves that until their branch has won.
func (r *runner) commit(s *scope, steps []int) {
	for s != nil && !s.defersCommits {
		s = s.parent
	}
	if s == nil && len(steps) > 0 {
		r.dropUndoable(r.command(&history.Event{Kind: history.Committed, Ops: steps}, nil).Ops)
		return
	}
	for _, op := range steps {
		i, _ := r.findUndoable(op)
		r.undoable[i].keptBy = s
	}
}

// confirmCommits carries out the commits of a branch that has won its race.
func (r *runner) confirmCommits(branch *scope) {
	branch.defersCommits = false
	r.commit(branch, branch.calls.ops(func(c *call) bool { return c.keptBy == branch }))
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
