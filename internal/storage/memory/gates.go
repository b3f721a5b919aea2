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
	slots   map[string]string // by the id of a slot's holder: the instance whose Pass granted it
	next    time.Time         // the earliest time for the next reservation
}

func (s *Store) gate(key string) *gate {
	if s.gates[key] == nil {
		s.gates[key] = &gate{limit: 1, waiting: map[string]bool{}, slots: map[string]string{}}
	}
	return s.gates[key]
}

// join puts a ticket in line, unless the instance has one. In virtual time most tickets have the same Since, and those
// stay in the order of their arrival.
func (g *gate) join(t storage.Ticket) {
	if g.ticketState(t.ID) == storage.NoTicket {
		i := sort.Search(len(g.line), func(i int) bool {
			return cmp.Or(cmp.Compare(t.Priority, g.line[i].Priority), g.line[i].Since.Compare(t.Since)) > 0
		})
		g.line, g.waiting[t.ID] = slices.Insert(g.line, i, t), true
	}
}

func (g *gate) ticketState(id string) storage.TicketState {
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
	g.limit = cmp.Or(limit, g.limit)
	if s.wantsTicket(t.ID, t.Gate) {
		g.join(t)
	} else if g.waiting[t.ID] {
		delete(g.waiting, t.ID)
		g.line = slices.DeleteFunc(g.line, func(o storage.Ticket) bool { return o.ID == t.ID })
	} else {
		delete(g.slots, t.ID)
	}
	most := min(g.limit, len(g.slots)+storage.MaxGranted)
	for len(g.slots) < most && len(g.line) > 0 {
		id := g.line[0].ID
		g.line = g.line[1:]
		delete(g.waiting, id)
		if s.wantsTicket(id, t.Gate) {
			g.slots[id] = t.ID
		}
	}
	p := storage.PassResult{State: g.ticketState(t.ID)}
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

// Reserve implements storage.Rates.
func (s *Store) Reserve(ctx context.Context, gate string, interval time.Duration) (reservation time.Time, err error) {
	if err := s.enter(ctx); err != nil {
		return reservation, err
	}
	defer s.mu.Unlock()
	g := s.gate(gate)
	if g.next.After(now()) {
		reservation = g.next
	}
	g.next = cmp.Or(reservation, now()).Add(interval)
	return reservation, nil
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
