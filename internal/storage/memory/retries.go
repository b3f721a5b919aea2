package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Retries implements storage.Instances.
func (s *Store) Retries(ctx context.Context, id string) (storage.Retries, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	found := storage.Retries{}
	if in := s.instances[id]; in != nil {
		for series, data := range in.retries {
			found[series] = slices.Clone(data)
		}
	}
	return found, nil
}

func (in *instance) replaceRetries(w *storage.Write) {
	if w.NewRun {
		in.retries = nil
		return
	}
	for key, data := range w.Retries {
		if in.retries == nil {
			in.retries = storage.Retries{}
		}
		maps.DeleteFunc(in.retries, func(old int64, _ []byte) bool { return storage.FirstRetryKey(key) <= old && old <= key })
		in.retries[key] = slices.Clone(data)
	}
}
