package memory

import (
	"cmp"
	"container/heap"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// never is the due time of an instance that has an owner, or that only a message can wake.
var never = time.Unix(1<<60, 0)

// place is where an instance stands in its workflow's queue.
type place struct {
	queue   *queue // nil if it is retired
	index   int
	due     time.Time
	arrival int64 // breaks ties between equal due times, which are common in virtual time
}

func (p *place) before(o *place) bool {
	return cmp.Or(p.due.Compare(o.due), cmp.Compare(p.arrival, o.arrival)) < 0
}

// queue is a heap of all of a workflow's instances that are not retired, with the first to be due on top.
type queue []*instance

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].before(&(*q)[j].place) }

func (q *queue) Swap(i, j int) {
	h := *q
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (q *queue) Push(x any) {
	in := x.(*instance)
	in.index = len(*q)
	*q = append(*q, in)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	in := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	return in
}

// withdraw takes an instance from its queue and its owner. Unless schedule or assign follows, it is then retired.
func (s *Store) withdraw(in *instance) {
	if in.queue != nil {
		heap.Remove(in.queue, in.index)
		in.queue = nil
	}
	if delete(s.owned[in.Owner], in.ID); len(s.owned[in.Owner]) == 0 {
		delete(s.owned, in.Owner)
	}
	in.Owner = 0
}

// schedule queues an instance that was withdrawn.
func (s *Store) schedule(in *instance, due time.Time) {
	if s.queues[in.Workflow] == nil {
		s.queues[in.Workflow] = new(queue)
	}
	s.arrivals++
	in.place = place{queue: s.queues[in.Workflow], due: due, arrival: s.arrivals}
	heap.Push(in.queue, in)
}

// assign gives an owner to an instance that was withdrawn.
func (s *Store) assign(in *instance, owner int64) {
	if s.owned[owner] == nil {
		s.owned[owner] = map[string]*instance{}
	}
	s.owned[owner][in.ID], in.Owner = in, owner
	s.schedule(in, never)
}

// next returns the instance of the workflows that is due first, or nil if none ever will be.
func (s *Store) next(workflows []string) (first *instance) {
	for _, workflow := range workflows {
		if q := s.queues[workflow]; q != nil && len(*q) > 0 {
			if top := (*q)[0]; top.due.Before(never) && (first == nil || top.before(&first.place)) {
				first = top
			}
		}
	}
	return first
}

// Claim implements storage.Queue.
func (s *Store) Claim(ctx context.Context, owner int64, workflows []string, limit int) ([]storage.Instance, time.Duration, error) {
	if err := s.enter(ctx); err != nil {
		return nil, 0, err
	}
	defer s.mu.Unlock()
	var claimed []storage.Instance
	for at := now(); ; {
		in := s.next(workflows)
		if in == nil {
			return claimed, -1, nil
		}
		if in.due.After(at) || len(claimed) >= limit {
			return claimed, max(in.due.Sub(at), 0), nil
		}
		s.withdraw(in)
		s.assign(in, owner)
		in.Epoch++
		claimed = append(claimed, in.Instance)
	}
}

// Unfinished implements storage.Instances.
func (s *Store) Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	var found []storage.Instance
	if q := s.queues[workflow]; q != nil {
		for i := range min(limit, len(*q)) {
			found = append(found, (*q)[i].Instance)
		}
	}
	return found, nil
}

// Signalled implements storage.Queue.
func (s *Store) Signalled(ctx context.Context, owner int64) ([]string, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	var ids []string
	for id, in := range s.owned[owner] {
		if len(in.inbox) > 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// Owned implements storage.Queue.
func (s *Store) Owned(ctx context.Context, owner int64) ([]string, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.owned[owner])), nil
}

// Release implements storage.Queue.
func (s *Store) Release(ctx context.Context, owner int64, ids []string) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()
	for _, id := range ids {
		if in := s.owned[owner][id]; in != nil {
			s.release(in)
		}
	}
	return nil
}

func (s *Store) release(in *instance) {
	s.withdraw(in)
	s.schedule(in, now())
	in.Dirty = true
	in.Epoch++
}
