package sqlstore

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// agedReply is the first row of a reply in saga_replies.
type agedReply struct {
	aged
	digest  string
	created int64 // when its instance was
}

const selectAgedReplies = "SELECT id,digest,token,created_us,replied_us FROM "

func (r *agedReply) fields() []any { return []any{&r.id, &r.digest, &r.token, &r.created, &r.since} }

// condition selects all parts of the reply.
func (r *agedReply) condition() string {
	return "(id=" + blob(r.id) + " AND digest=" + blob(r.digest) + " AND token=" + number(r.token) + " AND created_us=" + number(r.created) + ")"
}

func (s *Store) expireReplies(ctx context.Context, e storage.Expiry) (time.Time, error) {
	statement := selectAgedReplies + s.db.Table("saga_replies", "saga_replies_by_age") + " WHERE part=0 AND " + oldestFirst(e, "replied_us")
	return expirePage(ctx, s, statement, (*agedReply).fields, func(tx *conn, page []agedReply) (int, error) {
		return tx.deleteReplies(page, microsOf(e.Before))
	})
}

// deleteReplies deletes, with their keys, the replies of the instances that it can lock, and returns how many those are.
func (c *conn) deleteReplies(page []agedReply, before int64) (int, error) {
	ids, conditions := map[string]bool{}, make([]string, len(page))
	for i, reply := range page {
		ids[reply.id], conditions[i] = true, reply.condition()
	}
	locked, busy, err := c.lockIdle(ids)
	if err != nil {
		return 0, err
	}
	// The rows are read again under the lock. Since the first reading another worker may have deleted a reply, and a new call
	// may have come with its key.
	var current []agedReply
	head := selectAgedReplies + c.Table("saga_replies", primaryKey) + " WHERE part=0 AND replied_us<" + number(before) + " AND ("
	if err := c.query(queriesOf(c.spread(head, conditions, " OR ", ")"+unlimited), collect(&current, (*agedReply).fields))...); err != nil {
		return 0, err
	}
	var replies []string
	for _, reply := range current {
		if busy[reply.id] != nil {
			continue
		}
		replies = append(replies, reply.condition())
		if r := locked[reply.id]; r != nil && r.Token == reply.token && r.Created.UnixMicro() == reply.created {
			c.deleteKey(messageKey{reply.id, reply.digest})
		}
	}
	c.deleteEach("saga_replies", "size>=0 AND ", replies)
	return len(replies), nil
}
