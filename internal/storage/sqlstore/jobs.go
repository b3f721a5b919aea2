package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// JobHeads implements storage.Jobs.
func (s *Store) JobHeads(ctx context.Context) ([]storage.JobPage, error) {
	return s.jobPages(ctx, "page=0")
}

// JobPage implements storage.Jobs.
func (s *Store) JobPage(ctx context.Context, id string, n int) (storage.JobPage, error) {
	found, err := s.jobPages(ctx, isJobPage(id, n))
	if len(found) == 0 {
		return storage.JobPage{ID: id, Number: n}, err
	}
	return found[0], err
}

func isJobPage(id string, n int) string { return "id=" + blob(id) + " AND page=" + number(int64(n)) }

// jobPages takes a condition that admits at most one page of each job.
func (s *Store) jobPages(ctx context.Context, condition string) ([]storage.JobPage, error) {
	return read(ctx, s, func(c *conn) (found []storage.JobPage, err error) {
		var (
			now   int64
			saved []int64
		)
		scan := func(rows *sql.Rows) error {
			var (
				part storage.JobPage
				at   int64
			)
			if err := rows.Scan(&part.ID, &part.Number, &part.Version, &at, &part.Data); err != nil {
				return err
			}
			if last := len(found) - 1; last >= 0 && found[last].ID == part.ID {
				found[last].Data = append(found[last].Data, part.Data...)
			} else {
				found, saved = append(found, part), append(saved, at)
			}
			return nil
		}
		err = c.query(query{"SELECT id,page,version,saved_us,data FROM saga_jobs WHERE " + condition + " ORDER BY id,part" + unlimited, scan}, c.clock(&now))
		for i := range found {
			found[i].Age = time.Duration(now-saved[i]) * time.Microsecond
		}
		return found, err
	})
}

// SwapJobPage implements storage.Jobs.
func (s *Store) SwapJobPage(ctx context.Context, old int64, p storage.JobPage) (bool, error) {
	if len(p.ID) > maxName {
		return false, fmt.Errorf("a job's id is too long; the limit is %d bytes", maxName)
	}
	const into = " INTO saga_jobs (id,page,version,saved_us,part,size,data) VALUES "
	var changed int64
	err := s.transact(ctx, s.db.Changes, func(tx *conn) (err error) {
		// Part 0 stands for the page. Whoever changes it holds the lock that makes a second writer wait, and then fail.
		where := " WHERE " + isJobPage(p.ID, p.Number)
		if old == 0 {
			changed, err = tx.count(tx.InsertNew + into + tuple{}.text(p.ID).numbers(int64(p.Number), 0, 0, 0, 0).text("").String())
		} else {
			changed, err = tx.count("UPDATE saga_jobs SET version=0" + where + " AND part=0 AND version=" + number(old))
		}
		if err != nil || changed == 0 {
			return err
		}
		var now int64
		if err := tx.query(tx.clock(&now)); err != nil {
			return err
		}
		tx.queue(tx.Delete("saga_jobs") + where + " AND part>=0")
		parts := tx.insertion("INSERT" + into)
		parts.addParts(p.Data, p.ID, int64(p.Number), p.Version, now)
		parts.queue()
		return nil
	})
	return err == nil && changed > 0, err
}

// DeleteJob implements storage.Jobs.
func (s *Store) DeleteJob(ctx context.Context, id string) error {
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		tx.queue(tx.Delete("saga_jobs") + " WHERE id=" + blob(id) + " AND page>=0")
		return nil
	})
}
