// Package schedule says when a schedule fires, and which firings start an instance. It has no clock and no store, and
// does not parse cron expressions, which needs a library that most programs should not have to link.
package schedule

import (
	"errors"
	"fmt"
	"math/bits"
	"time"
)

// Rule is an interval or a compiled cron expression. It is stored as JSON.
type Rule struct {
	Every time.Duration `json:"every,omitempty"`

	Cron string `json:"cron,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Each has a bit for every value that matches. Sunday is 0.
	Seconds  uint64 `json:"s,omitempty"`
	Minutes  uint64 `json:"m,omitempty"`
	Hours    uint64 `json:"h,omitempty"`
	Days     uint64 `json:"d,omitempty"`
	Months   uint64 `json:"mo,omitempty"`
	Weekdays uint64 `json:"w,omitempty"`
	// EitherDay says that a day need match only one of Days and Weekdays.
	EitherDay bool `json:"either,omitempty"`
}

// Timing is a Rule, or why there is none. Its fields stay hidden in the type that is defined as it.
type Timing struct {
	rule Rule
	err  error
}

// NewTiming wraps the result of making a rule.
func NewTiming(r Rule, err error) Timing { return Timing{r, err} }

// Open returns the rule if it is one that fires.
func Open(t Timing) (Rule, error) {
	r := t.rule
	switch {
	case t.err != nil:
		return r, t.err
	case r == Rule{}:
		return r, errors.New("it has no timing; set When to runtime.Every or cron.At")
	}
	c, err := r.Calendar()
	if err == nil && c.After(time.Unix(0, 0)).IsZero() {
		err = fmt.Errorf("the cron expression %q names a day that never comes", r.Cron)
	}
	return r, err
}

func (r Rule) String() string {
	if r.Every > 0 {
		return "every " + r.Every.String()
	}
	return r.Cron + " in " + r.Zone
}

// Calendar is a rule with its zone loaded.
type Calendar struct {
	Rule
	zone *time.Location
}

// Calendar fails if this machine does not know the zone.
func (r Rule) Calendar() (Calendar, error) {
	zone, err := time.LoadLocation(r.Zone)
	if err != nil {
		err = fmt.Errorf("%w; name one such as UTC or Europe/Berlin, and import time/tzdata if the machine has no zone files", err)
	}
	return Calendar{r, zone}, err
}

// After returns the first firing that is later than t, or the zero time.
//
// An interval counts from 1970. When clocks change, an expression that names its hours fires once for each time of day:
// at the change for one that is skipped, and the first time for one that is repeated. One for every hour goes by real time.
func (c Calendar) After(t time.Time) time.Time {
	if c.Every > 0 {
		step := int64(c.Every / time.Second)
		return time.Unix((t.Unix()/step+1)*step, 0).UTC()
	}
	once := bits.OnesCount64(c.Hours) < 24
	from := t.Unix() + 1
	for at := t.In(c.zone); ; {
		start, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) { // as Go reports on the last day of a leap year past a zone's listed changes
			end = end.Add(24 * time.Hour)
		}
		if once && !start.IsZero() {
			from = max(from, start.Unix()+offset(start.Add(-time.Second))-offset(at))
		}
		wall, ok := c.firstFrom(from + offset(at))
		switch next := wall - offset(at); {
		case !ok:
			return time.Time{}
		case end.IsZero() || next < end.Unix():
			return time.Unix(next, 0).UTC()
		case once && wall < end.Unix()+offset(end):
			return end.UTC()
		}
		from, at = max(from, end.Unix()), end
	}
}

func offset(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds)
}

// firstFrom returns the first matching reading of a wall clock, as seconds, that is not before the given one.
func (c Calendar) firstFrom(wall int64) (int64, bool) {
	has := func(set uint64, n int) bool { return set>>n&1 != 0 }
	t := time.Unix(wall, 0).UTC()
	for last := t.AddDate(9, 0, 0); t.Before(last); { // leap days can be eight years apart
		day, weekday := has(c.Days, t.Day()), has(c.Weekdays, int(t.Weekday()))
		unit := time.Second
		switch {
		case !has(c.Months, int(t.Month())), !day && !weekday, day != weekday && !c.EitherDay:
			unit = 24 * time.Hour
		case !has(c.Hours, t.Hour()):
			unit = time.Hour
		case !has(c.Minutes, t.Minute()):
			unit = time.Minute
		case has(c.Seconds, t.Second()):
			return t.Unix(), true
		}
		t = t.Truncate(unit).Add(unit)
	}
	return 0, false
}

// Last returns the last n firings from first up to now. It looks back from now, since first may be long ago.
func (c Calendar) Last(n int, first, now time.Time) (firings []time.Time) {
	for back := int64(60); n > 0; back *= 2 {
		t, whole := c.After(time.Unix(now.Unix()-back, 0)), now.Unix()-back < first.Unix()
		if firings = nil; whole {
			t = first
		}
		for ; !t.IsZero() && !t.After(now); t = c.After(t) {
			firings = append(firings, t)
		}
		if whole || len(firings) >= n {
			break
		}
	}
	return firings[max(0, len(firings)-n):]
}
