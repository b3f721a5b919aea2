package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads a time, in UTC unless it says otherwise. It also reads one of Go's durations that is not negative, or
// a number of days such as 7d, and gives that to relative, which says when it is.
func ParseTime(text string, relative func(time.Duration) time.Time) (time.Time, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return relative(time.Duration(days) * 24 * time.Hour), nil
		}
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return relative(d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is neither a time such as 2026-01-31T03:00:00Z nor a duration such as 90m or 7d", text)
}
