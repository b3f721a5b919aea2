package memory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Register implements storage.Leases.
func (s *Store) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	if err := s.enter(ctx); err != nil {
		return time.Time{}, err
	}
	defer s.mu.Unlock()
	at := now()
	s.leases[owner] = at.Add(lease)
	return at, nil
}

// Renew implements storage.Leases.
func (s *Store) Renew(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	if err := s.enter(ctx); err != nil {
		return time.Time{}, err
	}
	defer s.mu.Unlock()
	at := now()
	if !s.leases[owner].After(at) {
		return time.Time{}, storage.ErrLeaseEnded
	}
	s.leases[owner] = at.Add(lease)
	return at, nil
}

// Alive implements storage.Leases.
func (s *Store) Alive(ctx context.Context) ([]int64, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return s.alive(), nil
}

func (s *Store) alive() (ids []int64) {
	for _, id := range slices.Sorted(maps.Keys(s.leases)) {
		if s.leases[id].After(now()) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Deregister implements storage.Leases.
func (s *Store) Deregister(ctx context.Context, owner int64) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	delete(s.leases, owner)
	return nil
}

// Reap implements storage.Leases.
func (s *Store) Reap(ctx context.Context) (int, error) {
	if err := s.enter(ctx); err != nil {
		return 0, err
	}
	defer s.mu.Unlock()
	at, reaped := now(), 0
	maps.DeleteFunc(s.leases, func(_ int64, end time.Time) bool { return !end.After(at) })
	for _, owner := range slices.Sorted(maps.Keys(s.owned)) {
		if _, alive := s.leases[owner]; alive {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(s.owned[owner])) {
			in := s.instances[id]
			s.release(in)
			in.Losses++
			reaped++
		}
	}
	return reaped, nil
}
