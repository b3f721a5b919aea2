package sqlstore

import (
	"cmp"
	"crypto/sha256"
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

const intoMessageKeys = " INTO saga_message_keys (id,digest) VALUES "

// messageKey is a row of saga_message_keys.
type messageKey struct{ id, digest string }

func newMessageKey(id, key string) messageKey {
	sum := sha256.Sum256([]byte(key))
	return messageKey{id, string(sum[:])}
}

func keyOf(m *storage.Message) messageKey { return newMessageKey(m.ID, m.Key) }

func (k messageKey) values(t tuple) tuple { return t.text(k.id).text(k.digest) }

func (k messageKey) condition() string {
	return "(id=" + blob(k.id) + " AND digest=" + blob(k.digest) + ")"
}

// deleteKey queues the deletion of one key. The table has no column outside its primary key, so a statement cannot name several.
func (c *conn) deleteKey(k messageKey) {
	c.queue(c.Delete("saga_message_keys") + " WHERE " + k.condition())
}

// keySet is some rows of saga_message_keys.
type keySet map[messageKey]bool

// selectKeys returns the queries that add to set the keys which meet any of the conditions. Only the holder of an instance's lock
// adds to its keys, so a plain read that follows the lock finds them all.
func (c *conn) selectKeys(set keySet, conditions []string) []query {
	head := "SELECT id,digest FROM " + c.Table("saga_message_keys", primaryKey) + " WHERE "
	return queriesOf(c.spread(head, conditions, " OR ", unlimited), func(rows *sql.Rows) error {
		var key messageKey
		err := rows.Scan(&key.id, &key.digest)
		set[key] = true
		return err
	})
}

// refusalOf returns why the instance does not take a message that it has not had before, or nil if it does.
func (r *row) refusalOf(m *storage.Message) error {
	switch {
	case !m.IsFor(&r.Instance):
		return storage.ErrOtherRun
	case !m.Suits(&r.Instance):
		return storage.ErrChanged
	case r.Status.Ended() && !m.Reopen:
		return storage.ErrFinished
	case m.MaxUnread > 0 && r.unread >= int64(m.MaxUnread):
		return storage.ErrInboxFull
	case m.MoveTo != "":
		return storage.CheckLine(r.Workflow, m.MoveTo)
	}
	return nil
}

// arrivals is what messages do to the tables, besides adding their keys. However many are for one instance, its row is
// updated once.
type arrivals struct {
	tx  *conn
	now int64

	rows            []*row
	parts, keyTimes insertion
}

func newArrivals(tx *conn, now int64) *arrivals {
	return &arrivals{
		tx: tx, now: now,
		parts:    tx.insertion("INSERT INTO saga_inbox (id,position,sent_us,part,size,data) VALUES "),
		keyTimes: tx.insertion(tx.InsertNew + " INTO saga_key_times (id,digest,token,position,workflow,sent_us) VALUES "),
	}
}

// add puts a message in the inbox of a locked row that does not refuse it.
func (a *arrivals) add(r *row, m *storage.Message, key messageKey) {
	if isFirst := r.InboxSent == r.stored.InboxSent; isFirst {
		a.rows = append(a.rows, r)
	}
	r.InboxSent++
	a.parts.addParts(m.Data, r.ID, r.InboxSent, a.now)
	if m.Key != "" && !m.KeepsKey && !storage.IsCallKey(m.Key) {
		// A sender cannot know whether some worker expires keys, so the time of every key is kept. A call's is that of its reply.
		a.keyTimes.add(key.values(a.keyTimes.next()).numbers(r.Token, r.InboxSent).text(r.Workflow).numbers(a.now))
	}
	if m.MaxUnread > 0 {
		r.unread++
	}
	if m.SetsStatusOf(&r.Instance) {
		r.Status, r.Rollback, r.statusPosition = m.Status, "", r.InboxSent
	}
	if m.StartsRollback {
		r.statusPosition = r.InboxSent
	}
	if r.Owner == 0 {
		r.Version = cmp.Or(m.MoveTo, r.Version)
		lane, due := splitDue(r.due)
		r.due = dueIn(r.LaneAfter(m, lane), min(due, a.now))
	}
}

// queue queues the statements for all the messages that were added.
func (a *arrivals) queue() {
	a.keyTimes.queue()
	a.parts.queue()
	a.tx.save(a.rows...)
}
