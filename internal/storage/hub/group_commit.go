package hub

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/storage"
)

// maxLoneFailures is how many requests in a row must fail by themselves before the store, and not a request, is taken to
// be at fault. The rest of their batch then gets the same error without being tried.
const maxLoneFailures = 2

// groupCommit takes concurrent writes and messages to the store in batches. Each batch is flushed by a goroutine that goes
// on to the next or ends, so an idle hub has no goroutine.
type groupCommit struct {
	store   storage.Store
	workers *signals
	pulse   Pulse
	batcher batcher
}

// commit implements Hub.Commit.
func (g *groupCommit) commit(ctx context.Context, w storage.Write) (storage.Result, error) {
	r := newRequest(ctx, writes)
	r.write = w
	return g.insist(r)
}

// send returns the message's refusal as its error.
func (g *groupCommit) send(ctx context.Context, m storage.Message) error {
	r := newRequest(ctx, messages)
	r.message = &m
	_, err := g.insist(r)
	return err
}

// insist makes a request, and again for as long as it finds its row locked.
func (g *groupCommit) insist(r *request) (storage.Result, error) {
	pauses := backoff.Backoff{First: time.Millisecond, Max: 200 * time.Millisecond}
	for g.await(r) {
		if result, err := r.result, r.err; err != nil || result.Status != storage.Blocked {
			r.recycle()
			return result, err
		}
		r.result = storage.Result{}
		if err := pauses.Wait(r.ctx); err != nil {
			return storage.Result{}, err
		}
	}
	return storage.Result{}, r.ctx.Err()
}

// await waits for a request's answer. It returns false if the request's context ends first.
func (g *groupCommit) await(r *request) bool {
	r.done = make(chan struct{})
	switch begun, isAlone := g.batcher.add(r); {
	case isAlone:
		r.err = context.Canceled // remains only if flush drops the request because its context has ended
		g.flushAlone(r.ctx, begun)
		return r.err == nil || r.ctx.Err() == nil
	case begun.requests != nil:
		go g.flushAll(begun)
	}
	select {
	case <-r.done:
		return true
	case <-r.ctx.Done():
		return false
	}
}

// flushAlone flushes a batch of one request from its caller's goroutine, which spares a lone saga two hand-offs for each
// commit. What arrives meanwhile goes to new goroutines, so that the caller can return.
func (g *groupCommit) flushAlone(ctx context.Context, b batch) {
	defer func() {
		for _, next := range g.batcher.finish(b) {
			go g.flushAll(next)
		}
	}()
	g.flush(ctx, b)
}

// flushAll flushes b, and then the batches that its end lets begin.
func (g *groupCommit) flushAll(b batch) {
	for {
		g.flush(context.Background(), b)
		begun := g.batcher.finish(b)
		if len(begun) == 0 {
			return
		}
		for _, other := range begun[1:] {
			go g.flushAll(other)
		}
		b = begun[0]
	}
}

// flush takes a batch to the store and answers its requests. A single request may be why a batch fails, so a failed batch
// is bisected.
func (g *groupCommit) flush(ctx context.Context, b batch) {
	call := g.callWrite
	if b.kind == messages {
		call = g.callSend
	}
	var (
		loneFailures int
		err          error // of the latest try
	)
	try := func(part []*request) (failed []*request) {
		part = withoutAbandoned(part)
		if len(part) > 0 && loneFailures < maxLoneFailures {
			switch err = call(ctx, part); {
			case err == nil:
				loneFailures = 0
			case len(part) == 1:
				loneFailures++
			default:
				return part
			}
		}
		g.answer(part, err)
		return nil
	}
	storage.Bisect(try(b.requests), try)
}

// withoutAbandoned returns the requests whose callers are still waiting. It does not change its argument.
func withoutAbandoned(requests []*request) []*request {
	isAbandoned := func(r *request) bool { return r.ctx.Err() != nil }
	if !slices.ContainsFunc(requests, isAbandoned) {
		return requests
	}
	return slices.DeleteFunc(slices.Clone(requests), isAbandoned)
}

// callWrite gives each request its result, unless it returns an error.
func (g *groupCommit) callWrite(ctx context.Context, requests []*request) error {
	list := make([]storage.Write, len(requests))
	for i, r := range requests {
		list[i] = r.write
	}
	g.pulse.Begin()
	results, err := g.store.Write(ctx, list)
	g.pulse.End(err)
	if err != nil {
		return err
	}
	for i, r := range requests {
		r.result, r.err = results[i], nil
	}
	return nil
}

// callSend gives each request its refusal, unless it returns an error.
func (g *groupCommit) callSend(ctx context.Context, requests []*request) error {
	list := make([]storage.Message, len(requests))
	for i, r := range requests {
		list[i] = *r.message
	}
	refusals, err := g.store.Send(ctx, list)
	if err != nil {
		return err
	}
	for i, r := range requests {
		if r.err = refusals[i]; errors.Is(r.err, storage.ErrLocked) {
			r.result.Status, r.err = storage.Blocked, nil
		}
	}
	return nil
}

// answer lets the requests' callers go on, with err if that is not nil. It signals the workers even after an error, because
// the requests may have landed.
func (g *groupCommit) answer(requests []*request, err error) {
	work, signalOthers := Work(0), false
	for _, r := range requests {
		if err != nil {
			r.err = err
		}
		if left := r.workLeft(); left != 0 {
			work, signalOthers = work|left, signalOthers || !r.isPark()
		}
		close(r.done)
	}
	if work != 0 {
		g.workers.signal(work)
	}
	if signalOthers {
		g.workers.SignalOthers()
	}
}
