package floor

import (
	"context"
	"database/sql"
	"sync"
)

const flushers = 2

// entry is one append. Its strings are made by this package, and need no quoting in SQL.
type entry struct {
	id     string
	seq    int // from 1
	data   string
	status string // the instance's new status, if it has one
	done   chan error
}

// writer gathers appends into batches. It never waits to fill one.
type writer struct {
	mu      sync.Mutex
	idle    []*flusher
	waiting []*entry
}

func newWriter(ctx context.Context, db *sql.DB, locking bool) (*writer, error) {
	w := new(writer)
	for range flushers {
		f, err := newFlusher(ctx, db, locking)
		if err != nil {
			return nil, err
		}
		w.idle = append(w.idle, f)
	}
	return w, nil
}

// append returns when e is durable.
func (w *writer) append(e *entry) error {
	w.mu.Lock()
	if len(w.idle) == 0 {
		w.waiting = append(w.waiting, e)
		w.mu.Unlock()
		return <-e.done
	}
	f := w.idle[len(w.idle)-1]
	w.idle = w.idle[:len(w.idle)-1]
	w.mu.Unlock()
	// Nothing waits while a flusher is idle. Writing from here spares a lone saga two hand-offs between goroutines.
	err := f.commit([]*entry{e})
	if batch := w.take(f); batch != nil {
		go w.drain(f, batch)
	}
	return err
}

func (w *writer) drain(f *flusher, batch []*entry) {
	for ; batch != nil; batch = w.take(f) {
		err := f.commit(batch)
		for _, e := range batch {
			e.done <- err
		}
	}
}

// take returns what is waiting. If nothing is, f becomes idle.
func (w *writer) take(f *flusher) []*entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch := w.waiting
	if w.waiting = nil; batch == nil {
		w.idle = append(w.idle, f)
	}
	return batch
}
