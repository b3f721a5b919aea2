package annotations

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

var ratePeriods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

func parseLimit(s string) (int, error) {
	// 31 bits, so that the generated constant compiles on every platform.
	n, err := strconv.ParseUint(s, 10, 31)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("the most is %d; leave the option out for no limit", math.MaxInt32)
	case err != nil || n == 0:
		return 0, errors.New("want a whole number from 1; leave the option out for no limit")
	}
	return int(n), nil
}

func parseRate(s string) (Rate, error) {
	count, unit, _ := strings.Cut(s, "/")
	period, known := ratePeriods[unit]
	switch {
	case !known:
		return Rate{}, errors.New("want a number of starts in a second, a minute or an hour, such as 10/s, 30/m or 500/h")
	case strings.Contains(count, "."):
		return Rate{}, errors.New("want a whole number; for a fraction use a longer period, as in 30/m for one start in two seconds")
	}
	n, err := parseLimit(count)
	return Rate{n, period}, err
}
