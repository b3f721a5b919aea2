package worker

import (
	"sync"
	"sync/atomic"
)

// mailbox is how other goroutines reach an execution. Only one goroutine at a time may touch an execution's state, and an
// execution that waits has none: the mailbox gets it one when there is news.
type mailbox struct {
	x *execution
	// closed is closed when the execution has ended.
	closed chan struct{}
	// inboxSent is the position of the last message that the dispatcher knows the instance to have been sent.
	inboxSent atomic.Int64

	mu      sync.Mutex
	calls   []func()
	hasNews bool // since the latest runPosted
	isIdle  bool // the execution has no goroutine
}

// post has f called on the execution's goroutine, unless the execution ends first.
func (b *mailbox) post(f func()) {
	b.mu.Lock()
	b.calls = append(b.calls, f)
	b.mu.Unlock()
	b.wake()
}

// postIfIdle is post for a function that must be the first thing that an idle execution does. It reports whether it was posted.
func (b *mailbox) postIfIdle(f func()) bool {
	b.mu.Lock()
	isFirst := b.isIdle && len(b.calls) == 0
	if isFirst {
		b.calls = append(b.calls, f)
	}
	b.mu.Unlock()
	if isFirst {
		b.wake()
	}
	return isFirst
}

// nudge raises inboxSent, and reports whether it was lower. Only the dispatcher calls it.
func (b *mailbox) nudge(inboxSent int64) bool {
	if inboxSent <= b.inboxSent.Load() {
		return false
	}
	b.inboxSent.Store(inboxSent)
	b.wake()
	return true
}

// wake has the execution take another turn.
func (b *mailbox) wake() {
	b.mu.Lock()
	wasIdle := b.isIdle
	b.hasNews, b.isIdle = true, false
	b.mu.Unlock()
	if wasIdle {
		b.x.holder.residents.crew.run(b.x)
	}
}

// runPosted begins each turn.
func (b *mailbox) runPosted() {
	b.mu.Lock()
	calls := b.calls
	b.calls, b.hasNews = nil, false
	b.mu.Unlock()
	for _, f := range calls {
		f()
	}
}

// goIdle reports false if there is news. Otherwise the calling goroutine must not touch the execution again.
func (b *mailbox) goIdle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isIdle = !b.hasNews
	return b.isIdle
}

// notify leaves a value in a channel that holds one, unless there is one already.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// take removes the value that notify has left in a channel, and reports whether there was one.
func take(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
