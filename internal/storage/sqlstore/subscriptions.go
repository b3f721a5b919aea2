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
	return s.transact(ctx, s.db.Changes, func(tx *session) error {
		tx.queue(tx.InsertNew + " INTO saga_subscriptions (topic,name,data,id) VALUES " +
			tuple{}.text(sub.Topic).text(sub.Key).text(sub.Value).text(sub.Instance).String())
		return nil
	})
}

// Unsubscribe implements storage.Subscriptions.
func (s *Store) Unsubscribe(ctx context.Context, sub storage.Subscription) error {
	return s.transact(ctx, s.db.Changes, func(tx *session) error {
		tx.unsubscribe(sub)
		return nil
	})
}

func (c *session) unsubscribe(sub storage.Subscription) {
	c.queue(c.Delete("saga_subscriptions") + " WHERE topic=" + blob(sub.Topic) + " AND name=" + blob(sub.Key) + " AND data=" + blob(sub.Value))
}

// unsubscribeAll reads first, so that no lock is taken through an index.
func (c *session) unsubscribeAll(ids []string) error {
	var (
		found   []storage.Subscription
		queries []query
	)
	head := "SELECT topic,name,data,id FROM " + c.Table("saga_subscriptions", "saga_subscriptions_by_id") + " WHERE id IN ("
	for _, text := range c.spread(head, blobs(ids), ",", ")"+unlimited) {
		queries = append(queries, subscriptions(text, &found))
	}
	err := c.query(queries...)
	for _, sub := range found {
		c.unsubscribe(sub)
	}
	return err
}

// Subscribers implements storage.Subscriptions.
func (s *Store) Subscribers(ctx context.Context, topic, after string, limit int) (found []storage.Subscription, err error) {
	err = s.read(ctx, func(c *session) error {
		found = nil
		return c.query(subscriptions("SELECT topic,name,data,id FROM "+c.Table("saga_subscriptions", primaryKey)+
			" WHERE topic="+blob(topic)+" AND name>"+blob(after)+" ORDER BY name LIMIT "+number(max(limit, 0)), &found))
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func subscriptions(text string, list *[]storage.Subscription) query {
	return query{text, func(rows *sql.Rows) error {
		var sub storage.Subscription
		err := rows.Scan(&sub.Topic, &sub.Key, &sub.Value, &sub.Instance)
		*list = append(*list, sub)
		return err
	}}
}
