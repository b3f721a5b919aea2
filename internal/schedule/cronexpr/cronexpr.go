// Package cronexpr compiles cron expressions into rules. It is apart from package schedule so that only the programs which
// use cron link a parser. It must not know where an expression comes from.
package cronexpr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/robfig/cron/v3"

	"github.com/sagagen/saga/internal/schedule"
)

const (
	maxExpression = 200
	// star is the bit that the parser adds to a field written as * or ?.
	star = 1 << 63
)

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// Compile returns the rule for an expression in a time zone.
func Compile(expression, zone string) (rule schedule.Rule, err error) {
	switch {
	case len(expression) > maxExpression:
		return rule, fmt.Errorf("it has more than %d bytes", maxExpression)
	case zone == "" || zone == "Local":
		return rule, errors.New("it needs a time zone that is the same on every machine, such as UTC")
	case strings.Contains(expression, "TZ="):
		return rule, errors.New("give the time zone as the second argument")
	}
	fields := strings.Fields(expression)
	if last := len(fields) - 1; last >= 4 {
		if fields[last], err = withSundayAsZero(fields[last]); err != nil {
			return rule, err
		}
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return rule, err
	}
	s, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return rule, errors.New("use runtime.Every for an interval")
	}
	if min(s.Second, s.Minute, s.Hour, s.Dom, s.Month, s.Dow) == 0 { // the parser takes a lone comma
		return rule, errors.New("a field is empty")
	}
	return schedule.Rule{
		Cron: expression, Zone: zone, Seconds: s.Second &^ star, Minutes: s.Minute &^ star, Hours: s.Hour &^ star,
		Days: s.Dom &^ star, Months: s.Month &^ star, Weekdays: s.Dow &^ star, EitherDay: (s.Dom|s.Dow)&star == 0,
	}, nil
}
