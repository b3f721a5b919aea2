package workload

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Execute starts a saga and waits for its result.
type Execute func(context.Context, Order) (Order, error)

// Clients are running closed-loop clients.
type Clients struct {
	ctx     context.Context // ends with the first wrong result
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	stop    atomic.Bool
	ended   atomic.Int64
	results []int
}

// Start starts n clients. Each passes its own number and the time that a saga took to observe, which may be nil.
func Start(ctx context.Context, n int, execute Execute, observe func(client int, took time.Duration)) *Clients {
	c := &Clients{results: make([]int, n)}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	for client := range n {
		c.running.Go(func() {
			// With one context for all, the clients would contend for its lock.
			ctx, cancel := context.WithCancel(c.ctx)
			defer cancel()
			for !c.stop.Load() {
				order, began := NewOrder(client, c.results[client]), time.Now()
				if err := order.CheckResult(execute(ctx, order)); err != nil {
					c.cancel(err)
					return
				}
				if observe != nil {
					observe(client, time.Since(began))
				}
				c.results[client]++
				c.ended.Add(1)
			}
		})
	}
	return c
}

// Ended returns how many sagas have had their result.
func (c *Clients) Ended() int { return int(c.ended.Load()) }

// Wait lets the clients run for d, and then for as long as it takes until that many sagas have ended since the call.
// A wrong result ends the wait, and Stop returns it.
func (c *Clients) Wait(d time.Duration, sagas int) {
	goal := c.Ended() + sagas
	for ; ; d = 50 * time.Millisecond {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(d):
		}
		if c.Ended() >= goal {
			return
		}
	}
}

// Stop lets each client finish its saga. It returns how many results each has had, or the first wrong one.
func (c *Clients) Stop() ([]int, error) {
	c.stop.Store(true)
	c.running.Wait()
	defer c.cancel(nil)
	return c.results, context.Cause(c.ctx)
}
