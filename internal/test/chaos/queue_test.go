//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// harm is something that is done to a process. It lasts until the function that it returns is called, or ends by itself.
type harm func(*worker) (end func())

func (c *cluster) killed(w *worker) func() {
	c.replace(w)
	return func() {}
}

func (c *cluster) frozen(w *worker) func() {
	c.freeze(w)
	return func() { c.thaw(w) }
}

// cutOff lasts for longer than a lease, and then delivers all that the process has sent meanwhile.
func cutOff(w *worker) func() {
	end := time.Now().Add(lease * 3 / 2)
	w.proxy.stallUntil(end)
	return func() { time.Sleep(time.Until(end)) }
}

// queueKills are the faults around a queue that work on any store. The short run leaves out what only repeats another with a
// step in place of a rollback, or the other way round, since each waits for a lease to end.
func (c *cluster) queueKills() []fault {
	faults := []fault{c.onBothSides("killed", c.killed, true)}
	if isLongRun() {
		faults = append(faults, c.onBothSides("killed", c.killed, false))
	}
	return append(faults, fault{"queue's worker killed at any moment", c.onAServer(func(w *worker) bool {
		time.Sleep(rand.N(orderInterval))
		c.replace(w)
		return true
	})})
}

// queueFaults are those that need a proxy, or would hold SQLite's lock.
func (c *mysqlCluster) queueFaults() []fault {
	faults := []fault{
		c.onBothSides("frozen", c.frozen, false),
		c.onBothSides("cut off", cutOff, false),
		{"queue's worker cut before COMMIT", c.onAServer(c.cutBeforeCommit)},
		{"queue's worker cut after COMMIT, before its answer", c.onAServer(func(w *worker) bool { return c.cutAfterCommit(w, false) })},
		{"queue's worker cut, and its COMMIT delivered late", c.onAServer(func(w *worker) bool { return c.cutAfterCommit(w, true) })},
	}
	if !isLongRun() {
		return faults
	}
	return append(faults, c.onBothSides("frozen", c.frozen, true), c.onBothSides("cut off", cutOff, true),
		fault{"queue's worker frozen at any moment", c.onAServer(c.freezeAtAnyMoment)})
}

// onAServer turns a fault on one of the queue's workers.
func (c *cluster) onAServer(strike func(*worker) bool) func(*worker) bool {
	return func(*worker) bool { return strike(c.servers[rand.N(len(c.servers))]) }
}

// onBothSides harms a transfer's worker while its step runs on the queue, and then a queue's worker that has had the effect of
// another step or of a rollback. The two share the wait for their leases to end.
func (c *cluster) onBothSides(name string, harm harm, inRollback bool) fault {
	handler := map[bool]string{false: "step", true: "rollback"}[inRollback]
	name = fmt.Sprintf("worker %s while its step ran on a queue, and a queue's worker %[1]s in a %s", name, handler)
	return fault{name, func(*worker) bool {
		spared, first := c.catchHandlerOn(c.servers, func(p Posting) bool { return p.Handler == "Debit" && !p.Order.queued() })
		o := first.posting.Order
		// A teller's worker has the instances that it starts, unless it was unable to take them.
		i := slices.IndexFunc(c.workers, func(w *worker) bool { return w.Pid == c.bank.fileOf(o).teller })
		if i < 0 || c.number(fmt.Sprintf("SELECT COUNT(*) FROM saga_instances WHERE id=x'%x' AND owner<>0 AND epoch<=1", o.id())) == 0 {
			close(first.released)
			return false
		}
		defer harm(c.workers[i])()
		close(first.released)

		others := slices.DeleteFunc(slices.Clone(c.servers), func(w *worker) bool { return w == spared })
		victim, second := c.catchHandlerOn(others, func(p Posting) bool { return p.undoes() == inRollback })
		defer harm(victim)()
		close(second.released)
		c.awaitEnd(o)
		c.awaitEnd(second.posting.Order)
		// The spared worker may have lost its lease to an earlier fault. If the debit always runs again, the test gives up and fails.
		return c.bank.fileOf(o).debits == 1
	}}
}
