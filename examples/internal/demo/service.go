package demo

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/sagagen/saga/runtime"
)

// Service stands in for a remote service that honours idempotency keys. Its zero value is ready to use.
type Service struct {
	mu       sync.Mutex
	standing map[string]string // by the key of the step that made each
	undone   map[string]bool
	log      []string
}

// Do makes an effect, once for each step however many attempts the step takes, and never after its Undo.
func (s *Service) Do(ctx context.Context, effect string) error {
	key := runtime.Step(ctx).IdempotencyKey
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.undone[key] {
		return runtime.NonRetryable(errors.New("the request has been undone"))
	}
	if s.standing == nil {
		s.standing = map[string]string{}
	}
	if _, repeat := s.standing[key]; !repeat {
		s.standing[key], s.log = effect, append(s.log, effect)
	}
	return nil
}

// Undo takes back the effect of the step that is being rolled back, if it had one.
func (s *Service) Undo(ctx context.Context) error {
	key := runtime.Step(ctx).Forward.IdempotencyKey
	s.mu.Lock()
	defer s.mu.Unlock()
	if effect, ok := s.standing[key]; ok {
		s.log = append(s.log, "undo "+effect)
		delete(s.standing, key)
	}
	if s.undone == nil {
		s.undone = map[string]bool{}
	}
	s.undone[key] = true
	return nil
}

// Standing returns the effects that have not been undone, sorted.
func (s *Service) Standing() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Values(s.standing))
}

// Log returns the effects, and their undoings with "undo " in front, in the order in which they happened.
func (s *Service) Log() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}
