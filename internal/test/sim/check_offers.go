package sim

import (
	"context"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Rare situations of attempts on queues.
const (
	claimedAfterOrder = "an attempt that is claimed after an order to stop"
	reportRefused     = "a report about an offer that has ended"
	offerDropped      = "an offer that is dropped while a worker has it"
	ownerReplaced     = "an attempt on a queue that outlives its workflow's worker"
	undoUnneeded      = "a rollback that is not needed"
	movedToQueue      = "a step that has run locally, and goes on on a queue"
	remoteOvertaking  = "a rollback while an abandoned attempt is out on a queue's worker"
	remoteLateOutput  = "an output that comes late from a queue"
	waitedLong        = "an attempt that has waited on its queue for longer than its timeout"
	heldAfterLosses   = "an attempt that is held back after its queue's workers were lost"
)

func reportOf(outcome history.OfferOutcome) string { return "a report that says " + string(outcome) }

// checkOfferEvent requires that the history of an op on a queue says only what its reports have.
func (g *ledger) checkOfferEvent(o *op, e *history.Event) {
	f, undo := o.out, e.Flags.Has(history.OnUndo)
	isRight := true
	switch e.Kind {
	case history.AttemptOffered:
		isWanted := undo && o.undo == undoRunning || !undo && o.open() && o.givenUp.IsZero()
		isRight = f == nil && isWanted && !o.run.paused && e.Attempt == o.attempts(undo).failed+1
		g.reachIf(o.queue == "" && len(o.calls) > 0, movedToQueue)
		g.reachIf(e.Due.After(o.attempts(undo).notBefore), heldAfterLosses)
	case history.AttemptWithdrawn:
		if e.Flags.Has(history.MayHaveBegun) {
			isRight = f.endedWith(history.HandedBack, history.Unfit)
		} else {
			isRight = f != nil && f.key == 0 || f.endedWith(history.NotBegun)
		}
	case history.AttemptLost:
		isRight = o.queue == "" || f.endedWith(history.Lost)
	case history.StepCompleted, history.RollbackStepCompleted:
		isRight = o.queue == "" || e.Flags.Has(history.NothingToUndo) ||
			f.endedWith(history.Returned) && f.report.Err == nil && string(f.report.Value.JSON) == string(e.Payload)
	case history.AttemptErrored, history.RollbackAttemptErrored, history.StepErrored, history.RollbackStepErrored:
		isRight = o.queue == "" || f == nil && e.Kind == history.StepErrored && !o.givenUp.IsZero() ||
			f.endedWith(history.Returned, history.TimedOut, history.FellSilent) && f.report.Value.JSON == nil
	case history.AttemptReturned:
		g.reachIf(o.queue != "" && e.Payload != nil, remoteLateOutput)
	case history.RollbackStepStarted, history.AttemptAbandoned:
		isRight = f == nil
	}
	if !isRight {
		g.violate("offers", "%s records %s, which does not follow from %+v", o, e.Kind, f)
	}
}

// checkUnneeded judges a rollback that ends with no handler being called.
func (g *ledger) checkUnneeded(o *op) {
	if o.Kind == history.ChildStarted { // it has been undone by itself
		g.checkUndone(o)
	} else if g.reached[undoUnneeded]++; len(o.calls) > 0 || o.queue == "" {
		g.violate("kept or undone", "%s is said to need no rollback, and %d attempts have begun", o, len(o.calls))
	}
	o.isUnneeded = true
	g.checkOrder(o)
}

// checkNewOffer requires that what a write puts on a queue is what the history says is out.
func (g *ledger) checkNewOffer(l *life, made *storage.Offer) {
	parts, err := history.Decode(nil, made.Data, plainCodec)
	if g.must(err); g.halted() {
		return
	}
	r, id := l.run(), parts[0].OfferID()
	switch o := r.op(id.Op); {
	case o == nil || o.out == nil || o.out.key != 0 || o.out.undo != made.Undo || o.out.attempt != id.Attempt || l.offers[made.Key] != nil:
		g.violate("offers", "%s makes the offer %+v, which its history does not have, or has had before", l.id, id)
	case made.Queue != o.queue || made.Version != r.version:
		g.violate("offers", "%s belongs on the queue %q at the version %q, and is offered on %+v", o, o.queue, r.version, made.Route)
	default:
		o.out.key, l.offers[made.Key] = made.Key, o.out
	}
}

// checkOffers requires after each write that the history, the queues and the inbox agree on which attempts are out.
func (g *ledger) checkOffers(l *life) {
	if g.sources.onQueue == 0 || g.halted() {
		return
	}
	stored, err := g.store.OffersOf(context.Background(), l.id)
	g.must(err)
	r := l.run()
	for _, o := range r.ops {
		f := o.out
		if f == nil || r.end != nil {
			continue
		}
		i := slices.IndexFunc(stored, func(s storage.StoredOffer) bool { return s.Key == f.key })
		if i >= 0 {
			stored = slices.Delete(stored, i, i+1)
		} else if f.place <= l.taken && !l.wasTerminated {
			g.violate("offers", "%s is neither on its queue, nor is its report in the inbox", f)
		}
	}
	if len(stored) > 0 {
		g.violate("offers", "%s has the offers %+v, and its history does not", l.id, stored)
	}
}

// auditOffers requires that no offer is left, of any run.
func (g *ledger) auditOffers() {
	left, err := g.store.CountOffers(context.Background(), 1)
	if g.must(err); len(left) > 0 {
		g.violate("offers", "all has ended, and these are left: %+v", left)
	}
}

// obstacle returns why the attempt must not begin if it is claimed now, or "".
func (f *offer) obstacle() string {
	o := f.op
	r, l := o.run, o.run.life
	isShielded := func() bool {
		return l.program.body.has(func(n *node) bool {
			return n.kind == shieldNode && n.has(func(n *node) bool { return n.number == o.node })
		})
	}
	switch {
	case slices.ContainsFunc(l.inbox[l.taken:], (*message).isOrder):
		return "an order was in its inbox"
	case r.paused || r.end != nil:
		return "its instance was paused or had ended"
	case !f.undo && (!o.givenUp.IsZero() || r.cancelled && !isShielded()):
		return "it had been cancelled"
	}
	return ""
}

// checkClaim requires that a worker takes only what is meant for it.
func (g *ledger) checkClaim(f *offer) {
	by, o := f.holder, f.op
	if !slices.Contains(by.queues, o.queue) {
		g.violate("offers", "%s is claimed by %s, which does not serve its queue", f, by.name)
	}
	if by.version != "" && o.run.version != "" && by.version != o.run.version {
		g.violate("version", "%s is pinned to %s, and is claimed by %s of %s", f, o.run.version, by.name, by.version)
	}
}

// checkReport judges a message that the store has accepted about an offer.
func (g *ledger) checkReport(from *process, f *offer, sent *storage.Message, m *message) {
	r := m.Report()
	if f == nil || !f.isOnQueue() || f.session != sent.Report.Holder {
		g.violate("fence", "%s accepts a report from %s, which does not have the offer", sent.ID, from.name)
		return
	}
	if r.Outcome == history.SavedProgress {
		f.saved = append(f.saved, r.Value.JSON)
		return
	}
	alive, err := g.store.Alive(context.Background())
	g.must(err)
	var isTrue bool
	switch c := f.call; r.Outcome {
	case history.Lost:
		isTrue = !slices.Contains(alive, f.session)
	case history.NotBegun:
		isTrue = c == nil
	case history.Unfit:
		isTrue = from.codecHasEverFailed
	case history.TimedOut, history.FellSilent:
		isTrue = c != nil && !time.Now().Before(c.expiry())
	case history.Returned, history.HandedBack:
		isTrue = c != nil && !c.ended.IsZero() || from.dead || c == nil && r.Outcome == history.HandedBack && from.codecHasEverFailed
	}
	if !isTrue {
		g.violate("offers", "%s: %s reports %s, which is not so", f, from.name, r.Outcome)
	}
	g.endOffer(f, m)
}

// enterRemote judges a body that a queue's worker begins, for its claim at the given time.
func (g *ledger) enterRemote(c *call, claimed time.Time, checkpoint int, stored history.Payload) {
	o := c.op
	for _, f := range o.run.life.offers {
		if f.op == o && f.holder == c.by && f.claimed.Equal(claimed) {
			c.offer = f
		}
	}
	f := c.offer
	switch {
	case f == nil || f.call != nil || f.undo != c.undo || f.attempt != c.attempt:
		g.violate("once", "%s: %s begins attempt %d, which it has not claimed or has run before", o, c.by.name, c.attempt)
		return
	case f.barred != "":
		g.violate("accepted", "%s begins, though when it was claimed %s", f, f.barred)
	case f.endedWith(history.NotBegun) || o.isUnneeded:
		g.violate("kept or undone", "%s begins after it was said never to have", f)
	case time.Now().After(c.by.leaseEnds):
		g.violate("fence", "%s: %s begins it after its lease has ended", f, c.by.name)
	}
	if f.call, c.stale = c, o.run.life.deleted || !f.isOnQueue(); c.stale {
		g.reached[staleBody]++
		return
	}
	policy := o.policy(c.undo)
	if given := time.Until(c.deadline); policy.Deadline == 0 && given != policy.Timeout {
		g.violate("time", "%s is given %s of its timeout of %s", f, given, policy.Timeout)
	}
	g.reachIf(o.attempts(c.undo).failed == 0 && !c.undo && claimed.Sub(o.Time) > policy.Timeout, waitedLong)
	g.checkNumberAndCheckpoint(c, checkpoint)
	g.checkTimeGiven(c)
	if c.undo {
		g.checkUndo(o, stored, f.output)
	}
}

// givenUp returns since when a rollback may count its grace period for a call that has not returned, or the zero time if it may not.
func (c *call) givenUp() time.Time {
	others := []time.Time{c.op.givenUp, c.orphaned}
	if f := c.offer; f != nil {
		if f.isOnQueue() {
			return time.Time{}
		}
		others = []time.Time{f.ended}
	}
	since := c.expiry()
	for _, t := range others {
		if !t.IsZero() && t.Before(since) {
			since = t
		}
	}
	return since
}

// isLost reports whether the call's worker has lost the right to it.
func (c *call) isLost() bool { return !c.orphaned.IsZero() || c.offer.endedWith(history.Lost) }
