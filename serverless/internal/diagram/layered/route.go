package layered

import (
	"image"
	"slices"
)

const (
	// tooClose is the distance below which two upright lines look like one.
	tooClose = 4
	// maxCompared bounds the buses in a gap that are each compared with all the others.
	maxCompared = 200
)

// bus is the links in a gap that share a pin, and with it a level line.
type bus struct {
	path         *path
	upper, lower []*pin
	left, right  int
	y            int
}

func (b *bus) measure() {
	b.left, b.right = b.upper[0].x(), b.upper[0].x()
	for _, p := range slices.Concat(b.upper, b.lower) {
		b.left, b.right = min(b.left, p.x()), max(b.right, p.x())
	}
}

func (b *bus) overlaps(other *bus) bool {
	return b.left < other.right+trackSpacing && other.left < b.right+trackSpacing
}

// route gives each layer and each bus its y, and then follows the lines.
func (g *graph) route() (d Drawing) {
	bottoms, y := make([]int, len(g.layers)), margin
	for i, layer := range g.layers {
		for _, n := range layer {
			n.y = y
			bottoms[i] = max(bottoms[i], y+n.height)
			d.Size.X = max(d.Size.X, n.x+n.right+margin)
		}
		buses := turningBuses(layer)
		y = bottoms[i] + gapPadding
		if tracks := assignTracks(buses, y); tracks > 0 {
			y += (tracks-1)*trackSpacing + gapPadding
		}
		for _, b := range buses {
			d.Junctions = append(d.Junctions, b.junctions()...)
		}
		d.Size.Y = bottoms[i] + margin
	}
	for _, b := range g.boxes {
		d.Boxes = append(d.Boxes, b.bounds())
	}
	reached := map[*pin]bool{}
	for _, p := range g.paths {
		d.Routes = append(d.Routes, p.follow(reached))
	}
	return d
}

// turningBuses gives the links below a layer their buses, and returns those that need a level line.
func turningBuses(layer []*node) (buses []*bus) {
	byPin := map[*pin]*bus{}
	for _, n := range layer {
		for _, k := range n.below {
			shared := k.to
			if k == k.path.first {
				shared = k.from
			}
			upper, lower := k.ends()
			switch k.bus = byPin[shared]; {
			case k.bus == nil:
				k.bus = &bus{path: k.path, upper: []*pin{upper}, lower: []*pin{lower}}
				byPin[shared], buses = k.bus, append(buses, k.bus)
			case shared == upper:
				k.bus.lower = append(k.bus.lower, lower)
			default:
				k.bus.upper = append(k.bus.upper, upper)
			}
		}
	}
	return slices.DeleteFunc(buses, func(b *bus) bool {
		b.measure()
		return b.left == b.right
	})
}

// assignTracks gives the buses their y, from top on, and returns how many different ones that takes.
func assignTracks(buses []*bus, top int) (tracks int) {
	if len(buses) > maxCompared {
		for i, b := range buses {
			b.y = top + i*trackSpacing
		}
		return len(buses)
	}
	var stacked []*bus
	for _, b := range buses {
		stacked = slices.Insert(stacked, b.bestPlace(stacked), b)
	}
	for i, b := range stacked {
		b.y = top
		for _, higher := range stacked[:i] {
			if higher.overlaps(b) {
				b.y = max(b.y, higher.y+trackSpacing)
				higher.stepAside(b)
			}
		}
		tracks = max(tracks, (b.y-top)/trackSpacing+1)
	}
	return tracks
}

// bestPlace returns where among other buses, from the highest to the lowest, this one crosses the fewest lines.
func (b *bus) bestPlace(stacked []*bus) (best int) {
	cost, least := 0, 0
	for i, other := range stacked {
		if !b.overlaps(other) {
			continue
		}
		if cost += other.costAbove(b) - b.costAbove(other); cost < least {
			best, least = i+1, cost
		}
	}
	return best
}

// costAbove counts the crossings with a bus that lies lower. A line that nearly meets the end of the other bus counts too.
func (b *bus) costAbove(other *bus) int { return other.spans(b.lower) + b.spans(other.upper) }

func (b *bus) spans(pins []*pin) (count int) {
	for _, p := range pins {
		if b.left-tooClose < p.x() && p.x() < b.right+tooClose {
			count++
		}
	}
	return count
}

// stepAside moves the lines that go down from a bus off those that come down to a lower one. They meet where two lines
// exchange their places.
func (b *bus) stepAside(other *bus) {
	taken := map[int]bool{}
	for _, p := range other.upper {
		for x := p.x() - tooClose + 1; x < p.x()+tooClose; x++ {
			taken[x] = true
		}
	}
	for _, p := range b.lower {
		for taken[p.x()] {
			p.offset--
		}
	}
	b.measure()
}

// junctions returns the points of a bus at which more than two lines meet.
func (b *bus) junctions() (found []Junction) {
	seen := map[int]bool{}
	for _, p := range slices.Concat(b.upper, b.lower) {
		x := p.x()
		if isInside := b.left < x && x < b.right; isInside != seen[x] {
			found = append(found, Junction{image.Pt(x, b.y), b.path.index})
		}
		seen[x] = true
	}
	return found
}

// follow traces a path to its target, or to a pin that another path has reached.
func (p *path) follow(reached map[*pin]bool) Route {
	r := Route{Back: p.back}
	if p.Label.X > 0 {
		r.Label = image.Rectangle{Max: p.Label}.Add(image.Pt(p.label.x+labelOffset, p.label.y))
	}
	if p.cut {
		r.Stub = p.target.bounds()
	}
	r.lineTo(p.first.from.onEdge(p.first))
	for k := p.first; ; k = k.to.next {
		if p.source == p.target && k != p.first {
			turn := p.label.y + p.label.height
			r.lineTo(image.Pt(p.first.to.x(), turn))
			r.lineTo(image.Pt(k.from.x(), turn))
		}
		turns := k.bus.left != k.bus.right
		if turns {
			r.lineTo(image.Pt(k.from.x(), k.bus.y))
			r.lineTo(image.Pt(k.to.x(), k.bus.y))
		}
		if r.Joins = turns && reached[k.to]; r.Joins {
			return r
		}
		if reached[k.to] = true; k.to.node.isBox {
			r.lineTo(k.to.onEdge(k))
			return r
		}
	}
}

// onEdge returns where a link meets the box of a pin.
func (p *pin) onEdge(k *link) image.Point {
	if upper, _ := k.ends(); p == upper {
		return image.Pt(p.x(), p.node.y+p.node.height)
	}
	return image.Pt(p.x(), p.node.y)
}

// lineTo keeps only the corners.
func (r *Route) lineTo(p image.Point) {
	n := len(r.Points)
	if n > 0 && r.Points[n-1] == p {
		return
	}
	if n >= 2 && r.Points[n-2].X == p.X && r.Points[n-1].X == p.X {
		r.Points = r.Points[:n-1]
	}
	r.Points = append(r.Points, p)
}
