package timeline

import (
	"slices"
	"strconv"
	"time"
)

// A lane shows its first and its last attempts, since there can be many thousands.
const firstAttempts, lastAttempts = 4, 12

// Percent is a place on the axis, or a width.
type Percent float64

func (p Percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

// Visible returns the width, or the least that can be seen.
func (p Percent) Visible() Percent { return max(p, 0.4) }

// Box is a part of the axis.
type Box struct{ X, Width Percent }

// End returns where the box ends.
func (b Box) End() Percent { return b.X + b.Width }

// Middle returns the middle of the box.
func (b Box) Middle() Percent { return b.X + b.Width/2 }

// Chart is some rows of a timeline, on an axis that fits them.
type Chart struct {
	Rows      []Drawing
	Labels    []Label
	Folds     []Box // stretches that are drawn shorter than they were
	Rollbacks []Box
}

// Label names a place on the axis, or the length of a stretch if its box has a width.
type Label struct {
	Box
	Text   string
	Folded bool
}

// Drawing is a row with its places on the axis.
type Drawing struct {
	*Row
	Forward  Track
	Backward *Track // nil until its rollback has begun
}

// Track is a lane with its places on the axis.
type Track struct {
	*Lane
	Box
	Bars []Bar
}

// Bar is an attempt with its place on the axis.
type Bar struct {
	Attempt
	Box
	Omitted int // attempts between the bar before and this one
}

// Draw lays out rows of the timeline.
func (t *Timeline) Draw(rows []*Row) Chart {
	s := newScale(rows)
	c := Chart{Labels: s.labels(t.Start)}
	for _, r := range rows {
		d := Drawing{Row: r, Forward: s.track(&r.Do)}
		if len(r.lanes()) > 1 {
			d.Backward = new(s.track(r.Undo))
		}
		c.Rows = append(c.Rows, d)
	}
	for _, st := range s.stretches {
		if st.folded {
			c.Folds = append(c.Folds, Box{Percent(st.x), Percent(st.width)})
		}
	}
	for _, p := range t.Rollbacks {
		if box := s.box(p.Start, p.End); box.Width > 0 {
			c.Rollbacks = append(c.Rollbacks, box)
		}
	}
	return c
}

func drawn(l *Lane) []Attempt {
	if len(l.Attempts) <= firstAttempts+lastAttempts {
		return l.Attempts
	}
	return slices.Concat(l.Attempts[:firstAttempts], l.Attempts[len(l.Attempts)-lastAttempts:])
}

func (s scale) box(start, end time.Time) Box {
	x := s.at(start)
	return Box{Percent(x), Percent(max(s.at(end)-x, 0))}
}

func (s scale) track(l *Lane) Track {
	t, previous := Track{Lane: l, Box: s.box(l.Start, l.End)}, 0
	for _, a := range drawn(l) {
		t.Bars = append(t.Bars, Bar{a, s.box(a.Start, a.End), max(a.First-previous-1, 0)})
		previous = a.N
	}
	return t
}

// labels gives a linear axis that begins with the run its ticks, and any other the lengths of its stretches.
func (s scale) labels(origin time.Time) (labels []Label) {
	const room = 6.9 // percent
	if len(s.stretches) == 1 && !s.stretches[0].folded && s.stretches[0].Start.Sub(origin) < s.stretches[0].length() {
		return s.ticks(origin)
	}
	for _, st := range s.stretches {
		label := Label{Box: Box{Percent(st.x), Percent(st.width)}, Folded: st.folded}
		if st.width >= room {
			label.Text = Span(st.length())
		}
		if st.width >= 1 {
			labels = append(labels, label)
		}
	}
	return labels
}

func (s scale) ticks(origin time.Time) (labels []Label) {
	const most = 6
	whole := s.stretches[0]
	step := roundStep(whole.length() / most)
	for d := (whole.Start.Sub(origin) + step - 1) / step * step; s.at(origin.Add(d)) < 90; d += step {
		labels = append(labels, Label{Box: Box{X: Percent(s.at(origin.Add(d)))}, Text: Span(d)})
	}
	return labels
}

// roundStep returns the first round duration that is at least d.
func roundStep(d time.Duration) time.Duration {
	for _, unit := range []struct {
		size      time.Duration
		multiples []time.Duration
	}{
		{time.Millisecond / 10, []time.Duration{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000}},
		{time.Second, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Minute, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Hour, []time.Duration{1, 2, 3, 6, 12}},
	} {
		for _, n := range unit.multiples {
			if n*unit.size >= d {
				return n * unit.size
			}
		}
	}
	return d.Truncate(24*time.Hour) + 24*time.Hour
}
