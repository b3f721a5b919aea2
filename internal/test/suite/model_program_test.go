package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// This file makes random workflows, runs them, and notes what their code and their handlers see.

type construct string

const (
	aStep     construct = "step"
	aCommit   construct = "commit"
	aSequence construct = "seq"
	aFork     construct = "fork" // a coroutine for each part
	aBranch   construct = "go"
	aScope    construct = "scope"
	aWorkflow construct = "workflow" // the root, or a child
)

// node is a part of a program. There are no loops, so each runs at most once, replay apart.
type node struct {
	kind   construct
	id     string
	parent *node
	parts  []*node

	handled          bool // its error is ignored
	fails            bool // a step
	undoable         bool // a step
	stubborn         bool // a step that ignores its context
	takes, undoTakes time.Duration
	hasty            bool // a fork that returns at its first error, and leaves the other branches running
	parallel         bool // a workflow's rollback order

	seen
}

// seen is what became of a node. A moment is a position in the program's one order of events, from 1; 0 is never.
type seen struct {
	began    int // code reached it with a live context
	bodyErr  int // the function of a scope or a workflow returned an error of its own
	returned int // code got past it

	ran, undone []span
	hasOutput   bool // the step's body succeeded
	gotOutput   bool // its rollback was given an output
}

type span struct {
	from, to int
	at       time.Time
}

type program struct {
	root      *node
	nodes     []*node
	cancelIn  time.Duration // 0 for never
	cancelled int           // when a Cancel that was accepted was sent

	mu    sync.Mutex
	clock int
}

func newProgram(seed uint64) *program {
	rng := rand.New(rand.NewPCG(seed, 0))
	p := new(program)
	chance := func(percent int) bool { return rng.IntN(100) < percent }
	duration := func() time.Duration { return time.Millisecond + time.Duration(rng.IntN(2_000_000))*time.Microsecond }
	failing := 3 + rng.IntN(25)
	var grow func(kind construct, parent *node, depth int) *node
	grow = func(kind construct, parent *node, depth int) *node {
		n := &node{kind: kind, id: fmt.Sprint(seed, ".", len(p.nodes)), parent: parent}
		p.nodes = append(p.nodes, n)
		n.handled = parent != nil && kind != aBranch && kind != aCommit && (chance(20) || kind == aScope && chance(50))
		switch kind {
		case aCommit:
		case aStep:
			n.fails, n.undoable, n.stubborn, n.takes, n.undoTakes = chance(failing), chance(85), chance(30), duration(), duration()
		case aFork:
			n.hasty = chance(60)
			for range 2 + rng.IntN(2) {
				n.parts = append(n.parts, grow(aBranch, n, depth))
			}
		default:
			n.parallel = kind == aWorkflow && chance(50)
			for range 1 + rng.IntN(3) + max(0, 1-depth) {
				kinds := []construct{aStep, aStep, aStep, aStep, aCommit, aFork, aFork, aScope, aScope, aWorkflow, aSequence}
				if depth >= 4 || len(p.nodes) > 50 {
					kinds = kinds[:5]
				}
				n.parts = append(n.parts, grow(kinds[rng.IntN(len(kinds))], n, depth+1))
			}
		}
		return n
	}
	if p.root = grow(aWorkflow, nil, 0); chance(20) {
		p.cancelIn = 3 * duration()
	}
	return p
}

// mark sets a moment, unless this is a replay.
func (p *program) mark(moment *int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if *moment == 0 {
		p.clock++
		*moment = p.clock
	}
}

// during notes a run of a handler, which returns a note of its own to make.
func (p *program) during(spans *[]span, handler func() (note func())) {
	s := span{at: time.Now()}
	p.mark(&s.from)
	note := handler()
	p.mark(&s.to)
	p.mu.Lock()
	defer p.mu.Unlock()
	*spans = append(*spans, s)
	note()
}

func (n *node) outline(b *strings.Builder, indent string) {
	fmt.Fprintf(b, "%s%s %s", indent, n.kind, n.id)
	for i, set := range []bool{n.handled, n.fails, n.kind == aStep && !n.undoable, n.stubborn, n.hasty, n.parallel} {
		if set {
			b.WriteString([]string{" handled", " fails", " no-rollback", " stubborn", " hasty", " parallel"}[i])
		}
	}
	fmt.Fprintf(b, ": began %d, failed %d, returned %d", n.began, n.bodyErr, n.returned)
	for _, s := range n.undone {
		fmt.Fprintf(b, ", undone %d-%d", s.from, s.to)
	}
	b.WriteByte('\n')
	for _, part := range n.parts {
		part.outline(b, indent+"  ")
	}
}

