// Package hub owns what the workers and clients of one process share when they use the same store: their writes go in
// common transactions, and they wake each other without waiting for a poll.
//
// It must not know which database is behind the store, or read a history or a message.
package hub

import (
	"context"
	"errors"
	"sync"

	"github.com/sagagen/saga/internal/storage"
)

// Hub is a store as the runtime uses it. It has no Write, Send or Pass: Commit, Post and PassAndWake take their places,
// so that no caller can skip the batching or a wake-up.
type Hub struct {
	direct
	// Remote says that other processes may write to the store. If none can, signals tell all, and nothing polls.
	Remote bool

	store   storage.Store
	commit  CommitFunc
	commits groupCommit
	endings endings

	mu       sync.Mutex
	watchers map[chan<- struct{}]struct{}
}

// direct lets Hub embed storage.Direct without exporting the field.
type direct = storage.Direct

// Handle holds a Hub and has no methods, so that the public store.Store can be defined as one.
type Handle struct {
	hub *Hub
}

// NewHandle wraps a store that other processes may use too.
func NewHandle(s storage.Store) *Handle {
	handle := NewLocalHandle(s)
	handle.hub.Remote = true
	return handle
}

// NewLocalHandle wraps a store that is only ever used through the handle.
func NewLocalHandle(s storage.Store) *Handle {
	h := &Hub{direct: s, store: s}
	h.commit = h.commitInGroup
	return &Handle{h}
}

// Open returns the handle's hub.
func Open(h *Handle) *Hub {
	if h == nil || h.hub == nil {
		panic("saga: the store is nil; get one from mysql.Open or sqlite.Open")
	}
	return h.hub
}

// StoreForTest returns the store behind a handle, for tests that play another process or test the store itself.
func StoreForTest(h *Handle) storage.Store { return Open(h).store }

// Joiner returns the calls that write inside the application's transaction, if the store has them.
func (h *Hub) Joiner() (storage.Joiner, bool) {
	joiner, ok := h.store.(storage.Joiner)
	return joiner, ok
}

// Watch sends to c, without blocking, whenever this process may have given a worker something to do.
func (h *Hub) Watch(c chan<- struct{}) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[chan<- struct{}]struct{}{}
	}
	h.watchers[c] = struct{}{}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers, c)
	}
}

// Signal tells the workers in this process to look for work.
func (h *Hub) Signal() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.watchers {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// Post is Send, with the signals that follow from it.
func (h *Hub) Post(ctx context.Context, m storage.Message) error {
	err := h.store.Send(ctx, m)
	h.Signal() // a send that failed may have landed all the same
	if err == nil && m.Status.Ended() {
		h.Announce(m.ID, nil)
	}
	return err
}

// PassAndWake is Pass, and then wakes those who were called with the message wake. It is safe to repeat. The ticket's
// Gate may be one from Leaving.
func (h *Hub) PassAndWake(ctx context.Context, t storage.Ticket, limit int, wake []byte) (storage.TicketState, error) {
	t.Gate = storage.KeyOf(t.Gate)
	p, err := h.store.Pass(ctx, t, limit)
	for i := 0; i < len(p.Granted) && err == nil; i++ {
		// One that has ended gives its slot back by itself.
		if err = h.Post(ctx, storage.Message{ID: p.Granted[i], Data: wake}); errors.Is(err, storage.ErrFinished) || errors.Is(err, storage.ErrNotFound) {
			err = nil
		}
	}
	return p.State, err
}
