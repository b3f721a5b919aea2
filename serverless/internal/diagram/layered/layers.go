package layered

import (
	"cmp"
	"image"
	"slices"
)

// maxPassings bounds how often lines pass a layer, which could otherwise grow with the square of the graph's size.
const maxPassings = 50_000

func newGraph(sizes []image.Point, edges []Edge) *graph {
	g := &graph{}
	for _, size := range sizes {
		g.boxes = append(g.boxes, newBox(size))
	}
	for i, e := range edges {
		g.paths = append(g.paths, &path{Edge: e, index: i, source: g.boxes[e.From], target: g.boxes[e.To]})
	}
	g.assignLayers()
	g.cutLongest()
	for _, b := range g.boxes {
		g.add(b, b.layer)
	}
	pins := map[pinKey]*pin{}
	for _, p := range g.paths {
		g.thread(p, pins)
	}
	for _, b := range g.boxes {
		half := max(len(b.topPins), len(b.bottomPins)) * lineSpacing // one pin can be in the middle, with all others on one side
		b.left, b.right = max(b.left, half), max(b.right, half)
	}
	return g
}

func newBox(size image.Point) *node {
	half := (size.X + 1) / 2
	return &node{isBox: true, left: half, right: half, height: size.Y}
}

func (g *graph) add(n *node, layer int) *node {
	for len(g.layers) <= layer {
		g.layers = append(g.layers, nil)
	}
	n.layer, n.index = layer, len(g.layers[layer])
	g.layers[layer] = append(g.layers[layer], n)
	return n
}

// assignLayers finds the edges that close loops, and puts each box below all that lead to it by any other edge.
func (g *graph) assignLayers() {
	leaving := map[*node][]*path{}
	for _, p := range g.paths {
		leaving[p.source] = append(leaving[p.source], p)
	}
	var (
		seen, open = map[*node]bool{}, map[*node]bool{}
		finished   []*node
		visit      func(*node)
	)
	visit = func(b *node) {
		if seen[b] {
			return
		}
		seen[b], open[b] = true, true
		for _, p := range leaving[b] {
			if p.back = open[p.target]; !p.back {
				visit(p.target)
				b.depth = max(b.depth, p.target.depth+1)
			}
		}
		open[b], finished = false, append(finished, b)
	}
	for _, b := range g.boxes {
		visit(b)
	}
	for _, b := range slices.Backward(finished) {
		for _, p := range leaving[b] {
			if !p.back {
				p.target.layer = max(p.target.layer, b.layer+2)
			}
		}
	}
}

// trunk stands for the edges that share a line, which they do from just after their labels to their target.
type trunk struct {
	target *node
	style  int
	back   bool
}

func (p *path) trunk() trunk { return trunk{p.target, p.Style, p.back} }

// passings is the number of layers that the edge passes after that of its label.
func (p *path) passings() int { return max(0, distance(p.source.layer, p.target.layer)-2) }

func distance(a, b int) int { return max(a-b, b-a) }

// cutLongest leads edges to stubs, if there is no room for them all.
func (g *graph) cutLongest() {
	byLength := slices.SortedStableFunc(slices.Values(g.paths), func(a, b *path) int { return cmp.Compare(a.passings(), b.passings()) })
	lengths, total := map[trunk]int{}, 0
	for _, p := range byLength {
		added := p.passings() - lengths[p.trunk()]
		if total+added <= maxPassings {
			total, lengths[p.trunk()] = total+added, p.passings()
			continue
		}
		p.target, p.back, p.cut = g.add(newBox(p.Stub), p.source.layer+2), false, true
	}
}

// pinKey names a pin that lines share: that of a trunk in a layer, or, with leaves, that by which edges leave the
// trunk's box for a layer.
type pinKey struct {
	trunk
	layer  int
	leaves bool
}

// thread gives an edge a node in each layer on its way, until it meets a line that it can share.
func (g *graph) thread(p *path, pins map[pinKey]*pin) {
	boxPin := func(key pinKey, onTop bool) *pin {
		if b := key.target; pins[key] == nil {
			pins[key] = &pin{node: b}
			if onTop {
				b.topPins = append(b.topPins, pins[key])
			} else {
				b.bottomPins = append(b.bottomPins, pins[key])
			}
		}
		return pins[key]
	}
	rises, step := p.target.layer < p.source.layer, 1
	if rises {
		step = -1
	}
	p.label = g.add(&node{height: p.Label.Y}, p.source.layer+step)
	if p.Label.X > 0 {
		p.label.right = labelOffset + p.Label.X
	}
	at := &pin{node: p.label}
	p.first = p.connect(boxPin(pinKey{trunk: trunk{p.source, p.Style, p.back}, layer: p.label.layer, leaves: true}, rises), at)
	if p.source == p.target { // the line turns below its label, and comes back beside itself
		p.label.left = lineSpacing
		turned := &pin{node: p.label, offset: -lineSpacing}
		at.next = p.connect(turned, boxPin(pinKey{trunk: p.trunk(), layer: p.target.layer}, false))
		return
	}
	for layer := p.label.layer + step; layer != p.target.layer; layer += step {
		key := pinKey{trunk: p.trunk(), layer: layer}
		if shared := pins[key]; shared != nil {
			at.next = p.connect(at, shared)
			return
		}
		pins[key] = &pin{node: g.add(&node{}, layer)}
		at.next = p.connect(at, pins[key])
		at = pins[key]
	}
	at.next = p.connect(at, boxPin(pinKey{trunk: p.trunk(), layer: p.target.layer}, !rises))
}

func (p *path) connect(from, to *pin) *link {
	k := &link{from: from, to: to, path: p}
	upper, lower := k.ends()
	upper.node.below, lower.node.above = append(upper.node.below, k), append(lower.node.above, k)
	return k
}
