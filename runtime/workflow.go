package runtime

import (
	"log/slog"
	"time"

	"github.com/sagagen/saga/internal/engine"
)

// Context is what workflow code passes to everything that it calls. It is not a context.Context, so handing it to a
// step's body, or to anything else that does I/O, does not compile. Use it only in the workflow's function and in
// functions given to Go, never in a goroutine of your own.
type Context engine.Context

// Err returns ErrCancelled or ErrWorkflowTimeout once the context is cancelled, and nil before.
func (ctx Context) Err() error { return engine.Err(engine.Context(ctx)) }

// InstanceID returns the id of the running instance.
func (ctx Context) InstanceID() string {
	id, _ := engine.Identity(engine.Context(ctx))
	return id
}

// ParentID returns the id of the instance that started this one as its child, detached or not. It is empty if none did.
func (ctx Context) ParentID() string { return engine.ParentID(engine.Context(ctx)) }

// Metadata returns a copy of what WithMetadata and SetMetadata have attached to the instance.
func (ctx Context) Metadata() map[string]string {
	_, metadata := engine.Identity(engine.Context(ctx))
	return metadata
}

// WithCancel returns a context that is cancelled with ctx or by the function. Calls that wait under it then return
// ErrCancelled: an attempt's context is cancelled, and so is a child. A cancelled step keeps its rollback.
func WithCancel(ctx Context) (Context, func()) {
	inner, cancel := engine.WithCancel(engine.Context(ctx))
	return Context(inner), cancel
}

// WithoutCancel returns a context that is not cancelled with ctx, for work that must follow a cancellation or a timeout.
func WithoutCancel(ctx Context) Context { return Context(engine.WithoutCancel(engine.Context(ctx))) }

// Sleep waits for d, durably. A long wait holds no memory.
func Sleep(ctx Context, d time.Duration) error { return engine.Sleep(engine.Context(ctx), d) }

// SleepUntil waits until t, on the database's clock.
func SleepUntil(ctx Context, t time.Time) error { return engine.SleepUntil(engine.Context(ctx), t) }

// Now returns the time, in UTC, at which the workflow last learnt something. It is the same in every replay.
func Now(ctx Context) time.Time { return engine.Now(engine.Context(ctx)) }

// SideEffect records what f returns, and in replay returns that without calling f. It is for what is quick and cannot
// fail, such as a random id. f must not use the Context, and is called again if the worker dies before the next commit.
func SideEffect[T any](ctx Context, f func() T) T {
	var out T
	engine.SideEffect(engine.Context(ctx), func() any { return f() }, &out)
	return out
}

// Patched guards a change to a workflow that has instances in flight. It returns false in a run that has already been
// past this point with the old code, and true in all others. Within a run, the answer for a change never varies.
func Patched(ctx Context, change string) bool {
	return engine.Patched(engine.Context(ctx), change, false)
}

// RetirePatch replaces Patched once no run is left on the old side. It can be deleted in turn once no run is left that
// called Patched.
func RetirePatch(ctx Context, change string) { engine.Patched(engine.Context(ctx), change, true) }

// Publish sets a value in Instance.Published, where it can be read with no worker running. Calls can be added and
// removed without a patch.
func Publish(ctx Context, key string, value any) { engine.Publish(engine.Context(ctx), key, value) }

// SetMetadata sets one key of the instance's metadata, which Admin.List then finds it by. Later steps, children and runs
// see the new value. Calls can be added and removed without a patch. Keys that begin with "saga." are reserved.
func SetMetadata(ctx Context, key, value string) { engine.SetMetadata(engine.Context(ctx), key, value) }

// Logger returns the worker's logger, with the workflow and the instance attached. It is silent in replay.
func Logger(ctx Context) *slog.Logger { return engine.Logger(engine.Context(ctx)) }

// Scope runs f as a saga of its own. If f returns an error, the coroutines that it started are cancelled and awaited,
// the steps that they started are rolled back, and Scope returns that error, also after a cancellation. If one of those
// rollbacks fails, so does the workflow, and Scope does not return. If f returns nil, its steps stay eligible for a
// later rollback.
func Scope(ctx Context, f func(Context) error) error {
	return engine.Scope(engine.Context(ctx), func(inner engine.Context) error { return f(Context(inner)) })
}

// Commit is a point of no return. It forgets the rollbacks of the steps that have ended, were started by the calling
// coroutine or its finished descendants, and are inside the current Scope. On a cancelled context it does nothing.
func Commit(ctx Context) { engine.Commit(engine.Context(ctx)) }
