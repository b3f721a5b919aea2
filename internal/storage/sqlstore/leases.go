package sqlstore

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Register implements storage.Leases.
func (s *Store) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	for old := s.patience.Load(); int64(lease/2) < old && !s.patience.CompareAndSwap(old, int64(lease/2)); {
		old = s.patience.Load()
	}
	return s.extend(ctx, owner, lease, false)
}

// Renew implements storage.Leases.
func (s *Store) Renew(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	return s.extend(ctx, owner, lease, true)
}

func (s *Store) extend(ctx context.Context, owner int64, lease time.Duration, mustBeLive bool) (time.Time, error) {
	var now int64
	err := s.transact(ctx, s.db.Leases, func(tx *session) error {
		var end int64
		err := tx.query(into("SELECT expires_us FROM saga_workers WHERE id="+number(owner)+" LIMIT 1"+tx.LockOrWait, &end), tx.clock(&now))
		if err != nil {
			return err
		}
		if mustBeLive && end <= now {
			return storage.ErrLeaseEnded
		}
		end = now + lease.Microseconds()
		tx.queue("INSERT INTO saga_workers (id,expires_us,info) VALUES " + tuple{}.numbers(owner, end).text("").String() +
			tx.Overwrite("expires_us="+number(end)))
		return nil
	})
	if err != nil {
		return time.Time{}, err
	}
	return instant(now), nil
}

// Deregister implements storage.Leases.
func (s *Store) Deregister(ctx context.Context, owner int64) error {
	return s.transact(ctx, s.db.Leases, func(tx *session) error {
		tx.queue(tx.Delete("saga_workers") + " WHERE id=" + number(owner))
		return nil
	})
}

// Alive implements storage.Leases.
func (s *Store) Alive(ctx context.Context) (live []int64, err error) {
	err = s.read(ctx, func(c *session) (err error) {
		live, _, err = c.workers()
		return err
	})
	if err != nil {
		return nil, err
	}
	return live, nil
}

// Reap implements storage.Leases.
//
// A lease is over for good only when its row is gone: until then a renewal that came in time may be about to commit.
// So Reap removes the rows that have expired, and then releases the instances whose owner has no row.
func (s *Store) Reap(ctx context.Context) (int, error) {
	var (
		expired, orphans []string
		live             []int64
	)
	err := s.read(ctx, func(c *session) (err error) {
		if live, expired, err = c.workers(); err == nil {
			orphans, err = c.ownedByNoneOf(live)
		}
		return err
	})
	if err == nil && len(expired) > 0 {
		err = s.transact(ctx, s.db.Changes, func(tx *session) error { return tx.removeExpired(expired) })
	}
	if err != nil {
		return 0, err
	}
	reaped := 0
	for ids := range slices.Chunk(orphans, maxTerms) {
		n, err := s.reap(ctx, ids)
		if err != nil {
			return reaped, err
		}
		reaped += n
	}
	return reaped, nil
}

// workers returns the ids of the live workers in order, and literals for those of the others.
func (c *session) workers() (live []int64, expired []string, err error) {
	err = c.query(query{"SELECT id,expires_us-" + c.Now() + " FROM saga_workers ORDER BY id" + unlimited, func(rows *sql.Rows) error {
		var id, left int64
		err := rows.Scan(&id, &left)
		if left > 0 {
			live = append(live, id)
		} else {
			expired = append(expired, number(id))
		}
		return err
	}})
	return live, expired, err
}

// ownedByNoneOf reads the gaps between the owners in the index, and so reads no instance that it does not return.
func (c *session) ownedByNoneOf(owners []int64) (ids []string, err error) {
	head := "SELECT id FROM " + c.Table("saga_instances", byOwner) + " WHERE owner>"
	var (
		gaps    []string
		queries []query
		low     int64
	)
	for _, owner := range owners {
		gaps, low = append(gaps, head+number(low)+" AND owner<"+number(owner)), owner
	}
	gaps = append(gaps, head+number(low)+" AND owner<="+number(int64(math.MaxInt64)))
	for _, text := range c.spread("", gaps, " UNION ALL ", unlimited) {
		queries = append(queries, column(text, &ids))
	}
	err = c.query(queries...)
	return ids, err
}

func (c *session) removeExpired(workers []string) error {
	var (
		ended   []string
		queries []query
	)
	head := "SELECT id FROM " + c.Table("saga_workers", primaryKey) + " WHERE expires_us<=" + c.Now() + " AND id IN ("
	for _, text := range c.spread(head, workers, ",", ")"+unlimited+c.LockOrSkip) {
		queries = append(queries, column(text, &ended))
	}
	if err := c.query(queries...); err != nil {
		return err
	}
	c.queue(c.spread(c.Delete("saga_workers")+" WHERE expires_us>=0 AND id IN (", ended, ",", ")")...)
	return nil
}

func (s *Store) reap(ctx context.Context, ids []string) (int, error) {
	var released []*row
	err := s.transact(ctx, s.db.Changes, func(tx *session) error {
		released = nil
		rows, now, err := tx.lock(ids, tx.LockOrSkip)
		if err != nil {
			return err
		}
		// A worker registers before it owns anything, so a list read after the locks has every owner that is alive.
		var workers []int64
		if err := tx.query(column("SELECT id FROM saga_workers"+unlimited, &workers)); err != nil {
			return err
		}
		for _, r := range rows {
			if r.Owner != 0 && !slices.Contains(workers, r.Owner) {
				r.release(now)
				r.Losses++
				released = append(released, r)
			}
		}
		tx.save(released...)
		return nil
	})
	return len(released), err
}
