package sqlstore

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Send implements storage.Store.
func (s *Store) Send(ctx context.Context, batch []storage.Message) (refusals []error, err error) {
	keys := make([]messageKey, len(batch))
	for i := range batch {
		if err := checkStatus(batch[i].Status); err != nil {
			return nil, err
		}
		keys[i] = keyOf(&batch[i])
	}
	var added *arrivals
	err = s.transact(ctx, s.db.Batches, func(tx *conn) error {
		found, err := tx.lockRecipients(batch, keys)
		if err != nil {
			return err
		}
		added, refusals = found.deliver(tx, batch, keys)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.cache.noteMessages(added.rows)
	s.confirmNotFound(ctx, batch, refusals)
	return refusals, nil
}

// confirmNotFound turns ErrNotFound into ErrLocked for an id that an open transaction has inserted. Only a read that fails at
// a lock shows that, and such a read cannot share a transaction with other instances' messages. Any other failure leaves the
// refusal as it is, since the instance had not been committed when the batch looked for it.
func (s *Store) confirmNotFound(ctx context.Context, batch []storage.Message, refusals []error) {
	var missing []int
	for i, refusal := range refusals {
		if errors.Is(refusal, storage.ErrNotFound) {
			missing = append(missing, i)
		}
	}
	try := func(part []int) (unsure []int) {
		ids, found := make([]string, len(part)), rowSet{}
		for n, i := range part {
			ids[n] = batch[i].ID
		}
		err := s.inFrame(ctx, s.db.Changes, reading, func(tx *conn) error { return tx.query(tx.selectRows(found, ids, tx.LockOrFail)...) })
		switch isTaken := len(found) > 0 || err != nil && s.db.Classify(err) == Locked; {
		case !isTaken:
		case len(part) == 1:
			refusals[part[0]] = storage.ErrLocked
		default:
			return part
		}
		return nil
	}
	if missing != nil {
		storage.Bisect(try(missing), try)
	}
}

// recipients is what a transaction has found out about the instances that a batch of messages is for.
type recipients struct {
	locked rowSet // by this transaction
	busy   rowSet // locked by another
	keys   keySet
	now    int64 // after the rows were locked

	offers  offerSet // those that the messages report on, until they end
	endings offerEndings
}

// lockRecipients also finds which of the messages' keys have been seen before, and the offers that they report on.
func (c *conn) lockRecipients(batch []storage.Message, keys []messageKey) (found *recipients, err error) {
	ids, conditions := make([]string, len(batch)), make([]string, 0, len(batch))
	var reported []offerID
	for i := range batch {
		if ids[i] = batch[i].ID; batch[i].Key != "" {
			conditions = append(conditions, keys[i].condition())
		}
		if report := batch[i].Report; report != nil {
			reported = append(reported, offerID{ids[i], report.Key})
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)

	found = &recipients{locked: rowSet{}, keys: keySet{}, offers: make(offerSet, len(reported))}
	queries := append(c.selectRows(found.locked, ids, c.LockOrSkip), c.selectKeys(found.keys, conditions)...)
	queries = append(queries, c.selectOffers(found.offers, reported, noData)...)
	if err := c.query(append(queries, c.clock(&found.now))...); err != nil {
		return nil, err
	}
	found.busy, err = c.skipped(ids, found.locked)
	return found, err
}

// deliver queues the statements that add the messages, and returns a refusal or nil for each.
func (found *recipients) deliver(tx *conn, batch []storage.Message, keys []messageKey) (added *arrivals, refusals []error) {
	added, refusals = newArrivals(tx, found.now), make([]error, len(batch))
	newKeys, repeated := tx.insertion("INSERT"+intoMessageKeys), map[string]bool{}
	for i := range batch {
		m := &batch[i]
		r, key := found.locked[m.ID], keys[i]
		switch {
		case found.busy[m.ID] != nil:
			refusals[i] = storage.ErrLocked
		case r != nil && found.keys[key]:
			repeated[m.ID] = true
			continue
		case m.Report != nil:
			refusals[i] = found.refusalOfReport(r, m)
		case r == nil:
			refusals[i] = storage.ErrNotFound
		default:
			refusals[i] = r.refusalOf(m)
		}
		if refusals[i] == nil {
			added.add(r, m, key)
			if m.Key != "" {
				found.keys[key] = true
				newKeys.add(key.values(newKeys.next()))
			}
		}
	}
	newKeys.queue()
	added.queue()
	found.endings.queueOn(tx)
	tx.forceLogFlush(slices.Sorted(maps.Keys(repeated))...)
	return added, refusals
}
