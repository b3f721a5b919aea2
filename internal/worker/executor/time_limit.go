package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/engine"
)

// timeLimit is the context of an attempt that can time out. It is like one from context.WithTimeoutCause, except that its
// clock stands still while the attempt waits for the store, so its deadline can move.
type timeLimit struct {
	// Context is the attempt's own, which is cancelled with the cause engine.ErrAttemptTimeout when the time is up.
	context.Context
	// signal is a child of that, made when it is first needed. Its channel is not the parent's, so package context takes a
	// timeLimit for a type of its own, and gives derived contexts the error that Err returns.
	signal     context.Context
	release    context.CancelFunc // never needed, since the parent always ends
	makeSignal sync.Once

	mu       sync.Mutex
	timer    *time.Timer // nil if only silence can end the attempt
	total    time.Duration
	deadline time.Time
	waits    int           // how many calls are waiting for the store
	left     time.Duration // what was left when the first of them began
}

// start starts the clock. When the time is up it calls timeOut, perhaps more than once, and that must cancel l.Context.
func (l *timeLimit) start(d time.Duration, timeOut func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total, l.deadline, l.timer = d, time.Now().Add(d), time.AfterFunc(d, timeOut)
}

func (l *timeLimit) ownSignal() context.Context {
	l.makeSignal.Do(func() { l.signal, l.release = context.WithCancel(l.Context) })
	return l.signal
}

func (l *timeLimit) Done() <-chan struct{} { return l.ownSignal().Done() }

// AfterFunc spares package context a goroutine for each derived context.
func (l *timeLimit) AfterFunc(f func()) (stop func() bool) {
	return context.AfterFunc(l.ownSignal(), f)
}

func (l *timeLimit) Err() error {
	err := l.Context.Err()
	if err == nil {
		return nil
	}
	<-l.Done() // the signal is a moment behind its parent, and there must be no error before it
	if errors.Is(context.Cause(l.Context), engine.ErrAttemptTimeout) {
		return context.DeadlineExceeded
	}
	return err
}

func (l *timeLimit) Deadline() (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.timer == nil:
		return l.Context.Deadline()
	case l.waits > 0:
		return time.Now().Add(l.left), true
	}
	return l.deadline, true
}

// elapsed returns how long the clock has run.
func (l *timeLimit) elapsed() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.timer == nil:
		return 0
	case l.waits > 0:
		return l.total - l.left
	}
	return l.total - time.Until(l.deadline)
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
	l.pause()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.left <= 0
}
