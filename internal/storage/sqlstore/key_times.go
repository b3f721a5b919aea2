package sqlstore

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// keyTime is a row of saga_key_times, which says when a row of saga_message_keys was added.
type keyTime struct {
	aged
	position int64 // of the message
	digest   string
}

const selectKeyTimes = "SELECT id,token,position,digest,sent_us FROM "

func (k *keyTime) fields() []any { return []any{&k.id, &k.token, &k.position, &k.digest, &k.since} }

// condition selects the row by its primary key.
func (k *keyTime) condition() string {
	return "(id=" + blob(k.id) + " AND token=" + number(k.token) + " AND position=" + number(k.position) + ")"
}

func (s *Store) expireKeys(ctx context.Context, e storage.Expiry) (time.Time, error) {
	statement := selectKeyTimes + s.db.Table("saga_key_times", "saga_key_times_by_age") + " WHERE " + oldestFirst(e, "sent_us")
	return expirePage(ctx, s, statement, (*keyTime).fields, (*conn).deleteKeys)
}

// deleteKeys deletes the keys of the instances that it can lock, and returns how many rows of the page that removes.
func (c *conn) deleteKeys(page []keyTime) (int, error) {
	ids, conditions := map[string]bool{}, make([]string, len(page))
	for i, k := range page {
		ids[k.id], conditions[i] = true, k.condition()
	}
	locked, busy, err := c.lockIdle(ids)
	if err != nil {
		return 0, err
	}
	// The rows are read again under the lock. Since the first reading another worker may have deleted a key, and a new
	// message may have come with the same one.
	var current []keyTime
	texts := c.spread(selectKeyTimes+c.Table("saga_key_times", primaryKey)+" WHERE ", conditions, " OR ", unlimited)
	if err := c.query(queriesOf(texts, collect(&current, (*keyTime).fields))...); err != nil {
		return 0, err
	}
	var times []string
	for _, k := range current {
		if busy[k.id] != nil {
			continue
		}
		times = append(times, k.condition())
		// A child that is created again has the token that it had before, so the time of creation counts too.
		if r := locked[k.id]; r != nil && r.Token == k.token && r.Created.UnixMicro() <= k.since {
			c.deleteKey(messageKey{k.id, k.digest})
		}
	}
	c.deleteEach("saga_key_times", "sent_us>=0 AND ", times)
	return len(times), nil
}
