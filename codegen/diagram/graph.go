package diagram

import (
	"slices"

	"github.com/sagagen/saga/internal/lists"
)

type kind int

const (
	terminal kind = iota // a start or an end
	step
	rollback
	wait // for an event, for time or for a condition
	child
	message // a send or a reply
	commit
	parallel // a fork or a join
	decision // a branch or a loop's head
	unknown  // a call that cannot be followed
	junction // a label or the top of a loop; drawn only if it leads nowhere
)

type node struct {
	kind  kind
	lines []string
	group *group // or nil
	out   []edge
}

type edge struct {
	to     *node
	label  string
	dotted bool // not the flow of the code
}

// A group is a box around nodes.
type group struct {
	title  string
	parent *group // or nil
}

// A graph's nodes are in the order of the code.
type graph struct{ nodes []*node }

// An exit is an edge that has no end yet.
type exit struct {
	from    *node
	label   string
	failing bool // this path carries an error that the code has yet to look at
}

func connect(exits []exit, to *node) {
	for _, e := range exits {
		if next := (edge{to: to, label: e.label}); !slices.Contains(e.from.out, next) {
			e.from.out = append(e.from.out, next)
		}
	}
}

// prune removes the junctions, and the decisions that make no difference to what the workflow does next.
func (g *graph) prune() {
	for again := true; again; {
		again = false
		for _, n := range slices.Backward(slices.Clone(g.nodes)) {
			if n.acts() {
				continue
			}
			if next := inevitable(n); next != nil {
				g.replace(n, next)
				again = true
			}
		}
	}
	for _, n := range g.nodes {
		n.out = lists.Unique(n.out) // pruning leaves repeats
	}
}

// inevitable returns the nearest node that every path from n comes to before anything happens, or nil.
func inevitable(n *node) *node {
	next, _ := lists.Find(ahead(n, nil), func(next *node) bool { return !slices.ContainsFunc(ahead(n, next), (*node).acts) })
	return next
}

// ahead returns the nodes that paths from n reach, nearest first. A path ends at a node that acts, and before avoid.
func ahead(n, avoid *node) []*node {
	reached := []*node{n}
	seen := map[*node]bool{n: true, avoid: true}
	for i := 0; i < len(reached); i++ {
		for _, e := range reached[i].out {
			if !reached[i].acts() && !seen[e.to] {
				seen[e.to] = true
				reached = append(reached, e.to)
			}
		}
	}
	return reached[1:]
}

func (n *node) acts() bool { return n.kind != decision && n.kind != junction }

func (g *graph) replace(old, next *node) {
	g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool { return n == old })
	for _, n := range g.nodes {
		for i := range n.out {
			if n.out[i].to == old {
				n.out[i].to = next
			}
		}
	}
}
