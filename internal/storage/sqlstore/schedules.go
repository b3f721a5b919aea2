package sqlstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Schedules implements storage.Schedules.
func (s *Store) Schedules(ctx context.Context, names []string) ([]storage.Schedule, error) {
	const head, tail = "SELECT name,version,data FROM saga_schedules", " ORDER BY name" + unlimited
	return read(ctx, s, func(c *conn) (found []storage.Schedule, err error) {
		texts := []string{head + tail}
		if names != nil {
			texts = c.spread(head+" WHERE name IN (", blobs(slices.Sorted(slices.Values(names))), ",", ")"+tail)
		}
		scan := collect(&found, func(row *storage.Schedule) []any { return []any{&row.Name, &row.Version, &row.Data} })
		err = c.query(queriesOf(texts, scan)...)
		return found, err
	})
}

// SwapSchedule implements storage.Schedules.
func (s *Store) SwapSchedule(ctx context.Context, old int64, row storage.Schedule) (bool, error) {
	if len(row.Name) > maxName || len(row.Data) > storage.MaxSchedule {
		return false, fmt.Errorf("a schedule is too large; the limit is %d bytes for its name and %d for its state", maxName, storage.MaxSchedule)
	}
	var changed int64
	err := s.transact(ctx, s.db.Changes, func(tx *conn) (err error) {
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
