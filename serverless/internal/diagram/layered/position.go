package layered

import (
	"cmp"
	"math"
	"slices"
)

// column is a run of nodes in successive layers that have one x, so that the line through them is straight.
type column struct {
	nodes []*node
}

func (c *column) moveTo(x int) {
	for _, n := range c.nodes {
		n.x = x
	}
}

// position gives each node and pin its x. It starts halfway between the drawing pushed to the left and pushed to the right,
// and then lets each column move towards those that it has lines to.
func (g *graph) position() {
	const rounds = 8
	columns := g.columns()
	leftmost, width := make([]int, len(columns)), 0
	for i, c := range columns {
		leftmost[i], _ = g.room(c, 0, math.MaxInt)
		c.moveTo(leftmost[i])
		width = max(width, leftmost[i])
	}
	for _, c := range slices.Backward(columns) {
		_, rightmost := g.room(c, 0, width)
		c.moveTo(rightmost)
	}
	for i, c := range columns {
		c.moveTo((c.nodes[0].x + leftmost[i]) / 2)
	}
	for range 2 * rounds {
		for _, c := range columns {
			low, high := g.room(c, math.MinInt, math.MaxInt)
			c.moveTo(min(max(c.wantedX(), low), high))
		}
		slices.Reverse(columns)
	}
	left := math.MaxInt
	for _, layer := range g.layers {
		left = min(left, layer[0].x-layer[0].left)
	}
	for _, c := range columns {
		c.moveTo(c.nodes[0].x - left + margin)
	}
	for _, b := range g.boxes {
		b.spread(b.topPins, b.above)
		b.spread(b.bottomPins, b.below)
	}
}

// room narrows a range of x to where a column keeps clear of its neighbours.
func (g *graph) room(c *column, low, high int) (int, int) {
	for _, n := range c.nodes {
		layer := g.layers[n.layer]
		if n.index > 0 {
			low = max(low, layer[n.index-1].x+separation(layer[n.index-1], n))
		}
		if n.index+1 < len(layer) {
			high = min(high, layer[n.index+1].x-separation(n, layer[n.index+1]))
		}
	}
	return low, high
}

func separation(left, right *node) int {
	if left.isBox && right.isBox {
		return left.right + boxSpacing + right.left
	}
	return left.right + lineSpacing + right.left
}

// wantedX is the median of the x of the other columns that the column's links lead to.
func (c *column) wantedX() int {
	var xs []int
	first := c.nodes[0].layer
	for _, n := range c.nodes {
		for _, k := range slices.Concat(n.above, n.below) {
			other := k.other(n).node
			if i := other.layer - first; i < 0 || i >= len(c.nodes) || c.nodes[i] != other {
				xs = append(xs, other.x)
			}
		}
	}
	if len(xs) == 0 {
		return c.nodes[0].x
	}
	slices.Sort(xs)
	return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
}

// columns joins the nodes into columns, and returns each after all those that are to its left.
func (g *graph) columns() (sorted []*column) {
	columnOf := map[*node]*column{}
	for _, layer := range g.layers {
		for _, n := range layer {
			columnOf[n] = cmp.Or(columnOf[n], &column{})
			columnOf[n].nodes = append(columnOf[n].nodes, n)
		}
		for _, k := range straightLinks(layer) {
			columnOf[k.lower] = columnOf[k.upper]
		}
	}
	seen := map[*column]bool{}
	var visit func(*column)
	visit = func(c *column) {
		if seen[c] {
			return
		}
		seen[c] = true
		for _, n := range c.nodes {
			if n.index > 0 {
				visit(columnOf[g.layers[n.layer][n.index-1]])
			}
		}
		sorted = append(sorted, c)
	}
	for _, layer := range g.layers {
		visit(columnOf[layer[len(layer)-1]])
	}
	return sorted
}

// candidate is a link that could be straight.
type candidate struct {
	upper, lower *node
	// claim is less for a link that has a better claim to it.
	claim []int
}

// straightLinks chooses links below a layer that neither cross nor share a node. Long lines come first, then the main flow,
// and of a switch's branches the one that goes on longest, or else the one in the middle.
func straightLinks(layer []*node) (chosen []candidate) {
	var all []candidate
	for _, upper := range layer {
		across := upper.indexesAcross(upper.below)
		for _, k := range upper.below {
			lower, rank := k.other(upper).node, 1
			if k.path.Style != 0 || k.path.back {
				rank = 2
			}
			if !upper.isBox && !lower.isBox && k.from.node != k.path.label {
				rank = 0
			}
			offCentre := distance(2*lower.index, across[0]+across[len(across)-1])
			all = append(all, candidate{upper, lower, []int{rank, -k.path.target.depth, offCentre, k.path.passings()}})
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return slices.Compare(a.claim, b.claim) })
	for _, c := range all {
		i, taken := slices.BinarySearchFunc(chosen, c, func(a, b candidate) int { return cmp.Compare(a.upper.index, b.upper.index) })
		crossesLeft := i > 0 && chosen[i-1].lower.index >= c.lower.index
		crossesRight := i < len(chosen) && chosen[i].lower.index <= c.lower.index
		if !taken && !crossesLeft && !crossesRight {
			chosen = slices.Insert(chosen, i, c)
		}
	}
	return chosen
}

// spread puts the pins on one side of a box as near as it can to where their links lead. A pin whose links lead both ways
// is wanted in the middle.
func (n *node) spread(pins []*pin, links []*link) {
	offsets := map[*pin][]int{}
	for _, k := range links {
		far := k.other(n)
		near := k.other(far.node)
		offsets[near] = append(offsets[near], far.x()-n.x)
	}
	for _, p := range pins {
		p.offset = min(max(0, slices.Min(offsets[p])), slices.Max(offsets[p]))
	}
	slices.SortStableFunc(pins, func(a, b *pin) int { return cmp.Compare(a.offset, b.offset) })
	low := -n.left + lineSpacing
	for i, p := range pins {
		p.offset = min(max(p.offset, low), n.right-(len(pins)-i)*lineSpacing)
		low = p.offset + lineSpacing
	}
}
