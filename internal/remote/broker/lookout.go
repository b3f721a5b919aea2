package broker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

// The lookout looks again after minPoll when it has found work, and slows down to maxPoll.
const minPoll, maxPoll = 2 * time.Millisecond, 50 * time.Millisecond

// lookout watches the queues for all the claims that are waiting, with one query.
type lookout struct {
	store *hub.Hub

	mu      sync.Mutex
	waiters []*waiter // the one that has waited longest first
	// signals is nil unless the goroutine runs. It has a value when that should look at once.
	signals chan struct{}
}

type waiter struct {
	worker *Worker
	found  chan []storage.OfferShare
}

// await returns the routes on which an attempt is due for the worker, or nil if ctx ends first.
func (l *lookout) await(ctx context.Context, worker *Worker) []storage.OfferShare {
	if ctx.Err() != nil {
		return nil
	}
	w := &waiter{worker, make(chan []storage.OfferShare, 1)}
	l.join(w)
	select {
	case shares := <-w.found:
		return shares
	case <-ctx.Done():
		l.leave(w)
		return nil
	}
}

func (l *lookout) join(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiters = append(l.waiters, w); l.signals == nil {
		l.signals = make(chan struct{}, 1)
		go l.run(l.signals)
	} else if !l.store.Remote { // no poll would find what has come since the waiter's own look
		l.signal()
	}
}

func (l *lookout) leave(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w }); len(l.waiters) == 0 {
		l.signal() // so that the goroutine ends
	}
}

func (l *lookout) signal() {
	select {
	case l.signals <- struct{}{}:
	default:
	}
}

// run lasts until nobody waits. It keeps an error of the store to itself: a worker hears of that when it next claims.
func (l *lookout) run(signals chan struct{}) {
	defer l.store.Watch(signals)()
	ctx, poll, failures := context.Background(), maxPoll, backoff.Default()
	for queues := l.queuesOrEnd(); queues != nil; queues = l.queuesOrEnd() {
		heads, now, err := l.store.Routes(ctx, queues)
		if err != nil {
			_ = failures.Wait(ctx)
			continue
		}
		failures.Reset()
		pause := untilNextDue(heads, now)
		if poll = min(poll+poll/2, maxPoll); l.wake(heads, now) {
			poll, pause = minPoll, minPoll // a route may have more than its first attempt
		}
		if l.store.Remote {
			time.Sleep(minPoll) // in a process that has a busy worker, signals never stop
			pause = min(pause, poll) - minPoll
		}
		timer := time.NewTimer(pause)
		select {
		case <-timer.C:
		case <-signals:
			timer.Stop()
		}
	}
}

// queuesOrEnd returns the queues that anybody waits for. If there are none, the goroutine must end.
func (l *lookout) queuesOrEnd() (queues []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.waiters {
		queues = append(queues, w.worker.Queues...)
	}
	if queues == nil {
		l.signals = nil
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

// wake ends the wait of one claim for each route that has an attempt due, and reports whether there was any.
func (l *lookout) wake(heads []storage.RouteHead, now time.Time) (hasWoken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, head := range heads {
		if head.Due.After(now) {
			continue
		}
		if i := slices.IndexFunc(l.waiters, func(w *waiter) bool { return w.worker.serves(head.Route) }); i >= 0 {
			l.waiters[i].found <- l.waiters[i].worker.shares(heads, now)
			l.waiters, hasWoken = slices.Delete(l.waiters, i, i+1), true
		}
	}
	return hasWoken
}

// untilNextDue returns how soon an attempt that is not due yet will be, or else a time longer than any wait.
func untilNextDue(heads []storage.RouteHead, now time.Time) time.Duration {
	pause := time.Hour
	for _, head := range heads {
		if head.Due.After(now) {
			pause = min(pause, head.Due.Sub(now))
		}
	}
	return pause
}
