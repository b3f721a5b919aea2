// Package backoff paces the loops in which a process polls, or repeats a call that has failed. It must not know what is
// being called. The waits between a step's attempts are not its business: the engine decides those, and records them.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is a series of pauses that starts at First and doubles up to Max.
type Backoff struct {
	First, Max time.Duration
	// Jitter is the part of each pause that is random, from 0 to 1. With 0.5, a pause of 8ms lasts between 4ms and 8ms.
	Jitter float64

	last time.Duration // the latest pause, before jitter
}

// Default returns the pauses between calls to a store that is failing.
func Default() Backoff { return Backoff{First: 10 * time.Millisecond, Max: time.Second} }

// Wait sleeps for the next pause. It returns ctx's error if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.last = min(max(2*b.last, b.First), b.Max)
	return Sleep(ctx, b.last-time.Duration(b.Jitter*rand.Float64()*float64(b.last)))
}

// Reset starts the series again.
func (b *Backoff) Reset() { b.last = 0 }

// HasWaited reports whether Wait has been called since the series started.
func (b *Backoff) HasWaited() bool { return b.last > 0 }

// Sleep waits for d. It returns ctx's error if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// maxTries is small because somebody is waiting for the answer of a call that Retry makes.
const maxTries = 4

// Retry makes a call that is safe to repeat up to four times, with the Default pauses, and returns its last answer. It
// stops early when ctx ends, or when isFinal says that asking again would bring the same error.
func Retry[T any](ctx context.Context, isFinal func(error) bool, call func() (T, error)) (T, error) {
	pauses := Default()
	for try := 1; ; try++ {
		answer, err := call()
		if err == nil || isFinal(err) || try == maxTries || pauses.Wait(ctx) != nil {
			return answer, err
		}
	}
}
