package sim

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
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
	firstNode
	backgroundNode
	selectNode
	raceNode
	turnsNode
	sendNode
	publishNode
)

// temper is how a step's body behaves.
type temper uint8

const (
	reliable temper = iota
	lastTry         // it fails until it has no retry left
	erratic         // any attempt may fail, panic or hang
	doomed
	slow    // it takes a second
	polling // it fails count times, mostly at once
	lethal  // it kills its process
)

// node is one statement of a program.
type node struct {
	number   int
	kind     nodeKind
	inner    []*node
	tolerant bool // its error is handled

	name     string   // of a step, of a child's id, or of a send's recipient
	topic    topic    // of a wait or a send
	names    []string // a select's events
	beside   *node    // a select's future
	commits  bool     // each function of a race ends with a Commit
	undoable bool
	temper   temper
	retries  int
	duration time.Duration // a sleep, or a timeout
	count    int
	child    *program

	heartbeat, deadline time.Duration
}

// all yields the statement, and those inside it.
func (n *node) all(yield func(*node) bool) { n.has(func(n *node) bool { return !yield(n) }) }

// has reports whether the statement, or one inside it, is as wanted.
func (n *node) has(isWanted func(*node) bool) bool {
	if isWanted(n) || n.beside != nil && n.beside.has(isWanted) {
		return true
	}
	return slices.ContainsFunc(n.inner, func(inner *node) bool { return inner.has(isWanted) })
}

// The recipients of a send that are not ids. One that has no parent sends to itself.
const (
	toSelf   = "self"
	toParent = "parent"
)

// contestedID is an id that several children may want.
const contestedID = "contested"

var (
	stepNames = []string{"A", "B", "C"}

	safeLeaves   = []nodeKind{stepNode, stepNode, stepNode, stepNode, stepNode, sleepNode, waitNode, childNode, detachedNode, commitNode, sideEffectNode}
	leaves       = append([]nodeKind{stepNode, stepNode, childNode, failNode}, safeLeaves...)
	safeBranches = []nodeKind{sequenceNode, allNode, mapNode, scopeNode, shieldNode, patchNode}
	branches     = append([]nodeKind{scopeNode, allNode, firstNode, firstNode, backgroundNode}, safeBranches...)

	talkingLeaves       = []nodeKind{selectNode, selectNode, sendNode, sendNode, publishNode, waitNode}
	safeTalkingBranches = []nodeKind{selectNode, selectNode, turnsNode}
	talkingBranches     = append([]nodeKind{raceNode, raceNode, raceNode}, safeTalkingBranches...)
)

// library holds a seed's programs. It does not change once the simulation has begun.
type library struct {
	fleet
	workflows []*gen.Workflow // the first has no timeout, the third has limits, and the last is the backlog's
	programs  []*program
	nodes     []*node
	scheduled *program // nil if there is no schedule
	desk      *program // nil unless the seed has an instance that answers many calls
	backlog   *program // nil unless the seed floods the workers with jobs
	// undoKills says that the rollback of the instance killerID kills its process.
	undoKills bool
	// talk is the share of statements, in percent, that are about events, races and state.
	talk         int
	waits, calls []string // the names of the events that have no reply, and of those that have
	// overlapping says that the schedule allows overlap.
	overlapping bool
}

