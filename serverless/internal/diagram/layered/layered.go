// Package layered lays out a directed graph from top to bottom, with lines that are level or upright. It must not know what
// the boxes stand for, or how they are drawn.
//
// It follows Sugiyama's method, with a file for each stage: layers.go puts the boxes into layers, order.go orders each layer
// so that few lines cross, position.go gives each thing its x, and route.go leads the lines through the gaps between the
// layers. A label, and a line that only passes a layer, take up room in it as a box does, and lines turn only in the gaps. So
// no line meets a box or a label.
package layered

import "image"

// Distances, in pixels.
const (
	margin       = 16
	boxSpacing   = 28 // between boxes in a layer
	lineSpacing  = 18 // between a line and what is beside it
	trackSpacing = 10 // between level lines in a gap
	gapPadding   = 16 // between a layer and the nearest level line, with room for an arrowhead
	labelOffset  = 6  // from a line to its label
)

// Edge leads from one box to another, or to the same one. Boxes are known by their indexes.
type Edge struct {
	From, To int
	// Label is the size of its label, or zero.
	Label image.Point
	// Style keeps edges apart: only those of one style share a line. Style zero is the main flow, which is kept straight.
	// Where that costs no crossing, lower styles are to its left, and higher ones to its right.
	Style int
	// Stub is the size of a box that names the target. In a graph with too many long edges, the longest end in such a box.
	Stub image.Point
}

// Route is the way of an edge.
type Route struct {
	Points []image.Point
	Label  image.Rectangle
	// Back says that the edge closes a loop.
	Back bool
	// Joins says that the points end on the line of an earlier route, which has the same target and style.
	Joins bool
	// Stub is empty, unless the points end there and not at the target.
	Stub image.Rectangle
}

// Drawing has the boxes and the routes in the order in which they were given.
type Drawing struct {
	Size   image.Point
	Boxes  []image.Rectangle
	Routes []Route
	// Junctions are where lines part or join, as opposed to cross.
	Junctions []Junction
}

// Junction is a point on the route with the index Route.
type Junction struct {
	image.Point
	Route int
}

// Draw lays out boxes of the given sizes, beginning with the first. It widens a box that has more lines than fit. The same
// graph always gives the same drawing.
func Draw(sizes []image.Point, edges []Edge) Drawing {
	g := newGraph(sizes, edges)
	g.order()
	g.position()
	return g.route()
}

// graph has boxes in its even layers, and labels in its odd ones.
type graph struct {
	boxes  []*node
	paths  []*path
	layers [][]*node
}

// node takes up room in a layer. It is a box, or a place where a line passes.
type node struct {
	isBox        bool
	layer, index int
	// x is the middle of a box, or the line. left and right are how far the node reaches from there.
	x, left, right int
	y, height      int
	above, below   []*link
	// topPins and bottomPins are those of a box.
	topPins, bottomPins []*pin
	// depth is the number of layers of boxes on the longest way on from a box.
	depth int
}

func (n *node) bounds() image.Rectangle {
	return image.Rect(n.x-n.left, n.y, n.x+n.right, n.y+n.height)
}

// pin is where lines meet a node.
type pin struct {
	node   *node
	offset int // from the node's x
	// next is the link by which the line goes on. It is nil at a box.
	next *link
}

func (p *pin) x() int { return p.node.x + p.offset }

// link is the part of a line that crosses one gap. It runs upwards if the line goes back.
type link struct {
	from, to *pin
	path     *path // the first that takes it
	bus      *bus
}

// ends returns the pins by their place in the drawing.
func (k *link) ends() (upper, lower *pin) {
	if k.from.node.layer < k.to.node.layer {
		return k.from, k.to
	}
	return k.to, k.from
}

// path is an edge in the layers.
type path struct {
	Edge
	index          int
	source, target *node
	back, cut      bool
	first          *link
	label          *node // the first node after the source, also if the edge has no label
}
