package hub

import (
	"fmt"
	"sync"
	"time"
)

// patience is how long calls may go without a success before that counts as trouble.
const patience = 5 * time.Second

// Pulse tells whether one kind of call to the store is getting through. Making no calls is no trouble.
type Pulse struct {
	mu       sync.Mutex
	underWay int
	since    time.Time // the latest success, or the first call after a quiet time
	ended    time.Time // of the latest call
	err      error     // of the latest call
}

// Begin goes before a call.
func (p *Pulse) Begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isQuiet() {
		p.since, p.err = time.Now(), nil
	}
	p.underWay++
}

// End follows it.
func (p *Pulse) End(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.underWay--
	if p.ended, p.err = time.Now(), err; err == nil {
		p.since = p.ended
	}
}

// isQuiet reports whether no call is under way, and none that has failed is about to be repeated.
func (p *Pulse) isQuiet() bool {
	return p.underWay == 0 && (p.err == nil || time.Since(p.ended) > patience)
}

// Err says what is wrong, if calls have been failing or hanging for some time.
func (p *Pulse) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch troubled := time.Since(p.since); {
	case p.isQuiet() || troubled <= patience:
		return nil
	case p.err != nil:
		return fmt.Errorf("its calls have failed for %s: %w", troubled.Round(time.Second), p.err)
	default:
		return fmt.Errorf("the store has not answered for %s", troubled.Round(time.Second))
	}
}
