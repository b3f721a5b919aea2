package admission

import "context"

// Line has the instances that a worker has claimed take their tickets in the order of the claims, though each has a
// goroutine of its own. It holds the last place for each workflow, and is not safe for concurrent use.
type Line map[string]chan struct{}

// Place is an instance's place in a Line. The zero Place waits for nobody.
type Place struct {
	ahead <-chan struct{}
	own   chan struct{}
}

// Join returns the next place.
func (l Line) Join(workflow string) Place {
	p := Place{ahead: l[workflow], own: make(chan struct{})}
	l[workflow] = p.own
	return p
}

// Wait returns once the instance ahead has left the line, or with false if ctx ends first.
func (p *Place) Wait(ctx context.Context) bool {
	if p.ahead == nil {
		return true
	}
	select {
	case <-p.ahead:
		return true
	case <-ctx.Done():
		return false
	}
}

// Leave lets the next instance go on. It may be called again.
func (p *Place) Leave() {
	if p.own != nil {
		close(p.own)
		p.own = nil
	}
}
