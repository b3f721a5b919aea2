package annotations

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	bareNumber    = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)
	durationShape = regexp.MustCompile(`^([0-9]+(\.[0-9]+)?d)?(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))*$`)

	errDurationTooLong = errors.New("the duration is too long; the most is about 292 years")
)

// parseDuration reads Go's durations, optionally led by a number of days of 24 hours.
func parseDuration(s string) (time.Duration, error) {
	switch {
	case bareNumber.MatchString(s):
		return 0, fmt.Errorf("the duration has no unit; write %ss for seconds, or use ms, m, h or d", s)
	case strings.HasPrefix(s, "-"):
		return 0, errors.New("a duration cannot be negative")
	case !durationShape.MatchString(s):
		return 0, errors.New("want a duration such as 500ms, 90s, 1h30m or 7d")
	}

	// The shape is right, so time.ParseDuration can fail only by overflow.
	var days time.Duration
	if count, rest, ok := strings.Cut(s, "d"); ok {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || hours > math.MaxInt64/24 {
			return 0, errDurationTooLong
		}
		days, s = hours*24, "0s"+rest
	}
	d, err := time.ParseDuration(s)
	if err != nil || d > math.MaxInt64-days {
		return 0, errDurationTooLong
	}
	return days + d, nil
}

func parsePositiveDuration(s string) (time.Duration, error) {
	d, err := parseDuration(s)
	if s == "0" || err == nil && d == 0 {
		return 0, errors.New("want more than zero; leave the option out for the default")
	}
	return d, err
}
