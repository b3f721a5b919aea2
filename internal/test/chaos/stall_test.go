//go:build linux

package chaos

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"github.com/sagagen/saga/runtime"
)

// silence strikes every worker at once, so that none can stand in for another. Each must start, claim and run a new order
// before the silent sockets are closed. How long that takes depends on the machine, so it is only logged.
func (c *mysqlCluster) silence(victim *worker) bool {
	commit := c.holdCommit(victim) // this never arrives, so its transaction is left open
	began := time.Now()
	for _, w := range c.processes() {
		defer w.proxy.silence()()
	}
	commit.verdict <- false
	orders, _ := c.bank.activity()
	c.await("every worker to go on after a silence", func() bool {
		return !slices.ContainsFunc(c.workers, func(w *worker) bool { return !c.bank.hasServed(w.Pid, orders) })
	})
	c.Logf("every worker was going again %v after a silence", time.Since(began).Round(100*time.Millisecond))
	return true
}

func (c *mysqlCluster) stallAtAnyMoment(w *worker) bool {
	end := time.Now().Add(rand.N(lease))
	w.proxy.stallUntil(end)
	time.Sleep(time.Until(end))
	return true
}

// stallAcrossTimeout keeps every worker from hearing of a verdict until its wait's timeout is past.
func (c *mysqlCluster) stallAcrossTimeout(*worker) bool {
	o := c.bank.open(file{Order: Order{From: 1, To: 2, Cents: 10, Reviewed: true, Urgent: true}}) // approved, and overlooked by the reviewer
	c.start(o)
	var wait *runtime.HistoryEvent
	c.await("a transfer to wait for its verdict", func() bool {
		events, _ := c.client.History(c.Context(), o.id())
		wait = first(events, runtime.WaitStarted)
		return wait != nil
	})
	time.Sleep(time.Until(wait.Due) - lease/4)
	end := wait.Due.Add(lease / 10)
	for _, w := range c.workers {
		w.proxy.stallUntil(end)
	}
	ctx, cancel := context.WithDeadline(c.Context(), end)
	defer cancel()
	acknowledged := c.sendVerdict(ctx, o)
	<-ctx.Done()
	return !acknowledged.IsZero() && acknowledged.Before(wait.Due)
}

// stallCheckpoints delays each of a step's checkpoints by less than a lease, and all of them together by more than its timeout.
func (c *mysqlCluster) stallCheckpoints(*worker) bool {
	const pages, delay = 4, screenTimeout * 3 / 10
	o := c.bank.open(file{Order: Order{From: 1, To: 2, Cents: 1, Pages: pages}})
	for _, w := range c.workers {
		w.proxy.lag.Store(&lag{pattern: regexp.MustCompile(textOrHex(o.pageMark())), delay: delay})
		defer w.proxy.lag.Store(nil)
	}
	c.start(o)
	c.awaitEnd(o)
	return slices.ContainsFunc(c.workers, func(w *worker) bool { return w.proxy.lag.Load().count.Load() >= pages })
}
