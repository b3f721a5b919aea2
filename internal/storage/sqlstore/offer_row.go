package sqlstore

import (
	"database/sql"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// byHolder is the index of saga_offers. Under holder 0 it is the queues.
	byHolder = "saga_offers_by_holder"
	// offerColumns describe an offer, and are set only in its part 0. Later parts have an empty route, and so are in no queue.
	offerColumns = "id,offer,token,created_us,run_start,route,holder,due_us,claimed_us,expires_us,interrupted"
	// noData stands for the column data where that is not wanted.
	noData = "x''"
)

// offerID is the key of an offer's rows, less the part.
type offerID struct {
	id  string
	key int64
}

func (k offerID) condition() string { return "id=" + blob(k.id) + " AND offer=" + number(k.key) }

// offerOrigin is the run that made an offer. A program that knows only version 1 of the schema leaves the offers behind when it
// deletes an instance, and a child that is created again has the token that it had before, so the time of creation counts too.
type offerOrigin struct{ token, created, runStart int64 }

func (r *row) offerOrigin() offerOrigin {
	return offerOrigin{r.Token, r.Created.UnixMicro(), r.RunStart}
}

// offerRow is part 0 of an offer.
type offerRow struct {
	storage.StoredOffer
	origin offerOrigin
	size   int
}

func (o *offerRow) id() offerID { return offerID{o.ID, o.Key} }

// isCurrentIn reports whether the offer is of the run that an instance is in. r is nil if there is no instance.
func (o *offerRow) isCurrentIn(r *row) bool { return r != nil && o.origin == r.offerOrigin() }

// isHeldBy is false for a nil offer.
func (o *offerRow) isHeldBy(holder int64) bool { return o != nil && holder != 0 && o.Holder == holder }

// scanOffer reads a row of a query that begins with selectOffer.
func scanOffer(rows *sql.Rows) (*offerRow, error) {
	var (
		o                                  offerRow
		route                              string
		due, claimed, expires, interrupted int64
	)
	err := rows.Scan(&o.ID, &o.Key, &o.origin.token, &o.origin.created, &o.origin.runStart, &route, &o.Holder, &due, &claimed, &expires,
		&interrupted, &o.size, &o.Data)
	o.Route, o.Due, o.IsInterrupted = decodeRoute(route), instant(due), interrupted != 0
	if o.Holder != 0 {
		o.Claimed = instant(claimed)
	}
	if o.Holder < 0 {
		o.Expires = instant(expires)
	}
	if len(o.Data) == 0 {
		o.Data = nil
	}
	return &o, err
}

// selectOffer returns a query for scanOffer, up to its condition. data is an expression for what it reads of the data.
func (b *Backend) selectOffer(data, index string) string {
	return "SELECT " + offerColumns + ",size," + data + " FROM " + b.Table("saga_offers", index) + " WHERE "
}

// offerSet is some offers, by their keys.
type offerSet map[offerID]*offerRow

func (set offerSet) scan(rows *sql.Rows) error {
	o, err := scanOffer(rows)
	set[o.id()] = o
	return err
}

// selectOffers returns the queries that add offers to set. Only the holder of an instance's lock changes its offers, so a plain
// read that follows the lock finds them as they are.
func (c *conn) selectOffers(set offerSet, ids []offerID, data string) []query {
	if len(ids) == 0 {
		return nil
	}
	return queriesOf(c.spread(c.selectOffer(data, primaryKey)+"part=0 AND (", c.offerTerms(ids), " OR ", ")"+unlimited), set.scan)
}

// updateOffers queues a change to offers whose instances are locked.
func (c *conn) updateOffers(assignments string, ids []offerID) {
	head := "UPDATE " + c.Table("saga_offers", primaryKey) + " SET " + assignments + " WHERE part=0 AND ("
	c.queue(c.spread(head, c.offerTerms(ids), " OR ", ")")...)
}

// offerTerms returns conditions that select the offers when they are joined by OR.
func (b *Backend) offerTerms(ids []offerID) []string {
	var keys exactKeys
	for _, k := range ids {
		keys.add(k.id, k.key)
	}
	return keys.terms(b, "offer")
}

// offerEndings gathers the offers that a transaction deletes. Like messages, they are deleted by their keys and not as a range.
type offerEndings struct {
	ended   []offerID
	orphans []string // conditions
}

// add takes an offer whose instance is locked, or with a nil row one whose instance is gone.
func (e *offerEndings) add(o *offerRow, r *row) {
	if r != nil {
		e.ended = append(e.ended, o.id())
		return
	}
	// There is no row to lock, so an instance that is being created may be putting its own offer under this key.
	e.orphans = append(e.orphans, "("+o.id().condition()+" AND token="+number(o.origin.token)+" AND created_us="+number(o.origin.created)+")")
}

func (e *offerEndings) queueOn(c *conn) {
	if e.ended != nil || e.orphans != nil {
		c.deleteEach("saga_offers", "size>=0 AND ", append(c.offerTerms(e.ended), e.orphans...))
	}
	*e = offerEndings{}
}

// encodeRoute returns the value of the column route. The routes of one queue are adjacent in its order.
func encodeRoute(r storage.Route) string {
	return r.Queue + "\x00" + r.Version + "\x00" + number(bit(r.Undo)) + r.Handler
}

func decodeRoute(column string) (r storage.Route) {
	r.Queue, column, _ = strings.Cut(column, "\x00")
	r.Version, column, _ = strings.Cut(column, "\x00")
	if column != "" {
		r.Undo, r.Handler = column[0] == '1', column[1:]
	}
	return r
}
