package sim

import (
	"time"

	"github.com/sagagen/saga/runtime/gen"
)

// program is what a workflow does with the input that names it.
type program struct {
	number   int
	workflow *gen.Workflow
	body     *node
	runs     int // it continues as new until this many have run
	// safe means that only the infrastructure could make it fail: its steps succeed at the last attempt that their
	// policy allows, or sooner, and nobody cancels it.
	safe bool
}

type nodeKind uint8

const (
	stepNode nodeKind = iota
	sleepNode
	waitNode
	childNode
	detachedNode
	commitNode
	sideEffectNode
	failNode
	sequenceNode
	allNode
	mapNode
	scopeNode
	shieldNode
	patchNode
	raceNode
	backgroundNode
)

// temper is how a step's body behaves.
type temper uint8

const (
	reliable temper = iota
	lastTry         // it fails until it has no retry left
	erratic         // any attempt may fail, panic or hang
	doomed
	slow   // it takes a second
	lethal // it kills its process
)

// node is one statement of a program.
type node struct {
	number   int
	kind     nodeKind
	inner    []*node
	tolerant bool // its error is handled

	name     string
	undoable bool
	temper   temper
	retries  int
	duration time.Duration // a sleep, or a timeout
	count    int
	child    *program
}

var (
	stepNames  = []string{"A", "B", "C"}
	eventNames = []string{"E", "F"}

	safeLeaves   = []nodeKind{stepNode, stepNode, stepNode, stepNode, stepNode, sleepNode, waitNode, childNode, detachedNode, commitNode, sideEffectNode}
	leaves       = append([]nodeKind{stepNode, stepNode, childNode, failNode}, safeLeaves...)
	safeBranches = []nodeKind{sequenceNode, allNode, mapNode, scopeNode, shieldNode, patchNode}
	branches     = append([]nodeKind{scopeNode, allNode, raceNode, raceNode, backgroundNode}, safeBranches...)
)

// library holds a seed's programs. It does not change once the simulation has begun.
type library struct {
	workflows []*gen.Workflow // the first has no timeout, the third has limits and is never a child, and the last is the backlog's
	programs  []*program
	nodes     []*node
	scheduled *program // nil if there is no schedule
	backlog   *program // nil unless the seed floods the workers with jobs
	// undoKills says that the rollback of the instance killerID kills its process.
	undoKills bool
	// overlapping says that the schedule allows overlap.
	overlapping bool
}

func newLibrary(d *dice) *library {
	l := &library{}
	for _, name := range []string{"V", "W", "L"} {
		wf := &gen.Workflow{Name: name, ParallelRollback: d.percent(50), ContinueOnRollbackFailure: d.percent(40)}
		for _, event := range eventNames {
			wf.Events = append(wf.Events, newEvent(event, nil))
		}
		l.workflows = append(l.workflows, wf)
	}
	if d.percent(40) {
		l.workflows[1].Timeout = d.between(20*time.Millisecond, 2*time.Second)
	}
	if l.limited().Concurrency = oneOf(d, 1, 1, 2); d.percent(25) {
		l.limited().Rate, l.limited().RatePeriod = 3, time.Second
	}
	if own := d.fork("limits", 0); own.percent(30) {
		l.limited().Concurrency = 0
		l.limited().Rate, l.limited().RatePeriod = oneOf(&own, 1, 1, 2, 60), oneOf(&own, time.Second, 1100*time.Millisecond)
	}
	l.workflows = append(l.workflows, &gen.Workflow{Name: "J", Events: l.workflows[0].Events})
	own := d.fork("schedule", 0)
	l.overlapping = own.percent(50)
	return l
}

func (l *library) limited() *gen.Workflow { return l.workflows[2] }

// write makes up a program with about size statements, those of its children included.
func (l *library) write(d *dice, size int, safe bool) *program {
	p := &program{number: len(l.programs), workflow: l.workflows[0], runs: oneOf(d, 1, 1, 1, 1, 1, 1, 2), safe: safe}
	l.programs = append(l.programs, p)
	if !safe {
		p.workflow = oneOf(d, l.workflows[:2]...)
	}
	p.body = l.node(sequenceNode)
	l.fill(d, p.body, size, safe)
	if !safe && d.percent(35) {
		p.body.inner = append(p.body.inner, l.node(failNode))
	}
	return p
}

// writeStep makes up a program of one step, for a workflow.
func (l *library) writeStep(wf *gen.Workflow, name string, t temper) *program {
	step := l.node(stepNode)
	step.name, step.undoable, step.temper, step.duration = name, true, t, time.Hour
	p := &program{number: len(l.programs), workflow: wf, runs: 1, body: l.node(sequenceNode)}
	p.body.inner, l.programs = []*node{step}, append(l.programs, p)
	return p
}

func (l *library) node(kind nodeKind) *node {
	n := &node{number: len(l.nodes), kind: kind}
	l.nodes = append(l.nodes, n)
	return n
}

func (l *library) fill(d *dice, parent *node, size int, safe bool) {
	for size > 0 {
		part := 1 + d.below(size)
		if d.percent(40) {
			part = 1
		}
		parent.inner = append(parent.inner, l.statement(d, part, safe))
		size -= part
	}
}

func (l *library) statement(d *dice, size int, safe bool) *node {
	var kinds []nodeKind
	switch {
	case size > 1 && d.percent(15):
		kinds = []nodeKind{childNode}
	case size > 1 && safe:
		kinds = safeBranches
	case size > 1:
		kinds = branches
	case safe:
		kinds = safeLeaves
	default:
		kinds = leaves
	}
	n := l.node(oneOf(d, kinds...))
	n.tolerant = !safe && d.percent(35)
	switch n.kind {
	case stepNode:
		n.name, n.undoable, n.retries = oneOf(d, stepNames...), d.percent(85), d.below(3)
		if n.temper, n.duration = oneOf(d, reliable, lastTry), time.Hour; !safe {
			n.temper = oneOf(d, reliable, reliable, reliable, lastTry, erratic, erratic, doomed)
		}
		if n.temper == erratic {
			n.duration = d.between(30*time.Millisecond, 300*time.Millisecond)
		}
	case sleepNode:
		n.duration = d.between(0, oneOf(d, 50*time.Millisecond, 500*time.Millisecond, 3*time.Second))
	case waitNode:
		if n.name, n.undoable = oneOf(d, eventNames...), d.percent(50); !safe && d.percent(60) {
			n.duration = d.between(1, 3*time.Second)
		}
	case childNode, detachedNode:
		if n.child = l.write(d, size, safe); !safe && d.percent(10) {
			n.name = "contested" // an id that other children may want too
		}
	case commitNode, sideEffectNode, failNode:
	case mapNode:
		n.count = d.below(3)
		l.fill(d, n, size/2, safe)
	case scopeNode:
		if l.fill(d, n, size, safe); !safe && d.percent(60) {
			n.inner, n.tolerant = append(n.inner, l.node(failNode)), d.percent(80)
		}
	default:
		l.fill(d, n, size, safe)
	}
	return n
}
