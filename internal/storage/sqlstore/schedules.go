package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Schedules implements storage.Schedules.
func (s *Store) Schedules(ctx context.Context, names []string) (found []storage.Schedule, err error) {
	const head, tail = "SELECT name,version,data FROM saga_schedules", " ORDER BY name" + unlimited
	err = s.read(ctx, func(c *session) error {
		found = nil
		texts := []string{head + tail}
		if names != nil {
			texts = c.spread(head+" WHERE name IN (", blobs(slices.Sorted(slices.Values(names))), ",", ")"+tail)
		}
		queries := make([]query, len(texts))
		for i, text := range texts {
			queries[i] = query{text, func(rows *sql.Rows) error {
				var row storage.Schedule
				err := rows.Scan(&row.Name, &row.Version, &row.Data)
				found = append(found, row)
				return err
			}}
		}
		return c.query(queries...)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// SwapSchedule implements storage.Schedules.
func (s *Store) SwapSchedule(ctx context.Context, old int64, row storage.Schedule) (bool, error) {
	if len(row.Name) > maxName || len(row.Data) > storage.MaxSchedule {
		return false, fmt.Errorf("a schedule is too large; the limit is %d bytes for its name and %d for its state", maxName, storage.MaxSchedule)
	}
	var changed int64
	err := s.transact(ctx, s.db.Changes, func(tx *session) (err error) {
		switch where := " WHERE name=" + blob(row.Name) + " AND version=" + number(old); {
		case row.Version == 0:
			changed, err = tx.count(tx.Delete("saga_schedules") + where)
		case old == 0:
			changed, err = tx.count(tx.InsertNew + " INTO saga_schedules (name,version,data) VALUES " +
				tuple{}.text(row.Name).numbers(row.Version).bytes(row.Data).String())
		default:
			changed, err = tx.count("UPDATE saga_schedules SET version=" + number(row.Version) + ",data=" + blob(string(row.Data)) + where)
		}
		return err
	})
	return err == nil && changed > 0, err
}
