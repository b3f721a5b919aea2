package sqlstore

import (
	"context"
	"database/sql"
	"math"

	"github.com/sagagen/saga/internal/storage"
)

// PutWorker implements storage.Catalog.
func (s *Store) PutWorker(ctx context.Context, owner int64, info []byte) error {
	return s.transact(ctx, s.db.Changes, func(tx *session) error {
		tx.queue("UPDATE saga_workers SET info=" + blob(string(info)) + " WHERE id=" + number(owner))
		return nil
	})
}

// Workers implements storage.Catalog.
func (s *Store) Workers(ctx context.Context) (workers []storage.Worker, err error) {
	err = s.read(ctx, func(c *session) error {
		workers = nil
		err := c.query(query{"SELECT id,info FROM saga_workers WHERE expires_us>" + c.Now() + " ORDER BY id" + unlimited, func(rows *sql.Rows) error {
			var w storage.Worker
			err := rows.Scan(&w.ID, &w.Info)
			workers = append(workers, w)
			return err
		}})
		if err != nil {
			return err
		}
		counts := make([]query, len(workers))
		for i := range workers {
			counts[i] = size(c.Table("saga_instances", byOwner)+" WHERE owner="+number(workers[i].ID), math.MaxInt32, &workers[i].Instances)
		}
		return c.query(counts...)
	})
	if err != nil {
		return nil, err
	}
	return workers, nil
}