func newLibrary(d *dice) *library {
	l := &library{talk: oneOf(d, 0, 15, 40)}
	l.chooseEvents(d)
	for _, name := range []string{"V", "W", "L"} {
		wf := &gen.Workflow{Name: name, ParallelRollback: d.percent(50), ContinueOnRollbackFailure: d.percent(40)}
		wf.Events = l.listedEvents(false)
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
	l.workflows[1].Reuse = oneOf(d, "", gen.ReuseEnded, gen.ReuseFailed)
	if d.percent(50) {
		l.limited().Reuse = oneOf(d, gen.ReuseEnded, gen.ReuseFailed)
	}
	if l.limited().Concurrency > 0 && d.percent(60) {
		l.limited().Key = "Account"
	}
	l.workflows = append(l.workflows, &gen.Workflow{Name: "J", Events: l.workflows[0].Events})
	own := d.fork("schedule", 0)
	l.overlapping = own.percent(50)
	return l
}

// workflowsInUse leaves out those that no program has. Publishing a workflow takes more time than running most programs.
func (l *library) workflowsInUse() []*gen.Workflow {
	return slices.DeleteFunc(slices.Clone(l.workflows), func(wf *gen.Workflow) bool {
		return !slices.ContainsFunc(l.programs, func(p *program) bool { return p.workflow == wf })
	})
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

// writeDesk makes up a program that answers calls for several runs, perhaps side by side.
func (l *library) writeDesk(d *dice) *program {
	safe := d.percent(20)
	p := l.write(d, 0, safe)
	serve := l.node(selectNode)
	l.fillSelect(d, serve, d.below(3), safe)
	serve.names, serve.count = append(slices.Clip(l.calls), oneOf(d, l.waits...)), 1+d.below(3)
	if d.percent(25) {
		shield := l.node(shieldNode) // the function of a call then succeeds after a cancellation
		shield.inner, serve.inner = append(serve.inner, l.reliableStep(d)), []*node{shield}
	}
	if d.percent(35) {
		other := l.node(selectNode)
		l.fillSelect(d, other, 1, safe)
		other.names = []string{plainCall}
		both := l.node(allNode)
		both.inner, serve = []*node{other, serve}, both
		if !safe && d.percent(50) {
			both.kind, both.inner[0] = sequenceNode, l.node(backgroundNode)
			both.inner[0].inner = []*node{other}
		}
	}
	p.runs, p.body.inner = 1+d.below(3), []*node{serve}
	return p
}

// writePoller makes up a program whose step fails more often than a history records.
func (l *library) writePoller(d *dice) *program {
	p := l.writeStep(l.workflows[0], "C", polling)
	step := p.body.inner[0]
	step.count, step.retries, step.duration = history.RecordedAttempts+5+d.below(40), gen.Unlimited, 10*time.Millisecond
	if d.percent(25) {
		step.deadline = d.between(200*time.Millisecond, time.Second)
	}
	if d.percent(30) {
		p.body.inner = append(p.body.inner, l.node(failNode))
	}
	return p
}

func (p *program) input() input { return input{Program: p.number, Account: accountOf(p.number)} }

func accountOf(n int) string { return []string{"a", "a", "b"}[n%3] }

// limitChildren gives some of the children that a statement starts the workflow with the limits. None of those has children of
// its own, since instances that wait for each other's keys wait for ever.
func (l *library) limitChildren(d *dice, n *node) {
	for n := range n.all {
		switch {
		case n.child == nil:
		case n.child.body.has(func(n *node) bool { return n.child != nil }):
			l.limitChildren(d, n.child.body)
		case d.percent(70):
			n.child.workflow = l.limited()
		}
	}
}

func (l *library) node(kind nodeKind) *node {
	n := &node{number: len(l.nodes), kind: kind}
	l.nodes = append(l.nodes, n)
	return n
}

func (l *library) reliableStep(d *dice) *node {
	n := l.node(stepNode)
	n.name, n.undoable, n.duration = oneOf(d, stepNames...), true, time.Hour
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
	switch talks := d.percent(l.talk); {
	case talks && size == 1 && (safe || d.percent(80)):
		kinds = talkingLeaves
	case talks && safe:
		kinds = safeTalkingBranches
	case talks:
		kinds = talkingBranches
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
		if !safe && d.percent(15) {
			n.heartbeat = d.between(5*time.Millisecond, min(n.duration, 100*time.Millisecond))
		}
		if !safe && d.percent(15) {
			n.deadline = d.between(10*time.Millisecond, oneOf(d, 100*time.Millisecond, time.Second))
		}
	case sleepNode:
		n.duration = d.between(0, oneOf(d, 50*time.Millisecond, 500*time.Millisecond, 3*time.Second))
	case waitNode:
		if n.topic, n.undoable = anyTopic(d, l.waits), d.percent(50); !safe && d.percent(60) {
			n.duration = d.between(1, 3*time.Second)
		}
	case childNode, detachedNode:
		if n.child = l.write(d, size, safe); !safe && d.percent(25) {
			n.name, n.child.workflow, n.tolerant = contestedID, oneOf(d, n.child.workflow, l.workflows[1]), d.percent(70)
		}
	case commitNode, sideEffectNode, failNode, publishNode:
	case selectNode:
		l.fillSelect(d, n, size/2, safe)
	case sendNode:
		n.name = oneOf(d, toSelf, toParent, toParent, "i0", "i1", deskID, contestedID)
		n.topic, n.count = anyTopic(d, l.events()), oneOf(d, 1, 1, 2, 3)
	case raceNode:
		l.fillRace(d, n, size)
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

// fillSelect gives a select its cases, and about size statements for their functions.
func (l *library) fillSelect(d *dice, n *node, size int, safe bool) {
	n.count, n.undoable = oneOf(d, 1, 1, 2), d.percent(30)
	for _, name := range l.waits {
		if d.percent(35) {
			n.names = append(n.names, name)
		}
	}
	if d.percent(30) {
		n.beside = l.statement(d, 1, safe)
	}
	if d.percent(60) || n.names == nil && n.beside == nil {
		n.names = append(n.names, l.calls...)
	}
	if d.percent(50) {
		n.duration = d.between(1, oneOf(d, 100*time.Millisecond, 2*time.Second))
	}
	l.fill(d, n, size, safe)
}

// fillRace gives a race its functions. Most begin with a step, so that a loser has something to undo.
func (l *library) fillRace(d *dice, n *node, size int) {
	n.commits = d.percent(40)
	for range oneOf(d, 2, 2, 3) {
		step, branch := l.reliableStep(d), l.node(sequenceNode)
		l.fill(d, branch, max(1, size/2), false)
		switch d.below(4) {
		case 0:
			branch = step
		case 1, 2:
			branch.inner = slices.Insert(branch.inner, 0, step)
		}
		n.inner = append(n.inner, branch)
	}
}
