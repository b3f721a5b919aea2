package runtime

import (
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/lists"
)

// Case is one thing that Select can wait for. It comes from a generated On function, from After or from Done. The zero
// value is ignored, so a variable can hold a case that applies only at times.
type Case engine.Case

// Select waits for the first of the cases, runs its function, and returns that function's error, or ctx's if that is cancelled
// first. The other cases take nothing. A future that has already ended goes first; of several events that are there, the
// oldest does.
//
// The function of a call runs as a Scope. If it fails, its steps are undone, what it has published is dropped, the caller
// gets the error, and Select returns nil.
func Select(ctx Context, cases ...Case) error {
	return engine.Select(engine.Context(ctx), lists.Map(cases, func(c Case) engine.Case { return engine.Case(c) }))
}

// After is the case that d has passed since Select was called. If d is not positive, it is chosen unless an event is
// there already.
func After(d time.Duration, f func(Context) error) Case {
	return Case(engine.After(d, func(ctx engine.Context) error { return f(Context(ctx)) }))
}

// Done is the case that a future has ended. f is given its result. A future stays ended, so leave its case out of later
// selects, or make it nil.
func Done[T any](future *Future[T], f func(Context, T, error) error) Case {
	if future == nil {
		return Case{}
	}
	return Case(engine.OnDone(future.t, func(ctx engine.Context) error { return f(Context(ctx), future.value, future.t.Err()) }))
}

// Await waits until another coroutine has made cond true, and returns nil while it still is. It returns ctx's error if that is
// cancelled first. cond is called whenever workflow code has run, and may only look at variables. Await adds nothing to the history.
func Await(ctx Context, cond func() bool) error {
	return engine.AwaitCondition(engine.Context(ctx), cond)
}
