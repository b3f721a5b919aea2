package engine

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
)

// maxSwitches ends a turn in which coroutines start each other without end.
const maxSwitches = 5_000_000

// coroutine is a goroutine that runs only between being resumed and yielding.
type coroutine struct {
	resume     chan struct{}
	parent     *coroutine
	prev, next *coroutine // the live ones, oldest first
	done       bool

	scope    *scope
	undoable bool // it, or a coroutine that it started, has begun something with a rollback

	// While it waits: for what, under which context, and its place among all waits.
	call    *call
	ctx     *cancelNode
	waitSeq int
}

type scheduler struct {
	first, final *coroutine
	current      *coroutine
	urgent       []*coroutine // a stack that goes first: a new coroutine, and under it the one that started it
	runnable     []*coroutine
	dormant      []*coroutine // woken after the function returned, with nobody known to need them
	waits        int

	yielded chan struct{}
	runaway bool // current has not yielded
	dead    atomic.Bool
}

func (s *scheduler) coroutines(yield func(*coroutine) bool) {
	for co := s.first; co != nil && yield(co); co = co.next {
	}
}

// spawn returns a coroutine that will run f when it is first resumed.
func (r *runner) spawn(parent *coroutine, f func()) *coroutine {
	co := &coroutine{resume: make(chan struct{}, 1), parent: parent, prev: r.final}
	if r.final == nil {
		r.first = co
	} else {
		r.final.next = co
	}
	r.final = co
	go func() {
		finished := false
		defer func() {
			if p := recover(); !finished && !r.dead.Load() {
				r.out.fault = crashed(p)
			} else if r.panics.rehearsing && !r.dead.Load() {
				r.out.fault = panicRecovered
			}
			r.unlink(co)
			r.yielded <- struct{}{}
		}()
		if <-co.resume; !r.dead.Load() {
			f()
			finished = true
		}
	}()
	return co
}

func (s *scheduler) unlink(co *coroutine) {
	if co.prev == nil {
		s.first = co.next
	} else {
		co.prev.next = co.next
	}
	if co.next == nil {
		s.final = co.prev
	} else {
		co.next.prev = co.prev
	}
	co.done, co.prev, co.next = true, nil, nil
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
			r.out.fault = &fault{err: errors.New("workflow code starts coroutines without end, after " + r.last), spinning: true}
			return true
		case last >= 0:
			r.current, r.urgent = r.urgent[last], r.urgent[:last]
		case len(r.runnable) > 0:
			r.current, r.runnable = r.runnable[0], r.runnable[1:]
		default:
			return true
		}
		r.current.resume <- struct{}{}
		if !r.awaitYield() {
			r.runaway = true
			r.dead.Store(true)
			return false
		}
	}
	return true
}

// awaitYield lets the watchdog bark twice, since a process that was frozen finds its timers expired when it wakes.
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
	if <-co.resume; r.dead.Load() {
		runtime.Goexit()
	}
}

// halt ends the turn with a fault. It does not return.
func (r *runner) halt(f *fault) {
	r.out.fault = f
	r.yield(r.current)
}

// block makes the current coroutine wait until wake. Cancelling ctx, if it is not nil, wakes it too.
func (r *runner) block(ctx *cancelNode, c *call) {
	co := r.current
	r.waits++
	co.call, co.ctx, co.waitSeq = c, ctx, r.waits
	for n := ctx; n != nil; n = n.parent {
		if n.blocked == nil {
			n.blocked = map[*coroutine]struct{}{}
		}
		n.blocked[co] = struct{}{}
	}
	r.yield(co)
}

func (r *runner) wake(co *coroutine) {
	if co.waitSeq == 0 {
		return
	}
	for n := co.ctx; n != nil; n = n.parent {
		delete(n.blocked, co)
	}
	if r.returned != nil && !co.undoable && co.call != nil && co.call.idle() && co.call.output.JSON == nil { // an event must be handled
		r.dormant = append(r.dormant, co)
	} else {
		r.runnable = append(r.runnable, co)
	}
	co.call, co.ctx, co.waitSeq = nil, nil, 0
}

// evict unwinds the coroutines, one at a time so that their deferred functions do not race, and discards whatever they
// still do. It does not wait for them: a deferred function may block.
func (r *runner) evict() <-chan struct{} {
	r.dead.Store(true)
	if !r.runaway && r.first == nil {
		return nil
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if r.runaway {
			<-r.yielded
		}
		for r.final != nil {
			r.current = r.final
			r.current.resume <- struct{}{}
			<-r.yielded
		}
	}()
	return done
}
