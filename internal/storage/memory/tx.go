package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// Tx is an application's transaction, which behaves as one that a storage.Joiner has joined. It locks each id that it
// touches until it ends, whether an instance has that id or not. Nobody else sees its changes until it commits.
//
// It is not safe for concurrent use.
type Tx struct {
	store *Store
	// draft has a copy of each locked instance, with the transaction's changes. It answers the transaction's calls.
	draft *Store
	// changes make the same changes in the store. The locks see to it that they have the same effects there.
	changes []func()
	// places has where each locked id stood in its queue. It is the zero place if it did not wait there.
	places map[string]place
	ended  chan struct{}
}

// Begin starts a transaction.
func (s *Store) Begin() *Tx {
	return &Tx{store: s, draft: New(), places: map[string]place{}, ended: make(chan struct{})}
}

// Write is storage.Joiner's CreateTx.
func (tx *Tx) Write(ctx context.Context, w storage.Write) (storage.Result, error) {
	if err := tx.lock(ctx, w.ID); err != nil {
		return storage.Result{}, err
	}
	if len(w.Offers) > 0 || len(w.Recalls) > 0 {
		return storage.Result{}, storage.ErrJoinedOffer
	}
	if err := tx.draft.check(&w); err != nil {
		return storage.Result{}, err
	}
	at := now()
	result := tx.draft.write(&w, at)
	if in := tx.draft.instances[w.ID]; result.Status == storage.Exists && in.RunStart > 0 {
		result.Current = slices.Clone(in.history[in.RunStart].data)
	}
	if result.Status == storage.Applied {
		tx.changes = append(tx.changes, func() { tx.store.write(&w, at) })
	}
	return result, nil
}

// Lock is storage.Joiner's LockTx.
func (tx *Tx) Lock(ctx context.Context, id string) (*storage.Instance, error) {
	if err := tx.lock(ctx, id); err != nil {
		return nil, err
	}
	if in := tx.draft.instances[id]; in != nil {
		return new(in.Instance), nil
	}
	return nil, storage.ErrNotFound
}

// Send is storage.Joiner's SendTx. The message keeps the time of this call, and not that of the commit.
func (tx *Tx) Send(ctx context.Context, m storage.Message) error {
	if m.Report != nil {
		return storage.ErrJoinedOffer
	}
	before, err := tx.Lock(ctx, m.ID)
	if err != nil {
		return err
	}
	err = tx.draft.send(&m)
	if at := now(); tx.draft.instances[m.ID].InboxSent > before.InboxSent {
		tx.changes = append(tx.changes, func() { tx.store.receive(tx.store.instances[m.ID], &m, at) })
	}
	return err
}

// Commit makes the changes, and ends the transaction.
func (tx *Tx) Commit() { tx.end(tx.changes) }

// Rollback ends the transaction.
func (tx *Tx) Rollback() { tx.end(nil) }

func (tx *Tx) end(changes []func()) {
	s := tx.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(tx.places)) {
		delete(s.locks, id)
		if p := tx.places[id]; p.queue != nil {
			s.withdraw(s.instances[id])
			s.schedule(s.instances[id], p.lane, p.due)
		}
	}
	for _, change := range changes {
		change()
	}
	close(tx.ended)
}

// lock waits until no other transaction has the id.
func (tx *Tx) lock(ctx context.Context, id string) error {
	for {
		holder, err := tx.tryLock(ctx, id)
		if err != nil || holder == tx {
			return err
		}
		select {
		case <-holder.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryLock returns the transaction that has the id afterwards.
func (tx *Tx) tryLock(ctx context.Context, id string) (*Tx, error) {
	s := tx.store
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	if holder := s.locks[id]; holder != nil {
		return holder, nil
	}
	s.locks[id], tx.places[id] = tx, place{}
	in := s.instances[id]
	if in == nil {
		return tx, nil
	}
	tx.draft.instances[id] = in.clone()
	if in.Owner == 0 && in.queue != nil { // a claim skips a locked row
		tx.places[id] = in.place
		s.withdraw(in)
		s.schedule(in, storage.Lanes, never)
	}
	return tx, nil
}

// clone returns a copy that is in no queue, and whose changes leave the original alone.
func (in *instance) clone() *instance {
	c := *in
	c.place = place{}
	c.history, c.inbox, c.earlierRuns = slices.Clone(in.history), slices.Clone(in.inbox), slices.Clone(in.earlierRuns)
	c.keys, c.replies = maps.Clone(in.keys), maps.Clone(in.replies)
	return &c
}
