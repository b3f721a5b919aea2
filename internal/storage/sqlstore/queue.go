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

// outlook is when some workflows next have work.
type outlook struct {
	now  int64
	next int64    // the earliest due time
	due  []string // the workflows that have work now
}

func (o *outlook) wait() time.Duration {
	if o.next >= never {
		return -1
	}
	return time.Duration(min(max(o.next-o.now, 0), math.MaxInt64/1000)) * time.Microsecond
}

// queueOf returns the table and the condition for a workflow's instances that have no owner, in the order of due_us.
func (c *session) queueOf(workflow string) string {
	return c.Table("saga_instances", byOwner) + " WHERE owner=0 AND signalled=0 AND workflow=" + blob(workflow)
}

// look reads one index entry for each workflow. The heads are not subqueries, which Vitess would ask of one shard only.
func (c *session) look(workflows []string) (outlook, error) {
	branches := make([]string, len(workflows), len(workflows)+1)
	for i, workflow := range workflows {
		branches[i] = "SELECT " + number(i) + " AS n,MIN(due_us) AS due_us FROM " + c.queueOf(workflow)
	}
	branches = append(branches, "SELECT "+number(len(workflows))+" AS n,"+c.Now()+" AS due_us")
	times := make([]sql.NullInt64, len(branches))
	var queries []query
	for _, text := range c.spread("", branches, " UNION ALL ", unlimited) {
		queries = append(queries, query{text, func(rows *sql.Rows) error {
			var (
				i int
				t sql.NullInt64
			)
			err := rows.Scan(&i, &t)
			times[i] = t
			return err
		}})
	}
	err := c.query(queries...)
	o := outlook{now: times[len(workflows)].Int64, next: never}
	for i, workflow := range workflows {
		if head := times[i]; head.Valid {
			if o.next = min(o.next, head.Int64); head.Int64 <= o.now {
				o.due = append(o.due, workflow)
			}
		}
	}
	return o, err
}

// Claim implements storage.Queue.
func (s *Store) Claim(ctx context.Context, owner int64, workflows []string, limit int) ([]storage.Instance, time.Duration, error) {
	workflows = slices.Compact(slices.Sorted(slices.Values(workflows)))
	var before, after outlook
	err := s.read(ctx, func(c *session) (err error) {
		before, err = c.look(workflows)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	if len(before.due) == 0 || limit <= 0 {
		return nil, before.wait(), nil
	}

	var claimed []*row
	err = s.transact(ctx, s.db.Changes, func(tx *session) error {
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
			if claimed = append(claimed, taken...); len(page) < want {
				break
			}
			last = page[len(page)-1]
		}
		var err error
		after, err = tx.look(workflows)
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
func (c *session) candidates(workflows []string, last candidate, now int64, limit int) ([]candidate, error) {
	branches := make([]string, len(workflows))
	for i, workflow := range workflows {
		branches[i] = "SELECT due_us,id FROM (SELECT due_us,id FROM " + c.queueOf(workflow) +
			" AND due_us BETWEEN " + number(last.due) + " AND " + number(now) +
			" AND (due_us>" + number(last.due) + " OR id>" + blob(last.id) + ")" +
			" ORDER BY due_us,id LIMIT " + number(limit) + ") AS w" + number(i)
	}
	var (
		page    []candidate
		queries []query
	)
	for _, text := range c.spread("", branches, " UNION ALL ", unlimited) {
		queries = append(queries, query{text, func(rows *sql.Rows) error {
			var next candidate
			err := rows.Scan(&next.due, &next.id)
			page = append(page, next)
			return err
		}})
	}
	err := c.query(queries...)
	slices.SortFunc(page, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) })
	return page[:min(len(page), limit)], err
}

// take gives owner those of the candidates that it can lock and that are still due.
func take(tx *session, page []candidate, owner int64, workflows []string) (taken []*row, err error) {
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
	s.known.forget(ids...)
	return ids, err
}

// Owned implements storage.Queue.
func (s *Store) Owned(ctx context.Context, owner int64) ([]string, error) {
	return s.owned(ctx, owner, "")
}

func (s *Store) owned(ctx context.Context, owner int64, condition string) (ids []string, err error) {
	err = s.read(ctx, func(c *session) error {
		if ids = nil; owner == 0 {
			return nil
		}
		return c.query(column("SELECT id FROM "+c.Table("saga_instances", byOwner)+" WHERE owner="+number(owner)+condition+unlimited, &ids))
	})
	if err != nil {
		return nil, err
	}
	return ids, nil
}

// Release implements storage.Queue.
func (s *Store) Release(ctx context.Context, owner int64, ids []string) error {
	defer s.known.forget(ids...)
	return s.transact(ctx, s.db.Changes, func(tx *session) error {
		rows, now, err := tx.lock(ids, tx.LockOrSkip)
		if err != nil {
			return err
		}
		var released []*row
		for _, r := range rows {
			if r.Owner == owner && owner != 0 {
				r.release(now)
				released = append(released, r)
			}
		}
		tx.save(released...)
		return nil
	})
}

func (r *row) release(now int64) {
	r.Owner, r.due, r.Dirty = 0, now, true
	r.Epoch++
}
