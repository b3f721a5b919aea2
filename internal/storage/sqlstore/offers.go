package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Offer implements storage.Offers. One statement reads all the parts, so that they are of one moment.
func (s *Store) Offer(ctx context.Context, id string, key int64) (*storage.StoredOffer, time.Time, error) {
	var now int64
	offer, err := read(ctx, s, func(c *conn) (offer *storage.StoredOffer, err error) {
		var whole assembly
		text := c.selectOffer("data", primaryKey) + offerID{id, key}.condition() + " ORDER BY part" + unlimited
		err = c.query(query{text, func(rows *sql.Rows) error {
			part, err := scanOffer(rows)
			if whole.add(part.size, part.Data); part.Queue != "" {
				offer = &part.StoredOffer
			}
			return err
		}}, c.clock(&now))
		if offer != nil {
			offer.Data = whole.bytes()
		}
		return offer, err
	})
	return offer, instant(now), err
}

// ExtendOffer implements storage.Offers.
func (s *Store) ExtendOffer(ctx context.Context, id string, key, holder int64, expires time.Time) (storage.StoredOffer, error) {
	var o *offerRow
	ids := []offerID{{id, key}}
	err := s.transact(ctx, s.db.Changes, func(tx *conn) error {
		var now int64
		locked, offers := rowSet{}, offerSet{}
		queries := append(tx.selectRuns(locked, []string{id}, tx.LockOrFail), tx.selectOffers(offers, ids, noData)...)
		if err := tx.query(append(queries, tx.clock(&now))...); err != nil {
			return err
		}
		switch o = offers[ids[0]]; {
		case !o.isHeldBy(holder) || !o.isCurrentIn(locked[id]):
			return storage.ErrOfferGone
		case holder > 0:
			return nil
		case !o.Expires.After(instant(now)):
			return storage.ErrOfferGone
		}
		o.Expires = instant(microsOf(expires))
		tx.updateOffers("expires_us="+number(microsOf(expires)), ids)
		return nil
	})
	if err != nil {
		return storage.StoredOffer{}, err
	}
	return o.StoredOffer, nil
}

// HeldOffers implements storage.Offers.
func (s *Store) HeldOffers(ctx context.Context, holder int64) ([]storage.StoredOffer, error) {
	return read(ctx, s, func(c *conn) (held []storage.StoredOffer, err error) {
		if holder != 0 { // under 0 the index holds the queues
			err = c.query(query{c.selectOffer(noData, byHolder) + "holder=" + number(holder) + unlimited, storedOffers(&held)})
		}
		return held, err
	})
}

// storedOffers returns a scan that adds each offer to list.
func storedOffers(list *[]storage.StoredOffer) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		o, err := scanOffer(rows)
		*list = append(*list, o.StoredOffer)
		return err
	}
}

// OffersOf implements storage.Offers.
func (s *Store) OffersOf(ctx context.Context, id string) ([]storage.StoredOffer, error) {
	return read(ctx, s, func(c *conn) (current []storage.StoredOffer, err error) {
		rows := rowSet{}
		text := c.selectOffer(noData, primaryKey) + "id=" + blob(id) + " AND part=0" + unlimited
		err = c.query(append(c.selectRuns(rows, []string{id}, ""), query{text, func(found *sql.Rows) error {
			o, err := scanOffer(found)
			if o.isCurrentIn(rows[id]) {
				current = append(current, o.StoredOffer)
			}
			return err
		}})...)
		return current, err
	})
}

// LapsedOffers implements storage.Offers.
func (s *Store) LapsedOffers(ctx context.Context, limit int) ([]storage.StoredOffer, error) {
	return read(ctx, s, func(c *conn) (lapsed []storage.StoredOffer, err error) {
		var extremes []sql.NullInt64
		table := c.Table("saga_offers", byHolder)
		text := "SELECT MIN(holder) AS holder FROM " + table + " UNION ALL SELECT MAX(holder) AS holder FROM " + table + unlimited
		if err := c.query(column(text, &extremes)); err != nil || limit <= 0 {
			return nil, err
		}
		if slices.ContainsFunc(extremes, func(holder sql.NullInt64) bool { return holder.Int64 > 0 }) {
			if lapsed, err = c.heldByNoWorker(limit); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(extremes, func(holder sql.NullInt64) bool { return holder.Int64 < 0 }) {
			expired := c.selectOffer(noData, byHolder) + "holder<0 AND expires_us<=" + c.Now() + " LIMIT " + number(limit)
			err = c.query(query{expired, storedOffers(&lapsed)})
		}
		return lapsed[:min(limit, len(lapsed))], err
	})
}

// heldByNoWorker returns offers whose holders are positive and have no row in saga_workers: at least limit, if there are so many.
// It reads the ranges between the workers in the index, and so reads none of their offers.
func (c *conn) heldByNoWorker(limit int) (found []storage.StoredOffer, err error) {
	const selectWorkers = "SELECT id FROM saga_workers ORDER BY id" + unlimited
	var before, after []int64
	if err := c.query(column(selectWorkers, &before)); err != nil {
		return nil, err
	}
	var gaps []string
	for low, high := range gapsBetween(before) {
		gaps = append(gaps, "holder BETWEEN "+number(low)+" AND "+number(high))
	}
	queries := queriesOf(c.spread(c.selectOffer(noData, byHolder), gaps, " OR ", " LIMIT "+number(limit)), storedOffers(&found))
	// A worker registers before it claims anything, so a list read after the offers has every holder that is alive.
	err = c.query(append(queries, column(selectWorkers, &after))...)
	return slices.DeleteFunc(found, func(o storage.StoredOffer) bool { return slices.Contains(after, o.Holder) }), err
}
