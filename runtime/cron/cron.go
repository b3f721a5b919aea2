// Package cron turns cron expressions into timings for schedules. It is a package of its own so that only the programs
// which use it link a parser.
package cron

import (
	"fmt"
	"strings"

	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/schedule/cronexpr"
	"github.com/sagagen/saga/runtime"
)

// At fires when the clocks of a time zone, such as "UTC" or "Europe/Berlin", match the expression. That has five
// fields (minute, hour, day, month, weekday), six with the second first, or is a name such as @daily. Sunday is 0 or 7.
//
// When clocks change, an expression that names its hours fires once for each time of day: at the change for one that is
// skipped, and the first time for one that is repeated. An expression for every hour goes by real time.
func At(expression, zone string) runtime.Timing {
	rule, err := cronexpr.Compile(strings.TrimSpace(expression), zone)
	if err != nil {
		err = fmt.Errorf("the cron expression %.200q: %w", expression, err)
	}
	return runtime.Timing(schedule.NewTiming(rule, err))
}
