package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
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
}

// fits is the fence.
func (w pending) fits() bool {
	r := w.row
	return r != nil && r.Token == w.Token && r.Epoch == w.Epoch && r.Owner == w.Owner && r.Seq == w.Seq
}

func (w pending) yields() bool { return w.Final && w.row.InboxSent > max(w.InboxSeen, w.row.InboxSeen) }

// doneBefore reports whether the result tells the writer to rely on an earlier commit.
func (w pending) doneBefore() bool {
	return w.result.Status == storage.Repeated || w.result.Status == storage.Exists
}

// Write implements storage.Instances.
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
	slices.SortStableFunc(writes, func(a, b pending) int { return cmp.Compare(a.ID, b.ID) })
	writes = slices.CompactFunc(writes, func(a, b pending) bool { return a.ID == b.ID })
	s.known.take(writes)
	done, err := s.writePresuming(ctx, writes)
	if err == nil && !done {
		err = s.writeAround(ctx, writes)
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
	return checkStatus(w.Status)
}

func checkStatus(status storage.Status) error {
	if len(status) > maxStatus {
		return fmt.Errorf("a status has %d bytes; the limit is %d", len(status), maxStatus)
	}
	return nil
}

// writeAround makes the writes, all but those that need a lock. SKIP LOCKED cannot tell a free id from one that an open
// transaction has inserted, so creations fail on a lock instead, and halving finds the one that did.
func (s *Store) writeAround(ctx context.Context, writes []pending) error {
	var written []*row
	err := s.retry(ctx, s.db.Batches, false, func(tx *session) (err error) {
		written, err = write(tx, writes)
		return err
	})
	if err == nil {
		s.remember(written)
	}
	if err == nil || s.db.Classify(err) != Locked {
		return err
	}
	if len(writes) == 1 {
		*writes[0].result = storage.Result{Status: storage.Blocked}
		return nil
	}
	if err := s.writeAround(ctx, writes[:len(writes)/2]); err != nil {
		return err
	}
	return s.writeAround(ctx, writes[len(writes)/2:])
}

// write locks and reads the writes' rows, and returns those that it has changed.
func write(tx *session, writes []pending) ([]*row, error) {
	var creating, changing, sponsoring []string
	for _, w := range writes {
		if w.ParentRow != nil {
			sponsoring = append(sponsoring, w.ParentRow.ID)
		}
		if w.Create {
			creating = append(creating, w.ID)
		} else {
			changing = append(changing, w.ID)
		}
	}
	var now int64
	rows, sponsors := make(rowSet, len(changing)), rowSet{}
	locks := slices.Concat(tx.selectRows(rows, creating, tx.LockOrFail), tx.selectRows(rows, changing, tx.LockOrSkip),
		tx.selectRows(sponsors, sponsoring, ""))
	if err := tx.query(append(locks, tx.clock(&now))...); err != nil {
		return nil, err
	}

	var refused []pending
	e := newEffects(tx, now)
	for _, w := range writes {
		switch w.row = rows[w.ID]; {
		case w.Create && w.row == nil && w.ParentRow != nil && !sponsors[w.ParentRow.ID].is(w.ParentRow):
			*w.result = storage.Result{Status: storage.Fenced}
		case w.Create && w.row == nil:
			e.add(w)
		case w.Create || !w.fits():
			refused = append(refused, w)
		case w.yields():
			*w.result = storage.Result{Status: storage.Yielded, InboxSent: w.row.InboxSent}
		default:
			e.add(w)
		}
	}
	if err := explain(tx, refused, rows); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(refused, pending.doneBefore); i >= 0 {
		tx.confirm(refused[i].ID)
	}
	e.queue()
	return e.rows, nil
}

func (r *row) is(in *storage.Instance) bool {
	return r != nil && r.Token == in.Token && r.Epoch == in.Epoch && r.Seq == in.Seq
}

// explain gives a result to each write that cannot be applied. rows holds those that the transaction has locked.
func explain(tx *session, refused []pending, rows rowSet) error {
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
		case r.Token == w.Token && len(w.Data) > 0 && w.Seq < r.Seq:
			appends = append(appends, "(id="+blob(w.ID)+" AND seq="+number(w.Seq)+" AND part=0 AND epoch="+number(w.Epoch)+")")
		}
	}

	var repeated []string
	skipped, first := rowSet{}, map[string]*whole{}
	history := tx.Table("saga_history", primaryKey)
	queries := tx.selectRows(skipped, missing, "")
	for _, text := range tx.spread("SELECT id FROM "+history+" WHERE ", appends, " OR ", unlimited) {
		queries = append(queries, column(text, &repeated))
	}
	for _, text := range tx.spread("SELECT id,size,data FROM "+history+" WHERE seq=0 AND id IN (", firsts, ",", ") ORDER BY id,seq,part"+unlimited) {
		queries = append(queries, query{text, func(rows *sql.Rows) error { return scanPart(rows, first) }})
	}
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

// scanPart reads a key, a size and a part, and adds the part to that key's value.
func scanPart[K comparable](rows *sql.Rows, values map[K]*whole) error {
	var (
		key  K
		size int
		part []byte
	)
	if err := rows.Scan(&key, &size, &part); err != nil {
		return err
	}
	if values[key] == nil {
		values[key] = new(whole)
	}
	values[key].add(size, part)
	return nil
}
