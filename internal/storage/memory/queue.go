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

// lanes is a workflow's queues, by lane. The last has the instances that will never be due.
type lanes [storage.Lanes + 1]queue

// place is where an instance stands in its workflow's queue.
type place struct {
	queue   *queue // nil if it is retired
	lane    storage.Lane
	index   int
	due     time.Time
	arrival int64 // breaks ties between equal due times, which are common in virtual time
}

func (p *place) before(o *place) bool {
	return cmp.Or(p.due.Compare(o.due), cmp.Compare(p.arrival, o.arrival)) < 0
}

// queue is a heap of the instances in a lane, with the first to be due on top.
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
func (s *Store) schedule(in *instance, lane storage.Lane, due time.Time) {
	line := in.Line()
	if s.queues[line] == nil {
		s.queues[line] = new(lanes)
	}
	s.arrivals++
	in.place = place{queue: &s.queues[line][lane], lane: lane, due: due, arrival: s.arrivals}
	heap.Push(in.queue, in)
}

// wake makes an instance with no owner due, for the message that it was sent.
func (s *Store) wake(in *instance, m *storage.Message, at time.Time) {
	lane, due := storage.Lanes, never
	if in.queue != nil {
		lane, due = in.lane, in.due
	}
	next := in.LaneAfter(m, lane)
	if next == lane && !due.After(at) && m.MoveTo == "" {
		return
	}
	in.Version = cmp.Or(m.MoveTo, in.Version)
	if due.After(at) {
		due = at
	}
	s.withdraw(in)
	s.schedule(in, next, due)
}

// assign gives an owner to an instance that was withdrawn.
func (s *Store) assign(in *instance, owner int64) {
	if s.owned[owner] == nil {
		s.owned[owner] = map[string]*instance{}
	}
	s.owned[owner][in.ID], in.Owner = in, owner
	s.schedule(in, storage.Lanes, never)
}

func (s *Store) lanesOf(workflow string) []queue {
	if q := s.queues[workflow]; q != nil {
		return q[:]
	}
	return nil
}

// first returns the instance in a lane that is due first, or nil if there is none.
func (s *Store) first(workflow string, lane storage.Lane) *instance {
	if q := s.queues[workflow]; q != nil && len(q[lane]) > 0 {
		return q[lane][0]
	}
	return nil
}

// Heads implements storage.Queue.
func (s *Store) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	if err := s.enter(ctx); err != nil {
		return nil, time.Time{}, err
	}
	defer s.mu.Unlock()
	return s.heads(workflows), now(), nil
}

func (s *Store) heads(workflows []string) (heads []storage.Head) {
	for _, workflow := range slices.Compact(slices.Sorted(slices.Values(workflows))) {
		for lane, q := range s.lanesOf(workflow) {
			if len(q) > 0 && storage.Lane(lane) != storage.Lanes {
				heads = append(heads, storage.Head{Workflow: workflow, Lane: storage.Lane(lane), Due: q[0].due.UTC()})
			}
		}
	}
	return heads
}

// Glance implements storage.Queue.
func (s *Store) Glance(ctx context.Context, owner int64, view storage.View) (storage.News, error) {
	if err := s.enter(ctx); err != nil {
		return storage.News{}, err
	}
	defer s.mu.Unlock()
	news := storage.News{Signals: s.signals(owner)}
	for _, head := range s.heads(view.Workflows) {
		i := slices.IndexFunc(view.Heads, func(known storage.Head) bool { return known.Workflow == head.Workflow && known.Lane == head.Lane })
		isNews := head.Due.Before(view.Until)
		switch {
		case i >= 0:
			isNews = isNews && head.Due.Before(view.Heads[i].Due)
		case head.Lane.IsThrottled(), head.Lane.IsReferred():
			isNews = true
		}
		if isNews {
			news.Heads = append(news.Heads, head)
		}
	}
	return news, nil
}

// Claim implements storage.Queue.
func (s *Store) Claim(ctx context.Context, owner int64, shares []storage.Share, places int) (claimed []storage.Claimed, _ error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	for _, share := range shares {
		for share.Places > 0 && places > 0 {
			in := s.first(share.Workflow, share.Lane)
			if in == nil || in.due.After(share.DueBy) {
				break
			}
			s.withdraw(in)
			s.assign(in, owner)
			in.Epoch++
			size := in.size()
			claimed = append(claimed, storage.Claimed{Instance: in.Instance, Lane: share.Lane, Size: size})
			share.Places -= share.PlacesFor(size)
			places -= share.PlacesFor(size)
		}
	}
	return claimed, nil
}

func (in *instance) size() (bytes int64) {
	for _, a := range in.history[in.RunStart:] {
		bytes += int64(len(a.data))
	}
	for _, m := range in.inbox {
		bytes += int64(len(m.Data))
	}
	return bytes
}

// Unfinished implements storage.Instances.
func (s *Store) Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	var found []storage.Instance
	for _, q := range s.lanesOf(workflow) {
		for _, in := range q[:min(max(0, limit-len(found)), len(q))] {
			found = append(found, in.Instance)
		}
	}
	return found, nil
}

// Signalled implements storage.Queue.
func (s *Store) Signalled(ctx context.Context, owner int64) ([]storage.Signal, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return s.signals(owner), nil
}

func (s *Store) signals(owner int64) (signals []storage.Signal) {
	for _, in := range s.owned[owner] {
		if len(in.inbox) > 0 {
			signals = append(signals, storage.Signal{ID: in.ID, Token: in.Token, InboxSent: in.InboxSent})
		}
	}
	slices.SortFunc(signals, func(a, b storage.Signal) int { return cmp.Compare(a.ID, b.ID) })
	return signals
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
	s.schedule(in, in.Lane(), now())
	in.Dirty = true
	in.Epoch++
}
