package sqlstore

import (
	"math"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// The column due_us holds both a lane and a time, so that one index serves the queue and Unfinished. In the lane Begun it is
// just microseconds since 1970. Below those values each other lane has a narrower band, in the order of their numbers. A
// program of format 1 knows no lanes: what it writes is in Begun, and it takes all else for due.
const (
	// reach is how many microseconds the lane Begun covers on either side of 1970, which is about 18,000 years.
	reach = 1 << 59
	// bandWidth gives the other lanes about 1,100 years on either side.
	bandWidth  = 1 << 56
	lowestBand = -reach - int64(storage.Lanes)*bandWidth

	// Two values are marks and not times. They sort after all others.
	never   = math.MaxInt64 - 1 // it has an owner, or only a message can wake it
	retired = math.MaxInt64     // it has ended
)

// dueIn returns the value of due_us for a time in a lane.
func dueIn(lane storage.Lane, micros int64) int64 {
	if lane == storage.Begun {
		return min(max(micros, -reach), reach)
	}
	return lowestBand + int64(lane)*bandWidth + min(max(micros+bandWidth/2, 0), bandWidth-1)
}

// splitDue is the inverse of dueIn. For the two marks it returns storage.Lanes.
func splitDue(due int64) (lane storage.Lane, micros int64) {
	switch {
	case due >= never:
		return storage.Lanes, due
	case due >= -reach:
		return storage.Begun, due
	}
	return storage.Lane((due - lowestBand) / bandWidth), (due-lowestBand)%bandWidth - bandWidth/2
}

// microsOf returns the first microsecond that is not before t, so that an instance never wakes ahead of its timer.
func microsOf(t time.Time) int64 {
	const seconds = reach / 1_000_000
	return min(max(t.Unix(), -seconds), seconds)*1e6 + int64(t.Nanosecond()+999)/1000
}
