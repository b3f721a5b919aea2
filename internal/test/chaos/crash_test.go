//go:build linux

package chaos

import (
	"fmt"
	"regexp"
	"time"

	"github.com/sagagen/saga/runtime"
)

// crashes are the faults in which a handler ends its process each time it has had its effect.
func (c *cluster) crashes() []fault {
	crash := func(handler string, payee int, remedy func(Order)) func(*worker) bool {
		return func(*worker) bool {
			o := c.bank.open(file{Order: Order{From: 1, To: payee, Cents: 1}, crashesIn: handler})
			c.crashUntilStuck(o, handler)
			remedy(o)
			c.awaitEnd(o)
			return true
		}
	}
	return []fault{
		{"step crashing its workers until it was stuck, then mended", crash("Credit", 2, c.mendAndResume)},
		{"step crashing its workers until it was stuck, then cancelled", crash("Credit", 2, c.cancel)},
		{"rollback crashing its workers until it was stuck, then mended", crash("Refund", closedAccount, c.mendAndResume)},
	}
}

// crashUntilStuck starts a transfer, and replaces the workers that it crashes. The audit checks that no other was stuck.
func (c *cluster) crashUntilStuck(o Order, handler string) {
	c.expectsCrashes = true
	c.start(o)
	const limit = 4 * patience // each crash doubles the time for which an instance is held back
	var instance runtime.Instance
	c.within(limit, func() bool {
		time.Sleep(100 * time.Millisecond)
		// The short run has no time to sit out the holds between crashes, so it ends them as an operator can.
		endsHold := !isLongRun() && c.isHeldBack(o)
		var err error
		instance, err = c.client.Describe(c.Context(), o.id())
		if c.must(err); instance.Status == runtime.StatusStuck || instance.Status.Ended() {
			return true
		}
		if endsHold {
			c.must(c.admin.Resume(c.Context(), o.id()))
		}
		return false
	})
	want := regexp.MustCompile(handler + `\b.* seems to kill its process`)
	if instance.Status != runtime.StatusStuck || !want.MatchString(instance.Err.Error()) {
		c.Fatalf("%s is %s with the error %v; want it stuck with one that matches %s", o.id(), instance.Status, instance.Err, want)
	}

	c.checkWorkers()
	c.expectsCrashes = false
	for _, w := range c.workers {
		c.awaitTeller(w)
	}
}

// isHeldBack reports whether a worker has looked at an instance since its last loss, and has parked it.
func (c *cluster) isHeldBack(o Order) bool {
	return c.number(fmt.Sprintf("SELECT COUNT(*) FROM saga_instances WHERE id=x'%x' AND losses>0 AND owner=0 AND dirty=0", o.id())) > 0
}

func (c *cluster) mendAndResume(o Order) {
	c.bank.note(o, func(f *file) { f.mended = true })
	c.must(c.admin.Resume(c.Context(), o.id()))
}

// cancel mends nothing, so a worker that ran the step again would crash, and fail the test.
func (c *cluster) cancel(o Order) {
	c.bank.note(o, func(f *file) { f.cancelled = true })
	c.must(c.client.Cancel(c.Context(), o.id()))
}
