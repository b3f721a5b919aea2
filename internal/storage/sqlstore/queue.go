package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// queueHeads is when some workflows next have work.
type queueHeads struct {
	now  int64
	next int64    // the earliest due time
	due  []string // the workflows that have work now
}

// wait returns how long it is until the next instance is due, or a negative time if none has a due time.
func (o *queueHeads) wait() time.Duration {
	if o.next >= never {
		return -1
	}
	return time.Duration(min(max(o.next-o.now, 0), math.MaxInt64/1000)) * time.Microsecond
}

// queueOf returns the table and the condition for a workflow's instances that have no owner, in the order of due_us.
func (c *conn) queueOf(workflow string) string {
	return c.Table("saga_instances", byOwner) + " WHERE owner=0 AND signalled=0 AND workflow=" + blob(workflow)
}

// queueHeads reads one index entry for each workflow. It uses a UNION because Vitess would send subqueries to one shard
// only.
func (c *conn) queueHeads(workflows []string) (queueHeads, error) {
	branches := make([]string, len(workflows), len(workflows)+1)
	for i, workflow := range workflows {
		branches[i] = "SELECT " + number(i) + " AS n,MIN(due_us) AS due_us FROM " + c.queueOf(workflow)
	}
	branches = append(branches, "SELECT "+number(len(workflows))+" AS n,"+c.Now()+" AS due_us")
	times := make([]sql.NullInt64, len(branches))
	err := c.query(queriesOf(c.spread("", branches, " UNION ALL ", unlimited), func(rows *sql.Rows) error {
		var (
			i int
			t sql.NullInt64
		)
		err := rows.Scan(&i, &t)
		times[i] = t
		return err
	})...)
	o := queueHeads{now: times[len(workflows)].Int64, next: never}
	for i, workflow := range workflows {
		if head := times[i]; head.Valid {
			o.next = min(o.next, head.Int64)
			if head.Int64 <= o.now {
				o.due = append(o.due, workflow)
			}
		}
	}
	return o, err
}

// Claim implements storage.Queue.
func (s *Store) Claim(ctx context.Context, owner int64, workflows []string, limit int) ([]storage.Instance, time.Duration, error) {
	workflows = slices.Compact(slices.Sorted(slices.Values(workflows)))
	before, err := read(ctx, s, func(c *conn) (queueHeads, error) { return c.queueHeads(workflows) })
	if err != nil {
		return nil, 0, err
	}
	if len(before.due) == 0 || limit <= 0 {
		return nil, before.wait(), nil
	}

	var claimed []*row
	var after queueHeads
	err = s.transact(ctx, s.db.Changes, func(tx *conn) error {
		claimed = nil
		// Candidates are read without locks and then locked by id, so that no lock is ever taken through an index. Those
		// that are locked or gone are made up for from further down the queue.
		for last := (candidate{due: math.MinInt64 + 1}); len(claimed) < limit; {
			want := limit - len(claimed)
			page, err := tx.candidates(before.due, last, before.now, want)
			if err != nil {
				return err
			}
			taken, err := take(tx, page, owner, workflows)
			if err != nil {
				return err
			}
			claimed = append(claimed, taken...)
			if len(page) < want {
				break
			}
			last = page[len(page)-1]
		}
		var err error
		after, err = tx.queueHeads(workflows)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	var instances []storage.Instance
	for _, r := range claimed {
		instances = append(instances, r.Instance)
	}
	s.remember(claimed)
	return instances, after.wait(), nil
}

type candidate struct {
	due int64
	id  string
}

// candidates returns the first instances after last that were due by now, in order.
func (c *conn) candidates(workflows []string, last candidate, now int64, limit int) ([]candidate, error) {
	branches := make([]string, len(workflows))
	for i, workflow := range workflows {
		branches[i] = "SELECT due_us,id FROM (SELECT due_us,id FROM " + c.queueOf(workflow) +
			" AND due_us BETWEEN " + number(last.due) + " AND " + number(now) +
			" AND (due_us>" + number(last.due) + " OR id>" + blob(last.id) + ")" +
			" ORDER BY due_us,id LIMIT " + number(limit) + ") AS w" + number(i)
	}
	var page []candidate
	scan := collect(&page, func(next *candidate) []any { return []any{&next.due, &next.id} })
	err := c.query(queriesOf(c.spread("", branches, " UNION ALL ", unlimited), scan)...)
	slices.SortFunc(page, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) })
	return page[:min(len(page), limit)], err
}

// take gives owner those of the candidates that it can lock and that are still due.
func take(tx *conn, page []candidate, owner int64, workflows []string) (taken []*row, err error) {
	ids := make([]string, len(page))
	for i, c := range page {
		ids[i] = c.id
	}
	rows, now, err := tx.lock(ids, tx.LockOrSkip)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if r := rows[id]; r != nil && r.Owner == 0 && r.due <= now && slices.Contains(workflows, r.Workflow) {
			r.Owner, r.due = owner, never
			r.Epoch++
			taken = append(taken, r)
		}
	}
	tx.save(taken...)
	return taken, nil
}

// Signalled implements storage.Queue.
func (s *Store) Signalled(ctx context.Context, owner int64) ([]string, error) {
	ids, err := s.owned(ctx, owner, " AND signalled=1")
	s.cache.forget(ids...)
	return ids, err
}

// Owned implements storage.Queue.
func (s *Store) Owned(ctx context.Context, owner int64) ([]string, error) {
	return s.owned(ctx, owner, "")
}

func (s *Store) owned(ctx context.Context, owner int64, condition string) ([]string, error) {
	return read(ctx, s, func(c *conn) (ids []string, err error) {
		if owner != 0 { // under 0 the index holds the queue
			err = c.query(column("SELECT id FROM "+c.Table("saga_instances", byOwner)+" WHERE owner="+number(owner)+condition+unlimited, &ids))
		}
		return ids, err
	})
}

// Release implements storage.Queue.
func (s *Store) Release(ctx context.Context, owner int64, ids []string) error {
	defer s.cache.forget(ids...)
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		rows, now, err := tx.lock(ids, tx.LockOrSkip)
		if err != nil {
			return err
		}
		tx.release(rows, now, 0, func(o int64) bool { return o == owner })
		return nil
	})
}

// release takes locked rows away from those of their owners for which from reports true, and adds losses to each. It
// returns how many rows that was.
func (c *conn) release(rows rowSet, now int64, losses int, from func(owner int64) bool) int {
	var released []*row
	for _, r := range rows {
		if r.Owner != 0 && from(r.Owner) {
			r.Owner, r.due, r.Dirty = 0, now, true
			r.Epoch++
			r.Losses += losses
			released = append(released, r)
		}
	}
	c.save(released...)
	return len(released)
}
