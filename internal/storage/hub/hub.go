// Package hub owns what the workers and clients of one process share when they use the same store. Their writes and messages
// go in common transactions (group_commit.go), workers hear of new work without waiting for a poll (signals.go), and those
// who wait for results share one query (endings.go), as do those who wait for replies (replies.go).
//
// It must not know which database is behind the store, and it decodes no history and no message.
package hub

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/storage"
)

// Hub is a store as the runtime uses it. It has no Write, Send or Pass: Commit, Post and PassAndWake take their places,
// so that no caller can skip the batching or a wake-up.
type Hub struct {
	direct
	signals
	*endings
	*replies

	// Remote says that other processes may write to the store, so that workers have to poll it. Otherwise the hub sees
	// every change, and its signals are enough. It must not be changed.
	Remote bool
	// Writes says whether batches of writes are getting through.
	Writes *Pulse

	store  storage.Store
	commit CommitFunc
	send   SendFunc
}

// direct lets Hub embed storage.Direct without exporting the field.
type direct = storage.Direct

// Handle holds a Hub and exports nothing, so that the public store.Store can be defined as one.
type Handle struct {
	hub *Hub
}

// NewHandle makes a hub for a store that other processes may use too.
func NewHandle(s storage.Store) *Handle { return newHandle(s, true) }

// NewLocalHandle makes a hub for a store that is only ever used through that hub.
func NewLocalHandle(s storage.Store) *Handle { return newHandle(s, false) }

func newHandle(s storage.Store, remote bool) *Handle {
	h := &Hub{direct: s, endings: newEndings(s, remote), Remote: remote, store: s}
	h.replies = newReplies(s, remote, h.endings.isResident)
	h.onNews = h.recheck
	h.watchers = map[chan<- struct{}]Work{}
	batches := &groupCommit{store: s, workers: &h.signals}
	h.commit, h.send, h.Writes = batches.commit, batches.send, &batches.pulse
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

// Commit makes one write, in a transaction that it shares with all other writes that are waiting. It never waits for a
// batch to fill. If the row is locked it tries again, without holding up the others, so the status is never Blocked.
// After any error, including ctx's, the write may still land.
func (h *Hub) Commit(ctx context.Context, w storage.Write) (storage.Result, error) {
	return h.commit(ctx, w)
}

// CommitFunc has the signature of Commit.
type CommitFunc func(context.Context, storage.Write) (storage.Result, error)

// WrapCommit replaces Commit with what wrap makes of it. It must be called before the hub is used. The simulator delays
// each caller in its wrapper, so that the order of writes in a batch follows from its seed.
func (h *Hub) WrapCommit(wrap func(CommitFunc) CommitFunc) { h.commit = wrap(h.commit) }

// SendFunc has the signature of Post.
type SendFunc func(context.Context, storage.Message) error

// WrapPost is WrapCommit for Post.
func (h *Hub) WrapPost(wrap func(SendFunc) SendFunc) { h.send = wrap(h.send) }

// Post sends one message, in a transaction that it shares with all other messages that are waiting, and returns its refusal
// as an error. It waits for a locked row as Commit does, and signals the workers. If the message ends the instance, Post
// also wakes those who wait for its result.
//
// A batch that fails is tried again in parts, so a message that has no Key may arrive twice.
func (h *Hub) Post(ctx context.Context, m storage.Message) error {
	err := h.send(ctx, m)
	if err == nil && m.Status.Ended() {
		h.Announce(m.ID)
	}
	return err
}

// PassAndWake calls storage.Gates.Pass, and posts the message wake to each instance that was granted a slot. It is safe
// to repeat. The ticket's Gate may be one from storage.Leaving.
func (h *Hub) PassAndWake(ctx context.Context, t storage.Ticket, limit int, wake []byte) (storage.TicketState, error) {
	t.Gate = storage.KeyOf(t.Gate)
	passed, err := h.store.Pass(ctx, t, limit)
	if err != nil {
		return passed.State, err
	}
	for _, id := range passed.Granted {
		// An instance that has ended or been deleted needs no wake-up. A Pass for that instance frees its slot.
		err := h.Post(ctx, storage.Message{ID: id, Data: wake})
		if err != nil && !errors.Is(err, storage.ErrFinished) && !errors.Is(err, storage.ErrNotFound) {
			return passed.State, err
		}
	}
	return passed.State, nil
}
