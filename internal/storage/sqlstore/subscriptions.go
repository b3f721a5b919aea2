package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sagagen/saga/internal/storage"
)

// Subscribe implements storage.Subscriptions.
func (s *Store) Subscribe(ctx context.Context, sub storage.Subscription) error {
	if max(len(sub.Topic), len(sub.Key), len(sub.Instance)) > maxName || len(sub.Value) > storage.MaxSubscription {
		return fmt.Errorf("a subscription is too large; the limit is %d bytes for a name and %d for its value", maxName, storage.MaxSubscription)
	}
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		tx.queue(tx.InsertNew + " INTO saga_subscriptions (topic,name,data,id) VALUES " +
			tuple{}.text(sub.Topic).text(sub.Key).text(sub.Value).text(sub.Instance).String())
		return nil
	})
}

// Unsubscribe implements storage.Subscriptions.
func (s *Store) Unsubscribe(ctx context.Context, sub storage.Subscription) error {
	return s.transact(ctx, s.db.Changes, func(tx *conn) error {
		tx.unsubscribe(sub)
		return nil
	})
}

func (c *conn) unsubscribe(sub storage.Subscription) {
	c.queue(c.Delete("saga_subscriptions") + " WHERE topic=" + blob(sub.Topic) + " AND name=" + blob(sub.Key) + " AND data=" + blob(sub.Value))
}

// unsubscribeAll deletes the subscriptions of instances. It reads their keys first, so that no lock is taken through an
// index.
func (c *conn) unsubscribeAll(ids []string) error {
	var found []storage.Subscription
	head := "SELECT topic,name,data,id FROM " + c.Table("saga_subscriptions", "saga_subscriptions_by_id") + " WHERE id IN ("
	err := c.query(queriesOf(c.spread(head, blobs(ids), ",", ")"+unlimited), scanSubscriptions(&found))...)
	for _, sub := range found {
		c.unsubscribe(sub)
	}
	return err
}

// Subscribers implements storage.Subscriptions.
func (s *Store) Subscribers(ctx context.Context, topic, after string, limit int) ([]storage.Subscription, error) {
	return read(ctx, s, func(c *conn) (found []storage.Subscription, err error) {
		text := "SELECT topic,name,data,id FROM " + c.Table("saga_subscriptions", primaryKey) +
			" WHERE topic=" + blob(topic) + " AND name>" + blob(after) + " ORDER BY name LIMIT " + number(max(limit, 0))
		err = c.query(query{text, scanSubscriptions(&found)})
		return found, err
	})
}

func scanSubscriptions(list *[]storage.Subscription) func(*sql.Rows) error {
	return collect(list, func(sub *storage.Subscription) []any { return []any{&sub.Topic, &sub.Key, &sub.Value, &sub.Instance} })
}
