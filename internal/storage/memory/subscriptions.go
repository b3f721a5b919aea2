package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Subscribe implements storage.Subscriptions.
func (s *Store) Subscribe(ctx context.Context, sub storage.Subscription) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	if s.topics[sub.Topic] == nil {
		s.topics[sub.Topic] = map[string]storage.Subscription{}
	}
	if _, taken := s.topics[sub.Topic][sub.Key]; !taken {
		s.topics[sub.Topic][sub.Key] = sub
	}
	return nil
}

// Unsubscribe implements storage.Subscriptions.
func (s *Store) Unsubscribe(ctx context.Context, sub storage.Subscription) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	if topic := s.topics[sub.Topic]; topic[sub.Key].Value == sub.Value {
		delete(topic, sub.Key)
	}
	return nil
}

func (s *Store) unsubscribeAll(id string) {
	for _, topic := range s.topics {
		maps.DeleteFunc(topic, func(_ string, sub storage.Subscription) bool { return sub.Instance == id })
	}
}

// Subscribers implements storage.Subscriptions.
func (s *Store) Subscribers(ctx context.Context, topic, after string, limit int) (found []storage.Subscription, err error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(s.topics[topic])) {
		if key > after && len(found) < limit {
			found = append(found, s.topics[topic][key])
		}
	}
	return found, nil
}
