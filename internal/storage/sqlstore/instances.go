package sqlstore

import (
	"context"

	"github.com/sagagen/saga/internal/storage"
)

// Get implements storage.Instances.
func (s *Store) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	if len(ids) == 1 {
		return s.instances.ask(ctx, ids[0])
	}
	set, err := s.get(ctx, ids)
	if err != nil {
		return nil, err
	}
	return set.instances(), nil
}

func (s *Store) get(ctx context.Context, ids []string) (rowSet, error) {
	return read(ctx, s, func(c *conn) (rowSet, error) {
		set := rowSet{}
		return set, c.query(c.selectRows(set, ids, "")...)
	})
}

// getEach answers several calls of Get, each for one id, with one query.
func (s *Store) getEach(ctx context.Context, ids []string) ([][]storage.Instance, error) {
	set, err := s.get(ctx, ids)
	answers := make([][]storage.Instance, len(ids))
	for i, id := range ids {
		if r := set[id]; r != nil {
			answers[i] = []storage.Instance{r.Instance}
		}
	}
	return answers, err
}

// Unfinished implements storage.Instances.
func (s *Store) Unfinished(ctx context.Context, workflow string, limit int) ([]storage.Instance, error) {
	return read(ctx, s, func(c *conn) (_ []storage.Instance, err error) {
		set := rowSet{}
		sources := []string{c.queueOf(workflow) + " AND due_us<=" + number(int64(never))}
		for _, owned := range ownedBetween(1, maxWorkerID) {
			sources = append(sources, c.Table("saga_instances", byOwner)+" WHERE "+owned+" AND workflow="+blob(workflow))
		}
		for _, from := range sources {
			if room := limit - len(set); room > 0 && err == nil {
				err = c.query(query{"SELECT " + c.exactRowColumns() + " FROM " + from + " LIMIT " + number(room), set.scan})
			}
		}
		return set.instances(), err
	})
}

func (set rowSet) instances() []storage.Instance {
	found := make([]storage.Instance, 0, len(set))
	for _, r := range set {
		found = append(found, r.Instance)
	}
	return found
}

// Delete implements storage.Instances.
func (s *Store) Delete(ctx context.Context, instances []storage.Instance) (deleted []string, err error) {
	ids := make([]string, len(instances))
	for i := range instances {
		ids[i] = instances[i].ID
	}
	err = s.transact(ctx, s.db.Changes, func(tx *conn) error {
		deleted = nil
		rows, _, err := tx.lockExactly(ids)
		for _, want := range instances {
			if r := rows[want.ID]; r != nil && r.Token == want.Token && r.Seq == want.Seq && r.InboxSent == want.InboxSent && r.Gate == want.Gate {
				deleted = append(deleted, r.ID)
			}
		}
		if err != nil {
			return err
		}
		// The conditions are always true. Dialect.Delete says why they are there.
		for _, t := range [...]struct{ table, condition string }{
			{"saga_history", "size>=0 AND "}, {"saga_inbox", "size>=0 AND "}, {"saga_message_keys", ""},
			{"saga_earlier_runs", "epoch>=0 AND "}, {"saga_key_times", "sent_us>=0 AND "}, {"saga_replies", "size>=0 AND "},
			{"saga_retries", "size>=0 AND "}, {"saga_offers", "size>=0 AND "}, {"saga_labels", "created_us>=0 AND "},
			{"saga_instances", "seq>=0 AND "},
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
