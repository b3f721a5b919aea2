package layered

import (
	"fmt"
	"image"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// stroke is a straight part of a route.
type stroke struct {
	image.Rectangle
	route int
}

func (s stroke) isUpright() bool      { return s.Dx() == 0 }
func (s stroke) ink() image.Rectangle { return s.Inset(-1) }

func strokes(d Drawing) (all []stroke) {
	for i, r := range d.Routes {
		for j := 1; j < len(r.Points); j++ {
			all = append(all, stroke{image.Rectangle{r.Points[j-1], r.Points[j]}.Canon(), i})
		}
	}
	return all
}

func touches(p image.Point, r image.Rectangle) bool { return p.In(r.Inset(-1)) }

// wantSound checks that nothing overlaps, and that each line can be followed from its source to its target and to no other.
// It returns the number of crossings.
func wantSound(t *testing.T, edges []Edge, d Drawing) (crossings int) {
	t.Helper()
	sheet, solids := image.Rectangle{Max: d.Size}, slices.Clone(d.Boxes)
	for _, r := range d.Routes {
		if !r.Label.Empty() {
			solids = append(solids, r.Label)
		}
	}
	for i, s := range solids {
		if !s.In(sheet) || slices.ContainsFunc(solids[:i], s.Overlaps) {
			t.Fatalf("%v is off the sheet, or on a box or a label", s)
		}
	}
	all := strokes(d)
	for i, s := range all {
		if s.Dx() != 0 && s.Dy() != 0 || !s.ink().In(sheet) {
			t.Fatalf("%v is slanted, or off the sheet", s)
		}
		if slices.ContainsFunc(solids, func(r image.Rectangle) bool { return r.Inset(1).Overlaps(s.ink()) }) {
			t.Fatalf("%v runs through a box or a label", s)
		}
		for _, other := range all[:i] {
			a, b := edges[s.route], edges[other.route]
			mayShare := a.Style == b.Style && (a.From == b.From || a.To == b.To)
			switch {
			case mayShare || !s.ink().Overlaps(other.ink()):
			case s.isUpright() == other.isUpright():
				t.Fatalf("the lines of %v and %v run together at %v", a, b, s)
			default:
				crossings++
			}
		}
	}
	for i, r := range d.Routes {
		e, last := edges[i], r.Points[len(r.Points)-1]
		arrives := touches(last, d.Boxes[e.To])
		if r.Joins {
			arrives = slices.ContainsFunc(all, func(s stroke) bool {
				return s.route < i && edges[s.route].To == e.To && edges[s.route].Style == e.Style && touches(last, s.Rectangle)
			})
		}
		if !touches(r.Points[0], d.Boxes[e.From]) || !arrives || r.Label.Size() != e.Label {
			t.Fatalf("%v takes the route %v", e, r)
		}
	}
	return crossings
}

func boxesOfOneSize(n int) []image.Point { return slices.Repeat([]image.Point{{100, 40}}, n) }

func TestAnyGraphIsDrawnSoundlyAndAlwaysAlike(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			sizes := make([]image.Point, 1+random.IntN(14))
			for i := range sizes {
				sizes[i] = image.Pt(40+60*random.IntN(3), 30+20*random.IntN(3))
			}
			edges := make([]Edge, random.IntN(2*len(sizes)+2))
			for i := range edges {
				label := image.Pt(50, 16).Mul(random.IntN(3))
				edges[i] = Edge{From: random.IntN(len(sizes)), To: random.IntN(len(sizes)), Style: random.IntN(2), Label: label}
			}
			d := Draw(sizes, edges)
			if wantSound(t, edges, d); !reflect.DeepEqual(d, Draw(sizes, edges)) {
				t.Error("a second drawing differs")
			}
		})
	}
}

func TestBranchesStandSideBySideAndDoNotCross(t *testing.T) {
	// The edges of the second step are given in an order that would cross.
	edges := []Edge{{From: 0, To: 1}, {From: 0, To: 2}, {From: 0, To: 3}, {From: 1, To: 4}, {From: 3, To: 4}, {From: 2, To: 5}, {From: 4, To: 6}, {From: 5, To: 6}, {From: 6, To: 0}}
	d := Draw(boxesOfOneSize(7), edges)
	if n := wantSound(t, edges, d); n != 0 {
		t.Errorf("%d lines cross", n)
	}
	if top := d.Boxes[1].Min.Y; d.Boxes[2].Min.Y != top || d.Boxes[3].Min.Y != top {
		t.Errorf("the branches are at %v", d.Boxes[1:4])
	}
	for i, r := range d.Routes {
		if r.Back != (edges[i].To == 0) {
			t.Errorf("%v has Back = %t", edges[i], r.Back)
		}
	}
}

func TestTheMainFlowIsStraight(t *testing.T) {
	var edges []Edge
	for i := range 4 {
		edges = append(edges, Edge{From: i, To: 5, Style: 1, Label: image.Pt(80, 16)}, Edge{From: i, To: i + 1})
	}
	d := Draw(boxesOfOneSize(6), edges)
	wantSound(t, edges, d)
	for i, r := range d.Routes {
		if edges[i].Style == 0 && len(r.Points) != 2 {
			t.Errorf("%v takes the route %v", edges[i], r.Points)
		}
	}
}

// ladder is a chain in which each box of the second half also leads back to one of the first.
func ladder(n int) (edges []Edge) {
	for i := 1; i < n; i++ {
		edges = append(edges, Edge{From: i - 1, To: i})
		if i > n/2 {
			edges = append(edges, Edge{From: i, To: n - i, Stub: image.Pt(60, 20)})
		}
	}
	return edges
}

func TestOnlyTheLongestOfTooManyLongEdgesEndInStubs(t *testing.T) {
	edges := ladder(400)
	d, stubs := Draw(boxesOfOneSize(400), edges), 0
	for i, r := range d.Routes {
		end := d.Boxes[edges[i].To]
		if !r.Stub.Empty() {
			end = r.Stub
			stubs++
		}
		if !touches(r.Points[len(r.Points)-1], end) || !r.Stub.Empty() && edges[i].From < 350 {
			t.Errorf("%v takes the route %v", edges[i], r)
		}
	}
	if stubs == 0 {
		t.Error("no edge ends in a stub")
	}
}

func BenchmarkDraw(b *testing.B) {
	for _, n := range []int{50, 1000, 20_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			sizes, edges := boxesOfOneSize(n), ladder(n)
			for b.Loop() {
				Draw(sizes, edges)
			}
		})
	}
}
