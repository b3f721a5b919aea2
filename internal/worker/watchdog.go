package worker

import (
	"sync"
	"time"

	"github.com/sagagen/saga/internal/engine"
)

// watchdog implements engine.Watchdog. It is armed only for moments, so it borrows its timer.
type watchdog struct {
	period time.Duration
	spare  *sync.Pool // of stopped timers
	timer  *time.Timer
}

func (d *watchdog) Arm() <-chan time.Time {
	if d.timer == nil {
		d.timer, _ = d.spare.Get().(*time.Timer)
	}
	if d.timer == nil {
		d.timer = time.NewTimer(d.period)
	} else {
		d.timer.Reset(d.period)
	}
	return d.timer.C
}

func (d *watchdog) Disarm() {
	d.timer.Stop()
	d.spare.Put(d.timer)
	d.timer = nil
}

// runaways remembers the instances whose code was still blocking or spinning when they left memory. Go cannot stop such
// code, so the worker does not start it again until it has ended: each try would cost another goroutine, or another core.
type runaways struct {
	byToken sync.Map // of *engine.Runaway
}

func (r *runaways) add(token int64, runaway *engine.Runaway) {
	r.byToken.Store(token, runaway)
	go func() {
		<-runaway.Ended
		r.byToken.CompareAndDelete(token, runaway)
	}()
}

// reasonFor returns nil unless the instance's code is still running.
func (r *runaways) reasonFor(token int64) error {
	if runaway, ok := r.byToken.Load(token); ok {
		return runaway.(*engine.Runaway).Reason
	}
	return nil
}
