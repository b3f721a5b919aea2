package executor

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
)

// timerSlack is how late a timer may fire without lowering a rate.
const timerSlack = 5 * time.Millisecond

// StepLimit caps the attempts at one step or rollback on a worker. Zero is no limit.
type StepLimit struct {
	Concurrency int
	Pace        time.Duration // the least time between two attempts' beginnings
	Err         error         // what is wrong with the option that set it
}

// limiter enforces a StepLimit. It uses channels because they serve their waiters in order.
type limiter struct {
	pace      time.Duration
	permits   chan struct{} // one value for each running attempt; nil for no limit
	turnstile chan struct{} // whoever has put its one value in may use next
	next      time.Time     // when the next attempt may begin
}

func newLimiter(limit StepLimit) *limiter {
	l := &limiter{pace: limit.Pace, turnstile: make(chan struct{}, 1)}
	if limit.Concurrency > 0 {
		l.permits = make(chan struct{}, limit.Concurrency)
	}
	return l
}

// acquire reports false if ctx ended first.
func acquire(ctx context.Context, semaphore chan<- struct{}) bool {
	select {
	case semaphore <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// runLimited runs a job once its limiter allows it. The attempt has no slot and no timeout while it waits. If it is no
// longer wanted by then, its result is empty, as if it had never been launched.
func (e *Executor) runLimited(ctx context.Context, job Job, l *limiter) {
	e.FreeSlot()
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(job.Stopping, stop)()

	hasPermit := l.permits == nil || acquire(waiting, l.permits)
	if hasPermit && l.permits != nil {
		defer func() { <-l.permits }()
	}
	if hasPermit && e.takeSlotAtPace(waiting, job, l) {
		e.supervise(ctx, job)
	} else {
		job.Owner.Returned(job.Info.AttemptID, engine.AttemptResult{})
	}
}

// takeSlotAtPace returns true with a slot taken. It holds the turnstile to the end, so that nothing which delays one attempt
// can bring it closer to the next.
func (e *Executor) takeSlotAtPace(ctx context.Context, job Job, l *limiter) bool {
	if l.pace > 0 {
		if !acquire(ctx, l.turnstile) {
			return false
		}
		defer func() { <-l.turnstile }()
		if backoff.Sleep(ctx, time.Until(l.next)) != nil {
			return false
		}
	}
	if !acquire(ctx, e.slots) {
		return false
	}
	if !job.Owner.MayRun(ctx, job.Info.AttemptID) {
		e.FreeSlot()
		return false
	}
	if l.pace > 0 {
		if time.Since(l.next) > timerSlack {
			l.next = time.Now()
		}
		l.next = l.next.Add(l.pace)
	}
	return true
}
