package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
)

// StepLimit caps the attempts at one step or rollback on a worker. Zero is no limit.
type StepLimit struct {
	Concurrency int
	Pace        time.Duration // the least time between two attempts' beginnings
	Err         error         // what is wrong with the option that set it
}

// limiter enforces a StepLimit. Channels serve their waiters in order.
type limiter struct {
	pace      time.Duration
	permits   chan struct{} // nil for no limit
	turnstile chan struct{} // its holder may use next
	next      time.Time
}

func newLimiters(limits map[string]StepLimit) map[string]*limiter {
	limiters := map[string]*limiter{}
	for name, limit := range limits {
		if limiters[name] = (&limiter{pace: limit.Pace, turnstile: make(chan struct{}, 1)}); limit.Concurrency > 0 {
			limiters[name].permits = make(chan struct{}, limit.Concurrency)
		}
	}
	return limiters
}

// checkStepLimits refuses a limit for a name that no workflow has, since a misspelt one would protect nothing.
func (w *Core) checkStepLimits() error {
	workflows := w.registry.workflows()
	for _, name := range slices.Sorted(maps.Keys(w.StepLimits)) {
		if err := w.StepLimits[name].Err; err != nil {
			return err
		}
		if len(workflows) > 0 && !slices.ContainsFunc(workflows, func(workflow string) bool {
			wf := w.Lookup(workflow)
			return wf.Fallback != nil || slices.ContainsFunc(wf.Handlers, func(h Handler) bool { return h.Names[0] == name })
		}) {
			return fmt.Errorf("a limit is set for %q, and no registered workflow has a step or a rollback with that durable name", name)
		}
	}
	return nil
}

// limiterFor returns nil if the attempt has no limit.
func (x *execution) limiterFor(info *attempt.Info) *limiter {
	if len(x.limiters) == 0 {
		return nil
	}
	if handlers := x.workflow.byName[handlerName{info.Handler, info.Undo}]; len(handlers) > 0 {
		return x.limiters[handlers[0].Names[0]]
	}
	return x.limiters[info.Handler]
}

func take(ctx context.Context, c chan<- struct{}) bool {
	select {
	case c <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// superviseLimited is supervise once the limiter allows it. The attempt has no slot and no timeout while it waits, and
// if it is no longer wanted by then, it is as if it had never been launched.
func (x *execution) superviseLimited(ctx context.Context, info *attempt.Info, l *limiter) {
	<-x.slots
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(x.stop, stop)()
	if l.permits == nil || take(waiting, l.permits) {
		if l.permits != nil {
			defer func() { <-l.permits }()
		}
		if x.awaitTurn(waiting, info, l) {
			x.supervise(ctx, info)
			return
		}
	}
	x.returned(info.AttemptID, engine.Outcome{})
}

// awaitTurn returns true with a slot taken. It holds the turnstile to the end, so nothing that delays one attempt can
// bring it closer to the next.
func (x *execution) awaitTurn(ctx context.Context, info *attempt.Info, l *limiter) bool {
	if l.pace > 0 {
		if !take(ctx, l.turnstile) {
			return false
		}
		defer func() { <-l.turnstile }()
		if backoff.Sleep(ctx, time.Until(l.next)) != nil {
			return false
		}
	}
	if !take(ctx, x.slots) {
		return false
	}
	wanted := make(chan bool, 1)
	x.post(func() { wanted <- x.machine.MayRun(info.AttemptID) })
	select {
	case ok := <-wanted:
		if ok && ctx.Err() == nil && x.alive() {
			if l.pace > 0 {
				// A timer is always a little late, which must not lower the rate.
				if early := time.Now().Add(-timerSlack); l.next.Before(early) {
					l.next = time.Now()
				}
				l.next = l.next.Add(l.pace)
			}
			return true
		}
	case <-ctx.Done():
	}
	<-x.slots
	return false
}

const timerSlack = 5 * time.Millisecond
