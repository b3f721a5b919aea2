package sqlstore

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Register implements storage.Leases.
func (s *Store) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	// A frozen worker must lose its locks before its lease ends, so the idle timeout is at most half of any lease.
	for old := s.idleTimeout.Load(); int64(lease/2) < old && !s.idleTimeout.CompareAndSwap(old, int64(lease/2)); {
		old = s.idleTimeout.Load()
	}
	return s.extend(ctx, owner, lease, false)
}

// Renew implements storage.Leases.
func (s *Store) Renew(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	return s.extend(ctx, owner, lease, true)
}

func (s *Store) extend(ctx context.Context, owner int64, lease time.Duration, mustBeLive bool) (time.Time, error) {
	var now int64
	err := s.transact(ctx, s.db.Leases, func(tx *conn) error {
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
	return s.transact(ctx, s.db.Leases, func(tx *conn) error {
		tx.queue(tx.Delete("saga_workers") + " WHERE id=" + number(owner))
		return nil
	})
}

// Alive implements storage.Leases.
func (s *Store) Alive(ctx context.Context) ([]int64, error) {
	return read(ctx, s, func(c *conn) ([]int64, error) {
		live, _, err := c.workers()
		return live, err
	})
}

// Reap implements storage.Leases.
//
// A lease is over for good only when its row is gone: until then a renewal that came in time may be about to commit.
// So Reap removes the rows that have expired, and then releases the instances whose owner has no row.
func (s *Store) Reap(ctx context.Context) (int, error) {
	var expired []string
	orphans, err := read(ctx, s, func(c *conn) (_ []string, err error) {
		var live []int64
		if live, expired, err = c.workers(); err != nil {
			return nil, err
		}
		return c.ownedByNoneOf(live)
	})
	if err == nil && len(expired) > 0 {
		err = s.transact(ctx, s.db.Changes, func(tx *conn) error { return tx.removeExpired(expired) })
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

// workers returns the ids of the live workers in order, and the ids of the expired ones as SQL literals.
func (c *conn) workers() (live []int64, expired []string, err error) {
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

// ownedByNoneOf returns the instances that have an owner other than these, which must be in order. It reads the ranges
// between the owners in the index, and so reads no instance that it does not return.
func (c *conn) ownedByNoneOf(owners []int64) (ids []string, err error) {
	var gaps []string
	for low, high := range gapsBetween(owners) {
		for _, owned := range ownedBetween(low, high) {
			gaps = append(gaps, "SELECT id FROM "+c.Table("saga_instances", byOwner)+" WHERE "+owned)
		}
	}
	err = c.query(queriesOf(c.spread("", gaps, " UNION ALL ", unlimited), values(&ids))...)
	return ids, err
}

// gapsBetween yields the first and the last id of each range that has none of the workers, which must be in order.
func gapsBetween(workers []int64) iter.Seq2[int64, int64] {
	return func(yield func(low, high int64) bool) {
		var previous int64
		for _, id := range workers {
			if !yield(previous+1, id-1) {
				return
			}
			previous = id
		}
		if previous < maxWorkerID {
			yield(previous+1, maxWorkerID)
		}
	}
}

// removeExpired deletes the rows of those workers whose leases are still expired. It skips one that is being renewed.
func (c *conn) removeExpired(workers []string) error {
	var ended []string
	head := "SELECT id FROM " + c.Table("saga_workers", primaryKey) + " WHERE expires_us<=" + c.Now() + " AND id IN ("
	queries := queriesOf(c.spread(head, workers, ",", ")"+unlimited+c.LockOrSkip), values(&ended))
	if err := c.query(queries...); err != nil {
		return err
	}
	c.queue(c.spread(c.Delete("saga_workers")+" WHERE expires_us>=0 AND id IN (", ended, ",", ")")...)
	return nil
}

// reap releases those of the instances whose owners have no row.
func (s *Store) reap(ctx context.Context, ids []string) (released int, err error) {
	err = s.transact(ctx, s.db.Changes, func(tx *conn) error {
		rows, now, err := tx.lockExactly(ids)
		if err != nil {
			return err
		}
		// A worker registers before it owns anything, so a list read after the locks has every owner that is alive.
		var workers []int64
		if err := tx.query(column("SELECT id FROM saga_workers"+unlimited, &workers)); err != nil {
			return err
		}
		released = tx.release(rows, now, 1, func(owner int64) bool { return !slices.Contains(workers, owner) })
		return nil
	})
	return released, err
}
