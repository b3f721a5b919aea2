package ledger

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

type kind string

// The kinds of node. A saga and a definition are each an instance's whole program.
const (
	saga       kind = "saga"
	definition kind = "definition"
	state      kind = "state"
	step       kind = "step"
	wait       kind = "wait"
	child      kind = "child"
	scope      kind = "scope"
	parallel   kind = "parallel"
	branch     kind = "branch"
	commit     kind = "commit"
	fail       kind = "fail"
)

// node is one part of a program.
type node struct {
	id   int
	kind kind
	name string // of a step, a state or a workflow
	body []*node

	isHandled   bool // the program goes on if it fails
	hasRollback bool
	takes       time.Duration
	failures    int // how many calls of a step fail, before the later ones succeed

	hasFixedID  bool // a child
	continues   bool // a saga continues as new once
	compensates bool // a state compensates when it is left
	loops       bool // a state leads back to the first once
}

// program is the nodes of one seed, by their ids. The first is the root.
type program struct {
	nodes             []*node
	isLineage         bool
	compensateOnError bool
	rng               *rand.Rand
}

// sagaNames are the workflows, which differ in their options.
var sagaNames = []string{"Plain", "Parallel", "KeepGoing", "ParallelKeepGoing", "Reusable"}

func newProgram(seed uint64) *program {
	p := &program{rng: rand.New(rand.NewPCG(seed, 1))}
	p.compensateOnError = p.chance(50)
	if p.isLineage = seed%3 == 0; p.isLineage {
		p.lineage(1 + p.rng.IntN(2))
	} else {
		p.workflow(2)
	}
	return p
}

// lineage adds a saga that has little but one child, and so on. Few random programs get far enough for an operator to act on
// several generations in turn.
func (p *program) lineage(generations int) *node {
	n := p.add(saga)
	n.name = pick(p.rng, sagaNames...)
	first := p.step("Charge")
	first.hasRollback, first.isHandled, n.body = true, true, []*node{first}
	if p.chance(20) {
		n.body = append(n.body, p.add(commit))
	}
	if generations > 0 {
		c := p.add(child)
		c.hasFixedID, c.isHandled, c.body = p.chance(20), p.chance(30), []*node{p.lineage(generations - 1)}
		n.body = append(n.body, c)
	}
	last := p.step("Reserve")
	last.hasRollback, n.body = true, append(n.body, last)
	return n
}

func (p *program) chance(percent int) bool { return p.rng.IntN(100) < percent }

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (p *program) add(k kind) *node {
	n := &node{id: len(p.nodes), kind: k}
	p.nodes = append(p.nodes, n)
	return n
}

// workflow adds a program that may have so many generations of descendants.
func (p *program) workflow(generations int) *node {
	if p.chance(25) {
		return p.definition(generations)
	}
	n := p.add(saga)
	n.name, n.continues = pick(p.rng, sagaNames...), p.chance(8)
	n.body = p.block(2+p.rng.IntN(3), 2, generations)
	if p.chance(10 + 10*generations) {
		n.body = append(n.body, p.add(fail))
	}
	return n
}

func (p *program) block(length, depth, generations int) (body []*node) {
	for range length {
		body = append(body, p.statement(depth, generations))
	}
	return body
}

func (p *program) statement(depth, generations int) (n *node) {
	switch roll := p.rng.IntN(100); {
	case roll < 20 && generations > 0:
		n = p.add(child)
		n.hasFixedID, n.isHandled, n.body = p.chance(30), p.chance(40), []*node{p.workflow(generations - 1)}
	case roll >= 20 && roll < 30 && depth > 0:
		n = p.add(scope)
		if n.isHandled, n.body = p.chance(80), p.block(1+p.rng.IntN(2), depth-1, generations); p.chance(50) {
			n.body = append(n.body, p.add(fail))
		}
	case roll >= 30 && roll < 40 && depth > 0:
		n = p.add(parallel)
		for range 2 {
			b := p.add(branch)
			b.body, n.body = p.block(1+p.rng.IntN(2), depth-1, generations), append(n.body, b)
		}
	case roll >= 40 && roll < 47:
		n = p.add(commit)
	case roll >= 47 && roll < 54:
		n = p.add(wait)
		n.isHandled = p.chance(80)
	default:
		n = p.step(pick(p.rng, "Charge", "Charge", "Reserve", "Reserve", queuedStep, plainStep))
		n.hasRollback, n.isHandled = n.name != plainStep, p.chance(50)
	}
	return n
}

func (p *program) step(name string) *node {
	n := p.add(step)
	if n.name, n.takes = name, pick[time.Duration](p.rng, 0, 30, 110, 270)*time.Millisecond; p.chance(18) {
		n.failures = 1 + p.rng.IntN(2)
	}
	return n
}

func (p *program) definition(generations int) *node {
	n := p.add(definition)
	n.name = fmt.Sprint("definition-", n.id)
	for range 2 + p.rng.IntN(3) {
		s := p.add(state)
		s.name, s.isHandled, s.compensates, s.loops = fmt.Sprint("State", s.id), p.chance(50), p.chance(15), p.chance(15)
		if n.body = append(n.body, s); generations > 0 && p.chance(20) {
			s.body = []*node{p.workflow(generations - 1)}
			continue
		}
		s.hasRollback = p.chance(80)
		for range pick(p.rng, 1, 1, 2) {
			action := p.step(doFunction)
			action.hasRollback, s.body = s.hasRollback, append(s.body, action)
		}
	}
	return n
}

func (n *node) outline(b *strings.Builder, indent string) {
	fmt.Fprintf(b, "%s%d %s %s", indent, n.id, n.kind, n.name)
	for _, option := range []struct {
		name  string
		isSet bool
	}{
		{"handled", n.isHandled}, {"rollback", n.hasRollback}, {"fails", n.failures > 0}, {"fixed-id", n.hasFixedID},
		{"continues", n.continues}, {"compensates", n.compensates}, {"loops", n.loops},
	} {
		if option.isSet {
			b.WriteString(" +" + option.name)
		}
	}
	b.WriteString("\n")
	for _, inner := range n.body {
		inner.outline(b, indent+"  ")
	}
}
