// Package room keeps count of a worker's memory, and decides which instances it claims next. It has no clock and no lock,
// and makes no call to the store.
//
// Memory is counted in places. A worker has as many as it may have instances, unless its memory is too small for that. An
// instance takes one place, or several if its history is large.
package room

import (
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// leastPlace is the memory for a place. A small instance needs about half of it for its goroutines.
	leastPlace = 64 << 10
	// copies is how often a run's data is in memory: as it was read, and decoded for its workflow and for its steps.
	copies = 4
	// reserveShare is the part of the places that is kept for rollbacks. As many again are kept for the workflows that have
	// few instances here. Neither then has to wait for another workflow's long steps to end.
	reserveShare = 32
)

// Room is a worker's places.
type Room struct {
	// Referred is the lane in which other workers leave runs to this one. Those are claimed before they are due.
	Referred storage.Lane

	capacity, reserve int
	placeSize         int64 // the bytes of history for which an instance takes a further place
	maxInstances      int

	used, usedByRollbacks, instances int
	promised                         int // the places that a claim under way may fill
	tenants                          map[string]*tenant
	admissions, contests             int64

	hasBacklog bool // instances are due that there is no room for
	wantsRoom  bool // the last plan would have claimed more if there had been room
}

// tenant is a workflow's use of the room.
type tenant struct {
	places       int
	lastAdmitted int64
	// inflation is how many times larger its runs have lately been in memory than in the store, as with compression.
	inflation float64
	throttles map[storage.Lane]*throttle
}

// throttle is a tenant's use of the room for one throttled lane.
type throttle struct {
	// waiting is how many instances are here only to wait at the lane's limit. More are fetched when that has fallen to
	// refillAt, which is negative if the lane is empty.
	waiting, refillAt int
	lastRefill        time.Time
}

func (t *tenant) throttleOf(lane storage.Lane) *throttle {
	if t.throttles[lane] == nil {
		t.throttles[lane] = &throttle{refillAt: -1}
	}
	return t.throttles[lane]
}

// Seat is the places of one instance.
type Seat struct {
	tenant     *tenant
	places     int
	stored     int64 // the bytes that its claim found in the store
	isRollback bool
	waitsIn    storage.Lane // a throttled lane, while the instance is here only to wait at its limit
}

// New returns an empty room for so many instances and bytes.
func New(maxInstances int, maxMemory int64) *Room {
	capacity := int(max(1, min(int64(maxInstances), maxMemory/leastPlace)))
	return &Room{
		capacity: capacity, reserve: capacity / reserveShare, placeSize: max(1, maxMemory/int64(capacity)/copies),
		maxInstances: maxInstances, tenants: map[string]*tenant{},
	}
}

func (r *Room) tenantOf(workflow string) *tenant {
	if r.tenants[workflow] == nil {
		r.tenants[workflow] = &tenant{inflation: 1, throttles: map[storage.Lane]*throttle{}}
	}
	return r.tenants[workflow]
}

// PlacesFor returns the places for a run of the given size. However large it is, it leaves half of them to others.
func (r *Room) PlacesFor(size int64) int {
	return int(1 + min(size/r.placeSize, int64(r.capacity-1)/2))
}

// free returns how many places any instance may have.
func (r *Room) free() int { return r.capacity - 2*r.reserve - r.used - r.promised }

// freeForRollbacks has the reserve even when other instances have outgrown the room.
func (r *Room) freeForRollbacks() int {
	return min(max(r.capacity-r.used, r.reserve-r.usedByRollbacks), r.maxInstances-r.instances) - r.promised
}

// IsFull reports whether there is no place for just any instance.
func (r *Room) IsFull() bool { return r.free()+r.promised <= 0 }

// HasBacklog reports whether instances are due that there is no room for.
func (r *Room) HasBacklog() bool { return r.hasBacklog }

// AdmitNew seats an instance that is still to be created, unless that would overtake older ones.
func (r *Room) AdmitNew(workflow string, size int64) (seat Seat, ok bool) {
	if r.hasBacklog || r.free() < r.PlacesFor(size) {
		return seat, false
	}
	return r.admit(Seat{tenant: r.tenantOf(workflow)}, size), true
}

// Admit seats an instance that a plan's claim has taken.
func (r *Room) Admit(c *storage.Claimed) Seat {
	t := r.tenantOf(c.Line())
	seat := r.admit(Seat{tenant: t, stored: c.Size, isRollback: c.Lane == storage.Rollbacks}, int64(float64(c.Size)*t.inflation))
	r.SetWaiting(&seat, c.Lane)
	return seat
}

func (r *Room) admit(seat Seat, size int64) Seat {
	r.instances++
	r.admissions++
	seat.tenant.lastAdmitted = r.admissions
	r.Resize(&seat, r.PlacesFor(size))
	return seat
}

// Load gives a seat the size that its run has turned out to have. It reports false, and leaves the seat as it is, if the
// instance is larger than was thought and has to be handed back.
func (r *Room) Load(seat *Seat, size int64) bool {
	places, t := r.PlacesFor(size), seat.tenant
	if places > 1 && seat.stored > 0 {
		t.inflation = max(1, float64(size)/float64(seat.stored))
	} else {
		t.inflation = max(1, t.inflation*7/8)
	}
	if places > seat.places && r.isFullWithout(seat) {
		return false
	}
	r.Resize(seat, places)
	return true
}

// Resize sets how many places a seat has.
func (r *Room) Resize(seat *Seat, places int) {
	more := places - seat.places
	seat.places = places
	seat.tenant.places += more
	r.used += more
	if seat.isRollback {
		r.usedByRollbacks += more
	}
}

// IsOutgrownBy reports whether an instance should leave when it can, because it is large and the room is overfull.
func (r *Room) IsOutgrownBy(seat *Seat) bool { return seat.places > 1 && r.isFullWithout(seat) }

func (r *Room) isFullWithout(seat *Seat) bool {
	return !seat.isRollback && r.used-seat.places >= r.capacity
}

// SetWaiting is given a throttled lane if an instance is here only to wait at that lane's limit, and any other if it is not.
// It reports whether a new plan is due.
func (r *Room) SetWaiting(seat *Seat, lane storage.Lane) (planAgain bool) {
	if lane.IsThrottled() {
		seat.tenant.throttleOf(lane).waiting++
	}
	if seat.waitsIn.IsThrottled() {
		t := seat.tenant.throttleOf(seat.waitsIn)
		t.waiting--
		planAgain = t.waiting <= t.refillAt
	}
	seat.waitsIn = lane
	return planAgain
}

// Vacate frees a seat, and reports whether a new plan is due.
func (r *Room) Vacate(seat *Seat) (planAgain bool) {
	r.instances--
	r.Resize(seat, 0)
	return r.SetWaiting(seat, storage.Lanes) || r.wantsRoom
}

// WaitsIn reports whether SetWaiting with this lane would change nothing.
func (s *Seat) WaitsIn(lane storage.Lane) bool {
	return s.waitsIn == lane || !s.waitsIn.IsThrottled() && !lane.IsThrottled()
}
