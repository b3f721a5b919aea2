package storage

import (
	"context"
	"sync"
)

// Handle is an open store, with what its users in one process share.
type Handle struct {
	s *Shared
}

// Shared is the inside of a Handle.
type Shared struct {
	Store
	// Remote says that other processes may write to the store. If none can, signals tell all, and nothing polls.
	Remote bool
	// Stagger, if set, is called as each Commit begins and ends. The simulator delays callers in it, to fix their order.
	Stagger func(*Write)

	commits groupCommit
	endings endings

	mu       sync.Mutex
	watchers map[chan<- struct{}]struct{}
}

// NewHandle wraps a store that other processes may use too.
func NewHandle(s Store) *Handle { return &Handle{&Shared{Store: s, Remote: true}} }

// NewLocalHandle wraps a store that is only ever used through the handle.
func NewLocalHandle(s Store) *Handle { return &Handle{&Shared{Store: s}} }

// Open returns what h holds. It is a function so that types defined as Handle have no exported fields.
func Open(h *Handle) *Shared {
	if h == nil || h.s == nil {
		panic("saga: the store is nil; get one from mysql.Open or sqlite.Open")
	}
	return h.s
}

// Watch sends to c, without blocking, whenever this process may have given a worker something to do.
func (s *Shared) Watch(c chan<- struct{}) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers == nil {
		s.watchers = map[chan<- struct{}]struct{}{}
	}
	s.watchers[c] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, c)
	}
}

// Signal tells the workers in this process to look for work.
func (s *Shared) Signal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.watchers {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// Post is Send, with the signals that follow from it.
func (s *Shared) Post(ctx context.Context, m Message) error {
	err := s.Send(ctx, m)
	s.Signal() // a send that failed may have landed all the same
	if err == nil && m.Status.Ended() {
		s.Announce(m.ID, nil)
	}
	return err
}
