package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
)

const (
	// A worker stays listed for at least linger after its next call is due, and for at most renewEvery more.
	linger, renewEvery = 5 * time.Second, 10 * time.Second
	// maxSilence keeps a worker that has died from being listed for all of a long lease.
	maxSilence = 30 * time.Second
	// maxListed bounds the rows for one caller, which may be giving itself a new name in each claim.
	maxListed = 500
)

// roster shows operators the outside workers, by keeping a worker's row for each. Such a row has no workflow and owns nothing, and
// no attempt depends on it, so a failure to write it fails no call.
type roster struct {
	store *hub.Hub

	mu       sync.Mutex
	byCaller map[string]map[[sha256.Size]byte]*listing
}

type listing struct {
	// Only the call that has set isBusy may use the lease, which is 0 until a row describes the worker.
	lease  int64
	isBusy bool
	// ends is when the row runs out, on this process's clock.
	ends time.Time
}

// note keeps the worker listed until its next call, which is due within the given time.
func (r *roster) note(ctx context.Context, c *Caller, w *Worker, next time.Duration) {
	entry := r.reserve(c, w, time.Now().Add(next+linger))
	if entry == nil {
		return
	}
	began, term := time.Now(), next+linger+renewEvery
	ctx, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	err := r.write(ctx, entry, w, term)

	r.mu.Lock()
	defer r.mu.Unlock()
	if entry.isBusy = false; err == nil {
		entry.ends = began.Add(term)
	}
}

// reserve returns the worker's listing if that needs to be written, in order to last until the given time.
func (r *roster) reserve(c *Caller, w *Worker, until time.Time) *listing {
	key := digest(w)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byCaller == nil {
		r.byCaller = map[string]map[[sha256.Size]byte]*listing{}
	}
	if r.byCaller[c.Key] == nil {
		r.byCaller[c.Key] = map[[sha256.Size]byte]*listing{}
	}
	listed := r.byCaller[c.Key]
	if listed[key] == nil {
		now := time.Now()
		maps.DeleteFunc(listed, func(_ [sha256.Size]byte, l *listing) bool { return !l.isBusy && l.ends.Before(now) })
		if len(listed) >= maxListed {
			return nil
		}
		listed[key] = &listing{}
	}
	entry := listed[key]
	if entry.isBusy || !entry.ends.Before(until) {
		return nil
	}
	entry.isBusy = true
	return entry
}

func (r *roster) write(ctx context.Context, entry *listing, w *Worker, term time.Duration) error {
	if entry.lease != 0 {
		if _, err := r.store.Renew(ctx, entry.lease, term); !errors.Is(err, storage.ErrLeaseEnded) {
			return err
		}
	}
	lease := newLeaseID()
	started, err := r.store.Register(ctx, lease, term)
	if err != nil {
		return err
	}
	info := definition.Worker{Host: w.Name, Started: started, Workflows: []string{}, Version: w.Version, Queues: map[string][]string{}}
	for _, queue := range w.Queues {
		info.Queues[queue] = w.Handlers
	}
	if err := r.store.PutWorker(ctx, lease, info.Encode(storage.MaxWorkerInfo)); err != nil {
		return err
	}
	entry.lease = lease
	return nil
}

// newLeaseID puts all outside workers in one lane for referred runs. None is ever referred to them, and each Go worker looks for a
// lane that no live lease has.
func newLeaseID() int64 {
	for {
		if id := instance.Token(); storage.ReferredTo(id) == storage.ReferredTo(1) {
			return id
		}
	}
}
