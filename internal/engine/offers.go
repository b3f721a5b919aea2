package engine

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// This file decides when an attempt is put on a queue, and when it is called back. offer_report.go takes what comes of it.

// Offer is an attempt to be put on a queue, by the same write as the events.
type Offer struct {
	ID      history.OfferID
	Attempt Attempt // its Due is when a worker may take it
}

// Recall is a wish to have an offer back, to be stored by the same write as the events.
type Recall struct {
	ID   history.OfferID
	Kind RecallKind
}

// RecallKind says what becomes of an attempt that a worker has taken. Each kind includes the one before.
type RecallKind uint8

const (
	// Withdraw lets it run. If no worker has it, the instance is sent a report that says NotBegun.
	Withdraw RecallKind = iota + 1
	// Interrupt asks the worker to stop it, and to report as usual.
	Interrupt
	// Drop ends the offer with no report.
	Drop
)

// offerActivity is what this machine is doing about an op's offer.
type offerActivity struct {
	isListed   bool // it is in Machine.toOffer
	isUnstored bool // the offer is in no write that is known to have landed
	recalled   RecallKind
}

// queueOf returns the queue for the attempts at a step or at its rollback, or "" if they run on this worker. A rollback goes
// where its step went. If the step ran here, it follows its handler, which a deployment may have moved to a queue.
func (m *Machine) queueOf(o *op, undo bool) string {
	switch queueOf := m.cfg.Workflow.QueueOf; {
	case o.remote != nil:
		return o.remote.queue
	case queueOf == nil:
		return ""
	case undo:
		return queueOf(o.Undo, true)
	default:
		return queueOf(o.Name, false)
	}
}

// needsOffer reports whether an op's next attempt belongs on a queue.
func (m *Machine) needsOffer(o *op) bool {
	undo, isNeeded := o.nextAttempt()
	return isNeeded && m.queueOf(o, undo) != ""
}

// reviewOffer lists an op whose attempt is to be offered, or calls back one that should no longer be out.
func (m *Machine) reviewOffer(o *op) {
	switch a := &m.activityOf(o).offer; {
	case !o.isOffered():
		if !a.isListed && m.needsOffer(o) {
			a.isListed, m.toOffer = true, append(m.toOffer, o)
		}
	case !o.remote.offer.undo && o.cancel != nil:
		m.recall(o, Interrupt)
	case m.state.paused || m.state.awaitsTurn() || o.remote.offer.isOutdated:
		m.recall(o, Withdraw)
	}
}

// recall calls back an op's offer. After a Drop, the caller must record an event that ends the offer.
func (m *Machine) recall(o *op, kind RecallKind) {
	a, id := &m.activityOf(o).offer, m.state.offerID(o)
	switch {
	case a.isUnstored: // no worker can have seen it
		if a.isUnstored = false; kind != Drop {
			m.recordWithdrawal(id, 0)
		}
	case kind > a.recalled:
		if a.recalled != 0 { // a write has one recall for an offer
			m.pending.Recalls = slices.DeleteFunc(m.pending.Recalls, func(r Recall) bool { return r.ID == id })
		}
		a.recalled = kind
		m.pending.Recalls = append(m.pending.Recalls, Recall{id, kind})
	}
}

func (m *Machine) recordWithdrawal(id history.OfferID, flags history.Flags) {
	m.record(history.Event{Kind: history.AttemptWithdrawn, Op: id.Op, Attempt: id.Attempt, Flags: flags | history.OnUndo.If(id.Undo)})
}

// makeOffers ends a turn. An attempt that is not due yet is offered for its time, so the instance need not wake for it.
func (m *Machine) makeOffers() {
	if m.onHold() && m.state.cancelled {
		m.withdrawSteps()
	}
	if m.onHold() || m.state.end != nil {
		return
	}
	for len(m.toOffer) > 0 {
		o := pop(&m.toOffer)
		if m.activityOf(o).offer.isListed = false; o.isOffered() || !m.needsOffer(o) {
			continue
		}
		undo, _ := o.nextAttempt()
		t := o.triesOf(undo)
		e := history.Event{Kind: history.AttemptOffered, Op: o.Op, Attempt: t.failed + 1, Flags: history.OnUndo.If(undo)}
		if o.remote == nil {
			e.Queue = m.queueOf(o, undo)
		}
		if due := later(t.due, m.now.Add(m.holdAfterLosses(o))); due.After(m.now) {
			e.Due = due
		}
		m.record(e)
		m.noteNewOffer(o)
	}
}

// withdrawSteps is for a cancelled run whose code cannot run now, and so cannot say which of its steps the cancellation reaches.
func (m *Machine) withdrawSteps() {
	for o := range m.state.offered {
		if !o.remote.offer.undo {
			m.recall(o, Withdraw)
		}
	}
}

// holdAfterLosses keeps an attempt that kills its workers from going through a whole fleet at once.
func (m *Machine) holdAfterLosses(o *op) time.Duration {
	if o.remote == nil || o.remote.losses < suspectAfter {
		return 0
	}
	return randomHold(o.remote.losses, stepKey(m.state.keyOf(o), o.Op))
}

// noteNewOffer follows the event that records an offer.
func (m *Machine) noteNewOffer(o *op) {
	a := &m.activityOf(o).offer
	a.isUnstored, a.recalled, m.unstored = true, 0, append(m.unstored, o)
}

// unstoredOffers describes the offers for the next write.
func (m *Machine) unstoredOffers() (offers []Offer) {
	slices.SortFunc(m.unstored, func(a, b *op) int { return a.Op - b.Op })
	m.unstored = slices.Compact(m.unstored)
	for _, o := range m.unstored {
		if m.activityOf(o).offer.isUnstored {
			attempt := m.attempt(o, o.remote.offer.undo)
			attempt.Due = o.remote.offer.due
			offers = append(offers, Offer{m.state.offerID(o), attempt})
		}
	}
	return offers
}

func (m *Machine) noteOffersStored() {
	for _, o := range m.unstored {
		m.activityOf(o).offer.isUnstored = false
	}
	m.unstored = m.unstored[:0]
}
