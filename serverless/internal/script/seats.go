package script

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// patience is about what it takes to start an interpreter. A shorter wait for a busy one is the better deal.
	patience = 100 * time.Millisecond
	// unneeded is the idle time after which an interpreter gives way to any call. A shorter pause is common between bursts.
	unneeded = time.Second
	// longWait is the wait after which a call replaces any interpreter that is idle.
	longWait = 5 * time.Second
	// maxWaiting is how many calls are looked at when a seat comes free. The rest wait for their turn to be among them.
	maxWaiting = 64
)

// seats decides which call gets which interpreter. A seat has at most one interpreter, so their number is the bound.
type seats struct {
	limit    int
	idle     time.Duration
	admitted chan struct{}

	mu      sync.Mutex
	all     []*seat
	waiting []*waiter // the oldest first
}

// seat belongs to one call while it is taken.
type seat struct {
	key         key
	interpreter *interpreter // nil at first; it may have ended, or have an earlier key
	taken       bool
	released    time.Time
	expiry      *time.Timer
}

type waiter struct {
	key     key
	since   time.Time
	granted chan *seat
}

func newSeats(limit int, idle time.Duration) *seats {
	return &seats{limit: limit, idle: idle, admitted: make(chan struct{}, min(limit, math.MaxInt-maxWaiting)+maxWaiting)}
}

func (s *seat) isEmpty() bool { return s.interpreter == nil || s.interpreter.hasEnded() }

// take waits for a seat.
func (s *seats) take(ctx context.Context, k key) (*seat, error) {
	select {
	case s.admitted <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	w := &waiter{key: k, since: time.Now(), granted: make(chan *seat, 1)}
	s.change(func() { s.waiting = append(s.waiting, w) })
	for {
		select {
		case granted := <-w.granted:
			return granted, nil
		case <-time.After(patience):
			s.change(func() {}) // what a call may take depends on the time
		case <-ctx.Done():
			s.withdraw(w)
			return nil, ctx.Err()
		}
	}
}

func (s *seats) withdraw(w *waiter) {
	s.change(func() { s.waiting = slices.DeleteFunc(s.waiting, func(other *waiter) bool { return other == w }) })
	select {
	case granted := <-w.granted:
		s.release(granted)
	default:
		<-s.admitted
	}
}

func (s *seats) fill(taken *seat, in *interpreter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken.interpreter = in
}

func (s *seats) release(taken *seat) {
	s.change(func() {
		taken.taken, taken.released = false, time.Now()
		if taken.expiry == nil {
			taken.expiry = time.AfterFunc(s.idle, func() { s.expire(taken) })
		}
		taken.expiry.Reset(s.idle)
	})
	<-s.admitted
}

func (s *seats) expire(old *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !old.taken && !old.isEmpty() {
		old.interpreter.group.kill()
	}
}

func (s *seats) interpreters() (all []*interpreter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, seat := range s.all {
		if !seat.isEmpty() {
			all = append(all, seat.interpreter)
		}
	}
	return all
}

// change makes a change under the lock, and then gives seats to the calls that can have one.
func (s *seats) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	now := time.Now()
	for i := 0; i < len(s.waiting) && s.hasFreeSeat(); {
		w := s.waiting[i]
		chosen := s.choose(w, now)
		if chosen == nil {
			i++
			continue
		}
		chosen.key, chosen.taken = w.key, true
		s.waiting = slices.Delete(s.waiting, i, i+1)
		w.granted <- chosen
	}
}

func (s *seats) hasFreeSeat() bool {
	return len(s.all) < s.limit || slices.ContainsFunc(s.all, func(seat *seat) bool { return !seat.taken })
}

// choose prefers the call's own interpreter that was used last, so that those which are not needed expire.
func (s *seats) choose(w *waiter, now time.Time) *seat {
	var own, empty, other *seat
	for _, seat := range s.all {
		switch {
		case seat.taken:
		case seat.isEmpty():
			empty = seat
		case seat.key == w.key:
			if own == nil || seat.released.After(own.released) {
				own = seat
			}
		case (other == nil || seat.released.Before(other.released)) && s.mayReplace(w, seat, now):
			other = seat
		}
	}
	switch {
	case own != nil:
		return own
	case empty != nil:
		return empty
	case len(s.all) < s.limit:
		s.all = append(s.all, &seat{})
		return s.all[len(s.all)-1]
	}
	return other
}

// mayReplace reports whether a call may end the idle interpreter of another script. If it always could, a busy worker
// with several scripts would start a process for nearly every call.
func (s *seats) mayReplace(w *waiter, idle *seat, now time.Time) bool {
	waited, mine := now.Sub(w.since), s.count(w.key)
	switch {
	case now.Sub(idle.released) >= unneeded, waited >= longWait:
		return true
	case waited >= patience:
		return mine == 0 || s.count(idle.key) > mine+1
	}
	return mine == 0 && !slices.ContainsFunc(s.waiting, func(other *waiter) bool { return other.key == idle.key })
}

func (s *seats) count(k key) (n int) {
	for _, seat := range s.all {
		if seat.key == k && (seat.taken || !seat.isEmpty()) {
			n++
		}
	}
	return n
}
