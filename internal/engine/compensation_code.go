package engine

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// This file gives an interpreter's workflow code the orders that compensation_order.go has accepted.

// Visit names the nth stay in a state, counting from 1.
type Visit struct {
	State string
	Count int
}

// Order is what an operator wants of a compensation.
type Order struct {
	// HasReturned says that the workflow's function has returned. The run ends again when the order's handler returns.
	HasReturned bool
	// IsRetry says that the compensations which have failed are to run again.
	IsRetry bool
	// Skipped are all the visits that operators have taken over so far. None of them may be compensated any further.
	Skipped []Visit
}

// TakeOrders has handle called for each order, in a coroutine of its own that nothing cancels. Code that marks a compensation
// must call it first.
func TakeOrders(ctx Context, handle func(Context, Order)) { ctx.enter().handleOrder = handle }

// orderAt returns the order of the OrderPassed at the given position.
func (k *marks) orderAt(e *history.Event, pos int) *Order {
	order := &Order{IsRetry: e.Name == ""}
	for i := range k.visits {
		v := &k.visits[i]
		wasSkipped := v.is(undoSkipped) && v.skippedAt < pos
		if wasSkipped || v.name == e.Name && v.count == e.Visit() {
			order.Skipped = append(order.Skipped, Visit{v.name, v.count})
		}
	}
	return order
}

// deliverOrder starts the handler. A result that the function has given is put aside until the handler returns.
func (r *runner) deliverOrder(order Order) {
	if r.handleOrder == nil {
		r.out.fault = mismatch(&history.Event{Kind: history.RollbackStarted, Flags: history.Marked}, "takes no orders about it")
		return
	}
	earlier := r.result
	if order.HasReturned = earlier != nil; order.HasReturned {
		r.result, r.returned = nil, nil
	}
	r.last = landmark{text: "an operator's order"}
	r.runnable = append(r.runnable, r.spawn(nil, func() {
		r.handleOrder(Context{&cancelNode{r: r}}, order)
		if order.HasReturned && !r.dead.Load() {
			r.result, r.returned = earlier, earlier
		}
	}))
}

// hasUnseenInput reports whether an input is waiting that no code, on any worker, has been given.
func (r *runner) hasUnseenInput() bool {
	return slices.ContainsFunc(r.inputs, func(in input) bool { return !in.replay })
}

// awaitsOrderBefore reports whether an order is still to be given to the code before the position in the history.
func (r *runner) awaitsOrderBefore(pos int) bool {
	return slices.ContainsFunc(r.inputs, func(in input) bool { return in.order != nil && in.pos < pos })
}
