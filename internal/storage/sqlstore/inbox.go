package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// maxInboxRead is the size at which Inbox adds no further message to its answer.
const maxInboxRead = 8 << 20

// Send implements storage.Store.
func (s *Store) Send(ctx context.Context, m storage.Message) error {
	defer s.cache.forget(m.ID)
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		rows, now, err := tx.lock([]string{m.ID}, tx.LockOrFail)
		if err != nil {
			return err
		}
		if rows[m.ID] == nil {
			return storage.ErrNotFound
		}
		return deliver(tx, rows[m.ID], &m, now)
	})
}

// deliver adds a message to the inbox of a locked row. A refusal leaves no change to roll back.
func deliver(tx *conn, r *row, m *storage.Message, now int64) error {
	if err := checkStatus(m.Status); err != nil {
		return err
	}
	var refusal error
	switch {
	case r.Status.Ended() && !m.Reopen:
		refusal = storage.ErrFinished
	case m.MaxUnread > 0 && r.unread >= int64(m.MaxUnread):
		refusal = storage.ErrInboxFull
	}
	sum := sha256.Sum256([]byte(m.Key))
	if m.Key != "" {
		// The key is looked up by inserting it. In an application's transaction a plain read may be stale, and a locking
		// read of a key that is not there locks the gap that other instances' keys go in.
		id, digest := blob(r.ID), blob(string(sum[:]))
		added, err := tx.count(tx.InsertNew + " INTO saga_message_keys (id,digest) VALUES (" + id + "," + digest + ")")
		if err != nil {
			return err
		}
		if added == 0 {
			tx.forceLogFlush(r.ID)
			return nil
		}
		if refusal != nil {
			if _, err := tx.count(tx.Delete("saga_message_keys") + " WHERE id=" + id + " AND digest=" + digest); err != nil {
				return err
			}
		}
	}
	if refusal != nil {
		return refusal
	}

	r.InboxSent++
	if m.Key != "" {
		tx.noteKeyTime(r, sum[:], now)
	}
	if m.MaxUnread > 0 {
		r.unread++
	}
	if m.Status != "" && r.Status != storage.Terminated {
		r.Status, r.Rollback, r.statusPosition = m.Status, "", r.InboxSent
	}
	if r.Owner == 0 {
		lane, due := splitDue(r.due)
		r.due = dueIn(r.LaneAfter(m, lane), min(due, now))
	}
	parts := tx.insertion("INSERT INTO saga_inbox (id,position,sent_us,part,size,data) VALUES ")
	parts.addParts(m.Data, r.ID, r.InboxSent, now)
	parts.queue()
	tx.save(r)
	return nil
}

// Inbox implements storage.Instances.
func (s *Store) Inbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
	return read(ctx, s, func(c *conn) (messages []storage.Received, err error) {
		from := " FROM " + c.Table("saga_inbox", primaryKey) + " WHERE id=" + blob(id) + " AND position>" + number(after)
		// A write may remove the messages between the two queries. Later ones may have come by then, so look again.
		for len(messages) == 0 && err == nil {
			var last int64
			if last, err = c.lastToRead(from, limit); err != nil || last == 0 {
				return nil, err
			}
			err = c.query(query{
				"SELECT position,sent_us,data" + from + " AND position<=" + number(last) + " ORDER BY position,part" + unlimited,
				func(rows *sql.Rows) error { return scanMessagePart(rows, &messages) },
			})
		}
		return messages, err
	})
}

// lastToRead returns the position of the last message that fits in one answer, or 0 if there is no message.
func (c *conn) lastToRead(from string, limit int) (last int64, err error) {
	total := 0
	err = c.query(query{
		"SELECT position,size" + from + " AND part=0 ORDER BY position LIMIT " + number(max(limit, 0)),
		func(rows *sql.Rows) error {
			if total >= maxInboxRead {
				return nil
			}
			var size int
			err := rows.Scan(&last, &size)
			total += size
			return err
		},
	})
	return last, err
}

func scanMessagePart(rows *sql.Rows, messages *[]storage.Received) error {
	var (
		m    storage.Received
		sent int64
	)
	if err := rows.Scan(&m.Position, &sent, &m.Data); err != nil {
		return err
	}
	if n := len(*messages); n > 0 && (*messages)[n-1].Position == m.Position {
		last := &(*messages)[n-1]
		last.Data = append(last.Data, m.Data...)
		return nil
	}
	m.Sent = instant(sent)
	*messages = append(*messages, m)
	return nil
}
