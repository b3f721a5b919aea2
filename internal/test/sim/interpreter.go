package sim

import (
	"errors"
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
	Account      string  // the concurrency key, if the workflow takes that from its input
	Parent       string  `json:",omitempty"`
	Scopes       []scope `json:",omitempty"`
}

// parameter is a step's input. Seen sums up all that the code has learnt so far, and the step returns it, so a replay
// that learns anything else, or in another order, finds out.
type parameter struct {
	Node   int
	Seen   dice
	Scopes []scope `json:",omitempty"`
}

type output struct {
	Seen dice
	Call int // which of the step's calls made it
}

// interpreter is the workflow's function: one execution of a program, live or in replay.
type interpreter struct {
	*process
	program *program
	in      input
	began   time.Time
	next    error // that with which it continues as new; nil in its last run

	seen                            dice
	calls, scopes, sends, published int
}

func (p *process) interpret(ctx runtime.Context, in input) (dice, error) {
	x := &interpreter{process: p, program: p.programs[in.Program], in: in, began: runtime.Now(ctx)}
	x.require(ctx, ctx.ParentID() == in.Parent, "parent", "it is not told the id of its parent")
	if in.Run++; in.Run < x.program.runs {
		if in.Program%2 == 0 {
			in.Account = accountOf(in.Program + in.Run)
		}
		x.next = gen.Continue(ctx, x.program.workflow, in)
	}
	if err := x.run(ctx, x.program.body, nil); err != nil && !x.continues(err) {
		return 0, err
	}
	if x.next != nil {
		runtime.Commit(ctx)
	}
	return x.seen, x.next
}

func (x *interpreter) continues(err error) bool { return err != nil && errors.Is(err, x.next) }

func (x *interpreter) run(ctx runtime.Context, n *node, scopes []scope) error {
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

func (x *interpreter) inOrder(ctx runtime.Context, nodes []*node, scopes []scope) error {
	for _, n := range nodes {
		if err := x.run(ctx, n, scopes); err != nil {
			return err
		}
	}
	return nil
}

func (x *interpreter) fork(ctx runtime.Context, nodes []*node, scopes []scope) (futures []runtime.Awaitable) {
	for _, n := range nodes {
		futures = append(futures, runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, x.run(ctx, n, scopes) }))
	}
	return futures
}

func (x *interpreter) statement(ctx runtime.Context, n *node, scopes []scope) (err error) {
	var learnt int
	switch n.kind {
	case stepNode:
		learnt, err = x.step(ctx, n, scopes)
	case sleepNode:
		err = runtime.Sleep(ctx, n.duration)
	case waitNode:
		err = x.wait(ctx, n)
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
	case firstNode:
		inner, cancel := runtime.WithCancel(ctx)
		learnt, err = runtime.First(ctx, x.fork(inner, n.inner, scopes)...)
		cancel()
	case backgroundNode:
		x.fork(ctx, n.inner, scopes)
	case selectNode:
		err = x.serve(ctx, n, scopes)
	case raceNode:
		err = x.race(ctx, n, scopes)
	case turnsNode:
		err = x.takeTurns(ctx, n, scopes)
	case sendNode:
		err = x.send(ctx, n)
	case publishNode:
		x.publish(ctx, scopes)
	}
	x.seen = x.seen.fork("", int64(learnt))
	return err
}

// policy gives each call time limits of its own, so that no two expire at the same instant.
func (x *interpreter) policy(n *node, retries int, timeout time.Duration) gen.Policy {
	x.calls++
	own := func(limit time.Duration) time.Duration {
		if limit == 0 {
			return 0
		}
		return limit + time.Duration(x.calls)*time.Microsecond
	}
	return gen.Policy{
		Retries: retries, Delay: 20 * time.Millisecond, Backoff: gen.Exponential, MaxDelay: time.Second, Jitter: 0.5,
		Timeout: own(timeout), Heartbeat: own(n.heartbeat), Deadline: own(n.deadline),
	}
}

func (x *interpreter) rollback(n *node, of string) *gen.Step {
	if !n.undoable {
		return nil
	}
	return &gen.Step{Name: "Undo" + of, Policy: x.policy(n, n.number%3, 500*time.Millisecond)}
}

func (x *interpreter) step(ctx runtime.Context, n *node, scopes []scope) (int, error) {
	step := &gen.Step{Name: n.name, Policy: x.policy(n, n.retries, n.duration), Rollback: x.rollback(n, n.name)}
	var opts []runtime.StepOption
	if step.Queue = x.declaredQueueOf(n.name); x.queueOf(n) != "" {
		opts = append(opts, runtime.OnQueue(x.queueOf(n)))
	}
	if step.Rollback == nil && n.temper == lastTry && n.number%4 == 0 {
		step.Policy.Delay, step.Policy.MaxDelay = 2*time.Second, 3*time.Second // long enough to be parked
	}
	if n.temper == polling {
		step.Policy.Delay, step.Policy.Backoff = time.Millisecond, gen.Constant
	}
	in := parameter{Node: n.number, Seen: x.seen, Scopes: scopes}
	out, err := gen.Call[output](ctx, step, opts, in)
	if err == nil && out.Seen != in.Seen {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.violate("replay", "%s: replay has not learnt what the first execution had, by statement %d", ctx.InstanceID(), n.number)
	}
	return out.Call, err
}

func (x *interpreter) child(ctx runtime.Context, n *node, scopes []scope) (int, error) {
	var opts []runtime.ChildOption
	if n.kind == detachedNode {
		opts = append(opts, runtime.Detached())
	}
	if n.name != "" {
		opts = append(opts, runtime.WithID(n.name))
	}
	in := n.child.input()
	in.Parent, in.Scopes = ctx.InstanceID(), scopes
	seen, err := gen.Child[dice](ctx, n.child.workflow, in, opts)
	return int(seen), err
}

func (x *interpreter) scope(ctx runtime.Context, n *node, scopes []scope) error {
	scopes = within(scopes, x.newScope(plainScope))
	return runtime.Scope(ctx, func(ctx runtime.Context) error { return leave(n, scopes, x.inOrder(ctx, n.inner, scopes)) })
}

func (x *interpreter) newScope(kind string) scope {
	x.scopes++
	return scope(kind + strconv.Itoa(x.scopes))
}
