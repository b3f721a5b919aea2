package memory

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// offer is a stored offer. Its Data is nil, since most calls leave that out.
type offer struct {
	storage.StoredOffer
	data    []byte
	run     storage.RunID
	arrival int64 // breaks ties between equal due times, which are common in virtual time
}

func (o *offer) withData() storage.StoredOffer {
	whole := o.StoredOffer
	whole.Data = slices.Clone(o.data)
	return whole
}

// isHeldBy is false for a nil offer.
func (o *offer) isHeldBy(holder int64) bool { return o != nil && holder != 0 && o.Holder == holder }

func (o *offer) hasExpired(at time.Time) bool { return o.Holder < 0 && !o.Expires.After(at) }

func compareOffers(a, b *offer) int {
	return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.arrival, b.arrival))
}

// listOffers returns those of the offers that are wanted, in a fixed order.
func listOffers(offers iter.Seq[*offer], isWanted func(*offer) bool) (list []storage.StoredOffer) {
	for _, o := range slices.SortedFunc(offers, compareOffers) {
		if isWanted(o) {
			list = append(list, o.StoredOffer)
		}
	}
	return list
}

// offerTable has each offer under its instance, and also among either the unclaimed or the claimed.
type offerTable struct {
	byInstance map[string]map[int64]*offer // by id, then key
	unclaimed  map[storage.Route][]*offer  // in the order of compareOffers; no list is empty
	claimed    map[int64]*offer            // by arrival
	arrivals   int64
}

func newOfferTable() offerTable {
	return offerTable{byInstance: map[string]map[int64]*offer{}, unclaimed: map[storage.Route][]*offer{}, claimed: map[int64]*offer{}}
}

// add takes an offer that has no holder.
func (t *offerTable) add(o *offer) {
	t.arrivals++
	o.arrival = t.arrivals
	if t.byInstance[o.ID] == nil {
		t.byInstance[o.ID] = map[int64]*offer{}
	}
	t.byInstance[o.ID][o.Key] = o
	i, _ := slices.BinarySearchFunc(t.unclaimed[o.Route], o, compareOffers)
	t.unclaimed[o.Route] = slices.Insert(t.unclaimed[o.Route], i, o)
}

// give gives an unclaimed offer a holder.
func (t *offerTable) give(o *offer, holder int64) {
	t.dequeue(o)
	o.Holder, t.claimed[o.arrival] = holder, o
}

func (t *offerTable) remove(o *offer) {
	if o.Holder == 0 {
		t.dequeue(o)
	}
	delete(t.claimed, o.arrival)
	if delete(t.byInstance[o.ID], o.Key); len(t.byInstance[o.ID]) == 0 {
		delete(t.byInstance, o.ID)
	}
}

func (t *offerTable) removeAllOf(id string) {
	for _, o := range t.byInstance[id] {
		t.remove(o)
	}
}

func (t *offerTable) dequeue(o *offer) {
	line := t.unclaimed[o.Route]
	if len(line) == 1 {
		delete(t.unclaimed, o.Route)
		return
	}
	// Those ahead of it move back, so that taking the first costs the same however long the line is.
	i, _ := slices.BinarySearchFunc(line, o, compareOffers)
	copy(line[1:], line[:i])
	line[0], t.unclaimed[o.Route] = nil, line[1:]
}
