package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/engine"
)

// timeLimit is the context of an attempt that has a timeout. It is like one from context.WithTimeoutCause, except that its
// clock stands still while the attempt waits for the store, so its deadline can move.
type timeLimit struct {
	// Context is the attempt's own, which is cancelled with the cause engine.ErrAttemptTimeout when the time is up.
	context.Context
	// signal is a child of that. Its channel is not the parent's, so package context takes a timeLimit for a type of its own,
	// and gives derived contexts the error that Err returns.
	signal  context.Context
	release context.CancelFunc

	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
	waits    int           // how many calls are waiting for the store
	left     time.Duration // what was left when the first of them began
}

// newTimeLimit calls timeOut, perhaps more than once, when the time is up. That must cancel ctx.
func newTimeLimit(ctx context.Context, d time.Duration, timeOut func()) *timeLimit {
	l := &timeLimit{Context: ctx, deadline: time.Now().Add(d), timer: time.AfterFunc(d, timeOut)}
	l.signal, l.release = context.WithCancel(ctx)
	return l
}

func (l *timeLimit) Done() <-chan struct{} { return l.signal.Done() }

// AfterFunc spares package context a goroutine for each derived context.
func (l *timeLimit) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(l.signal, f) }

func (l *timeLimit) Err() error {
	err := l.signal.Err()
	if err != nil && errors.Is(context.Cause(l.Context), engine.ErrAttemptTimeout) {
		return context.DeadlineExceeded
	}
	return err
}

func (l *timeLimit) Deadline() (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waits > 0 {
		return time.Now().Add(l.left), true
	}
	return l.deadline, true
}

type saveFunc = func(context.Context, engine.Checkpoint) error

// excluding returns a function that calls save with the clock stopped.
func (l *timeLimit) excluding(save saveFunc) saveFunc {
	return func(ctx context.Context, c engine.Checkpoint) error {
		l.pause()
		defer l.resume()
		return save(ctx, c)
	}
}

func (l *timeLimit) pause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waits++; l.waits > 1 {
		return
	}
	if l.left = time.Until(l.deadline); l.left > 0 {
		l.timer.Stop()
	}
}

func (l *timeLimit) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waits--; l.waits == 0 && l.left > 0 {
		l.deadline = time.Now().Add(l.left)
		l.timer.Reset(l.left)
	}
}

// stop follows the body's return, and reports whether the time was up by then. The timer may be a moment behind.
func (l *timeLimit) stop() (wasUp bool) {
	deadline, _ := l.Deadline()
	l.pause()
	l.release()
	return !time.Now().Before(deadline)
}
