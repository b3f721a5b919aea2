package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Schedules implements storage.Schedules.
func (s *Store) Schedules(ctx context.Context, names []string) (found []storage.Schedule, err error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.schedules)) {
		if row := s.schedules[name]; names == nil || slices.Contains(names, name) {
			row.Data = slices.Clone(row.Data)
			found = append(found, row)
		}
	}
	return found, nil
}

// SwapSchedule implements storage.Schedules.
func (s *Store) SwapSchedule(ctx context.Context, old int64, row storage.Schedule) (bool, error) {
	if err := s.enter(ctx); err != nil {
		return false, err
	}
	defer s.mu.Unlock()
	if s.schedules[row.Name].Version != old {
		return false, nil
	}
	if row.Data = slices.Clone(row.Data); row.Version == 0 {
		delete(s.schedules, row.Name)
	} else {
		s.schedules[row.Name] = row
	}
	return true, nil
}
