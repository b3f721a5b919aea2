package sqlstore

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

// This file has what a write with Reuse needs beyond any other change.

// firstKey returns the key of the message that comes with a write.
func firstKey(w *storage.Write) messageKey { return newMessageKey(w.ID, w.Message.Key) }

// reuse gives a row its new parent, and its place in line. It comes before apply, whose lane depends on the parent.
func (e *effects) reuse(r *row, w *storage.Write) {
	r.Epoch++ // or a restart that has lost the race would take this append for its own
	if r.Parent != w.Parent {
		r.Parent = w.Parent
		e.tx.queue("UPDATE " + e.tx.Table("saga_instances", primaryKey) + " SET parent=" + blob(w.Parent) + " WHERE id=" + blob(r.ID))
	}
	e.takeTicket(w)
}

// reuseJoined makes the write in the application's transaction. Its caller has read the row under the same lock, and no
// acknowledgement can be lost there, so a write that fails the fence is Fenced whatever its key.
func (s Joining) reuseJoined(ctx context.Context, tx *sql.Tx, write *storage.Write) (result storage.Result, err error) {
	err = s.joinAt(ctx, tx, write.ID, func(c *conn, r *row, now int64) error {
		w := pending{Write: write, result: &result, row: r}
		if !w.passesFence() || w.yields() {
			result.Status = storage.Fenced
			return nil
		}
		// deliverJoined says why the key is looked up by inserting it.
		switch inserted, err := c.count(c.InsertNew + intoMessageKeys + firstKey(write).values(nil).String()); {
		case err != nil:
			return err
		case inserted == 0:
			c.forceLogFlush(r.ID)
			result = storage.Result{Status: storage.Repeated, InboxSent: r.InboxSent}
			return nil
		}
		// The labels are read outside the transaction, in which a plain read may be stale, and a locking one would lock a gap.
		labels, err := read(ctx, s.Store, func(outside *conn) (labelSets, error) {
			labels := labelSets{}
			return labels, outside.query(outside.selectLabels(labels, []string{r.ID})...)
		})
		if err != nil {
			return err
		}
		w.oldLabels = labels[r.ID]
		e := newEffects(c, now)
		e.add(w)
		e.queue()
		return nil
	})
	return result, err
}
