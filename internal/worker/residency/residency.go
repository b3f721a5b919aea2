// Package residency decides whether an instance stays in its worker's memory or is parked in the store, and when to think
// about that again. It is a pure function of the facts that it is given: it has no clock, and changes nothing.
package residency

import (
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// leastLinger is how long an instance with nothing to do stays in memory, in the hope of sparing a replay. It stays a
	// second longer for every lingerBytes of its history, so that replays take the same small share of the time at any size.
	leastLinger = 2 * time.Second
	lingerBytes = 256 << 10
	// On a full worker, an instance that may hear something at any moment stays only for about ten times as long as its replay
	// would take: a step for every crowdedLingerBytes. A parent would otherwise be replayed for each child's result.
	crowdedLingerStep  = 20 * time.Millisecond
	crowdedLingerBytes = 64 << 10
	// timeSlice is how long an instance keeps its place on a full worker before it goes to the back of the queue.
	timeSlice = 10 * time.Second
	// patience is how long an instance waits in memory for its attempts' turns, before it asks whether that is worth it.
	patience = time.Second
	// A throttled instance is claimed when a worker has an appetite for it, and at the latest after these times. They also
	// set the order in which such instances are claimed.
	throttleRollback, throttleMidway, throttleFirst = 10 * time.Minute, time.Hour, 24 * time.Hour
	// ReferralPatience is how long a run that is referred to another worker waits for that one, before any may claim it.
	ReferralPatience = 10 * time.Second

	// UnreadablePause slows down the tries at an instance whose messages cannot be read. They keep it due, so it would be
	// claimed again as soon as it was parked.
	UnreadablePause = 10 * time.Second
)

// Facts are all that a decision depends on.
type Facts struct {
	Run  engine.Status
	Size int // of the run's history
	// Arrived is when the instance came into memory, and LastActive when it last had something to write.
	Now, Arrived, LastActive time.Time
	// HasNewEvents says that the next write adds to the history.
	HasNewEvents bool

	Draining bool // the worker is stopping
	Crowded  bool // the worker has no room for more instances
	Backlog  bool // and others are due
	Outgrown bool // the worker is past its memory, and this instance is large
	RunsOnce bool // the workflow's code may run only once, so it cannot be replayed

	// BlockedSince is since when all its attempts have been waiting for their turns, and is zero if that is not so.
	// NearItsTurn says that one of them will soon have it, and NextInLine that one is among the first to have it. Those two
	// need only be set if IsBlockedForLong.
	BlockedSince            time.Time
	NearItsTurn, NextInLine bool

	GateIsDue       bool // the instance must ask for admission, or give its ticket back
	WasRefused      bool // it has asked for admission, and will be sent a message when it may ask again
	InboxUnreadable bool
}

// Decision says who has the instance after the next write.
type Decision struct {
	Hold storage.Hold
	// Wake is when an instance that is parked until a time becomes due.
	Wake time.Time
	// Replay has an instance that stays in memory discard its coroutines after the write, and rebuild them from the history.
	Replay bool
}

// Policy is Decide, or a test's variation on it.
type Policy func(Facts) Decision

// Decide is the policy of every worker outside tests.
func Decide(f Facts) Decision {
	if MustStay(f) || isWorthKeeping(f) {
		return Decision{Hold: storage.Keep}
	}
	return Leave(f)
}

// MustStay reports whether the worker has business with the instance that it cannot leave to another.
func MustStay(f Facts) bool {
	// Attempts that were given up are worth waiting for, but not worth delaying a shutdown.
	awaitsResults := f.Run.Busy && f.BlockedSince.IsZero() && (f.Run.BusyUntil.IsZero() || !f.Draining)
	isSlowedDown := f.InboxUnreadable && !f.Draining && !f.isForOthers() && f.idleFor() < UnreadablePause
	isSuspect := (f.Run.OnTrial || f.Run.NeedsIsolation) && !f.Draining
	return f.Run.Owes || f.GateIsDue || awaitsResults || isSlowedDown || isSuspect
}

func isWorthKeeping(f Facts) bool {
	switch {
	case f.Draining || f.Run.Ending != nil || f.hasYetToAsk() || f.isForOthers():
		return false
	case f.Outgrown && f.HasNewEvents && !f.RunsOnce:
		return false
	case f.Run.Ready:
		return !f.Crowded || f.Now.Sub(f.Arrived) <= timeSlice
	case f.Run.Phase == engine.Stuck:
		return false // another worker may have the code that it needs
	case f.RunsOnce:
		return true
	case f.isThrottled():
		return f.mayWaitForItsTurn()
	case f.Crowded:
		return f.mayStayInCrowd()
	}
	isDueSoon := !f.Run.Wake.IsZero() && f.Run.Wake.Sub(f.Now) <= f.linger()
	mayHearSoon := f.Run.Listening && f.idleFor() < f.linger()
	return isDueSoon || mayHearSoon
}

