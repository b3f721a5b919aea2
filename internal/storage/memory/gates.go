package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

type gate struct {
	limit   int
	line    []storage.Ticket
	waiting map[string]bool
	slots   map[string]string // a holder, and the instance that called it
	next    time.Time
}

func (s *Store) gate(key string) *gate {
	if s.gates[key] == nil {
		s.gates[key] = &gate{limit: 1, waiting: map[string]bool{}, slots: map[string]string{}}
	}
	return s.gates[key]
}

// join keeps tickets of the same time, which in virtual time is most, in the order of their arrival.
func (g *gate) join(t storage.Ticket) {
	if g.standing(t.ID) == storage.NoTicket {
		i := sort.Search(len(g.line), func(i int) bool {
			return cmp.Or(cmp.Compare(t.Priority, g.line[i].Priority), g.line[i].Since.Compare(t.Since)) > 0
		})
		g.line, g.waiting[t.ID] = slices.Insert(g.line, i, t), true
	}
}

func (g *gate) standing(id string) storage.TicketState {
	switch {
	case g.slots[id] != "":
		return storage.HasSlot
	case g.waiting[id]:
		return storage.InLine
	}
	return storage.NoTicket
}

func (s *Store) wantsTicket(id, gate string) bool {
	return s.instances[id] != nil && s.instances[id].WantsTicket(gate)
}

// Pass implements storage.Gates.
func (s *Store) Pass(ctx context.Context, t storage.Ticket, limit int) (storage.PassResult, error) {
	if err := s.enter(ctx); err != nil {
		return storage.PassResult{}, err
	}
	defer s.mu.Unlock()
	g := s.gate(t.Gate)
	if g.limit = cmp.Or(limit, g.limit); s.wantsTicket(t.ID, t.Gate) {
		g.join(t)
	} else if delete(g.slots, t.ID); g.waiting[t.ID] {
		delete(g.waiting, t.ID)
		g.line = slices.DeleteFunc(g.line, func(o storage.Ticket) bool { return o.ID == t.ID })
	}
	for most := min(g.limit, len(g.slots)+storage.MaxGranted); len(g.slots) < most && len(g.line) > 0; g.line = g.line[1:] {
		id := g.line[0].ID
		if delete(g.waiting, id); s.wantsTicket(id, t.Gate) {
			g.slots[id] = t.ID
		}
	}
	p := storage.PassResult{State: g.standing(t.ID)}
	for _, id := range slices.Sorted(maps.Keys(g.slots)) {
		if g.slots[id] == t.ID && id != t.ID {
			p.Granted = append(p.Granted, id)
		}
	}
	if len(g.slots) == 0 {
		delete(s.gates, t.Gate)
	}
	return p, nil
}

// Reserve implements storage.Gates.
func (s *Store) Reserve(ctx context.Context, gate string, interval time.Duration) (turn time.Time, err error) {
	if err := s.enter(ctx); err != nil {
		return turn, err
	}
	defer s.mu.Unlock()
	g := s.gate(gate)
	if g.next.After(now()) {
		turn = g.next
	}
	g.next = cmp.Or(turn, now()).Add(interval)
	return turn, nil
}

// Tickets returns how many tickets there are at all gates.
func (s *Store) Tickets() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.gates {
		n += len(g.line) + len(g.slots)
	}
	return n
}
