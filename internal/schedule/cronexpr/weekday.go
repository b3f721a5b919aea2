package cronexpr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// lastSunday is Sunday as the last day of the week. The parser knows it only as the first, which is 0.
const lastSunday = 7

var dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// withSundayAsZero rewrites the field of weekdays for the parser.
func withSundayAsZero(field string) (_ string, err error) {
	items := strings.Split(field, ",")
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = rewriteDays(items[i])
	}
	return strings.Join(items, ","), err
}

// rewriteDays rewrites one day or range, with or without a step. What it cannot read it leaves for the parser to judge.
func rewriteDays(item string) (string, error) {
	days, stepText, hasStep := strings.Cut(item, "/")
	fromText, toText, isRange := strings.Cut(days, "-")
	if !isRange {
		toText = fromText
	}
	if !hasStep {
		stepText = "1"
	}
	from, to := dayNumber(fromText), dayNumber(toText)
	step, err := strconv.Atoi(stepText)
	switch {
	case min(from, to) < 0 || err != nil || step < 1:
		return item, nil
	case max(from, to) > lastSunday:
		return "", fmt.Errorf("the weekday %d is not from 0 to 7", max(from, to))
	case from == lastSunday && to == lastSunday:
		return "0", nil
	case from == lastSunday:
		from = 0
	case to == 0 && from > 0: // as in FRI-SUN
		to = lastSunday
	case to != lastSunday:
		return item, nil
	}
	var list []string
	for day := from; day <= to; day++ {
		if (day-from)%step == 0 {
			list = append(list, strconv.Itoa(day%7))
		}
	}
	return strings.Join(list, ","), nil
}

// dayNumber returns the number that a day is written or named as, or a negative one if it is neither.
func dayNumber(text string) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return slices.Index(dayNames, strings.ToLower(text))
}
