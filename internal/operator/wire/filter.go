package wire

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads a time, in UTC unless it says otherwise. It also reads a duration that is not negative, such as 90m, 7d or
// "5 min", and gives that to relative, which says when it is. With "ago" after it, a duration is always in the past. So every way in
// which the command line or a page writes a time can be pasted.
func ParseTime(text string, relative func(time.Duration) time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	length, isPast := strings.CutSuffix(text, " ago")
	if d, ok := parseDuration(length); ok && isPast {
		return relative(0).Add(-d), nil
	} else if ok {
		return relative(d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.TrimSuffix(text, " UTC")); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is neither a time such as 2026-01-31T03:00:00Z nor a duration such as 90m or 7d", text)
}

// unitSpellings turns the units that pages write into Go's.
var unitSpellings = strings.NewReplacer(" min ", "m", " min", "m", " d ", "d", " d", "d", " h ", "h", " h", "h", " s", "s")

// parseDuration reads one of Go's durations, which may begin with a number of days.
func parseDuration(text string) (time.Duration, bool) {
	text = unitSpellings.Replace(text)
	var days uint64
	if number, rest, hasDays := strings.Cut(text, "d"); hasDays {
		var err error
		if days, err = strconv.ParseUint(number, 10, 16); err != nil {
			return 0, false
		}
		text = cmp.Or(rest, "0")
	}
	d, err := time.ParseDuration(text)
	total := d + time.Duration(days)*24*time.Hour // negative if it overflows
	return total, err == nil && d >= 0 && total >= 0
}
