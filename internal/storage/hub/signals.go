package hub

import (
	"sync"
	"sync/atomic"
)

// Work is a set of the kinds of work that a signal can be about.
type Work uint8

const (
	// Instances is a message to read, or an instance with no owner and a time at which it is due.
	Instances Work = 1 << iota
	// Attempts is an offer to claim, or to stop working on.
	Attempts
)

// signals tells the workers of this process that the store may have work for them.
type signals struct {
	mu       sync.Mutex
	watchers map[chan<- struct{}]Work
	// wakeOthers is nil unless the workers of other processes are to be told too.
	wakeOthers atomic.Pointer[func()]
}

// WakeOthersWith has wake called after each batch that may leave work for a worker of another process. wake must not block.
// Only the first call has an effect.
func (s *signals) WakeOthersWith(wake func()) { s.wakeOthers.CompareAndSwap(nil, &wake) }

// SignalOthers wakes the workers of other processes, if WakeOthersWith has been called.
func (s *signals) SignalOthers() {
	if wake := s.wakeOthers.Load(); wake != nil {
		(*wake)()
	}
}

// Watch makes each Signal send to c, without blocking, until stop is called.
func (s *signals) Watch(c chan<- struct{}) (stop func()) { return s.WatchFor(Instances|Attempts, c) }

// WatchFor is Watch for a worker's part that has no use for the other kinds of work.
func (s *signals) WatchFor(work Work, c chan<- struct{}) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[c] = work
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, c)
	}
}

// Signal tells the workers in this process to look for work.
func (s *signals) Signal() { s.signal(Instances | Attempts) }

func (s *signals) signal(work Work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, wanted := range s.watchers {
		if work&wanted != 0 {
			nudge(c)
		}
	}
}

// nudge sends to c unless it is full, in which case its reader is going to wake anyway.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
