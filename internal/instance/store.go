// Package instance is how an instance is kept in a store: the write that creates it, the reading of its row and its
// history, the messages that are sent to it, and the summary that lists show. Clients, workers, schedules, retention and
// interpreters all go through it, so that they agree. It must not know of leases, and it runs no workflow code.
package instance

import (
	"context"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
)

// RowReader reads the rows of those instances that exist.
type RowReader interface {
	Get(ctx context.Context, ids []string) ([]storage.Instance, error)
}

// HistoryReader reads the appends of an instance's history, from the number from up to but not including to, and
// the retries that are stored beside them.
type HistoryReader interface {
	Retries(ctx context.Context, id string) (storage.Retries, error)
	History(ctx context.Context, id string, from, to int64) ([][]byte, error)
}

// RunReader reads a run, and the row again if the run turns out to be gone.
type RunReader interface {
	RowReader
	HistoryReader
}

// Poster puts a message in an instance's inbox, and wakes the workers of this process.
type Poster interface {
	Post(ctx context.Context, m storage.Message) error
}

// Committer makes one write.
type Committer interface {
	Commit(ctx context.Context, w storage.Write) (storage.Result, error)
}

// Store is all that this package needs of a store.
type Store interface {
	RunReader
	Poster
	Committer
}

// Retrying returns a Store that repeats each failed call a few times. It is for callers that wait for the answer, and so
// can neither give up at the first lost connection nor try for ever.
func Retrying(st Store) Store { return retrying{st} }

type retrying struct{ store Store }

func (r retrying) Get(ctx context.Context, ids []string) ([]storage.Instance, error) {
	return backoff.Retry(ctx, storage.IsRefusal, func() ([]storage.Instance, error) { return r.store.Get(ctx, ids) })
}

func (r retrying) History(ctx context.Context, id string, from, to int64) ([][]byte, error) {
	return backoff.Retry(ctx, storage.IsRefusal, func() ([][]byte, error) { return r.store.History(ctx, id, from, to) })
}

func (r retrying) Retries(ctx context.Context, id string) (storage.Retries, error) {
	return backoff.Retry(ctx, storage.IsRefusal, func() (storage.Retries, error) { return r.store.Retries(ctx, id) })
}

// Post is safe to repeat only for a message with a key, by which the store recognises one that it already has.
func (r retrying) Post(ctx context.Context, m storage.Message) error {
	_, err := backoff.Retry(ctx, storage.IsRefusal, func() (any, error) { return nil, r.store.Post(ctx, m) })
	return err
}

func (r retrying) Commit(ctx context.Context, w storage.Write) (storage.Result, error) {
	return backoff.Retry(ctx, storage.IsRefusal, func() (storage.Result, error) { return r.store.Commit(ctx, w) })
}
