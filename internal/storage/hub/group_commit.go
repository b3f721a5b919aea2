package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// With two flushers one batch is on its way while the other waits for the disk. More only make batches smaller.
	maxFlushers   = 2
	maxBatch      = 512
	maxBatchBytes = 8 << 20
	// flushTimeout frees a flusher whose connection has gone silent.
	flushTimeout = time.Minute
)

// groupCommit holds the writes that wait for a flusher. Flushers exist only while there are writes.
type groupCommit struct {
	mu       sync.Mutex
	waiting  []*commit
	flushers int
}

type commit struct {
	ctx    context.Context
	write  storage.Write
	result storage.Result
	err    error
	done   chan struct{} // nil if the caller does the writing
}

// Commit makes one write, in a transaction shared with all others that are waiting. It never waits for a batch to
// fill, and it waits for a locked row without holding up the others, so the outcome is never Blocked. After an error,
// ctx's included, the write may still land.
func (h *Hub) Commit(ctx context.Context, w storage.Write) (storage.Result, error) {
	return h.commit(ctx, w)
}

// CommitFunc has the signature of Commit.
type CommitFunc func(context.Context, storage.Write) (storage.Result, error)

// WrapCommit replaces Commit with what wrap makes of it. It must be called before the hub is used. The simulator delays
// each caller in its wrapper, so that the order of writes in a batch follows from its seed.
func (h *Hub) WrapCommit(wrap func(CommitFunc) CommitFunc) { h.commit = wrap(h.commit) }

func (h *Hub) commitInGroup(ctx context.Context, w storage.Write) (storage.Result, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		c := &commit{ctx: ctx, write: w}
		if h.enqueue(c) {
			select {
			case <-c.done:
			case <-ctx.Done():
				return storage.Result{}, ctx.Err()
			}
		} else if h.flushAlone(c); c.err != nil && ctx.Err() != nil {
			return storage.Result{}, ctx.Err()
		}
		if c.err != nil || c.result.Status != storage.Blocked {
			return c.result, c.err
		}
		if err := storage.Sleep(ctx, pause); err != nil {
			return storage.Result{}, err
		}
	}
}

// enqueue reports false if nothing else is being written. The caller is then a flusher, and must call flushAlone.
func (h *Hub) enqueue(c *commit) bool {
	g := &h.commits
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.flushers == 0 {
		g.flushers++
		return false
	}
	c.done = make(chan struct{})
	if g.waiting = append(g.waiting, c); g.flushers < maxFlushers {
		g.flushers++
		go h.flushAll(nil)
	}
	return true
}

// flushAlone writes from the caller's goroutine, which spares a lone saga two hand-offs for each commit.
func (h *Hub) flushAlone(c *commit) {
	defer func() {
		if batch := h.commits.take(); batch != nil {
			go h.flushAll(batch)
		}
	}()
	c.err = context.Canceled // stands if flush finds that nobody waits for the write
	(&flusher{Hub: h, ctx: c.ctx}).flush([]*commit{c})
}

func (h *Hub) flushAll(batch []*commit) {
	f := flusher{Hub: h, ctx: context.Background()}
	for f.flush(batch); ; f.flush(batch) {
		if batch, f.failures = h.commits.take(), 0; batch == nil {
			return
		}
	}
}

// take returns the next batch. If there is none, the calling flusher must end.
func (g *groupCommit) take() []*commit {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.waiting = nil
		g.flushers--
		return nil
	}
	n := 0
	for size := 0; n < min(len(g.waiting), maxBatch) && size < maxBatchBytes; n++ {
		size += len(g.waiting[n].write.Data)
	}
	batch := g.waiting[:n:n]
	g.waiting = g.waiting[n:]
	return batch
}

// flusher writes one batch. One write may be why a batch fails. Every write is safe to repeat, so halving the batch finds
// that one and lets the others through.
type flusher struct {
	*Hub
	ctx      context.Context
	failures int // of lone writes, in a row; two mean that it is the store
	err      error
}

func (f *flusher) flush(batch []*commit) {
	// A write that nobody waits for any more is not worth another try.
	if batch = slices.DeleteFunc(batch, func(c *commit) bool { return c.ctx.Err() != nil }); len(batch) == 0 {
		return
	}
	var results []storage.Result
	if f.failures < 2 {
		switch results, f.err = f.write(batch); {
		case f.err == nil:
			f.failures = 0
		case len(batch) == 1:
			f.failures++
		default:
			f.flush(batch[:len(batch)/2])
			f.flush(batch[len(batch)/2:])
			return
		}
	}
	signal := false
	for i, c := range batch {
		if c.err = f.err; c.err == nil {
			c.result = results[i]
		}
		w := &c.write
		signal = signal || w.Hold == storage.Enqueue || w.Hold == storage.ParkUntil || w.Hold != storage.Keep && c.result.InboxSent > w.InboxSeen
		if c.done != nil {
			close(c.done)
		}
	}
	if signal {
		f.Signal()
	}
}

func (f *flusher) write(batch []*commit) ([]storage.Result, error) {
	writes := make([]storage.Write, len(batch))
	for i, c := range batch {
		writes[i] = c.write
	}
	ctx, cancel := context.WithTimeout(f.ctx, flushTimeout)
	defer cancel()
	return f.store.Write(ctx, writes)
}