// sabotage makes the interpreter do something other than what the program says, as a broken engine would.
type sabotage string

const (
	faithful         sabotage = ""
	dropsCommits     sabotage = "a commit does nothing"
	commitsEveryStep sabotage = "every step is committed"
	dropsScopes      sabotage = "a scope does not roll back"
	alwaysParallel   sabotage = "every rollback is parallel"
	neverParallel    sabotage = "no rollback is parallel"
	undoesTwice      sabotage = "a rollback runs twice"
)

// interpreter runs programs as workflows. A step's input, and a workflow's, is the id of its node.
type interpreter struct {
	sabotage    sabotage
	programs    map[*node]*program
	nodes       map[string]*node
	step, plain *rig.Step
	byOrder     map[bool]*rig.Workflow
}

func newInterpreter(r *rig.Rig, programs []*program, s sabotage) *interpreter {
	in := &interpreter{sabotage: s, programs: map[*node]*program{}, nodes: map[string]*node{}, step: r.Step("Step"), plain: r.Plain("Plain")}
	for _, p := range programs {
		for _, n := range p.nodes {
			in.programs[n], in.nodes[n.id] = p, n
		}
	}
	in.step.Do, in.plain.Do, in.step.Undo = in.do, in.do, in.undo
	in.step.Rollback.Policy.Retries = 1
	in.byOrder = map[bool]*rig.Workflow{false: r.Workflow("Sequential", in.workflow), true: r.Workflow("Parallel", in.workflow)}
	in.byOrder[false].ParallelRollback, in.byOrder[true].ParallelRollback = s == alwaysParallel, s != neverParallel
	return in
}

func (in *interpreter) do(ctx context.Context, id string) (_ string, err error) {
	n := in.nodes[id]
	if n.stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	in.programs[n].during(&n.ran, func() func() {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(n.takes):
			if n.fails {
				err = errBoom
			}
		}
		return func() { n.hasOutput = err == nil }
	})
	return id, err
}

func (in *interpreter) undo(ctx context.Context, id string, out *string, _ error) error {
	n := in.nodes[id]
	in.programs[n].during(&n.undone, func() func() {
		time.Sleep(n.undoTakes)
		return func() { n.gotOutput = out != nil && *out == id }
	})
	if in.sabotage == undoesTwice && runtime.Step(ctx).Attempt == 1 {
		return errUndo
	}
	return nil
}

func (in *interpreter) workflow(ctx runtime.Context, id string) (string, error) {
	n := in.nodes[id]
	err := in.sequence(ctx, n)
	if err != nil && ctx.Err() == nil {
		in.programs[n].mark(&n.bodyErr)
	}
	return "", err
}

func (in *interpreter) sequence(ctx runtime.Context, n *node) error {
	for _, part := range n.parts {
		if err := in.run(ctx, part); err != nil && !part.handled {
			return err
		}
	}
	return nil
}

func (in *interpreter) run(ctx runtime.Context, n *node) (err error) {
	p := in.programs[n]
	if ctx.Err() == nil {
		p.mark(&n.began)
	}
	switch n.kind {
	case aStep:
		if n.undoable {
			_, err = in.step.Call(ctx, n.id)
		} else {
			_, err = in.plain.Call(ctx, n.id)
		}
		if in.sabotage == commitsEveryStep {
			runtime.Commit(ctx)
		}
	case aCommit:
		if in.sabotage != dropsCommits {
			runtime.Commit(ctx)
		}
	case aWorkflow:
		_, err = in.byOrder[n.parallel].Child(ctx, n.id)
	case aFork:
		err = in.fork(ctx, n)
	case aScope:
		body := func(ctx runtime.Context) error {
			err := in.sequence(ctx, n)
			if err != nil {
				p.mark(&n.bodyErr)
			}
			return err
		}
		if in.sabotage == dropsScopes {
			err = body(ctx)
		} else {
			err = runtime.Scope(ctx, body)
		}
	default:
		err = in.sequence(ctx, n)
	}
	p.mark(&n.returned)
	return err
}

func (in *interpreter) fork(ctx runtime.Context, n *node) (err error) {
	var branches []runtime.Awaitable
	for _, branch := range n.parts {
		branches = append(branches, runtime.Go(ctx, func(ctx runtime.Context) (bool, error) { return true, in.run(ctx, branch) }))
	}
	if n.hasty {
		return runtime.All(ctx, branches...)
	}
	for _, branch := range branches {
		err = errors.Join(err, runtime.All(ctx, branch))
	}
	return err
}
