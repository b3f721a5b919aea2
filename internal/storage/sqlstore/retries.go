package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// replaceRetries deletes the rows that a write replaces, or all of them for a new run, and inserts the write's own.
func (e *effects) replaceRetries(w *storage.Write) {
	if w.NewRun {
		e.droppedRetries = append(e.droppedRetries, "id="+blob(w.ID))
		return
	}
	for key, data := range w.Retries {
		replaced := "series BETWEEN " + number(storage.FirstRetryKey(key)) + " AND " + number(key)
		e.droppedRetries = append(e.droppedRetries, "(id="+blob(w.ID)+" AND "+replaced+")")
		e.retries.addParts(data, w.ID, key)
	}
}

// Retries implements storage.Instances.
func (s *Store) Retries(ctx context.Context, id string) (storage.Retries, error) {
	found, err := read(ctx, s, func(c *conn) (map[int64]assembly, error) {
		found := map[int64]assembly{}
		statement := "SELECT series,size,data FROM " + c.Table("saga_retries", primaryKey) + " WHERE id=" + blob(id) + " ORDER BY series,part" + unlimited
		return found, c.query(query{statement, func(rows *sql.Rows) error {
			var (
				series int64
				size   int
				part   sql.RawBytes
			)
			err := rows.Scan(&series, &size, &part)
			data := found[series]
			data.add(size, part)
			found[series] = data
			return err
		}})
	})
	if err != nil {
		return nil, err
	}
	retries := make(storage.Retries, len(found))
	for series, data := range found {
		retries[series] = data.bytes()
	}
	return retries, nil
}
