package sqlstore

import (
	"context"
	"crypto/sha256"

	"github.com/sagagen/saga/internal/storage"
)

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
