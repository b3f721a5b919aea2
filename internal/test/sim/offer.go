package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// offer is the checker's account of one attempt on a queue, from the event that records it until its last report.
type offer struct {
	op      *op
	undo    bool
	attempt int
	key     int64 // 0 until a write has stored it

	holder  *process
	session int64
	claimed time.Time
	// What held when it was claimed: why it must not begin, if so, and the step's output in the history.
	barred string
	output history.Payload

	call  *call
	saved []history.Payload // the checkpoints that have reached the inbox

	// ended is when the store let go of it. report is the message that says so, and nil if it was dropped.
	ended  time.Time
	report *history.Report
	place  int // of that message in the inbox, from 1
}

func (f *offer) String() string {
	return fmt.Sprintf("%s: the offer of attempt %d (rollback: %t)", f.op, f.attempt, f.undo)
}

func (f *offer) isOnQueue() bool { return f.key != 0 && f.ended.IsZero() }

func (f *offer) endedWith(outcomes ...history.OfferOutcome) bool {
	return f != nil && f.report != nil && slices.Contains(outcomes, f.report.Outcome)
}

// applyToOffer takes in what an event says of the attempt that an op has out.
func (o *op) applyToOffer(e *history.Event) {
	switch e.Kind {
	case history.AttemptOffered:
		undo := e.Flags.Has(history.OnUndo)
		if o.out = (&offer{op: o, undo: undo, attempt: e.Attempt}); e.Queue != "" {
			o.queue = e.Queue
		}
		if a := o.attempts(undo); e.Due.After(a.notBefore) {
			a.heldUntil = e.Due
		}
	case history.AttemptErrored, history.RollbackAttemptErrored:
		if o.out = nil; e.Flags.Has(history.Offered) {
			o.out = &offer{op: o, undo: e.Kind == history.RollbackAttemptErrored, attempt: e.Attempt + 1}
		}
	case history.AttemptWithdrawn, history.AttemptLost, history.StepCompleted, history.StepErrored, history.RollbackStepCompleted,
		history.RollbackStepErrored, history.RollbackStepSkipped:
		o.out = nil
	}
}

// storedOffers accounts for the offers and the recalls of a write, once its events have been applied.
func (g *ledger) storedOffers(by *process, l *life, w *storage.Write, before *storage.Instance) {
	if len(w.Recalls) > 0 {
		notices, err := g.store.Inbox(context.Background(), l.id, int64(len(l.inbox)), len(w.Recalls))
		g.must(err)
		for _, notice := range notices {
			g.received(by, l.id, &storage.Message{Data: notice.Data})
			m := l.inbox[len(l.inbox)-1]
			g.endOffer(l.offers[m.OfferID().Key()], m)
		}
	}
	for _, recall := range w.Recalls {
		if f := l.offers[recall.Key]; f != nil && f.isOnQueue() && recall.Kind == storage.Drop {
			f.ended = time.Now()
			g.reachIf(f.holder != nil, offerDropped)
		}
	}
	for i := 0; i < len(w.Offers) && (w.Data != nil || w.InboxSeen > before.InboxSeen) && !g.halted(); i++ {
		g.checkNewOffer(l, &w.Offers[i])
	}
}

// endOffer accounts for the message, the last in its inbox, with which the store has ended an offer.
func (g *ledger) endOffer(f *offer, m *message) {
	if f == nil || !f.isOnQueue() {
		g.violate("once", "%s is sent %s about an offer that has ended, or that it never had", m.to.id, m.Name)
		return
	}
	f.ended, f.report, f.place = time.Now(), new(m.Report()), len(m.to.inbox)
	g.reached[reportOf(f.report.Outcome)]++
}

// claimedOffer accounts for an offer that a process has been given, and returns nil unless it is in order.
func (g *ledger) claimedOffer(by *process, claimed *storage.ClaimedOffer) *offer {
	g.note(by.name, "claims an attempt at "+claimed.Handler+" of", claimed.ID, nil)
	if g.halted() {
		return nil
	}
	l := g.current[claimed.ID]
	f := l.offers[claimed.Key]
	if f == nil || !f.isOnQueue() || f.holder != nil {
		g.violate("once", "%s claims an offer of %s that has ended, or that another has", by.name, l.id)
		return nil
	}
	f.holder, f.session, f.claimed, f.output, f.barred = by, claimed.Holder, claimed.Claimed, f.op.output, f.obstacle()
	g.reachIf(f.barred != "", claimedAfterOrder)
	g.checkClaim(f)
	return f
}

// reported accounts for the store's answer to a message about an offer.
func (g *ledger) reported(from *process, sent *storage.Message, refusal error) {
	l := g.current[sent.ID]
	if l == nil || g.halted() {
		return
	}
	switch f := l.offers[sent.Report.Key]; {
	case errors.Is(refusal, storage.ErrOfferGone):
		g.note(from.name, "is refused a report to", l.id, nil)
		g.reached[reportRefused]++
		if f != nil && f.isOnQueue() && f.session == sent.Report.Holder {
			if f.ended = time.Now(); !l.wasTerminated {
				g.violate("accepted", "%s has its report refused", f)
			}
		}
	case refusal != nil:
	default:
		g.checkReport(from, f, sent, l.inbox[len(l.inbox)-1])
	}
}