// Leave returns how an instance leaves the worker.
func Leave(f Facts) Decision {
	switch {
	case f.Run.IsMoving:
		return Decision{Hold: storage.Enqueue}
	case f.Run.IsUnable:
		return Decision{Hold: storage.Refer, Wake: f.Now.Add(ReferralPatience)}
	case f.Run.Ending != nil:
		return Decision{Hold: storage.Retire}
	case f.Run.Ready || f.hasYetToAsk():
		return Decision{Hold: storage.Enqueue}
	case f.isThrottled():
		return Decision{Hold: storage.Throttle, Wake: earlier(f.Run.Wake, f.Now.Add(f.longestThrottle()))}
	case f.Run.Wake.IsZero():
		return Decision{Hold: storage.Park}
	}
	return Decision{Hold: storage.ParkUntil, Wake: f.Run.Wake}
}

// NextTurn returns when an instance that has stayed needs another turn, for its own work or for a new decision. It returns
// the zero time if only news can call for one.
func NextTurn(f Facts) time.Time {
	if (f.Draining || f.isForOthers()) && (!f.Run.Busy || !MustStay(f)) {
		return f.Now
	}
	next := f.Run.BusyUntil
	if f.Run.Phase != engine.Stuck {
		next = earlier(next, f.Run.Wake)
	}
	switch {
	case f.isThrottled() && !f.RunsOnce:
		return earlier(next, f.Now.Add(patience))
	case f.Run.Busy || f.Run.Ready: // a result, or the attempt's turn, will bring the next one
		return next
	case f.InboxUnreadable:
		return earlier(next, f.LastActive.Add(UnreadablePause))
	case f.RunsOnce:
		return next
	case f.Crowded && f.mayStayInCrowd():
		next = earlier(next, f.LastActive.Add(f.crowdedLinger()))
	case f.idleFor() < f.linger():
		next = earlier(next, f.LastActive.Add(f.linger()))
	case next.IsZero():
		return f.Now
	}
	return earlier(next, f.Now.Add(leastLinger)) // the worker may have become crowded by then
}

// IsBlockedForLong reports whether the instance has waited for its attempts' turns for long enough to think of leaving.
func (f Facts) IsBlockedForLong() bool {
	return !f.BlockedSince.IsZero() && f.Now.Sub(f.BlockedSince) >= patience
}

// isThrottled reports whether only the worker's limits keep the run's attempts from beginning.
func (f Facts) isThrottled() bool {
	return !f.BlockedSince.IsZero() && f.Run.Phase != engine.Paused && f.Run.Phase != engine.Stuck
}

// mayWaitForItsTurn reports whether a throttled instance is worth its place.
func (f Facts) mayWaitForItsTurn() bool {
	if !f.IsBlockedForLong() {
		return true
	}
	if !f.Backlog {
		return f.NearItsTurn
	}
	// A saga that is half done would otherwise make room for unstarted jobs, which would then take the turn that was its own.
	isUrgent := f.Run.Midway || f.Run.Phase == engine.RollingBack
	return isUrgent && f.NearItsTurn && f.NextInLine && f.Now.Sub(f.BlockedSince) <= timeSlice
}

func (f Facts) longestThrottle() time.Duration {
	switch {
	case f.Run.Phase == engine.RollingBack:
		return throttleRollback
	case f.Run.Midway:
		return throttleMidway
	}
	return throttleFirst
}

func (f Facts) linger() time.Duration {
	return leastLinger + time.Duration(f.Size/lingerBytes)*time.Second
}

func (f Facts) crowdedLinger() time.Duration {
	return time.Duration(f.Size/crowdedLingerBytes) * crowdedLingerStep
}

// mayStayInCrowd reports whether an instance with nothing to do is worth its place on a full worker.
func (f Facts) mayStayInCrowd() bool {
	return f.Run.Listening && f.idleFor() < f.crowdedLinger() && f.Now.Sub(f.Arrived) <= timeSlice && !f.Outgrown
}

// isForOthers reports whether the run can go on only with another worker's code.
func (f Facts) isForOthers() bool { return f.Run.IsMoving || f.Run.IsUnable }

func (f Facts) idleFor() time.Duration { return f.Now.Sub(f.LastActive) }

// hasYetToAsk reports whether the run waits for admission and has not asked for it, as when its worker is stopping.
func (f Facts) hasYetToAsk() bool {
	return f.Run.AwaitsAdmission && f.Run.Wake.IsZero() && !f.WasRefused
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
