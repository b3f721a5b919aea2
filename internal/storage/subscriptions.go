package storage

import "context"

// Subscriptions let an event that names no instance find those that wait for it. They are opaque to the store.
type Subscriptions interface {
	// Subscribe adds s. If its topic already has its key, it succeeds and changes nothing.
	Subscribe(ctx context.Context, s Subscription) error

	// Unsubscribe removes s if its topic, key and value all match.
	Unsubscribe(ctx context.Context, s Subscription) error

	// Subscribers returns up to limit subscriptions of a topic whose keys come after the given one, in order of key.
	Subscribers(ctx context.Context, topic, after string, limit int) ([]Subscription, error)
}

// MaxSubscription is the most bytes that a subscription's value may have.
const MaxSubscription = 2 << 10

// Subscription is one entry under a topic. Topic and Key have 1 to 255 bytes.
type Subscription struct {
	Topic, Key, Value string
	// Instance, if not empty, is the id of an instance. Deleting that instance deletes the subscription too.
	Instance string
}
