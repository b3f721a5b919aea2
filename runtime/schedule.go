package runtime

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/schedule"
)

// Schedule starts a workflow again and again. Declare it with the generated Schedule function on every worker that
// should keep it: each firing starts exactly one instance, however many of them run.
//
// The instance's id is the schedule's name, a slash and the firing's time in UTC, as in "nightly/2027-01-31T01:30:00Z".
// Its metadata has the two as "saga.schedule" and "saga.scheduled_at".
type Schedule struct {
	Name string // up to 200 bytes
	When Timing
	// AllowOverlap starts an instance though the schedule's last one has not ended. Otherwise that firing is skipped.
	AllowOverlap bool
	// Missed says what becomes of firings that were due while no worker ran. The default is MissedLatest.
	Missed MissedPolicy
	// MaxMissed, from 1 to 100, is how many of the most recent ones MissedAll makes up for.
	MaxMissed int
}

// MissedPolicy says which missed firings start an instance after all.
type MissedPolicy string

// The policies.
const (
	MissedLatest MissedPolicy = "latest"
	MissedSkip   MissedPolicy = "skip"
	MissedAll    MissedPolicy = "all" // oldest first, and one after the other unless the schedule allows overlap
)

// Timing is when a schedule fires. It comes from Every, or from At in package cron. If it is wrong, declaring the
// schedule says why.
type Timing schedule.Timing

// Every fires at each multiple of d since the start of 1970, UTC. d is a whole number of seconds.
func Every(d time.Duration) Timing {
	var err error
	if d < time.Second || d%time.Second != 0 {
		err = fmt.Errorf("the interval is %s, and must be a whole number of seconds, at least 1", d)
	}
	return Timing(schedule.NewTiming(schedule.Rule{Every: d}, err))
}
