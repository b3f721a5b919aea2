package engine

import (
	"cmp"
	"slices"
)

// undoList has calls that have a rollback. Each scope and each coroutine keeps one, so that a failing Scope or a Commit looks
// at its own calls and not at all those of the run. A call is therefore in several lists. Once it is dropped, it leaves each
// when that list is next searched.
type undoList []*call

// ops returns, in order, the numbers of the calls that keep accepts and that have not been dropped.
func (l *undoList) ops(keep func(*call) bool) (ops []int) {
	*l = slices.DeleteFunc(*l, func(c *call) bool { return c.dropped })
	for _, c := range *l {
		if keep(c) {
			ops = append(ops, c.start.Op)
		}
	}
	slices.Sort(ops)
	return ops
}

// addUndoable lists a call that has a rollback. It is the latest call, unless it is a select that has just taken an event.
func (r *runner) addUndoable(c *call) {
	if i, _ := r.findUndoable(c.start.Op); i < len(r.undoable) {
		r.undoable = slices.Insert(r.undoable, i, c)
	} else {
		push(&r.undoable, c)
	}
	push(&c.co.calls, c)
	for s := c.scope; s != nil; s = s.parent {
		s.calls = append(s.calls, c)
	}
}

// findUndoable returns where an op is in r.undoable, or would be.
func (r *runner) findUndoable(op int) (i int, found bool) {
	return slices.BinarySearchFunc(r.undoable, op, func(c *call, op int) int { return cmp.Compare(c.start.Op, op) })
}

// dropUndoable forgets the calls that a Commit or a rollback has taken.
func (r *runner) dropUndoable(ops []int) {
	for _, op := range ops {
		if i, found := r.findUndoable(op); found {
			r.undoable[i].dropped = true
		}
	}
}

// handOverCalls gives the calls of a coroutine that has ended to its nearest ancestor that has not.
func (co *coroutine) handOverCalls() {
	// The ancestors that have ended are cut out, so that a long line of coroutines is not walked again by each.
	for co.parent != nil && co.parent.done {
		co.parent = co.parent.parent
	}
	if heir := co.parent; heir != nil {
		if len(heir.calls) < len(co.calls) { // only the shorter list is copied
			heir.calls, co.calls = co.calls, heir.calls
		}
		heir.calls = append(heir.calls, co.calls...)
	}
	co.calls = nil
}
