package memory

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

type jobKey struct {
	id     string
	number int
}

type jobPage struct {
	version int64
	data    []byte
	saved   time.Time
}

func (s *Store) jobPage(k jobKey) storage.JobPage {
	found := storage.JobPage{ID: k.id, Number: k.number}
	if p, ok := s.jobs[k]; ok {
		found.Version, found.Data, found.Age = p.version, slices.Clone(p.data), time.Since(p.saved)
	}
	return found
}

// JobHeads implements storage.Jobs.
func (s *Store) JobHeads(ctx context.Context) (heads []storage.JobPage, err error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for k := range s.jobs {
		if k.number == 0 {
			heads = append(heads, s.jobPage(k))
		}
	}
	slices.SortFunc(heads, func(a, b storage.JobPage) int { return strings.Compare(a.ID, b.ID) })
	return heads, nil
}

// JobPage implements storage.Jobs.
func (s *Store) JobPage(ctx context.Context, id string, number int) (storage.JobPage, error) {
	if err := s.enter(ctx); err != nil {
		return storage.JobPage{}, err
	}
	defer s.mu.Unlock()
	return s.jobPage(jobKey{id, number}), nil
}

// SwapJobPage implements storage.Jobs.
func (s *Store) SwapJobPage(ctx context.Context, old int64, p storage.JobPage) (bool, error) {
	if err := s.enter(ctx); err != nil {
		return false, err
	}
	defer s.mu.Unlock()
	k := jobKey{p.ID, p.Number}
	if s.jobs[k].version != old {
		return false, nil
	}
	s.jobs[k] = jobPage{p.Version, slices.Clone(p.Data), time.Now()}
	return true, nil
}

// DeleteJob implements storage.Jobs.
func (s *Store) DeleteJob(ctx context.Context, id string) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	maps.DeleteFunc(s.jobs, func(k jobKey, _ jobPage) bool { return k.id == id })
	return nil
}
