package timeline

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/lists"
)

const (
	// A stretch in which nothing begins or ends is long if it is foldFactor times a typical attempt, and at least minFold.
	foldFactor = 10
	minFold    = 100 * time.Millisecond
	// Each fold gets foldWidth percent of the axis, and all together at most foldsWidth.
	foldWidth, foldsWidth = 7.0, 42.0
)

// scale maps times to percentages of the axis. It is linear, except that long stretches are folded to a fixed width.
type scale struct {
	stretches []stretch
}

type stretch struct {
	Period
	x, width float64
	folded   bool
}

func (p Period) length() time.Duration { return p.End.Sub(p.Start) }

func newScale(rows []*Row) scale {
	var (
		moments []time.Time
		work    []time.Duration
	)
	for _, r := range rows {
		for _, l := range r.lanes() {
			moments = append(moments, l.Start, l.End)
			for _, a := range drawn(l) {
				if moments = append(moments, a.Start, a.End); r.Kind == Step || l == r.Undo {
					work = append(work, a.Took())
				}
			}
		}
	}
	slices.SortFunc(moments, time.Time.Compare)
	if moments = slices.CompactFunc(moments, time.Time.Equal); len(moments) < 2 {
		return scale{}
	}
	long := minFold
	if slices.Sort(work); len(work) > 0 {
		long = max(long, foldFactor*min(work[(len(work)-1)/2], math.MaxInt64/foldFactor/4))
	}
	s, plain := fold(moments, long)
	// Folds cost a reader some thought, so there are none where short steps would be legible without.
	if whole := moments[len(moments)-1].Sub(moments[0]); whole < 3*long || whole < 2*plain {
		s, plain = fold(moments, math.MaxInt64)
	}
	s.spread(plain)
	return s
}

// fold returns the stretches, and the length of those that are not folded.
func fold(moments []time.Time, long time.Duration) (s scale, plain time.Duration) {
	for i := 1; i < len(moments); i++ {
		next := stretch{Period: Period{moments[i-1], moments[i]}}
		if next.folded = next.length() > long; !next.folded {
			plain += next.length()
		}
		if n := len(s.stretches); n > 0 && !next.folded && !s.stretches[n-1].folded {
			s.stretches[n-1].End = next.End
		} else {
			s.stretches = append(s.stretches, next)
		}
	}
	return s, plain
}

func (s scale) spread(plain time.Duration) {
	folds := float64(lists.Count(s.stretches, func(st stretch) bool { return st.folded }))
	folded := min(folds*foldWidth, foldsWidth)
	if plain == 0 {
		folded = 100
	}
	x := 0.0
	for i := range s.stretches {
		st := &s.stretches[i]
		if st.x = x; st.folded {
			st.width = folded / folds
		} else {
			st.width = (100 - folded) * float64(st.length()) / float64(plain)
		}
		x += st.width
	}
}

func (s scale) at(t time.Time) float64 {
	if len(s.stretches) == 0 {
		return 0
	}
	i, _ := slices.BinarySearchFunc(s.stretches, t, func(st stretch, t time.Time) int { return st.End.Compare(t) })
	st := s.stretches[min(i, len(s.stretches)-1)]
	return st.x + st.width*min(max(float64(t.Sub(st.Start))/float64(st.length()), 0), 1)
}

// Span returns a duration in few characters: to about three digits, or two units.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	short := func(unit time.Duration, name string) string {
		n := float64(d) / float64(unit)
		if n >= 99.95 {
			return fmt.Sprintf("%.0f %s", n, name)
		}
		return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + " " + name
	}
	two := func(large, small time.Duration, largeName, smallName string) string {
		d = d.Round(small)
		if d%large < small {
			return fmt.Sprintf("%d %s", d/large, largeName)
		}
		return fmt.Sprintf("%d %s %d %s", d/large, largeName, d%large/small, smallName)
	}
	switch {
	case d < time.Second-time.Millisecond/2:
		d = max(d, 0)
		return short(time.Millisecond, "ms")
	case d < time.Minute-50*time.Millisecond:
		return short(time.Second, "s")
	case d < time.Hour-time.Second/2:
		return two(time.Minute, time.Second, "min", "s")
	case d < day-time.Minute/2:
		return two(time.Hour, time.Minute, "h", "min")
	}
	return two(day, time.Hour, "d", "h")
}
