package engine

import "slices"

// Task is a coroutine that workflow code started, and the error that it returned.
type Task struct {
	order   int // among all tasks that have ended, from 1; 0 until it has
	err     error
	waiters []*waiter
}

// waiter is a coroutine that waits for some tasks. It is woken when pending more have ended or, with failFast, as soon as
// one fails.
type waiter struct {
	co       *coroutine // nil once it has been woken
	pending  int
	failFast bool
	call     *call // the select in which it waits, if it does
}

// join has each of the tasks that has not ended tell the waiter when it does.
func (w *waiter) join(tasks []*Task) {
	for _, t := range tasks {
		if !t.Done() {
			if n := len(t.waiters); n > 0 && t.waiters[n-1].co == nil {
				t.waiters = t.waiters[:n-1] // drop a waiter that is done, or a loop around First would pile them up
			}
			t.waiters = append(t.waiters, w)
		}
	}
}

// Go runs f as a coroutine, at once and until it first waits.
func Go(ctx Context, f func() error) *Task {
	r := ctx.enter()
	t, parent, scope := &Task{}, r.current, r.current.scope
	t.err = r.checkPanicBeforeWait()
	if t.err != nil {
		if r.panics.rehearsal == callsSucceed {
			t.err = f() // none of its calls will wait
		}
		r.finish(t)
		return t
	}
	co := r.spawn(parent, func() {
		t.err = f()
		if !r.dead.Load() {
			r.finish(t)
			r.leaveScope(scope)
		}
	})
	co.scope = scope
	for s := scope; s != nil; s = s.parent {
		s.live++
	}
	r.urgent = append(r.urgent, parent, co)
	r.yield(parent)
	return t
}

func (r *runner) finish(t *Task) {
	r.waits++
	t.order = r.waits
	for _, w := range t.waiters {
		w.pending--
		if w.co != nil && (w.pending == 0 || w.failFast && t.err != nil) {
			if w.call != nil && w.call.waited {
				r.stopWaiting(w.call, true)
			}
			r.wake(w.co)
			w.co = nil
		}
	}
	t.waiters = nil
}

// Done reports whether the task has ended.
func (t *Task) Done() bool { return t.order != 0 }

// Err returns what the task's function returned.
func (t *Task) Err() error { return t.err }

// await blocks until the waiter is satisfied by those of the tasks that have not ended, or ctx is cancelled.
func (r *runner) await(ctx Context, w *waiter, tasks []*Task) error {
	if err := ctx.node.cause(); err != nil {
		return r.refuse(err)
	}
	if err := r.checkPanicBeforeWait(); err != nil {
		return r.panics.answer(r.refuse(err), nil)
	}
	w.co = r.current
	w.join(tasks)
	r.block(ctx.node, nil)
	if w.co == nil {
		return nil
	}
	w.co = nil
	return ctx.node.cause()
}

// earliest returns the index of the task that ended first among those that keep accepts, or -1.
func earliest(tasks []*Task, keep func(*Task) bool) int {
	best := -1
	for i, t := range tasks {
		if t.Done() && keep(t) && (best < 0 || t.order < tasks[best].order) {
			best = i
		}
	}
	return best
}

func failed(t *Task) bool { return t.err != nil }

// All waits until a task has failed, and returns its error, or until all have ended.
func All(ctx Context, tasks []*Task) error {
	r := ctx.enter()
	w := &waiter{failFast: true}
	for _, t := range tasks {
		if !t.Done() {
			w.pending++
		}
	}
	if w.pending > 0 && earliest(tasks, failed) < 0 {
		if err := r.await(ctx, w, tasks); err != nil {
			return err
		}
	}
	if i := earliest(tasks, failed); i >= 0 {
		return tasks[i].err
	}
	return nil
}

// First waits until a task has ended, and returns the index of the one that ended first.
func First(ctx Context, tasks []*Task) (int, error) {
	r := ctx.enter()
	if len(tasks) == 0 {
		panic("saga: First needs at least one future")
	}
	if !slices.ContainsFunc(tasks, (*Task).Done) {
		if err := r.await(ctx, &waiter{pending: 1}, tasks); err != nil {
			return -1, err
		}
	}
	return max(0, earliest(tasks, func(*Task) bool { return true })), nil // in a rehearsal, none may have ended
}

// Await waits until a task has ended. out points to where its function puts its result.
func Await(ctx Context, t *Task, out any) error {
	if _, err := First(ctx, []*Task{t}); err != nil || t.Done() {
		return err
	}
	return ctx.node.r.panics.answer(errPanicking, out)
}
