package sim

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// errDeclined is the only error of the business itself.
var errDeclined = errors.New("declined")

// input is a workflow's input. Scopes are those of its parent's code that it was started in.
type input struct {
	Program, Run int
	Scopes       []int `json:",omitempty"`
}

// parameter is a step's input. Seen sums up all that the code has learnt so far, and the step returns it, so a replay
// that learns anything else, or in another order, finds out.
type parameter struct {
	Node   int
	Seen   dice
	Scopes []int `json:",omitempty"`
}

type output struct {
	Seen dice
	Call int // which of the step's calls made it
}

// scopeError tells the checker which scope a rollback is for.
type scopeError struct {
	Scope int
	Err   error
}

func (e *scopeError) Error() string { return fmt.Sprintf("scope %d: %v", e.Scope, e.Err) }
func (e *scopeError) Unwrap() error { return e.Err }

// interpreter is the workflow's function: one execution of a program, live or in replay.
type interpreter struct {
	*process
	seen          dice
	calls, scopes int
}

func newEvent(name string, rollback *gen.Step) *gen.Event {
	return &gen.Event{Name: name, Type: reflect.TypeFor[int](), Rollback: rollback}
}

func (p *process) interpret(ctx runtime.Context, in input) (dice, error) {
	x, prog := &interpreter{process: p}, p.programs[in.Program]
	if err := x.run(ctx, prog.body, nil); err != nil {
		return 0, err
	}
	if in.Run++; in.Run < prog.runs {
		runtime.Commit(ctx)
		return 0, gen.Continue(ctx, prog.workflow, in)
	}
	return x.seen, nil
}

func (x *interpreter) run(ctx runtime.Context, n *node, scopes []int) error {
	err := x.statement(ctx, n, scopes)
	if n.kind == patchNode {
		return err // code from before the patch must learn the same
	}
	if x.seen = x.seen.fork("", runtime.Now(ctx).UnixNano()+int64(n.number)); err != nil {
		x.seen = x.seen.fork(err.Error(), 0)
	}
	if n.tolerant {
		return nil
	}
	return err
}

func (x *interpreter) inOrder(ctx runtime.Context, nodes []*node, scopes []int) error {
	for _, n := range nodes {
		if err := x.run(ctx, n, scopes); err != nil {
			return err
		}
	}
	return nil
}

func (x *interpreter) fork(ctx runtime.Context, nodes []*node, scopes []int) (futures []runtime.Awaitable) {
	for _, n := range nodes {
		futures = append(futures, runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, x.run(ctx, n, scopes) }))
	}
	return futures
}

func (x *interpreter) statement(ctx runtime.Context, n *node, scopes []int) (err error) {
	var learnt int
	switch n.kind {
	case stepNode:
		learnt, err = x.step(ctx, n, scopes)
	case sleepNode:
		err = runtime.Sleep(ctx, n.duration)
	case waitNode:
		event := newEvent(n.name, x.rollback(n))
		event.Timeout = n.duration
		learnt, err = gen.Wait[int](ctx, event, nil)
	case childNode, detachedNode:
		learnt, err = x.child(ctx, n, scopes)
	case commitNode:
		runtime.Commit(ctx)
	case sideEffectNode:
		learnt = runtime.SideEffect(ctx, func() int { return time.Now().Nanosecond() })
		runtime.Publish(ctx, "latest", learnt)
	case failNode:
		err = errDeclined
	case sequenceNode:
		err = x.inOrder(ctx, n.inner, scopes)
	case allNode:
		err = runtime.All(ctx, x.fork(ctx, n.inner, scopes)...)
	case mapNode:
		_, err = runtime.Map(ctx, make([]int, 3), n.count, func(ctx runtime.Context, _ int) (int, error) {
			return 0, x.inOrder(ctx, n.inner, scopes)
		})
	case scopeNode:
		err = x.scope(ctx, n, scopes)
	case shieldNode:
		err = x.inOrder(runtime.WithoutCancel(ctx), n.inner, scopes)
	case patchNode:
		if x.outdated || !runtime.Patched(ctx, strconv.Itoa(n.number)) {
			return nil
		}
		err = x.inOrder(ctx, n.inner, scopes)
	case raceNode:
		inner, cancel := runtime.WithCancel(ctx)
		learnt, err = runtime.First(ctx, x.fork(inner, n.inner, scopes)...)
		cancel()
	case backgroundNode:
		x.fork(ctx, n.inner, scopes)
	}
	x.seen = x.seen.fork("", int64(learnt))
	return err
}

// policy gives each call a timeout of its own, so that no two expire at the same instant.
func (x *interpreter) policy(retries int, timeout time.Duration) gen.Policy {
	x.calls++
	return gen.Policy{
		Retries: retries, Delay: 20 * time.Millisecond, Backoff: gen.Exponential, MaxDelay: time.Second, Jitter: 0.5,
		Timeout: timeout + time.Duration(x.calls)*time.Microsecond,
	}
}

func (x *interpreter) rollback(n *node) *gen.Step {
	if !n.undoable {
		return nil
	}
	return &gen.Step{Name: "Undo" + n.name, Policy: x.policy(n.number%3, 500*time.Millisecond)}
}

func (x *interpreter) step(ctx runtime.Context, n *node, scopes []int) (int, error) {
	step := &gen.Step{Name: n.name, Policy: x.policy(n.retries, n.duration), Rollback: x.rollback(n)}
	if step.Rollback == nil && n.temper == lastTry && n.number%4 == 0 {
		step.Policy.Delay, step.Policy.MaxDelay = 2*time.Second, 3*time.Second // long enough to be parked
	}
	in := parameter{Node: n.number, Seen: x.seen, Scopes: scopes}
	out, err := gen.Call[output](ctx, step, nil, in)
	if err == nil && out.Seen != in.Seen {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.violate("replay", "%s: replay has not learnt what the first execution had, by statement %d", ctx.InstanceID(), n.number)
	}
	return out.Call, err
}

func (x *interpreter) child(ctx runtime.Context, n *node, scopes []int) (int, error) {
	var opts []runtime.ChildOption
	if n.kind == detachedNode {
		opts = append(opts, runtime.Detached())
	}
	if n.name != "" {
		opts = append(opts, runtime.WithID(n.name))
	}
	seen, err := gen.Child[dice](ctx, n.child.workflow, input{Program: n.child.number, Scopes: scopes}, opts)
	return int(seen), err
}

func (x *interpreter) scope(ctx runtime.Context, n *node, scopes []int) error {
	x.scopes++
	number := x.scopes
	return runtime.Scope(ctx, func(ctx runtime.Context) error {
		if err := x.inOrder(ctx, n.inner, append(slices.Clip(scopes), number)); err != nil {
			return &scopeError{number, err}
		}
		return nil
	})
}
