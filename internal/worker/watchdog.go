package worker

import (
	"sync"
	"time"

	"github.com/sagagen/saga/internal/engine"
)

// watchdog implements engine.Watchdog with one timer.
type watchdog struct {
	period time.Duration
	timer  *time.Timer
}

func (d *watchdog) Arm() <-chan time.Time { return restart(&d.timer, d.period) }
func (d *watchdog) Disarm()               { d.timer.Stop() }

// restart sets a timer, which it makes if there is none yet, and returns its channel.
func restart(timer **time.Timer, d time.Duration) <-chan time.Time {
	if *timer == nil {
		*timer = time.NewTimer(d)
	} else {
		(*timer).Reset(d)
	}
	return (*timer).C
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
