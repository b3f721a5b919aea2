package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// Get implements storage.Instances.
func (s *Store) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	set := rowSet{}
	if err := s.read(ctx, func(c *session) error { return c.query(c.selectRows(set, ids, "")...) }); err != nil {
		return nil, err
	}
	return set.instances(), nil
}

// Unfinished implements storage.Instances.
func (s *Store) Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error) {
	set := rowSet{}
	err := s.read(ctx, func(c *session) (err error) {
		for _, from := range [...]string{
			c.queueOf(workflow) + " AND due_us<=" + number(int64(never)),
			c.Table("saga_instances", byOwner) + " WHERE owner>0 AND workflow=" + blob(workflow),
		} {
			if room := limit - len(set); room > 0 && err == nil {
				err = c.query(query{"SELECT " + rowColumns + " FROM " + from + " LIMIT " + number(room), set.scan})
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return set.instances(), nil
}

func (set rowSet) instances() []storage.Instance {
	found := make([]storage.Instance, 0, len(set))
	for _, r := range set {
		found = append(found, r.Instance)
	}
	return found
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
func (s *Store) Delete(ctx context.Context, instances []storage.Instance) (deleted []string, err error) {
	ids := make([]string, len(instances))
	for i := range instances {
		ids[i] = instances[i].ID
	}
	err = s.transact(ctx, s.db.Changes, func(tx *session) error {
		deleted = nil
		rows, _, err := tx.lock(ids, tx.LockOrSkip)
		for _, want := range instances {
			if r := rows[want.ID]; r != nil && r.Token == want.Token && r.Seq == want.Seq && r.InboxSent == want.InboxSent && r.Gate == want.Gate {
				deleted = append(deleted, r.ID)
			}
		}
		if err != nil {
			return err
		}
		for _, t := range [...]struct{ table, condition string }{
			{"saga_history", "size>=0 AND "}, {"saga_inbox", "size>=0 AND "}, {"saga_message_keys", ""},
			{"saga_labels", "created_us>=0 AND "}, {"saga_instances", "seq>=0 AND "},
		} {
			tx.queue(tx.spread(tx.Delete(t.table)+" WHERE "+t.condition+"id IN (", blobs(deleted), ",", ")")...)
		}
		return tx.unsubscribeAll(deleted)
	})
	if err != nil {
		return nil, err
	}
	return deleted, nil
}
