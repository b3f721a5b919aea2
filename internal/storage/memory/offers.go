package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Routes implements storage.Offers.
func (s *Store) Routes(ctx context.Context, queues []string) (heads []storage.RouteHead, _ time.Time, _ error) {
	if err := s.enter(ctx); err != nil {
		return nil, time.Time{}, err
	}
	defer s.mu.Unlock()
	for route, line := range s.offers.unclaimed {
		if queues == nil || slices.Contains(queues, route.Queue) {
			heads = append(heads, storage.RouteHead{Route: route, Due: line[0].Due})
		}
	}
	slices.SortFunc(heads, func(a, b storage.RouteHead) int { return compareRoutes(a.Route, b.Route) })
	return heads, now(), nil
}

func compareRoutes(a, b storage.Route) int {
	byName := cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Handler, b.Handler))
	switch {
	case byName != 0 || a.Undo == b.Undo:
		return byName
	case a.Undo:
		return 1
	}
	return -1
}

// ClaimOffers implements storage.Offers.
func (s *Store) ClaimOffers(ctx context.Context, c storage.OfferClaim) (claimed []storage.ClaimedOffer, _ error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	if c.Holder == 0 {
		return nil, storage.ErrNoHolder
	}
	at := now()
	for _, share := range c.Shares {
		for skipped := 0; share.Limit > 0 && len(claimed) < c.Limit && c.Bytes > 0; {
			line := s.offers.unclaimed[share.Route]
			if skipped == len(line) || line[skipped].Due.After(at) {
				break
			}
			o := line[skipped]
			switch in := s.instances[o.ID]; {
			case s.locks[o.ID] != nil:
				skipped++
			case o.run != in.CurrentRun():
				s.offers.remove(o)
			default:
				s.offers.give(o, c.Holder)
				if o.Claimed = at; c.Holder < 0 {
					o.Expires = roundUp(at.Add(c.Term))
				}
				isHalted := in.Status == storage.Paused || in.Status.Ended() || in.statusPosition > in.InboxSeen
				claimed = append(claimed, storage.ClaimedOffer{StoredOffer: o.withData(), IsHalted: isHalted})
				share.Limit--
				c.Bytes -= len(o.data)
			}
		}
	}
	return claimed, nil
}

// Offer implements storage.Offers.
func (s *Store) Offer(ctx context.Context, id string, key int64) (*storage.StoredOffer, time.Time, error) {
	if err := s.enter(ctx); err != nil {
		return nil, time.Time{}, err
	}
	defer s.mu.Unlock()
	if o := s.offers.byInstance[id][key]; o != nil {
		return new(o.withData()), now(), nil
	}
	return nil, now(), nil
}

// ExtendOffer implements storage.Offers.
func (s *Store) ExtendOffer(ctx context.Context, id string, key, holder int64, expires time.Time) (storage.StoredOffer, error) {
	if err := s.enterUnlocked(ctx, id); err != nil {
		return storage.StoredOffer{}, err
	}
	defer s.mu.Unlock()
	o := s.offers.byInstance[id][key]
	if !o.isHeldBy(holder) || o.hasExpired(now()) || o.run != s.instances[id].CurrentRun() {
		return storage.StoredOffer{}, storage.ErrOfferGone
	}
	if holder < 0 {
		o.Expires = roundUp(expires)
	}
	return o.StoredOffer, nil
}

// HeldOffers implements storage.Offers.
func (s *Store) HeldOffers(ctx context.Context, holder int64) ([]storage.StoredOffer, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return listOffers(maps.Values(s.offers.claimed), func(o *offer) bool { return o.Holder == holder }), nil
}

// OffersOf implements storage.Offers.
func (s *Store) OffersOf(ctx context.Context, id string) ([]storage.StoredOffer, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return listOffers(maps.Values(s.offers.byInstance[id]), func(o *offer) bool { return o.run == s.instances[id].CurrentRun() }), nil
}

// LapsedOffers implements storage.Offers.
func (s *Store) LapsedOffers(ctx context.Context, limit int) ([]storage.StoredOffer, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	at := now()
	lapsed := listOffers(maps.Values(s.offers.claimed), func(o *offer) bool {
		_, isRegistered := s.leases[o.Holder]
		return o.hasExpired(at) || o.Holder > 0 && !isRegistered
	})
	return lapsed[:min(max(limit, 0), len(lapsed))], nil
}

// CountOffers implements storage.Offers.
func (s *Store) CountOffers(ctx context.Context, limit int) (tallies []storage.RouteTally, _ error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	at, byRoute := now(), map[storage.Route]storage.RouteTally{}
	for route, line := range s.offers.unclaimed {
		due := slices.IndexFunc(line, func(o *offer) bool { return o.Due.After(at) })
		if due < 0 {
			due = len(line)
		}
		t := storage.RouteTally{Route: route, Waiting: min(due, limit), Later: min(len(line)-due, limit)}
		if due > 0 {
			t.Since = line[0].Due
		}
		byRoute[route] = t
	}
	for _, o := range s.offers.claimed {
		t := byRoute[o.Route]
		t.Route = o.Route
		t.Claimed++
		byRoute[o.Route] = t
	}
	for _, route := range slices.SortedFunc(maps.Keys(byRoute), compareRoutes) {
		tallies = append(tallies, byRoute[route])
	}
	return tallies, nil
}

// makeOffers adds a write's offers to the instance's current run.
func (s *Store) makeOffers(in *instance, offers []storage.Offer) {
	for _, made := range offers {
		if old := s.offers.byInstance[in.ID][made.Key]; old != nil {
			if old.run == in.CurrentRun() {
				continue
			}
			s.offers.remove(old)
		}
		o := &offer{StoredOffer: storage.StoredOffer{ID: in.ID, Offer: made}, run: in.CurrentRun(), data: slices.Clone(made.Data)}
		o.Due, o.Data = roundUp(made.Due), nil
		s.offers.add(o)
	}
}

// recall does what a write's recalls ask for. The write goes on to say who has the instance, and when it is due.
func (s *Store) recall(in *instance, recalls []storage.Recall, at time.Time) {
	for _, r := range recalls {
		switch o := s.offers.byInstance[in.ID][r.Key]; {
		case o == nil:
		case r.Kind == storage.Drop:
			s.offers.remove(o)
		case o.Holder == 0:
			s.offers.remove(o)
			in.addToInbox(r.Notice, at)
		case r.Kind == storage.Interrupt:
			o.IsInterrupted = true
		}
	}
}

// sendReport is send for a message with a Report, to an instance that is not locked and has not had its key.
func (s *Store) sendReport(in *instance, m *storage.Message) error {
	o := s.offers.byInstance[m.ID][m.Report.Key]
	if !o.isHeldBy(m.Report.Holder) || !m.Report.Expires.IsZero() && !o.Expires.Equal(roundUp(m.Report.Expires)) {
		return storage.ErrOfferGone
	}
	if in.Status.Ended() || o.run != in.CurrentRun() {
		s.offers.remove(o)
		return storage.ErrOfferGone
	}
	err := s.deliver(in, m)
	if err == nil && !m.Report.GoesOn {
		s.offers.remove(o)
	}
	return err
}
