// Package cron turns cron expressions into timings for schedules. It is a package of its own so that only the programs
// which use it link a parser.
package cron

import (
	"errors"
	"fmt"
	"strings"

	"github.com/robfig/cron/v3"

	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/runtime"
)

const (
	maxExpression = 200
	// star is the bit that the parser adds to a field written as * or ?.
	star = 1 << 63
)

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// At fires when the clocks of a time zone, such as "UTC" or "Europe/Berlin", match the expression. That has five
// fields (minute, hour, day, month, weekday), six with the second first, or is a name such as @daily.
//
// When clocks change, an expression that names its hours fires once for each time of day: at the change for one that is
// skipped, and the first time for one that is repeated. An expression for every hour goes by real time.
func At(expression, zone string) runtime.Timing {
	rule, err := compile(strings.TrimSpace(expression), zone)
	if err != nil {
		err = fmt.Errorf("the cron expression %.200q: %w", expression, err)
	}
	return runtime.Timing(schedule.NewTiming(rule, err))
}

func compile(expression, zone string) (rule schedule.Rule, err error) {
	switch {
	case len(expression) > maxExpression:
		return rule, fmt.Errorf("it has more than %d bytes", maxExpression)
	case zone == "" || zone == "Local":
		return rule, errors.New("it needs a time zone that is the same on every machine, such as UTC")
	case strings.Contains(expression, "TZ="):
		return rule, errors.New("give the time zone as the second argument")
	}
	parsed, err := parser.Parse(expression)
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
