package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// queueOf returns the table and the condition for a workflow's instances that have no owner, in the order of due_us.
func (c *conn) queueOf(workflow string) string {
	return c.Table("saga_instances", byOwner) + " WHERE owner=0 AND signalled=0 AND workflow=" + blob(workflow)
}

// seek asks for the least due_us of a workflow from a value on.
type seek struct {
	workflow string
	from     int64
}

// Heads implements storage.Queue. It asks for the first entry of each workflow, and then for the first one past that entry's
// lane, until it reaches the lane Begun, which is the last. A worker with nothing to do therefore makes one query.
func (s *Store) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	var now int64
	heads, err := read(ctx, s, func(c *conn) (heads []storage.Head, err error) {
		var seeks []seek
		for _, workflow := range slices.Compact(slices.Sorted(slices.Values(workflows))) {
			seeks = append(seeks, seek{workflow, lowestBand})
		}
		for {
			var found []storage.Head
			if found, now, err = c.seek(seeks); err != nil {
				return nil, err
			}
			heads, seeks = append(heads, found...), nil
			for _, head := range found {
				if head.Lane != storage.Begun {
					seeks = append(seeks, seek{head.Workflow, dueIn(head.Lane, reach) + 1})
				}
			}
			if len(seeks) == 0 {
				return heads, nil
			}
		}
	})
	return heads, instant(now), err
}

// seek reads one index entry for each seek. It uses a UNION because Vitess would send subqueries to one shard only.
func (c *conn) seek(seeks []seek) (heads []storage.Head, now int64, err error) {
	branches := make([]string, len(seeks), len(seeks)+1)
	for i, at := range seeks {
		branches[i] = "SELECT " + number(i) + " AS n,MIN(due_us) AS due_us FROM " + c.queueOf(at.workflow) + " AND due_us>=" + number(at.from)
	}
	branches = append(branches, "SELECT "+number(len(seeks))+" AS n,"+c.Now()+" AS due_us")
	found := make([]sql.NullInt64, len(branches))
	err = c.query(queriesOf(c.spread("", branches, " UNION ALL ", unlimited), func(rows *sql.Rows) error {
		var (
			i   int
			due sql.NullInt64
		)
		err := rows.Scan(&i, &due)
		found[i] = due
		return err
	})...)
	for i, at := range seeks {
		if lane, due := splitDue(found[i].Int64); found[i].Valid && lane != storage.Lanes {
			heads = append(heads, storage.Head{Workflow: at.workflow, Lane: lane, Due: instant(due)})
		}
	}
	return heads, found[len(seeks)].Int64, err
}

// signalColumns are the fields of a signalRow.
const signalColumns = "id,token,inbox_sent,unread,status_position"

// signalRow is a signal, with what its messages have done to the row.
type signalRow struct {
	storage.Signal
	unread, statusPosition int64
}

func (r *signalRow) fields() []any {
	return []any{&r.ID, &r.Token, &r.InboxSent, &r.unread, &r.statusPosition}
}

// noteSignals brings the remembered rows up to date, and returns the signals.
func (s *Store) noteSignals(rows []signalRow) (signals []storage.Signal) {
	s.cache.noteSignals(rows)
	for i := range rows {
		signals = append(signals, rows[i].Signal)
	}
	return signals
}

// signalledAt returns the condition for a worker's instances that have new messages.
func signalledAt(owner int64) string {
	return "(" + ownedBy(owner) + " AND signalled=1)"
}

// Signalled implements storage.Queue.
func (s *Store) Signalled(ctx context.Context, owner int64) ([]storage.Signal, error) {
	text := "SELECT " + signalColumns + " FROM " + s.db.Table("saga_instances", byOwner) + " WHERE " + signalledAt(owner) + unlimited
	rows, err := read(ctx, s, func(c *conn) (rows []signalRow, err error) {
		err = c.query(query{text, collect(&rows, (*signalRow).fields)})
		return rows, err
	})
	return s.noteSignals(rows), err
}

// Owned implements storage.Queue.
func (s *Store) Owned(ctx context.Context, owner int64) ([]string, error) {
	return read(ctx, s, func(c *conn) (ids []string, err error) {
		if owner != 0 { // under 0 the index holds the queue
			err = c.query(column("SELECT id FROM "+c.Table("saga_instances", byOwner)+" WHERE "+ownedBy(owner)+unlimited, &ids))
		}
		return ids, err
	})
}

// Release implements storage.Queue.
func (s *Store) Release(ctx context.Context, owner int64, ids []string) error {
	defer s.cache.forget(ids...)
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		rows, now, err := tx.lockExactly(ids)
		if err != nil {
			return err
		}
		tx.release(rows, now, 0, func(o int64) bool { return o == owner })
		return nil
	})
}

// release takes rows from lockExactly away from those of their owners for which from reports true, and adds losses to
// each. It returns how many rows that was.
func (c *conn) release(rows rowSet, now int64, losses int, from func(owner int64) bool) int {
	var released []*row
	for _, r := range rows {
		if r.Owner != 0 && from(r.Owner) {
			r.Owner, r.due, r.Dirty = 0, dueIn(r.Lane(), now), true
			r.Epoch++
			r.Losses += losses
			released = append(released, r)
		}
	}
	c.save(released...)
	return len(released)
}
