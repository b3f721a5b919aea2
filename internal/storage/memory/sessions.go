package memory

import (
	"context"
	"maps"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// BeginSession implements storage.Sessions.
func (s *Store) BeginSession(ctx context.Context, id storage.SessionID, length time.Duration) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	maps.DeleteFunc(s.sessions, func(_ storage.SessionID, end time.Time) bool { return !end.After(now()) })
	if _, isRecorded := s.sessions[id]; !isRecorded {
		s.sessions[id] = now().Add(length)
	}
	return nil
}

// HasSession implements storage.Sessions.
func (s *Store) HasSession(ctx context.Context, id storage.SessionID) (bool, error) {
	if err := s.enter(ctx); err != nil {
		return false, err
	}
	defer s.mu.Unlock()
	return s.sessions[id].After(now()), nil
}

// EndSession implements storage.Sessions.
func (s *Store) EndSession(ctx context.Context, id storage.SessionID) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	delete(s.sessions, id)
	return nil
}
