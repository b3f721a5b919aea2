package worker

import "time"

// watchdog times the turns of workflow code.
type watchdog struct {
	period time.Duration
	timer  *time.Timer
}

func (d *watchdog) Arm() <-chan time.Time {
	if d.timer == nil {
		d.timer = time.NewTimer(d.period)
	} else {
		d.timer.Reset(d.period)
	}
	return d.timer.C
}

func (d *watchdog) Disarm() { d.timer.Stop() }

// runaway is the code of an instance that was evicted while it blocked or spun. Go cannot stop it, so this worker does
// not start that instance's code again until it has ended: each try would cost another goroutine, or another core.
type runaway struct{ why error }

func (x *execution) watchUnwinding(done <-chan struct{}) {
	why := x.machine.Runaway()
	if done == nil || why == nil {
		return
	}
	r, token, runaways := &runaway{why}, x.row.Token, &x.runaways
	runaways.Store(token, r)
	go func() {
		<-done
		runaways.CompareAndDelete(token, r)
	}()
}
