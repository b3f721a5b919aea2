package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// Get implements storage.Instances.
func (s *Store) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	return s.instances(ctx, func(c *session, set rowSet) []query { return c.selectRows(set, ids, "") })
}

// Unfinished implements storage.Instances.
func (s *Store) Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error) {
	return s.instances(ctx, func(c *session, set rowSet) []query {
		return []query{{"SELECT " + rowColumns + " FROM " + c.Table("saga_instances", byDue) +
			" WHERE workflow=" + blob(workflow) + " AND due_us<=" + number(int64(never)) + " LIMIT " + number(max(limit, 0)), set.scan}}
	})
}

func (s *Store) instances(ctx context.Context, queries func(*session, rowSet) []query) ([]storage.Instance, error) {
	set := rowSet{}
	if err := s.read(ctx, func(c *session) error { return c.query(queries(c, set)...) }); err != nil {
		return nil, err
	}
	found := make([]storage.Instance, 0, len(set))
	for _, r := range set {
		found = append(found, r.Instance)
	}
	return found, nil
}

// History implements storage.Instances.
func (s *Store) History(ctx context.Context, id string, from, to int64) ([][]byte, error) {
	found := map[int64]*whole{}
	err := s.read(ctx, func(c *session) error {
		clear(found)
		return c.query(query{
			"SELECT seq,size,data FROM " + c.Table("saga_history", primaryKey) + " WHERE id=" + blob(id) +
				" AND seq>=" + number(from) + " AND seq<" + number(to) + " ORDER BY seq,part" + unlimited,
			func(rows *sql.Rows) error { return scanPart(rows, found) },
		})
	})
	if err != nil {
		return nil, err
	}
	appends := make([][]byte, max(to-from, 0))
	for seq, data := range found {
		appends[seq-from] = data.bytes()
	}
	return appends, nil
}

// Delete implements storage.Instances.
func (s *Store) Delete(ctx context.Context, id string) error {
	return s.transact(ctx, s.db.Changes, func(tx *session) error {
		rows, _, err := tx.lock([]string{id}, tx.LockOrFail)
		if err != nil {
			return err
		}
		if rows[id] == nil {
			return storage.ErrNotFound
		}
		for _, table := range [...]string{"saga_history", "saga_inbox", "saga_message_keys", "saga_instances"} {
			tx.queue(tx.Delete(table) + " WHERE id=" + blob(id))
		}
		return nil
	})
}
