package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// The widths of the columns. A lax SQL mode would cut a longer value short, and so merge two ids.
const (
	maxName   = 255
	maxStatus = 32
)

// pending is a write and the place for its result.
type pending struct {
	*storage.Write
	result *storage.Result
	row    *row // nil if there is none, or none is known
	// oldLabels is read only for a write that replaces them.
	oldLabels labelSet
}

// passesFence reports whether the writer still owns the instance, and has seen all of its history.
func (w pending) passesFence() bool {
	r, owner := w.row, w.Owner
	if w.Claims {
		owner = 0
	}
	return r != nil && r.Token == w.Token && r.Epoch == w.Epoch && r.Owner == owner && r.Seq == w.Seq
}

// yields reports whether the write must give way to a message that its writer has not seen.
func (w pending) yields() bool {
	if w.DirectCall != "" && w.row.signalled() {
		return true
	}
	unseen := w.row.InboxSent - max(w.InboxSeen, w.row.InboxSeen)
	areAllEvents := unseen == w.row.unread-int64(w.Consumed)
	return w.Final && unseen > 0 && (!w.OutrunsEvents || !areAllEvents)
}

// reliesOnEarlierCommit reports whether the result tells the writer to rely on an earlier commit.
func (w pending) reliesOnEarlierCommit() bool {
	return w.result.Status == storage.Repeated || w.result.Status == storage.Exists
}

// Write implements storage.Store.
func (s *Store) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	results := make([]storage.Result, len(batch))
	writes := make([]pending, len(batch))
	for i := range batch {
		if err := checkWrite(&batch[i]); err != nil {
			return nil, err
		}
		results[i].Status = storage.Blocked
		writes[i] = pending{Write: &batch[i], result: &results[i]}
	}
	// Only the first write to each id is tried. The others stay Blocked.
	slices.SortStableFunc(writes, func(a, b pending) int { return cmp.Compare(a.ID, b.ID) })
	writes = slices.CompactFunc(writes, func(a, b pending) bool { return a.ID == b.ID })
	s.cache.take(writes)
	done, err := s.writeOptimistically(ctx, writes)
	if err == nil && !done {
		err = s.writeAllButLocked(ctx, writes)
	}
	if err != nil {
		return nil, err
	}
	return results, nil
}

func checkWrite(w *storage.Write) error {
	if n := max(len(w.ID), len(w.Workflow), len(w.Parent), len(w.Step)); n > maxName {
		return fmt.Errorf("an id or a name has %d bytes; the limit is %d", n, maxName)
	}
	if len(w.Note) > storage.MaxNote {
		return fmt.Errorf("a note has %d bytes; the limit is %d", len(w.Note), storage.MaxNote)
	}
	return cmp.Or(checkStatus(w.Status), w.CheckLineIn(nil), w.CheckOffers())
}

// checkLine returns an error if the write's version does not fit beside the name of its row's workflow.
func (w pending) checkLine() error {
	if w.Version == "" {
		return nil
	}
	return w.CheckLineIn(&w.row.Instance)
}

func checkStatus(status storage.Status) error {
	if len(status) > maxStatus {
		return fmt.Errorf("a status has %d bytes; the limit is %d", len(status), maxStatus)
	}
	return nil
}

// writeAllButLocked makes the writes, and leaves Blocked those that meet a lock. A change simply skips a locked row. A
// creation cannot, because to SKIP LOCKED an id that an open transaction has inserted looks free. So a creation that
// meets a lock fails the whole transaction, and bisecting finds which one it was.
func (s *Store) writeAllButLocked(ctx context.Context, writes []pending) (err error) {
	try := func(part []pending) (locked []pending) {
		if err != nil {
			return nil
		}
		var e *effects
		failure := s.retry(ctx, s.db.Batches, false, func(tx *conn) (err error) {
			if e, err = decide(tx, part); err == nil {
				e.queue()
			}
			return err
		})
		switch {
		case failure == nil:
			s.remember(e.rows)
		case s.db.Classify(failure) != Locked:
			err = failure
		case len(part) == 1:
			*part[0].result = storage.Result{Status: storage.Blocked}
		default:
			return part
		}
		return nil
	}
	storage.Bisect(slices.Clone(try(writes)), try)
	return err
}

