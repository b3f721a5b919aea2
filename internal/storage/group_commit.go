package storage

import (
	"context"
	"slices"
	"sync"
	"time"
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
	write  Write
	result Result
	err    error
	done   chan struct{}
}

// Commit makes one write, in a transaction shared with all others that are waiting. It never waits for a batch to
// fill, and it waits for a locked row without holding up the others, so the outcome is never Blocked. After an error,
// ctx's included, the write may still land.
func (s *Shared) Commit(ctx context.Context, w Write) (Result, error) {
	if s.Stagger != nil {
		s.Stagger(&w)
		defer s.Stagger(&w)
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		c := &commit{ctx: ctx, write: w, done: make(chan struct{})}
		s.enqueue(c)
		select {
		case <-c.done:
		case <-ctx.Done():
			return Result{}, ctx.Err()
		}
		if c.err != nil || c.result.Outcome != Blocked {
			return c.result, c.err
		}
		if err := Sleep(ctx, pause); err != nil {
			return Result{}, err
		}
	}
}

func (s *Shared) enqueue(c *commit) {
	g := &s.commits
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = append(g.waiting, c)
	if g.flushers < maxFlushers {
		g.flushers++
		go func() {
			for batch := g.take(); batch != nil; batch = g.take() {
				(&flusher{Shared: s}).flush(batch)
			}
		}()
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
	*Shared
	failures int // of lone writes, in a row; two mean that it is the store
	err      error
}

func (f *flusher) flush(batch []*commit) {
	// A write that nobody waits for any more is not worth another try.
	if batch = slices.DeleteFunc(batch, func(c *commit) bool { return c.ctx.Err() != nil }); len(batch) == 0 {
		return
	}
	var results []Result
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
		signal = signal || w.Hold == Enqueue || w.Hold == ParkUntil || w.Hold != Keep && c.result.InboxSent > w.InboxSeen
		close(c.done)
	}
	if signal {
		f.Signal()
	}
}

func (f *flusher) write(batch []*commit) ([]Result, error) {
	writes := make([]Write, len(batch))
	for i, c := range batch {
		writes[i] = c.write
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	return f.Write(ctx, writes)
}

// Sleep waits for d, or returns ctx's error if it ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
