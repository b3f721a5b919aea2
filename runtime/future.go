package runtime

import "github.com/sagagen/saga/internal/engine"

// Future is the result of a coroutine.
type Future[T any] struct {
	t     *engine.Task
	value T
}

// Awaitable is a Future of any type.
type Awaitable interface{ task() *engine.Task }

func (f *Future[T]) task() *engine.Task { return f.t }

// Go runs f as a coroutine: at once, and until it first waits. Only one of a workflow's coroutines runs at a time, in an
// order that is the same in every replay, so they can share variables.
func Go[T any](ctx Context, f func(Context) (T, error)) *Future[T] {
	future := new(Future[T])
	future.t = engine.Go(engine.Context(ctx), func() (err error) {
		future.value, err = f(ctx)
		return err
	})
	return future
}

// Get waits for the coroutine to end and returns its result, or ctx's error if that is cancelled first.
func (f *Future[T]) Get(ctx Context) (T, error) {
	if err := engine.Await(engine.Context(ctx), f.t, &f.value); err != nil {
		var zero T
		return zero, err
	}
	return f.value, f.t.Err()
}

// All waits until one of the futures fails, and returns its error, or until all have succeeded. It cancels none.
func All(ctx Context, fs ...Awaitable) error { return engine.All(engine.Context(ctx), tasks(fs)) }

// First waits until one of the futures ends, and returns the index of the one that ended first. The error is only ever
// ctx's.
//
// The others go on, so a wait for an event that has lost can still take one, which no later wait then gets. Start the
// futures under WithCancel, and call cancel straight after First instead of deferring it. If the workflow waited for
// anything between Go and First, a loser may have ended too, with an event. Its Get returns that event after the cancel.
func First(ctx Context, fs ...Awaitable) (int, error) {
	return engine.First(engine.Context(ctx), tasks(fs))
}

func tasks(fs []Awaitable) []*engine.Task {
	ts := make([]*engine.Task, len(fs))
	for i, f := range fs {
		ts[i] = f.task()
	}
	return ts
}

// Map calls f for each item, each in a coroutine of its own and at most limit at a time, and returns the results in the
// order of the items. A limit below 1 is none. After an error it starts no more, lets those under way end, and returns
// the first error.
func Map[T, R any](ctx Context, items []T, limit int, f func(Context, T) (R, error)) ([]R, error) {
	if limit < 1 || limit > len(items) {
		limit = len(items)
	}
	var (
		results = make([]R, len(items))
		lanes   = make([]Awaitable, limit)
		joining = WithoutCancel(ctx)
		next    int
		first   error
	)
	for lane := range lanes {
		lanes[lane] = Go(ctx, func(Context) (none struct{}, _ error) {
			for next < len(items) && first == nil {
				i := next
				next++
				err := ctx.Err()
				if err == nil {
					results[i], err = Go(ctx, func(ctx Context) (R, error) { return f(ctx, items[i]) }).Get(joining)
				}
				if first == nil {
					first = err
				}
			}
			return none, nil
		})
	}
	_ = All(joining, lanes...) // lanes report through first
	if first != nil {
		return nil, first
	}
	return results, nil
}

// Race runs the functions side by side, each as a Scope, and returns the result of the first to succeed. Before it returns,
// every other one is cancelled and its steps are undone, also if it has succeeded too. If all fail, all are undone, and the
// error joins theirs. If one of those rollbacks fails, so does the workflow, and Race does not return.
//
// Commit, Publish and SetMetadata inside a function take effect only once it has won. The winner's other steps stay eligible
// for a later rollback.
func Race[T any](ctx Context, fs ...func(Context) (T, error)) (T, error) {
	results := make([]T, len(fs))
	branches := make([]func(engine.Context) error, len(fs))
	for i, f := range fs {
		branches[i] = func(inner engine.Context) (err error) {
			results[i], err = f(Context(inner))
			return err
		}
	}
	winner, err := engine.Race(engine.Context(ctx), branches)
	if winner < 0 {
		var zero T
		return zero, err
	}
	return results[winner], err
}
