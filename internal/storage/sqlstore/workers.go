package sqlstore

import (
	"context"
	"math"

	"github.com/sagagen/saga/internal/storage"
)

// PutWorker implements storage.Catalog.
func (s *Store) PutWorker(ctx context.Context, owner int64, info []byte) error {
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		tx.queue("UPDATE saga_workers SET info=" + blob(string(info)) + " WHERE id=" + number(owner))
		return nil
	})
}

// Workers implements storage.Catalog.
func (s *Store) Workers(ctx context.Context) ([]storage.Worker, error) {
	return read(ctx, s, func(c *conn) (workers []storage.Worker, err error) {
		scan := collect(&workers, func(w *storage.Worker) []any { return []any{&w.ID, &w.Info} })
		err = c.query(query{"SELECT id,info" + c.fromLiveWorkers(), scan})
		if err != nil {
			return nil, err
		}
		counts := make([]query, len(workers))
		for i := range workers {
			counts[i] = countUpTo(c.Table("saga_instances", byOwner)+" WHERE "+ownedBy(workers[i].ID), math.MaxInt32, &workers[i].Instances)
		}
		return workers, c.query(counts...)
	})
}

// WorkerInfos implements storage.Catalog.
func (s *Store) WorkerInfos(ctx context.Context) ([][]byte, error) {
	return read(ctx, s, func(c *conn) (infos [][]byte, err error) {
		err = c.query(column("SELECT info"+c.fromLiveWorkers(), &infos))
		return infos, err
	})
}

func (c *conn) fromLiveWorkers() string {
	return " FROM saga_workers WHERE expires_us>" + c.Now() + " ORDER BY id" + unlimited
}
