// Package admission gets an instance past its workflow's limits on concurrency and rate, which hold across all workers. An
// instance takes a ticket at a gate in the store, and is admitted once the ticket has a slot and any reservation under the
// rate has come. The package must not know what the instance does once it is admitted.
package admission

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/lease"
)

// reservationTolerance is how late an instance may use its reservation, unless the workflow's pace is slower. After an
// outage, all the reservations would otherwise be used at once.
const reservationTolerance = 250 * time.Millisecond

// State is how far an instance has got.
type State uint8

// An instance goes from Asking to Admitted, and may be Refused any number of times on the way.
const (
	Admitted State = iota // it is past the limits, or has none to pass
	Asking                // it must visit its gate as soon as its run is ready to begin
	Refused               // there was no slot; a message will say when to ask again
)

// Store is what admission needs of the store.
type Store interface {
	PassAndWake(ctx context.Context, t storage.Ticket, limit int, wakeUp []byte) (storage.TicketState, error)
	Reserve(ctx context.Context, gate string, interval time.Duration) (time.Time, error)
}

// Admission is one instance's dealings with its workflow's limits, for as long as it is in a worker's memory.
type Admission struct {
	State State
	// Gate is for the instance's next write: where it has a ticket, or a gate that it is leaving, or none. The row names a
	// gate before a ticket is taken there and until the ticket is given back, so that a crash cannot lose a slot.
	Gate string

	limits  Limits
	store   Store
	lease   *lease.Lease
	id      string
	created time.Time
}

// New returns the admission of an instance as its row has it.
func New(limits Limits, store Store, l *lease.Lease, row *storage.Instance) Admission {
	return Admission{Gate: row.Gate, limits: limits, store: store, lease: l, id: row.ID, created: row.Created}
}

// Begin finds out whether a run that has just been loaded must ask for admission.
func (a *Admission) Begin(run *engine.State) {
	if run.NeedsAdmission() && (a.Gate != "" || a.limits.Exist()) {
		a.State = Asking
	}
}

// AskAgain follows any message, since that may be the one which says that a slot is free.
func (a *Admission) AskAgain() {
	if a.State == Refused {
		a.State = Asking
	}
}

// ChooseGate decides whether the next write takes the instance to its gate, or away from it.
func (a *Admission) ChooseGate(run *engine.State, status engine.Status) {
	hasNoBusiness := a.Gate == "" && a.State == Admitted
	if hasNoBusiness || storage.IsLeaving(a.Gate) || status.Ending != nil {
		return
	}
	needsTicket := a.limits.Concurrency > 0
	if a.State != Admitted && run.NeedsAdmission() {
		// An instance that is paused must not hold up the others, unless they may not overtake it.
		isStrictlyOrdered := a.limits.Concurrency == 1 && run.ConcurrencyKey() != ""
		needsTicket = (a.Gate != "" || a.limits.slots() > 0) && (isStrictlyOrdered || status.Phase != engine.Paused)
	}
	switch {
	case needsTicket && a.Gate == "" && run.NeedsAdmission():
		a.Gate = a.ownGate(run.ConcurrencyKey())
	case !needsTicket && a.Gate != "":
		a.Gate = storage.Leaving(a.Gate)
	}
}

func (a *Admission) ownGate(key string) string { return storage.GateOf(a.limits.Workflow, key) }

// IsVisitDue reports whether the instance must now ask for admission, or give its ticket back. It keeps the ticket while it
// has a message that cannot be read, which might reopen it.
func (a *Admission) IsVisitDue(status engine.Status, now time.Time, inboxUnreadable bool) bool {
	switch {
	case storage.IsLeaving(a.Gate):
		return !inboxUnreadable
	case status.AwaitsAdmission:
		return a.State != Refused && !status.AdmissionFrom.After(now) && !a.lease.Draining()
	}
	return a.Gate != "" && status.Ending != nil && !inboxUnreadable
}

// Visit asks for admission or gives the ticket back, and tells the machine what it may do. ok is false if the lease ended
// first. hasNews says that an instance which has ended still has its ticket: either a message has reopened the instance, or
// another worker has it by now.
func (a *Admission) Visit(run *engine.State, m *engine.Machine) (hasNews, ok bool) {
	ticket, ok := a.Pass(run.Start, run.ConcurrencyKey())
	switch hasEnded := run.Ending() != nil; {
	case !ok:
		return false, false
	case storage.IsLeaving(a.Gate):
		a.Gate = ""
		a.AskAgain()
	case hasEnded && ticket != storage.NoTicket:
		return true, true
	case hasEnded:
		a.Gate = ""
	case a.Gate != "" && ticket != storage.HasSlot:
		a.State = Refused
	case a.Gate != "" && a.Gate != a.ownGate(run.ConcurrencyKey()):
		a.Gate = storage.Leaving(a.Gate) // it was started under an alias or another key, or has continued from one
	default:
		return false, a.meetRate(run, m)
	}
	return false, true
}

// Pass shows the instance's ticket at its gate. The store takes, keeps or removes the ticket by what the row says.
func (a *Admission) Pass(start *history.Event, key string) (ticket storage.TicketState, ok bool) {
	if a.Gate == "" {
		return storage.NoTicket, true
	}
	limit := 0 // a gate that is not the workflow's own keeps the limit that it has
	if strings.HasPrefix(a.Gate, a.ownGate(key)) {
		limit = cmp.Or(a.limits.slots(), math.MaxInt32)
	}
	t := storage.Ticket{Gate: a.Gate, ID: a.id, Priority: start.Priority, Since: a.created}
	if start.Run() > 1 {
		t.Since = start.Time
	}
	if start.Due.After(t.Since) {
		t.Since = start.Due
	}
	ok = a.lease.Retry("reach a concurrency limit", a.id, func() (err error) {
		ticket, err = a.store.PassAndWake(a.lease.Context, t, limit, instance.WakeUp)
		return err
	})
	return ticket, ok
}

// meetRate admits the run, or gives it a reservation for later. It reports false if the lease ended first.
func (a *Admission) meetRate(run *engine.State, m *engine.Machine) bool {
	pace, reservation := a.limits.Pace, run.Reservation()
	hasReservation := !reservation.IsZero() && a.lease.Now().Sub(reservation) <= max(pace, reservationTolerance)
	var later time.Time
	if pace > 0 && !hasReservation {
		ok := a.lease.Retry("reach a rate limit", a.id, func() (err error) {
			later, err = a.store.Reserve(a.lease.Context, storage.RateGateOf(a.limits.Workflow), pace)
			return err
		})
		if !ok {
			return false
		}
	}
	if later.IsZero() {
		a.State = Admitted
		m.Admit()
	} else {
		m.Postpone(later)
	}
	return true
}
