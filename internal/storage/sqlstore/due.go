package sqlstore

import (
	"math"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// The column due_us holds both a lane and a time, so that one index serves the queue and Unfinished. Each lane has a band of
// its values, which are microseconds since 1970 plus the band's offset. That of the lane Begun is zero, and the others are
// negative. A program of format 1 knows no lanes: what it writes is in Begun, and it takes all else for due.
const (
	// reach is how many microseconds a band covers on either side of 1970, which is about 18,000 years.
	reach = 1 << 59

	// Two values are marks and not times. They sort after all bands.
	never   = math.MaxInt64 - 1 // it has an owner, or only a message can wake it
	retired = math.MaxInt64     // it has ended
)

// bands has the lanes from the highest band to the lowest.
var bands = [storage.Lanes]storage.Lane{storage.Begun, storage.Unstarted, storage.Throttled, storage.Rollbacks}

func offsetOf(lane storage.Lane) int64 { return -2 * reach * int64(slices.Index(bands[:], lane)) }

// dueIn returns the value of due_us for a time in a lane.
func dueIn(lane storage.Lane, micros int64) int64 {
	return offsetOf(lane) + min(max(micros, -reach), reach-1)
}

// splitDue is the inverse of dueIn. For the two marks it returns storage.Lanes.
func splitDue(due int64) (lane storage.Lane, micros int64) {
	if due >= never {
		return storage.Lanes, due
	}
	for _, lane = range bands {
		if due >= dueIn(lane, -reach) {
			break
		}
	}
	return lane, due - offsetOf(lane)
}

// microsOf returns the first microsecond that is not before t, so that an instance never wakes ahead of its timer.
func microsOf(t time.Time) int64 {
	const seconds = reach / 1_000_000
	return min(max(t.Unix(), -seconds), seconds)*1e6 + int64(t.Nanosecond()+999)/1000
}
