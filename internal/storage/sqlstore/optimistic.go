package sqlstore

import (
	"context"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// maxDelay is how many microseconds after it was made an optimistic write may reach the database. A later one
// fails its check: the times in it are wrong, and its writer may have given up.
const maxDelay = 1_000_000

// writeOptimistically tries the writes in one round trip. It assumes that the ids to create are free and that the
// other rows are as this store left them. The transaction's first statement locks the rows, and fails if that is not so.
// If it returns false and no error, it has changed nothing, and the writes must be made by reading their rows.
func (s *Store) writeOptimistically(ctx context.Context, writes []pending) (done bool, err error) {
	now, clockKnown := s.clock.now()
	if !s.db.Optimistic || !clockKnown {
		return false, nil
	}
	if len(writes) > maxTerms || slices.ContainsFunc(writes, pending.needsReading) {
		return false, nil
	}
	check := s.db.optimisticCheck(writes, now)
	if len(check) > s.db.MaxStatement {
		return false, nil
	}
	var e *effects
	err = s.transactOnce(ctx, s.db.Batches, func(tx *conn) error {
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
	if fault := s.db.Classify(err); fault == Unknown || fault == Demoted || fault == Disconnected {
		return false, err
	}
	return false, nil
}

// needsReading reports whether the write's status depends on something that optimisticCheck does not cover.
//
// The check does not look at Seq, so an optimistic write must have an append. If the owner has made another append
// since, the INSERT finds its key taken and the transaction fails. That also keeps a copy of the transaction that was
// held up on its way from undoing later writes.
func (w pending) needsReading() bool {
	if len(w.Data) == 0 {
		return true
	}
	if w.Create {
		return w.ParentRow != nil || w.Gate != "" // a place in line needs the exact time
	}
	return !w.passesFence() || w.InboxSeen > w.row.InboxSent || w.yields()
}

// version is the columns by which a change to an owned row is noticed. Whatever anyone but the owner does to the row
// changes at least one of them.
type version struct{ owner, epoch, inboxSent int64 }

// optimisticCheck returns the statement that locks the writes' rows, and fails if one has changed or the time is not
// close to now. An id to create is only checked for a lock: if it is taken, its INSERT fails.
func (b *Backend) optimisticCheck(writes []pending, now int64) string {
	var (
		ids      = make(tuple, 0, 64*len(writes))
		versions []version
		tokens   = map[version]tuple{}
		rows     int
	)
	for _, w := range writes {
		ids = ids.text(w.ID)
		if w.Create {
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

// CanWriteOptimistically sends a check that must fail, and reports whether it did. Something that stands in for MySQL
// might let it pass, and would then let a worker write to an instance that it has lost.
func (b *Backend) CanWriteOptimistically(ctx context.Context) bool {
	writes := make([]pending, 2)
	for i := range writes {
		writes[i] = pending{Write: &storage.Write{ID: number(i)}, row: &row{state: state{Instance: storage.Instance{Epoch: -1}}}}
	}
	err := New(*b).inFrame(ctx, b.Changes, reading, func(tx *conn) error {
		tx.queue(strings.TrimSuffix(b.optimisticCheck(writes, 0), b.LockOrFail))
		return nil
	})
	return b.Classify(err) == CheckFailed
}
