package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// With two flushers one batch is on its way while the other waits for the disk. More only make batches smaller.
	maxFlushers   = 2
	maxBatch      = 512
	maxBatchBytes = 8 << 20
	// maxLoneFailures is how many writes in a row must fail by themselves before the store, and not a write, is taken to
	// be at fault. The rest of their batch then gets the same error without being tried.
	maxLoneFailures = 2
)

// groupCommit gathers concurrent writes into batches. A flusher is a goroutine that writes batches until none is left,
// so an idle hub has no goroutine.
type groupCommit struct {
	store   storage.Store
	workers *signals
	pulse   Pulse

	mu       sync.Mutex
	waiting  []*request
	flushers int
}

// request is one caller's write, and the answer to it.
type request struct {
	ctx    context.Context
	write  storage.Write
	result storage.Result
	err    error
	done   chan struct{} // nil if the caller does the writing
}

// commit implements Hub.Commit.
func (g *groupCommit) commit(ctx context.Context, w storage.Write) (storage.Result, error) {
	pauses := backoff.Backoff{First: time.Millisecond, Max: 200 * time.Millisecond}
	for {
		r := &request{ctx: ctx, write: w}
		if g.enqueue(r) {
			select {
			case <-r.done:
			case <-ctx.Done():
				return storage.Result{}, ctx.Err()
			}
		} else {
			g.flushAlone(r)
			if r.err != nil && ctx.Err() != nil {
				return storage.Result{}, ctx.Err()
			}
		}
		if r.err != nil || r.result.Status != storage.Blocked {
			return r.result, r.err
		}
		if err := pauses.Wait(ctx); err != nil {
			return storage.Result{}, err
		}
	}
}

// enqueue leaves r for a flusher. If nothing is being written it reports false instead: the caller now counts as a
// flusher, and must call flushAlone.
func (g *groupCommit) enqueue(r *request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.flushers == 0 {
		g.flushers++
		return false
	}
	r.done = make(chan struct{})
	g.waiting = append(g.waiting, r)
	if g.flushers < maxFlushers {
		g.flushers++
		go func() { g.flushAll(g.take()) }()
	}
	return true
}

// flushAlone writes from the caller's goroutine, which spares a lone saga two hand-offs for each commit. Writes that
// arrive meanwhile go to a new goroutine, so that the caller can return.
func (g *groupCommit) flushAlone(r *request) {
	defer func() {
		if batch := g.take(); batch != nil {
			go g.flushAll(batch)
		}
	}()
	r.err = context.Canceled // remains only if flush drops the write because its context has ended
	g.flush(r.ctx, []*request{r})
}

// flushAll writes batch, and then further batches until no write is waiting.
func (g *groupCommit) flushAll(batch []*request) {
	for ; batch != nil; batch = g.take() {
		g.flush(context.Background(), batch)
	}
}

// take returns the next batch. If there is none it returns nil, and the caller no longer counts as a flusher.
func (g *groupCommit) take() []*request {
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

// flush writes a batch and answers its requests. A single write may be why a batch fails, so a failed batch is bisected.
func (g *groupCommit) flush(ctx context.Context, batch []*request) {
	var (
		loneFailures int
		err          error // of the latest try
	)
	try := func(part []*request) (failed []*request) {
		// A write whose caller has stopped waiting is dropped.
		part = slices.DeleteFunc(part, func(r *request) bool { return r.ctx.Err() != nil })
		var results []storage.Result
		if len(part) > 0 && loneFailures < maxLoneFailures {
			results, err = g.write(ctx, part)
			switch {
			case err == nil:
				loneFailures = 0
			case len(part) == 1:
				loneFailures++
			default:
				return part
			}
		}
		g.answer(part, results, err)
		return nil
	}
	storage.Bisect(slices.Clone(try(batch)), try)
}

func (g *groupCommit) write(ctx context.Context, batch []*request) ([]storage.Result, error) {
	writes := make([]storage.Write, len(batch))
	for i, r := range batch {
		writes[i] = r.write
	}
	g.pulse.Begin()
	results, err := g.store.Write(ctx, writes)
	g.pulse.End(err)
	return results, err
}

// answer gives each request its result, or else err. It signals the workers even after an error, because the writes may
// have landed.
func (g *groupCommit) answer(batch []*request, results []storage.Result, err error) {
	signal := false
	for i, r := range batch {
		r.err = err
		if err == nil {
			r.result = results[i]
		}
		signal = signal || r.leavesWork()
		if r.done != nil {
			close(r.done)
		}
	}
	if signal {
		g.workers.Signal()
	}
}

// leavesWork reports whether the write leaves its instance with no owner and with a time at which it is due.
func (r *request) leavesWork() bool {
	if r.write.Hold == storage.Park || r.write.Hold == storage.Retire {
		return r.result.InboxSent > r.write.InboxSeen // a message that the writer has not seen makes it due
	}
	return r.write.Hold != storage.Keep
}
