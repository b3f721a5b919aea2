package sagatest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// host is the machine that a test's worker runs on. It stands between the worker and the store, so that it can kill the
// one and keep the other.
type host struct {
	*memory.Store
	handle *hub.Handle
	// noteOffer is told of each attempt that is put on a queue. It is set before the worker runs.
	noteOffer func(id string, route storage.Route)

	// halted ends, with a cause, when the test cannot go on. The worker is then dead for good.
	halted    context.Context
	setHalted context.CancelCauseFunc

	mu        sync.Mutex
	dead      map[int64]bool // by lease
	current   *life
	instances []created
	detached  map[string]bool // by id, from before the child exists
	fatal     string          // the id of an instance whose next append crashes the worker
	unserved  chan struct{}   // see nextUnserved
}

// life is one call of Worker.Run. All that a worker knows of its instances belongs to that call, so the next one has to
// replay them from the store. The contexts of attempts say which life they are of.
type life struct{ lease int64 }

type lifeKey struct{}

// created is an instance in the store.
type created struct {
	id, workflow, parent string
	detached             bool
}

func newHost() *host {
	h := &host{Store: memory.New(), dead: map[int64]bool{}, detached: map[string]bool{}, unserved: make(chan struct{})}
	h.handle = hub.NewLocalHandle(h)
	hub.Open(h.handle).WrapPost(h.refuseDeadReports)
	h.halted, h.setHalted = context.WithCancelCause(context.Background())
	return h
}

func (h *host) store() *store.Store { return (*store.Store)(h.handle) }

// run runs w until ctx ends, and starts it again after each crash.
func (h *host) run(ctx context.Context, w *runtime.Worker) error {
	var sweeps sync.WaitGroup // one waits for as long as a transaction has locked an instance
	defer sweeps.Wait()
	for ctx.Err() == nil && h.halted.Err() == nil {
		alive := context.WithValue(ctx, lifeKey{}, new(life))
		if err := w.Run(alive); !h.crashed(alive) {
			return err
		}
		sweeps.Go(func() { h.endLostClaims(ctx) })
	}
	return nil
}

// crash makes it as if the worker had been killed and its lease had run out: it adds nothing more to any history.
func (h *host) crash() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.crashLocked()
}

// crashAtNextAppend has the worker crash just before it next adds to an instance's history.
func (h *host) crashAtNextAppend(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fatal = id
}

func (h *host) crashLocked() {
	defer hub.Open(h.handle).Signal() // the worker finds the store closed, and lets go of everything
	h.dead[h.current.lease] = true
	// A store in memory fails only when it is closed or the context has ended.
	_ = h.Deregister(context.Background(), h.current.lease)
	_, _ = h.Reap(context.Background())
}

// halt is a crash with no restart.
func (h *host) halt(cause error) {
	h.setHalted(cause)
	h.crash()
}

// crashed reports whether the life that ctx belongs to has ended in a crash.
func (h *host) crashed(ctx context.Context) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.dead[ctx.Value(lifeKey{}).(*life).lease]
}

// all returns the instances, oldest first.
func (h *host) all() []created {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.instances)
}

// awaitedBy returns an instance's children, but for those that are detached.
func (h *host) awaitedBy(id string) []created {
	return slices.DeleteFunc(h.all(), func(c created) bool { return c.parent != id || c.detached })
}

// ancestorsOf returns the ids of the instances whose cancellation reaches this one, the most distant first.
func (h *host) ancestorsOf(id string) (ancestors []string) {
	parents := map[string]string{}
	for _, c := range h.all() {
		if !c.detached {
			parents[c.id] = c.parent
		}
	}
	for parents[id] != "" {
		parent := parents[id]
		delete(parents, id) // reused ids can form a circle
		ancestors, id = slices.Insert(ancestors, 0, parent), parent
	}
	return ancestors
}

func (h *host) isMadeByDo(id string) bool {
	return slices.ContainsFunc(h.all(), func(c created) bool { return c.id == id && strings.HasPrefix(c.workflow, doPrefix) })
}

func (h *host) noteDetached(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.detached[id] = true
}

func (h *host) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if life, isWorker := ctx.Value(lifeKey{}).(*life); isWorker { // the JSON API also takes leases, to list the workers that call it
		h.current, life.lease, h.dead[owner] = life, owner, h.halted.Err() != nil
	}
	return h.Store.Register(ctx, owner, lease)
}

// Heads is what a worker asks whenever it looks for work, and so how a dead one finds the store closed.
func (h *host) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	if h.crashed(ctx) {
		return nil, time.Time{}, storage.ErrClosed
	}
	return h.Store.Heads(ctx, workflows)
}

func (h *host) Claim(ctx context.Context, owner int64, shares []storage.Share, places int) ([]storage.Claimed, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dead[owner] {
		return nil, storage.ErrClosed
	}
	return h.Store.Claim(ctx, owner, shares, places)
}

func (h *host) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	results, err := h.writeUnlessDead(ctx, batch)
	for i, result := range results {
		for _, offer := range batch[i].Offers {
			if result.Status == storage.Applied {
				h.noteOffer(batch[i].ID, offer.Route)
			}
		}
	}
	return results, err
}

// writeUnlessDead refuses a dead worker's writes one by one, since the test's own share their batches.
func (h *host) writeUnlessDead(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	results := make([]storage.Result, len(batch))
	for i, w := range batch {
		if w.ID == h.fatal && !w.Create && w.Owner != 0 && len(w.Data) > 0 {
			h.fatal = ""
			h.crashLocked()
		}
		if h.dead[w.Owner] {
			results[i].Status = storage.Fenced
			continue
		}
		one, err := h.Store.Write(ctx, batch[i:i+1])
		if err != nil {
			return nil, err
		}
		if results[i] = one[0]; one[0].Status == storage.Applied {
			h.noteApplied(&w)
		}
	}
	return results, nil
}

// noteApplied must be called with the lock held.
func (h *host) noteApplied(w *storage.Write) {
	instance := created{w.ID, w.Workflow, w.Parent, h.detached[w.ID]}
	switch {
	case w.Create:
		h.instances = append(h.instances, instance)
	case w.Reuse: // the new run may have another parent
		h.instances[slices.IndexFunc(h.instances, func(c created) bool { return c.id == w.ID })] = instance
	}
}
