package sqlstore

import (
	"context"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// maxDelay is how many microseconds after it was made a presumed write may reach the database. A later one has
// wrong times in it, and its writer may have given up.
const maxDelay = 1_000_000

// writePresuming tries the writes in one round trip. It presumes that the ids to create are free and that the other
// rows are as this store left them. The transaction's first statement locks the rows, and fails if that is not so.
// It reports false if it has changed nothing, and the writes must be made by reading their rows.
func (s *Store) writePresuming(ctx context.Context, writes []pending) (done bool, err error) {
	now, known := s.clock.now()
	if !s.db.Presume || !known || len(writes) > maxTerms || slices.ContainsFunc(writes, pending.needsReading) {
		return false, nil
	}
	check := s.db.presumption(writes, now)
	if len(check) > s.db.MaxStatement {
		return false, nil
	}
	var e *effects
	err = s.attempt(ctx, s.db.Batches, func(tx *session) error {
		e = newEffects(tx, now)
		for _, w := range writes {
			e.add(w)
		}
		tx.queue(check)
		e.queue()
		return nil
	})
	if err == nil {
		s.remember(e.rows)
		return true, nil
	}
	if fault := s.db.Classify(err); fault == Unknown || fault == Demoted {
		return false, err
	}
	return false, nil
}

// needsReading reports whether the write's outcome depends on more than presumption checks.
//
// Every presumed write has an append. Its key in the history proves that the owner has made no other since, and it keeps
// a copy of the transaction that was held up on its way from undoing later writes.
func (w pending) needsReading() bool {
	if len(w.Data) == 0 {
		return true
	}
	if w.Create {
		return w.ParentRow != nil || w.Gate != "" // a place in line needs the exact time
	}
	return !w.fits() || w.InboxSeen > w.row.InboxSent || w.yields()
}

// version is what others change in a row that has an owner, whatever else they change.
type version struct{ owner, epoch, inboxSent int64 }

// presumption returns the statement that locks the writes' rows and checks them, and the time. An id to create is
// only checked for a lock: if it is taken, its INSERT fails.
func (b *Backend) presumption(writes []pending, now int64) string {
	var (
		ids      = make(tuple, 0, 64*len(writes))
		versions []version
		tokens   = map[version]tuple{}
		rows     int
	)
	for _, w := range writes {
		if ids = ids.text(w.ID); w.Create {
			continue
		}
		v := version{w.row.Owner, w.row.Epoch, w.row.InboxSent}
		if tokens[v] == nil {
			versions = append(versions, v)
		}
		tokens[v] = tokens[v].numbers(w.Token)
		rows++
	}
	where := "id IN " + ids.String()
	if rows > 0 {
		terms := make([]string, len(versions))
		for i, v := range versions {
			terms[i] = "owner=" + number(v.owner) + " AND epoch=" + number(v.epoch) + " AND inbox_sent=" + number(v.inboxSent) +
				" AND token IN " + tokens[v].String()
		}
		where += " AND (" + strings.Join(terms, " OR ") + ")"
	}
	wrong := "COUNT(*)<>" + number(rows) + " OR " + b.Now() + " NOT BETWEEN " + number(now) + " AND " + number(now+maxDelay)
	return "SELECT " + b.FailIf(wrong) + " FROM " + b.Table("saga_instances", primaryKey) + " WHERE " + where + " LIMIT 1" + b.LockOrFail
}

// CanPresume reports whether the database fails a presumption that is wrong. Something that stands in for MySQL might
// not, and would then let a worker write to an instance that it has lost.
func (b *Backend) CanPresume(ctx context.Context) bool {
	writes := make([]pending, 2)
	for i := range writes {
		writes[i] = pending{Write: &storage.Write{ID: number(i)}, row: &row{state: state{Instance: storage.Instance{Epoch: -1}}}}
	}
	err := New(*b).attempt(ctx, b.Changes, func(tx *session) error {
		tx.queue(strings.TrimSuffix(b.presumption(writes, 0), b.LockOrFail))
		return nil
	})
	return b.Classify(err) == Refuted
}
