package admission

import "time"

// slowPace is that of 50 starts a second. Waiting at a gate costs each start a few more commits on one row, which could
// keep a faster rate from being reached.
const slowPace = 20 * time.Millisecond

// Limits are a workflow's. Zero is no limit.
type Limits struct {
	Workflow string
	// Concurrency is the most instances under one key that have started and not ended.
	Concurrency int
	// Pace is the least time between two starts.
	Pace time.Duration
}

// PaceOf returns the time between starts, in whole microseconds, that keeps them to n in each period. It is zero for no n.
func PaceOf(n int, period time.Duration) time.Duration {
	if n <= 0 {
		return 0
	}
	return ((period-1)/time.Duration(n)/time.Microsecond + 1) * time.Microsecond
}

// Exist reports whether there is any limit.
func (l Limits) Exist() bool { return l.Concurrency > 0 || l.Pace > 0 }

// slots returns how many instances get past one of the workflow's gates at once, or zero if they need not wait there.
//
// Under a slow rate they wait there even with no concurrency limit, and have a slot only until they begin. Reservations are
// then made about a second ahead, and not for hours by instances that may be cancelled, or be less urgent than later ones.
func (l Limits) slots() int {
	if l.Concurrency == 0 && l.Pace >= slowPace {
		return 1 + int(time.Second/l.Pace)
	}
	return l.Concurrency
}
