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
	done   chan struct{} // nil if the caller does the writing
}

// Commit makes one write, in a transaction shared with all others that are waiting. It never waits for a batch to
// fill, and it waits for a locked row without holding up the others, so the outcome is never Blocked. After an error,
// ctx's included, the write may still land.
func (s *Shared) Commit(ctx context.Context, w Write) (Result, error) {
	if s.Stagger != nil {
		seen := w
		s.Stagger(&seen)
		defer s.Stagger(&seen)
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		c := &commit{ctx: ctx, write: w}
		if s.enqueue(c) {
			select {
			case <-c.done:
			case <-ctx.Done():
				return Result{}, ctx.Err()
			}
		} else if s.flushAlone(c); c.err != nil && ctx.Err() != nil {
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

// enqueue reports false if nothing else is being written. The caller is then a flusher, and must call flushAlone.
func (s *Shared) enqueue(c *commit) bool {
	g := &s.commits
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.flushers == 0 {
		g.flushers++
		return false
	}
	c.done = make(chan struct{})
	if g.waiting = append(g.waiting, c); g.flushers < maxFlushers {
		g.flushers++
		go s.flushAll(nil)
	}
	return true
}

// flushAlone writes from the caller's goroutine, which spares a lone saga two hand-offs for each commit.
func (s *Shared) flushAlone(c *commit) {
	defer func() {
		if batch := s.commits.take(); batch != nil {
			go s.flushAll(batch)
		}
	}()
	c.err = context.Canceled // stands if flush finds that nobody waits for the write
	(&flusher{Shared: s, ctx: c.ctx}).flush([]*commit{c})
}

func (s *Shared) flushAll(batch []*commit) {
	f := flusher{Shared: s, ctx: context.Background()}
	for f.flush(batch); ; f.flush(batch) {
		if batch, f.failures = s.commits.take(), 0; batch == nil {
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
	*Shared
	ctx      context.Context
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
		if c.done != nil {
			close(c.done)
		}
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
	ctx, cancel := context.WithTimeout(f.ctx, flushTimeout)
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
