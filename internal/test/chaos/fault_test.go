//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A run goes on until it has reached both, and each kind of fault has struck once.
var (
	duration  = flag.Duration("chaos.time", 0, "the least time to go on with faults")
	minFaults = flag.Int("chaos.faults", 1, "the least number of faults on each store")
)

var only = flag.String("chaos.only", "", "strike only with the faults whose names contain this")

// slowFaultPause is the time that the other faults have to themselves, between two rounds that have the slow ones.
const slowFaultPause = time.Minute

func isLongRun() bool { return *duration > 0 }

// fault is one kind of trouble. strike returns false if it cannot show that the trouble came about as the name says.
// It is then tried again, and not counted.
type fault struct {
	name   string
	strike func(victim *worker) bool
}

// run strikes with every fault, in random order and for as many rounds as the flags ask, and then audits.
func (c *cluster) run(quick []fault, slow ...fault) {
	unwanted := func(f fault) bool { return !strings.Contains(f.name, *only) }
	quick, slow = slices.DeleteFunc(quick, unwanted), slices.DeleteFunc(slow, unwanted)
	faults := slices.Concat(quick, slow)
	if len(faults) == 0 {
		c.Skipf("no fault here has %q in its name", *only)
	}
	for _, w := range c.processes() {
		c.awaitTeller(w)
	}
	began, counts, total := time.Now(), make([]int, len(faults)), 0
	strikeWith := func(kinds int) {
		for _, i := range rand.Perm(kinds) {
			c.inflict(faults[i])
			counts[i]++
			total++
		}
	}
	for slowAreDue := began; total < max(*minFaults, 1) || time.Since(began) < *duration; {
		if len(quick) > 0 && time.Now().Before(slowAreDue) {
			strikeWith(len(quick))
			continue
		}
		strikeWith(len(faults))
		slowAreDue = time.Now().Add(slowFaultPause)
	}
	c.awaitProgress()
	var summary strings.Builder
	for i, f := range faults {
		fmt.Fprintf(&summary, "\n%5d %s", counts[i], f.name)
	}
	c.Logf("%d faults in %v:%s", total, time.Since(began).Round(time.Second), &summary)

	c.drain()
	r := c.audit()
	c.Logf("%d orders: %d paid, %d refunded, %d never started; %d starts had no acknowledgement; %d steps and rollbacks ran again",
		r.paid+r.refunded+r.absent, r.paid, r.refunded, r.absent, r.unacknowledged, r.repeats)
	c.Logf("of the urgent verdicts, %d were acknowledged in time (%d in the last %v), %d were not, and %d were never sent; %d screenings timed out",
		r.timely, r.narrow, narrowMargin, r.late, r.unsent, r.endless)
	c.Logf("%d of the orders had their steps on the queue, where %d attempts were lost with their workers", r.remote, r.lostOnQueue)
	for _, v := range r.violations[:min(len(r.violations), 20)] {
		c.Error(v)
	}
	if *only == "" && slices.Contains([]int{r.paid, r.refunded, r.repeats, r.timely, r.unsent, r.endless, r.lostOnQueue}, 0) {
		c.Error("the run was too light to show anything")
	}
}

func (c *cluster) inflict(f fault) {
	for range 100 {
		c.awaitProgress()
		began := time.Now()
		struck := f.strike(c.workers[rand.N(len(c.workers))])
		if !isLongRun() {
			c.Logf("%s: struck=%v, %v", f.name, struck, time.Since(began).Round(time.Millisecond))
		}
		if struck {
			return
		}
	}
	c.Fatalf("could not bring about this fault: %s", f.name)
}

// outage lasts a random time, sometimes longer than a lease.
func outage() { time.Sleep(rand.N(lease * 3 / 2)) }

// kills are the faults that work on any store.
func (c *cluster) kills() []fault {
	return append(c.queueKills(), []fault{
		{"worker killed at any moment", func(w *worker) bool {
			time.Sleep(rand.N(orderInterval))
			c.replace(w)
			return true
		}},
		{"worker killed in a step that has had its effect", func(*worker) bool { return c.killInHandler(false) }},
		{"worker killed in a rollback that has had its effect", func(*worker) bool { return c.killInHandler(true) }},
	}...)
}

// catchHandler takes whichever worker comes first, since one may go for seconds without a rollback.
func (c *cluster) catchHandler(match func(Posting) bool) (*worker, *snare) {
	return c.catchHandlerOn(c.workers, match)
}

func (c *cluster) catchHandlerOn(workers []*worker, match func(Posting) bool) (*worker, *snare) {
	byPid := map[int]*worker{}
	for _, w := range workers {
		byPid[w.Pid] = w
	}
	s := c.bank.catch(false, func(p Posting) bool { return byPid[p.Process] != nil && match(p) })
	c.awaitSignal("a worker to call the bank", s.sprung)
	return byPid[s.posting.Process], s
}

func (c *cluster) killInHandler(rollback bool) bool {
	w, s := c.catchHandler(func(p Posting) bool { return p.undoes() == rollback })
	defer close(s.released)
	c.replace(w)
	return true
}

func (c *cluster) freezeAtAnyMoment(w *worker) bool {
	c.freeze(w)
	outage()
	c.thaw(w)
	return true
}

// freezeInStep wakes a worker with a step's answer in hand, when others have long taken the transfer to its end.
func (c *cluster) freezeInStep(*worker) bool {
	w, s := c.catchHandler(func(p Posting) bool { return !p.undoes() })
	c.freeze(w)
	close(s.released)
	c.awaitEnd(s.posting.Order)
	c.thaw(w)
	return true
}
