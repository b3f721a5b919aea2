package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

func (s *Store) matching(f *storage.Filter) (found []storage.Instance) {
	for _, in := range s.instances {
		if f.Admits(&in.Instance) && !slices.ContainsFunc(f.Labels, func(l storage.Label) bool { return !slices.Contains(in.labels, l) }) {
			found = append(found, in.Instance)
		}
	}
	return found
}

// List implements storage.Catalog.
func (s *Store) List(ctx context.Context, f storage.Filter, limit int) ([]storage.Instance, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	found := s.matching(&f)
	slices.SortFunc(found, func(a, b storage.Instance) int { return a.Position().Compare(b.Position()) })
	return found[:min(limit, len(found))], nil
}

// Count implements storage.Catalog.
func (s *Store) Count(ctx context.Context, selection storage.Selection, limit int) (tallies []storage.Tally, err error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	sizes := map[storage.Group]int{}
	for _, in := range s.matching(&storage.Filter{Selection: selection}) {
		sizes[in.Group()]++
	}
	for _, g := range slices.SortedFunc(maps.Keys(sizes), storage.Group.Compare) {
		tallies = append(tallies, storage.Tally{Group: g, N: min(sizes[g], limit)})
	}
	return tallies, nil
}

// Workflows implements storage.Catalog.
func (s *Store) Workflows(ctx context.Context) ([]string, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.definitions)), nil
}

// PutWorker implements storage.Catalog.
func (s *Store) PutWorker(ctx context.Context, owner int64, info []byte) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	s.workerInfo[owner] = slices.Clone(info)
	return nil
}

// Workers implements storage.Catalog.
func (s *Store) Workers(ctx context.Context) (workers []storage.Worker, err error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for _, id := range s.alive() {
		workers = append(workers, storage.Worker{ID: id, Info: slices.Clone(s.workerInfo[id]), Instances: len(s.owned[id])})
	}
	return workers, nil
}

// WorkerInfos implements storage.Catalog.
func (s *Store) WorkerInfos(ctx context.Context) (infos [][]byte, err error) {
	workers, err := s.Workers(ctx)
	for _, w := range workers {
		infos = append(infos, w.Info)
	}
	return infos, err
}
