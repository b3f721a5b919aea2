package executor

import (
	"sync"
	"sync/atomic"
	"time"
)

// pulse watches the heartbeats of an attempt. A heartbeat only notes the time, and a timer looks at that whenever the attempt
// could first have been silent for too long.
type pulse struct {
	limit    time.Duration
	began    time.Time
	lastBeat atomic.Int64 // as a time.Duration since began
	waits    atomic.Int32 // how many calls are waiting for the store, during which the attempt is not silent

	mu    sync.Mutex
	timer *time.Timer // nil once the watch has stopped
}

// watchPulse calls onSilence once there has been no heartbeat for as long as limit.
func watchPulse(limit time.Duration, onSilence func()) *pulse {
	p := &pulse{limit: limit, began: time.Now()}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(limit, func() {
		if p.check() {
			onSilence()
		}
	})
	return p
}

func (p *pulse) beat() { p.lastBeat.Store(int64(time.Since(p.began))) }

func (p *pulse) pause() { p.waits.Add(1) }

func (p *pulse) resume() {
	p.beat()
	p.waits.Add(-1)
}

// check sets the timer again unless the attempt has been silent for too long.
func (p *pulse) check() (isSilent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return false
	}
	if p.waits.Load() > 0 {
		p.beat()
	}
	left := p.limit - (time.Since(p.began) - time.Duration(p.lastBeat.Load()))
	if left > 0 {
		p.timer.Reset(left)
	}
	return left <= 0
}

func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.timer = nil
}
