package sqlstore

import "github.com/sagagen/saga/internal/storage"

// This file has what writes and messages do to offers.

const insertOffers = "INSERT INTO saga_offers (" + offerColumns + ",part,size,data) VALUES "

// offerEffects is the part of effects that is about offers.
type offerEffects struct {
	// known has those of the writes' offers that were found under their keys. An optimistic write has not looked, and relies on
	// the INSERT to fail if an orphan has the key.
	known       offerSet
	made        insertion
	interrupted []offerID
	endings     offerEndings
}

// appendOfferIDs adds the offers that a write names to a list.
func appendOfferIDs(ids []offerID, w *storage.Write) []offerID {
	for i := range w.Offers {
		ids = append(ids, offerID{w.ID, w.Offers[i].Key})
	}
	for i := range w.Recalls {
		ids = append(ids, offerID{w.ID, w.Recalls[i].Key})
	}
	return ids
}

// recall does what a write's recalls ask for.
func (e *effects) recall(r *row, recalls []storage.Recall) {
	for _, recall := range recalls {
		id := offerID{r.ID, recall.Key}
		switch o := e.offers.known[id]; {
		case o == nil:
		case recall.Kind == storage.Drop, o.origin.token != r.Token, o.origin.created != r.Created.UnixMicro():
			e.offers.end(o, r)
		case o.Holder == 0:
			e.offers.end(o, r)
			e.receive(r, storage.Message{Data: recall.Notice})
		case recall.Kind == storage.Interrupt && !o.IsInterrupted:
			e.offers.interrupted = append(e.offers.interrupted, id)
		}
	}
}

func (e *offerEffects) end(o *offerRow, r *row) {
	delete(e.known, o.id())
	e.endings.add(o, r)
}

// add makes an offer of the run that the row is in.
func (e *offerEffects) add(r *row, o *storage.Offer) {
	if old := e.known[offerID{r.ID, o.Key}]; old != nil {
		if old.isCurrentIn(r) {
			return
		}
		e.end(old, r)
	}
	origin, route, due := r.offerOrigin(), encodeRoute(o.Route), microsOf(o.Due)
	room := e.made.partRoom() - len(route)
	for rest, part := o.Data, int64(0); len(rest) > 0; part++ {
		size := min(room, len(rest))
		e.made.add(e.made.next().text(r.ID).numbers(o.Key, origin.token, origin.created, origin.runStart).text(route).
			numbers(0, due, 0, 0, 0, part, int64(len(o.Data))).bytes(rest[:size]))
		rest, route, due = rest[size:], "", 0
	}
}

func (e *offerEffects) queueOn(c *conn) {
	if e.interrupted != nil {
		c.updateOffers("interrupted=1", e.interrupted)
	}
	e.endings.queueOn(c)
	e.made.queue()
}

// refusalOfReport returns why a message with a Report is refused, or nil if it is not. It ends the offer if that is what
// follows. r is nil if there is no instance.
func (found *recipients) refusalOfReport(r *row, m *storage.Message) error {
	id := offerID{m.ID, m.Report.Key}
	o, expires := found.offers[id], m.Report.Expires
	if !o.isHeldBy(m.Report.Holder) || !expires.IsZero() && !o.Expires.Equal(instant(microsOf(expires))) {
		return storage.ErrOfferGone
	}
	refusal, ends := storage.ErrOfferGone, true
	if o.isCurrentIn(r) && !r.Status.Ended() {
		refusal = r.refusalOf(m)
		ends = refusal == nil && !m.Report.GoesOn
	}
	if ends {
		delete(found.offers, id)
		found.endings.add(o, r)
	}
	return refusal
}
