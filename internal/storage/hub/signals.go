package hub

import "sync"

// signals tells the workers of this process that the store may have work for them.
type signals struct {
	mu       sync.Mutex
	watchers map[chan<- struct{}]struct{}
}

// Watch makes each Signal send to c, without blocking, until stop is called.
func (s *signals) Watch(c chan<- struct{}) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[c] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, c)
	}
}

// Signal tells the workers in this process to look for work.
func (s *signals) Signal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.watchers {
		nudge(c)
	}
}

// nudge sends to c unless it is full, in which case its reader is going to wake anyway.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
