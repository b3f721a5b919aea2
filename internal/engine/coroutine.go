package engine

import (
	"container/list"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
)

// maxSwitches ends an activation in which coroutines start each other without end.
const maxSwitches = 5_000_000

// coroutine is a goroutine that runs only between being resumed and yielding.
type coroutine struct {
	resume  chan struct{}
	parent  *coroutine
	element *list.Element // its place in scheduler.live
	done    bool

	scope    *scope
	undoable bool     // it, or a coroutine that it started, has begun something with a rollback
	calls    undoList // its own, and those of its descendants that have ended

	openCalls  int  // how many calls it is answering
	mustAnswer bool // it has some, and the run waits for them

	// While it waits: for what, under which context, and its place among all waits.
	call    *call
	ctx     *cancelNode
	waitSeq int
}

// scheduler runs coroutines one at a time, in an order that depends only on the code and its inputs.
type scheduler struct {
	live     list.List // of the coroutines that have not ended, oldest first
	current  *coroutine
	urgent   []*coroutine // a stack that goes first: a new coroutine, and under it the one that started it
	runnable []*coroutine
	dormant  []*coroutine // woken after the function returned, and run only if drain finds them needed
	waits    int          // counts waits and ends of tasks, to put them in order

	// unfinished counts the live coroutines that must finish, and joining those of them that are not in a call.
	unfinished, joining int

	yielded chan struct{}
	runaway bool        // current has not yielded
	dead    atomic.Bool // the code is being evicted, and nothing that it does counts
}

func (s *scheduler) coroutines(yield func(*coroutine) bool) {
	for e := s.live.Front(); e != nil && yield(e.Value.(*coroutine)); e = e.Next() {
	}
}

// update makes a change to a coroutine, and keeps the counts of those that must finish up to date.
func (s *scheduler) update(co *coroutine, change func()) {
	s.count(co, -1)
	change()
	s.count(co, 1)
}

func (s *scheduler) count(co *coroutine, n int) {
	if co.done || !co.mustFinish() {
		return
	}
	s.unfinished += n
	if co.call == nil {
		s.joining += n
	}
}

// spawn returns a coroutine that will run f when it is first resumed.
func (r *runner) spawn(parent *coroutine, f func()) *coroutine {
	co := &coroutine{resume: make(chan struct{}, 1), parent: parent}
	co.element = r.live.PushBack(co)
	go func() {
		finished := false
		defer func() {
			if p := recover(); !finished && !r.dead.Load() {
				r.out.fault = crashed(p)
			} else if r.panics.isRehearsing() && !r.dead.Load() {
				r.out.fault = panicRecovered
			}
			r.update(co, func() { co.done = true })
			co.handOverCalls()
			r.live.Remove(co.element)
			r.yielded <- struct{}{}
		}()
		<-co.resume
		if !r.dead.Load() {
			f()
			finished = true
		}
	}()
	return co
}

func crashed(p any) *fault {
	if p == nil {
		return &fault{err: fmt.Errorf("workflow code ended its goroutine at %s", caller())}
	}
	return &fault{err: fmt.Errorf("workflow code panicked at %s: %v", caller(), p)}
}

// runAll runs coroutines until all wait. It returns false if one would not yield.
func (r *runner) runAll() bool {
	for n := 0; r.out.fault == nil && r.result == nil; n++ {
		switch last := len(r.urgent) - 1; {
		case n == maxSwitches:
			r.out.fault = &fault{err: errors.New("workflow code starts coroutines without end, after " + r.last.String()), spinning: true}
			return true
		case last >= 0:
			r.current, r.urgent = r.urgent[last], r.urgent[:last]
		case len(r.runnable) > 0:
			r.current = pop(&r.runnable)
		default:
			return true
		}
		r.conditions.mayHaveChanged = true
		r.current.resume <- struct{}{}
		if !r.awaitYield() {
			r.runaway = true
			r.dead.Store(true)
			return false
		}
	}
	return true
}

// awaitYield waits for the current coroutine to yield, and returns false if it does not within two of the watchdog's
// periods. One is not enough: a process that was frozen finds its timer expired when it wakes, and that is not the
// workflow's fault.
func (r *runner) awaitYield() bool {
	defer r.cfg.Watchdog.Disarm()
	for range 2 {
		select {
		case <-r.yielded:
			return true
		case <-r.cfg.Watchdog.Arm():
		}
	}
	return false
}

// yield hands control back until the coroutine is resumed. If it is resumed to be evicted, it does not return: unlike
// a panic, Goexit cannot be recovered, so user code cannot mistake an eviction for an error.
func (r *runner) yield(co *coroutine) {
	r.yielded <- struct{}{}
	<-co.resume
	if r.dead.Load() {
		runtime.Goexit()
	}
}

// halt ends the activation with a fault. It does not return.
func (r *runner) halt(f *fault) {
	r.out.fault = f
	r.yield(r.current)
}

// block makes the current coroutine wait until wake. Cancelling ctx, if it is not nil, wakes it too.
func (r *runner) block(ctx *cancelNode, c *call) {
	if r.conditions.isLooking {
		r.halt(&fault{err: errors.New("the condition given to Await waits at " + caller() + ", but it may only look at variables")})
	}
	co := r.current
	r.waits++
	r.update(co, func() { co.call, co.ctx, co.waitSeq = c, ctx, r.waits })
	for n := ctx; n != nil; n = n.parent {
		put(&n.blocked, co, struct{}{})
	}
	r.yield(co)
}

// wake ends a coroutine's wait, if it is in one.
func (r *runner) wake(co *coroutine) {
	if co.waitSeq == 0 {
		return
	}
	for n := co.ctx; n != nil; n = n.parent {
		delete(n.blocked, co)
	}
	// A coroutine that has taken an event always runs, or the event would be lost.
	wokeWithNothing := co.call != nil && co.call.output.JSON == nil
	if r.returned != nil && wokeWithNothing && !co.mustFinish() {
		r.dormant = append(r.dormant, co)
	} else {
		r.runnable = append(r.runnable, co)
	}
	r.update(co, func() { co.call, co.ctx, co.waitSeq = nil, nil, 0 })
}

// evict unwinds the coroutines, one at a time so that their deferred functions do not race, and discards whatever they
// still do. It does not wait for them: a deferred function may block.
func (r *runner) evict() <-chan struct{} {
	r.dead.Store(true)
	if !r.runaway && r.live.Len() == 0 {
		return nil
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if r.runaway {
			<-r.yielded
		}
		for r.live.Len() > 0 {
			r.current = r.live.Back().Value.(*coroutine)
			r.current.resume <- struct{}{}
			<-r.yielded
		}
	}()
	return done
}
