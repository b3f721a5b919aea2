package wakeup

import (
	"sync"
	"time"
)

// minGap bounds the wake-ups that a busy process sends, and the queries that any number of senders can make a worker run.
const minGap = 4 * time.Millisecond

// pacer calls a function in the background after each request. Requests that come within minGap of a call share the next one.
type pacer struct {
	do func()

	mu                     sync.Mutex
	isRunning, isRequested bool
}

func (p *pacer) request() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isRequested = true
	if !p.isRunning {
		p.isRunning = true
		go p.run()
	}
}

func (p *pacer) run() {
	for p.takeRequest() {
		p.do()
		time.Sleep(minGap)
	}
}

// takeRequest reports false if there is none, and the goroutine must then end.
func (p *pacer) takeRequest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isRunning, p.isRequested = p.isRequested, false
	return p.isRunning
}
