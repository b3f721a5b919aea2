package sqlstore

import (
	"context"

	"github.com/sagagen/saga/internal/storage"
)

// maxCompletion is the size of the largest append that Progress returns. It bounds what one statement returns.
const maxCompletion = 8 << 10

// Progress implements storage.Instances. It is asked about the same instances again and again, so it reads few columns, and
// goes to the history only for an instance that is complete. The write that gave it that status has brought its seq up to date.
func (s *Store) Progress(ctx context.Context, ids []string) ([]storage.Progress, error) {
	lastAppend := "SELECT data FROM " + s.db.Table("saga_history", primaryKey) +
		" WHERE saga_history.id=saga_instances.id AND saga_history.seq=saga_instances.seq-1 AND part=0" +
		" AND size<=" + number(maxCompletion) + " AND size=LENGTH(data)"
	head := "SELECT id,status,seq,CASE WHEN status=" + blob(string(storage.Complete)) + " THEN (" + lastAppend + ") END FROM " +
		s.db.Table("saga_instances", primaryKey) + " WHERE id IN ("
	statements := s.db.spread(head, blobs(ids), ",", ")"+unlimited)
	fields := func(p *storage.Progress) []any { return []any{&p.ID, (*string)(&p.Status), &p.Seq, &p.Completion} }
	return read(ctx, s, func(c *conn) ([]storage.Progress, error) {
		found := make([]storage.Progress, 0, len(ids))
		err := c.query(queriesOf(statements, collect(&found, fields))...)
		return found, err
	})
}
