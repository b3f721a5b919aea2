// Package memory is a store that keeps everything in the process's memory, for tests and simulation.
//
// It starts no goroutines, reads only time.Now, and gives the same answers whenever it gets the same calls, so it runs
// in a testing/synctest bubble. Its logic is written apart from that of the SQL stores, which makes it a second opinion
// on the contract. It must not know what a history or a message holds.
package memory

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Store is a storage.Store in memory. Only a Tx ever locks a row.
type Store struct {
	mu          sync.Mutex
	closed      bool
	instances   map[string]*instance
	queues      map[string]*lanes              // by line
	owned       map[int64]map[string]*instance // by owner, then id
	leases      map[int64]time.Time
	workerInfo  map[int64][]byte
	definitions map[string][]byte
	jobs        map[jobKey]jobPage
	gates       map[string]*gate
	schedules   map[string]storage.Schedule
	sessions    map[storage.SessionID]time.Time            // when each expires
	topics      map[string]map[string]storage.Subscription // by topic, then key
	locks       map[string]*Tx                             // by id
	offers      offerTable
	arrivals    int64 // how many times an instance has joined a queue
}

var _ storage.Store = (*Store)(nil)

// New returns an empty store.
func New() *Store {
	return &Store{
		instances:   map[string]*instance{},
		queues:      map[string]*lanes{},
		owned:       map[int64]map[string]*instance{},
		leases:      map[int64]time.Time{},
		workerInfo:  map[int64][]byte{},
		topics:      map[string]map[string]storage.Subscription{},
		jobs:        map[jobKey]jobPage{},
		gates:       map[string]*gate{},
		locks:       map[string]*Tx{},
		schedules:   map[string]storage.Schedule{},
		sessions:    map[storage.SessionID]time.Time{},
		definitions: map[string][]byte{},
		offers:      newOfferTable(),
	}
}

// Close implements storage.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

// enter takes the store's lock, unless it returns an error.
func (s *Store) enter(ctx context.Context) error {
	s.mu.Lock()
	err := ctx.Err()
	if s.closed {
		err = storage.ErrClosed
	}
	if err != nil {
		s.mu.Unlock()
	}
	return err
}

// enterUnlocked is enter at a moment when no transaction has locked the id.
func (s *Store) enterUnlocked(ctx context.Context, id string) error {
	for {
		if err := s.enter(ctx); err != nil {
			return err
		}
		holder := s.locks[id]
		if holder == nil {
			return nil
		}
		s.mu.Unlock()
		select {
		case <-holder.ended:
		case <-ctx.Done():
		}
	}
}

func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// roundUp returns the first microsecond that is not before t, so that nothing is due ahead of its time.
func roundUp(t time.Time) time.Time {
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond).UTC()
}

// SwapDefinition implements storage.Definitions.
func (s *Store) SwapDefinition(ctx context.Context, workflow string, old, data []byte) (bool, error) {
	if err := s.enter(ctx); err != nil {
		return false, err
	}
	defer s.mu.Unlock()
	if !bytes.Equal(s.definitions[workflow], old) {
		return false, nil
	}
	s.definitions[workflow] = append([]byte{}, data...)
	return true, nil
}

// Definition implements storage.Definitions.
func (s *Store) Definition(ctx context.Context, workflow string) ([]byte, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return slices.Clone(s.definitions[workflow]), nil
}
