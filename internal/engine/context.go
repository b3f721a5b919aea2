package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"time"
)

// Context is workflow code's access to its run, and carries cancellation.
type Context struct{ node *cancelNode }

// cancelNode is one context in the tree of contexts. Cancelling it cancels all that derive from it.
type cancelNode struct {
	r       *runner
	parent  *cancelNode // nil for the root, and under WithoutCancel
	scope   *scope      // set if it is a Scope's
	err     error
	blocked map[*coroutine]struct{} // all that wait under this context or one derived from it
}

// enter is the first thing that every call from workflow code does. It returns the runner, and does not return at all if the
// code is being evicted or must make no calls.
func (ctx Context) enter() *runner {
	if ctx.node == nil {
		panic("saga: this runtime.Context does not come from a workflow; in a test, get one from sagatest's Env.Do")
	}
	r := ctx.node.r
	if r.dead.Load() {
		runtime.Goexit()
	}
	if r.inSideEffect {
		r.halt(&fault{err: errors.New("the function given to SideEffect uses the workflow's Context at " + caller() +
			", but it does not run in replay")})
	}
	return r
}

// Err returns why the context is cancelled, or nil.
func Err(ctx Context) error {
	ctx.enter()
	return ctx.node.cause()
}

func (n *cancelNode) cause() error {
	for ; n != nil; n = n.parent {
		if n.err != nil {
			return n.err
		}
	}
	return nil
}

// cancel cancels a context, and wakes the coroutines that wait under it, in the order in which they began to wait.
func (n *cancelNode) cancel(err error, byCode bool) {
	if n.cause() != nil {
		return
	}
	n.err = err
	for _, co := range slices.SortedFunc(maps.Keys(n.blocked), func(a, b *coroutine) int { return cmp.Compare(a.waitSeq, b.waitSeq) }) {
		if c := co.call; c != nil {
			c.err = err
			// A call that was made outside the scope that is failing will not be in that scope's rollback.
			n.r.stopWaiting(c, byCode || !c.scope.within(n.scope))
			if c.joined {
				continue
			}
		}
		n.r.wake(co)
	}
}

// WithCancel returns a context that is cancelled with ctx, or by the function.
func WithCancel(ctx Context) (Context, func()) {
	inner := Context{&cancelNode{r: ctx.enter(), parent: ctx.node}}
	return inner, func() {
		if r := inner.node.r; !r.dead.Load() {
			inner.enter()
			inner.node.cancel(ErrCancelled, true)
		}
	}
}

// WithoutCancel returns a context that nothing above it cancels.
func WithoutCancel(ctx Context) Context { return Context{&cancelNode{r: ctx.enter()}} }

// Now returns the time of the latest input, which is the same in replay.
func Now(ctx Context) time.Time { return ctx.enter().now }

// Identity returns the instance's id and metadata.
func Identity(ctx Context) (string, map[string]string) {
	r := ctx.enter()
	return r.cfg.ID, maps.Clone(r.metadata())
}

// Logger returns a logger that is silent in replay and during an eviction.
func Logger(ctx Context) *slog.Logger {
	r := ctx.enter()
	return slog.New(liveHandler{r.cfg.Logger.Handler(), r}).With("workflow", r.start.Name, "instance", r.cfg.ID)
}

// liveHandler drops what code logs while it is replayed or evicted.
type liveHandler struct {
	slog.Handler
	r *runner
}

func (h liveHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.r.replay.Load() && !h.r.dead.Load() && h.Handler.Enabled(ctx, level)
}

func (h liveHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return liveHandler{h.Handler.WithAttrs(attrs), h.r}
}

func (h liveHandler) WithGroup(name string) slog.Handler {
	return liveHandler{h.Handler.WithGroup(name), h.r}
}
