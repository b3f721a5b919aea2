package executor

import (
	"context"
	"time"
)

const (
	// clearingTime is how long an owner waits for the others' attempts to end.
	clearingTime = 10 * time.Second
	// restFactor makes the time after an isolation, in which there is no other, so many times as long. The worker therefore
	// stands still for a fifth of the time at most, however many suspects it has.
	restFactor = 4
)

// isolator gives the worker to one owner at a time, so that a crash can only be that owner's doing.
type isolator struct {
	turns     *scheduler
	stage     chan struct{} // whoever has put its one value in may isolate itself, and use restUntil
	restUntil time.Time
}

// Isolate stops granting turns to other owners, and waits for their attempts to end. It returns a function that ends the
// isolation, or nil if the worker cannot be had now.
func (i *isolator) Isolate(ctx context.Context, owner Owner) (end func()) {
	select {
	case i.stage <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	began := time.Now()
	if began.Before(i.restUntil) {
		<-i.stage
		return nil
	}
	end = func() {
		i.turns.isolate(nil)
		i.restUntil = time.Now().Add(restFactor * time.Since(began))
		<-i.stage
	}
	ctx, cancel := context.WithTimeout(ctx, clearingTime)
	defer cancel()
	select {
	case <-i.turns.isolate(owner):
		return end
	case <-ctx.Done():
		end()
		return nil
	}
}
