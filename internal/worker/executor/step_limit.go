package executor

import "time"

// timerSlack is how late a timer may fire without lowering a rate.
const timerSlack = 5 * time.Millisecond

// StepLimit caps the attempts at one step or rollback on a worker. Zero is no limit.
type StepLimit struct {
	Concurrency int
	Pace        time.Duration // the least time between two attempts' beginnings
	Err         error         // what is wrong with the option that set it
}

// limiter enforces a StepLimit. The handlers that have none share a limiter that is always open.
type limiter struct {
	StepLimit
	name   string // of the step; empty for the shared one
	active int    // the jobs that were granted a turn and have not returned
	// isPromised says that a job has its turn and has not begun. Under a pace no other gets one meanwhile, so that nothing
	// which delays one attempt can bring it closer to the next.
	isPromised bool
	next       time.Time // when the next attempt may begin

	contests int // how often it has had to choose between lines
	granted  tally
}

// opensAt returns when the limiter can grant a turn, and false if that depends on a job that has one.
func (l *limiter) opensAt() (time.Time, bool) {
	isFull := l.Concurrency > 0 && l.active >= l.Concurrency
	return l.next, !isFull && !l.isPromised
}

func (l *limiter) grant() {
	l.active++
	l.isPromised = l.Pace > 0
}

func (l *limiter) begin(now time.Time) {
	if now.Sub(l.next) > timerSlack {
		l.next = now
	}
	l.next, l.isPromised = l.next.Add(l.Pace), false
}

// leastAppetite is how many waiting jobs are worth having at hand, however slow their limit is.
const leastAppetite = 8

// tally counts turns by the second.
type tally struct {
	second            int64
	current, previous int
}

func (t *tally) add(now time.Time) {
	t.turnTo(now)
	t.current++
}

func (t *tally) turnTo(now time.Time) {
	switch now.Unix() - t.second {
	case 0:
	case 1:
		t.previous, t.current = t.current, 0
	default:
		t.previous, t.current = 0, 0
	}
	t.second = now.Unix()
}

// appetite returns how many waiting jobs are worth having at hand: those of about two seconds, and a few more.
func (t *tally) appetite(now time.Time) int {
	t.turnTo(now)
	return leastAppetite + 2*max(t.current, t.previous)
}
