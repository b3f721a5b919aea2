package diagram

import (
	"cmp"
	"slices"
)

// Sizes, in pixels. The font has a fixed width, so text can be measured without it.
const (
	charWidth = 7.3
	rowHeight = 18
	padding   = 10
	gap       = 32
	laneWidth = 14
	margin    = 16
)

// sheet has the main flow in one column, and the compensations in another, each level with the state that it undoes. An
// arrow's label is a row of the box that it leaves, and an arrow that does not lead to the next box runs in a lane beside
// the column. So no line ever crosses a box or a text.
type sheet struct {
	width, height int
	places        []*place
	routes        []*route
}

type place struct {
	*box
	x, y, width, height int
	column              int
	below               *place // the next in its column
}

// rows returns the text of a box, and the row of each of its arrows: the title's, for one with no label.
func (b *box) rows() (rows []string, rowOf []int) {
	rows = append([]string{b.title}, b.lines...)
	for _, a := range b.arrows {
		row := 0
		if a.label != "" {
			row, rows = len(rows), append(rows, "→ "+a.label)
		}
		rowOf = append(rowOf, row)
	}
	return rows, rowOf
}

func (p *place) middleOf(row int) int { return p.y + padding + row*rowHeight + rowHeight/2 }

type point struct{ x, y int }

type route struct {
	kind     arrowKind
	from, to *place
	row      int
	side     side
	lane     int
	points   []point
}

type side int

const (
	straight side = iota
	left          // of the main flow
	between
	right // of the compensations
)

// ends returns where a route leaves one box and meets the other. It arrives above any that leaves.
func (r *route) ends() (from, to int) {
	if r.side == between {
		return r.from.middleOf(r.row), r.to.middleOf(0)
	}
	return r.from.middleOf(r.row) + 4, r.to.y + padding
}

// textWidth counts the scripts from Hangul on, and so CJK and emoji, as two characters.
func textWidth(text string) int {
	n := 0
	for _, r := range text {
		if n++; r >= 0x1100 && (r < 0x1200 || r >= 0x2E80) {
			n++
		}
	}
	return int(float64(n)*charWidth) + 1
}

func layOut(all []*box) *sheet {
	s, at := &sheet{}, map[*box]*place{}
	var (
		widths [2]int
		last   [2]*place
		level  = map[*box]int{}
	)
	for _, b := range all {
		rows, rowOf := b.rows()
		p := &place{box: b, y: max(margin, level[b]), height: len(rows)*rowHeight + 2*padding}
		if b.compensates() {
			p.column = 1
		}
		if above := last[p.column]; above != nil {
			above.below, p.y = p, max(p.y, above.y+above.height+gap)
		}
		for _, row := range rows {
			widths[p.column] = max(widths[p.column], textWidth(row)+2*padding)
		}
		for i, a := range b.arrows {
			if _, set := level[a.to]; a.kind == compensation && !set {
				level[a.to] = p.y + rowOf[i]*rowHeight
			}
		}
		at[b], last[p.column], s.places, s.height = p, p, append(s.places, p), max(s.height, p.y+p.height+margin)
	}
	for _, p := range s.places {
		_, rowOf := p.rows()
		for i, a := range p.arrows {
			r := &route{kind: a.kind, from: p, to: at[a.to], row: rowOf[i]}
			switch {
			case a.kind == compensation:
				r.side = between
			case r.to == p.below && a.label == "":
			case p.column == 0:
				r.side = left
			default:
				r.side = right
			}
			s.routes = append(s.routes, r)
		}
	}
	xs := [2]int{margin + s.assignLanes(left)}
	xs[1] = xs[0] + widths[0] + s.assignLanes(between)
	s.width = xs[1] + widths[1] + s.assignLanes(right) + margin
	for _, p := range s.places {
		p.x, p.width = xs[p.column], widths[p.column]
	}
	for _, r := range s.routes {
		r.trace()
	}
	return s
}

// assignLanes puts the shorter routes nearer to the boxes, and returns the width that a side needs. Routes to one box
// may share a lane.
func (s *sheet) assignLanes(where side) (width int) {
	extent := func(r *route) (top, bottom int) {
		from, to := r.ends()
		return min(from, to), max(from, to)
	}
	length := func(r *route) int {
		top, bottom := extent(r)
		return bottom - top
	}
	routes := slices.DeleteFunc(slices.Clone(s.routes), func(r *route) bool { return r.side != where })
	slices.SortStableFunc(routes, func(a, b *route) int { return cmp.Compare(length(a), length(b)) })
	for i, r := range routes {
		top, bottom := extent(r)
		taken := map[int]bool{}
		for _, other := range routes[:i] {
			if t, b := extent(other); t <= bottom && top <= b && (other.to != r.to || other.kind != r.kind) {
				taken[other.lane] = true
			}
		}
		for taken[r.lane] {
			r.lane++
		}
		width = max(width, (r.lane+3)*laneWidth)
	}
	return width
}

func (r *route) trace() {
	from, to := r.ends()
	offset, edge := (r.lane+2)*laneWidth, r.from.x+r.from.width
	switch r.side {
	case straight:
		x := r.from.x + r.from.width/2
		r.points = []point{{x, r.from.y + r.from.height}, {x, r.to.y}}
	case left:
		r.points = []point{{r.from.x, from}, {r.from.x - offset, from}, {r.from.x - offset, to}, {r.to.x, to}}
	case between:
		r.points = []point{{edge, from}, {r.to.x - offset, from}, {r.to.x - offset, to}, {r.to.x, to}}
	case right:
		r.points = []point{{edge, from}, {edge + offset, from}, {edge + offset, to}, {edge, to}}
	}
}
