package server

import (
	"sync"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// yieldFor is how long a server leaves a route to others. It is many times as long as their polls are apart.
	yieldFor   = time.Second
	maxMisfits = 10_000
)

// misfits remembers the attempts that this worker's code could not use. During a deployment another worker's may. So the first time
// such an attempt is only handed back, and its route is left alone for a moment. If it comes again, nobody else has wanted it, and
// its run is made stuck.
type misfits struct {
	mu      sync.Mutex
	seen    map[history.OfferID]bool // with no round
	yielded map[storage.Route]time.Time
}

// excuse reports whether an attempt is to be handed back without a word of why.
func (m *misfits) excuse(id history.OfferID, route storage.Route) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if id.Round = 0; id == (history.OfferID{}) || m.seen[id] {
		return false
	}
	if m.seen == nil || len(m.seen) >= maxMisfits {
		m.seen, m.yielded = map[history.OfferID]bool{}, map[storage.Route]time.Time{}
	}
	m.seen[id], m.yielded[route] = true, time.Now().Add(yieldFor)
	return true
}

// timeLeft returns for how much longer a route is left to others.
func (m *misfits) timeLeft(route storage.Route) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(time.Until(m.yielded[route]), 0)
}