// decide locks and reads the writes' rows, gives each write its result, and returns the effects of those that apply.
func decide(tx *conn, writes []pending) (*effects, error) {
	var creating, changing, relabelling, parentIDs, keys []string
	var offerIDs []offerID
	for _, w := range writes {
		offerIDs = appendOfferIDs(offerIDs, w.Write)
		if w.ParentRow != nil {
			parentIDs = append(parentIDs, w.ParentRow.ID)
		}
		if w.Reuse {
			keys = append(keys, firstKey(w.Write).condition())
		}
		if w.DirectCall != "" {
			keys = append(keys, directCallKey(w.Write).condition())
		}
		if w.Relabel {
			relabelling = append(relabelling, w.ID)
		}
		if w.Create {
			creating = append(creating, w.ID)
		} else {
			changing = append(changing, w.ID)
		}
	}
	var now int64
	rows, parents, labels := make(rowSet, len(changing)), rowSet{}, labelSets{}
	locks := slices.Concat(tx.selectRows(rows, creating, tx.LockOrFail), tx.selectRows(rows, changing, tx.LockOrSkip),
		tx.countAppends(rows, changing), tx.selectRows(parents, slices.Compact(parentIDs), ""), tx.selectLabels(labels, relabelling))
	var seenKeys keySet
	if keys != nil {
		seenKeys = keySet{}
		locks = append(locks, tx.selectKeys(seenKeys, keys)...)
	}
	offers := offerSet{}
	locks = append(locks, tx.selectOffers(offers, offerIDs, noData)...)
	if err := tx.query(append(locks, tx.clock(&now))...); err != nil {
		return nil, err
	}

	var (
		refused  []pending
		reliedOn []string
	)
	e := newEffects(tx, now)
	e.offers.known = offers
	for _, w := range writes {
		w.row, w.oldLabels = rows[w.ID], labels[w.ID]
		creates := w.Create && w.row == nil
		reuses := w.Reuse && w.row != nil
		switch {
		case reuses && seenKeys[firstKey(w.Write)]:
			*w.result = storage.Result{Status: storage.Repeated, InboxSent: w.row.InboxSent}
			reliedOn = append(reliedOn, w.ID)
		case reuses && !w.passesFence():
			*w.result = storage.Result{Status: storage.Fenced}
		case (creates || reuses) && w.ParentRow != nil && !parents[w.ParentRow.ID].matches(w.ParentRow):
			*w.result = storage.Result{Status: storage.Fenced}
		case creates:
			e.add(w)
		case w.Create || !w.passesFence():
			refused = append(refused, w)
		case w.yields(), w.DirectCall != "" && seenKeys[directCallKey(w.Write)]:
			*w.result = storage.Result{Status: storage.Yielded, InboxSent: w.row.InboxSent}
		case w.checkLine() != nil:
			return nil, w.checkLine()
		default:
			e.add(w)
		}
	}
	if len(refused) > 0 {
		if err := explainRefusals(tx, refused, rows); err != nil {
			return nil, err
		}
	}
	for _, w := range refused {
		if w.reliesOnEarlierCommit() {
			reliedOn = append(reliedOn, w.ID)
		}
	}
	tx.forceLogFlush(reliedOn...)
	return e, nil
}

// matches reports whether the row, which may be nil, has had no new owner and no append since in was read.
func (r *row) matches(in *storage.Instance) bool {
	return r != nil && r.Token == in.Token && r.Epoch == in.Epoch && r.Seq == in.Seq
}

// explainRefusals gives a result to each write that cannot be applied. rows holds the rows that the transaction has
// locked. A row that is not among them is either gone, or was skipped because another transaction has locked it.
func explainRefusals(tx *conn, refused []pending, rows rowSet) error {
	var (
		missing, appends, firsts []string
		byID                     = make(map[string]pending, len(refused))
	)
	for _, w := range refused {
		byID[w.ID] = w
		*w.result = storage.Result{Status: storage.Fenced}
		switch r := rows[w.ID]; {
		case r == nil:
			missing = append(missing, w.ID)
		case w.Create && r.Token == w.Token:
			*w.result = storage.Result{Status: storage.Repeated, InboxSent: r.InboxSent}
		case w.Create:
			w.result.Status = storage.Exists
			firsts = append(firsts, blob(w.ID))
		case r.Token == w.Token && len(w.Data) > 0 && w.Seq < r.Seq && !w.Claims:
			appends = append(appends, "(id="+blob(w.ID)+" AND seq="+number(w.Seq)+" AND part=0 AND epoch="+number(w.Epoch)+")")
		}
	}

	var repeated []string
	skipped, first := rowSet{}, map[string]*assembly{}
	history := tx.Table("saga_history", primaryKey)
	queries := tx.selectRows(skipped, missing, "")
	ownAppends := tx.spread("SELECT id FROM "+history+" WHERE ", appends, " OR ", unlimited)
	queries = append(queries, queriesOf(ownAppends, values(&repeated))...)
	firstAppends := tx.spread("SELECT id,size,data FROM "+history+" WHERE seq=0 AND id IN (", firsts, ",", ") ORDER BY id,seq,part"+unlimited)
	queries = append(queries, queriesOf(firstAppends, scanParts(first))...)
	if err := tx.query(queries...); err != nil {
		return err
	}
	for id := range skipped {
		byID[id].result.Status = storage.Blocked
	}
	for _, id := range repeated {
		*byID[id].result = storage.Result{Status: storage.Repeated, InboxSent: rows[id].InboxSent}
	}
	for id, data := range first {
		byID[id].result.First = data.bytes()
	}
	return nil
}
