package worker

import (
	"sync"
	"sync/atomic"
)

// mailbox is how other goroutines reach an execution, whose state only its own goroutine may touch.
type mailbox struct {
	// signal has a value when there may be something new.
	signal chan struct{}
	// closed is closed when the execution has ended.
	closed chan struct{}
	// nudged says that the instance's inbox in the store may have messages.
	nudged atomic.Bool

	mu    sync.Mutex
	calls []func()
}

// post has f called on the execution's goroutine, unless that ends first.
func (b *mailbox) post(f func()) {
	b.mu.Lock()
	b.calls = append(b.calls, f)
	b.mu.Unlock()
	notify(b.signal)
}

// nudge sets nudged, and reports whether it was not set before.
func (b *mailbox) nudge() bool {
	defer notify(b.signal)
	return !b.nudged.Swap(true)
}

// runPosted is called on the execution's goroutine.
func (b *mailbox) runPosted() {
	b.mu.Lock()
	calls := b.calls
	b.calls = nil
	b.mu.Unlock()
	for _, f := range calls {
		f()
	}
}

// notify leaves a value in a channel that holds one, unless there is one already.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
