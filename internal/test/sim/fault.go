package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// fault is something that goes wrong with the infrastructure.
type fault string

// These strike one call to the store.
const (
	none         fault = ""
	refused      fault = "a store error"
	replyLost    fault = "a lost reply"
	landsLate    fault = "a late landing"
	crashBefore  fault = "a crash before a commit"
	crashAfter   fault = "a crash after a commit"
	crashDuring  fault = "a crash with a commit under way"
	freezeBefore fault = "a freeze before a commit"
	freezeAfter  fault = "a freeze after a commit"
)

// These strike a process at any moment.
const (
	crash       fault = "a crash"
	freeze      fault = "a freeze"
	stall       fault = "a stall"
	shutdown    fault = "a shutdown"
	outage      fault = "an outage"
	eviction    fault = "an eviction"
	codecOutage fault = "a codec outage"
)

var (
	callFaults    = []fault{refused, replyLost, landsLate, crashBefore, crashAfter, crashDuring, freezeBefore, freezeAfter}
	processFaults = []fault{crash, freeze, stall, shutdown, outage, eviction, codecOutage}

	errStore = errors.New("the connection to the store was cut")
)

// strike is called with the lock held.
func (p *process) strike(f fault, d *dice) {
	p.note(p.name, "suffers", string(f), nil)
	p.reached[string(f)]++
	switch f {
	case crash, crashBefore, crashAfter, crashDuring:
		p.crash()
	case freeze, freezeBefore, freezeAfter:
		p.freeze(d)
	case stall:
		p.unstalls = time.Now().Add(d.between(1, lease))
	case shutdown:
		if p.hasLooked { // a lease that comes after the order to stop has its chores race with its end
			p.stop()
		}
	case outage:
		p.reconnects = time.Now().Add(d.between(1, 2*lease))
	case eviction:
		p.evict()
	case codecOutage:
		p.codecHeals = time.Now().Add(d.between(1, 2*lease))
	}
}

// request is one call to the store.
type request struct {
	what, id string
	// commits says that it changes instances, which is where most faults are aimed.
	commits bool
	// prompt says that the reply holds the store's time, and so is not delayed: the checker allows for little lag.
	prompt bool
	// isProgress says that it has a checkpoint from a queue's worker, which a later one must be able to overtake.
	isProgress bool
	writes     []storage.Write
	// land makes the call, with the lock held.
	land func() error
}

// choose returns the fault that strikes a request, with the lock held.
func (p *process) choose(r *request, d *dice) fault {
	switch {
	case time.Now().Before(p.reconnects):
		return refused
	case r.isProgress && p.stormy() && slices.Contains(p.callFaults, landsLate) && d.percent(30):
		return landsLate
	case !p.stormy() || len(p.callFaults) == 0 || !d.percent(p.faultRate):
		return none
	}
	f := oneOf(d, p.callFaults...)
	if f == refused || f == replyLost || f == landsLate || r.commits && p.session != 0 {
		return f
	}
	return none
}

// send takes a request to the store and the reply back. If it returns an error, the caller must not read what land sets.
func (p *process) send(ctx context.Context, r request) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	d := p.roll(r.what).fork(r.id, 0)
	longest := time.Millisecond
	if d.percent(3) {
		longest = 100 * time.Millisecond
	}
	defer p.dispatched(&r)()
	time.Sleep(d.between(1, longest))
	p.outlast(&p.unstalls, &d)
	p.thaw(&d)

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests++; p.requests == maxRequests {
		p.violate("liveness", "the store has had %d calls, and there is no end", maxRequests)
	}
	if p.dead || p.halted() {
		return storage.ErrClosed
	}
	f := p.choose(&r, &d)
	switch f {
	case refused, crashBefore:
		p.strike(f, &d)
		return errStore
	case landsLate, crashDuring:
		p.strike(f, &d)
		arrived := p.dispatched(&r)
		p.later(d.between(1, oneOf(&d, 30*time.Millisecond, 3*lease)), func() {
			defer arrived()
			p.mu.Lock()
			defer p.mu.Unlock()
			_ = r.land() // nobody waits for the answer
		})
		return errStore
	case freezeBefore:
		p.strike(f, &d)
		p.unlocked(func() { p.thaw(&d) })
	}
	err := r.land()
	if f == replyLost || f == crashAfter || f == freezeAfter {
		p.strike(f, &d)
	}
	if r.commits {
		p.unlocked(func() { p.pass(&d) })
	} else if r.prompt {
		p.unlocked(func() { time.Sleep(d.between(1, maxLag)) })
	}
	if f == replyLost || p.dead {
		return errStore
	}
	return err
}

// dispatched counts a request as on its way until arrived is called.
func (w *world) dispatched(r *request) (arrived func()) {
	add := func(n int64) {
		for i := range r.writes {
			if r.writes[i].Create && r.writes[i].ParentRow == nil {
				w.creations(r.writes[i].ID).Add(n)
			}
		}
		w.errands.Add(n)
	}
	add(1)
	return func() { add(-1) }
}

// ask is send for a call that has an answer.
func ask[T any](ctx context.Context, p *process, r request, land func(context.Context) (T, error)) (T, error) {
	var answer, zero T
	r.land = func() (err error) {
		answer, err = land(context.Background())
		return err
	}
	if err := p.send(ctx, r); err != nil {
		return zero, err
	}
	return answer, nil
}
