package engine

import (
	"errors"
	"slices"
)

// maxConditionsMet ends an activation in which coroutines make each other's conditions true without end.
const maxConditionsMet = 1_000_000

// conditions are the coroutines that wait in AwaitCondition. Nothing about them is recorded. Whenever all coroutines wait and
// any code has run, each is resumed in turn to look at its condition. So the condition still holds when its wait returns.
type conditions struct {
	waiting []*coroutine // oldest first
	// next is the first that has not looked since code last ran, unless mayHaveChanged says that none has.
	next           int
	mayHaveChanged bool
	isLooking      bool // a condition is being called
	met            int  // in this activation
}

// AwaitCondition waits until isMet returns true, or ctx is cancelled.
func AwaitCondition(ctx Context, isMet func() bool) error {
	r := ctx.enter()
	cs, co := &r.conditions, r.current
	if cs.look(isMet) {
		return nil
	}
	if err := ctx.node.cause(); err != nil {
		return r.refuse(err)
	}
	if err := r.checkPanicBeforeWait(); err != nil {
		return r.panics.answer(r.refuse(err), nil)
	}

	cs.waiting = append(cs.waiting, co)
	defer cs.forget(co) // the condition may panic
	r.block(ctx.node, nil)
	for ctx.node.cause() == nil && !cs.look(isMet) {
		cs.mayHaveChanged = false // only the condition has run
		r.block(ctx.node, nil)
	}
	if cs.met++; cs.met > maxConditionsMet {
		r.halt(&fault{err: errors.New("workflow code spins at " + caller() + " on conditions that keep coming true"), spinning: true})
	}
	return ctx.node.cause()
}

func (cs *conditions) look(isMet func() bool) bool {
	cs.isLooking = true
	defer func() { cs.isLooking = false }()
	return isMet()
}

func (cs *conditions) forget(co *coroutine) {
	i := slices.Index(cs.waiting, co)
	cs.waiting = slices.Delete(cs.waiting, i, i+1)
}

// wakeNextCondition has one more coroutine look at its condition, and reports false if all have since code last ran.
func (r *runner) wakeNextCondition() bool {
	cs := &r.conditions
	if cs.mayHaveChanged {
		cs.next, cs.mayHaveChanged = 0, false
	}
	if cs.next >= len(cs.waiting) {
		return false
	}
	r.wake(cs.waiting[cs.next])
	cs.next++
	return true
}
