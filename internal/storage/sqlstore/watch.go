package sqlstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// A watch counts ticks and does not read the clock, so a process that was frozen does not blame its connections.
	watchTick = 500 * time.Millisecond
	// defaultPatience is how long a call may hear nothing before the server is asked whether it is working on it.
	defaultPatience = 2 * time.Second

	// Nothing shows how far a statement or a row has got on its way. So up to largeTransfer bytes get the time that
	// they take at slowLink bytes a second. A slower link needs a second try, which has more patience.
	slowLink      = 64 << 10
	largeTransfer = maxPart

	notWaiting = -1
)

var errSilent = errors.New("the connection to the database has gone silent")

// watch is the deadline of one try at a call. It ends the try's context when the connection has gone silent: no row has
// come for a while, and the server, asked over another connection, is not working on the call. So a call may take any
// time while it makes progress or waits for a lock. A nil watch does nothing.
type watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	// tag is a comment that goes before each statement, by which the server's list of statements shows this try.
	tag       string
	patience  time.Duration
	isRunning func(ctx context.Context, tag string) (bool, error)
	timer     *time.Timer

	progress  atomic.Int64 // counts the statements sent and the rows received
	inTransit atomic.Int64 // how many bytes may be on their way, or notWaiting
}

func newWatch(ctx context.Context, patience time.Duration, isRunning func(context.Context, string) (bool, error)) *watch {
	w := &watch{tag: "/*saga " + strconv.FormatUint(rand.Uint64(), 36) + "*/", patience: patience, isRunning: isRunning}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.inTransit.Store(notWaiting)
	w.timer = time.AfterFunc(watchTick, w.run) // most calls are over before they need a goroutine
	return w
}

// expect notes progress, and that the try now waits for the server, with so many bytes to send or to receive.
func (w *watch) expect(size int) {
	if w != nil {
		w.inTransit.Store(int64(size))
		w.progress.Add(1)
	}
}

// rest notes that the try is not waiting for the server.
func (w *watch) rest() { w.expect(notWaiting) }

// stop ends the watch, and reports whether it had given the connection up.
func (w *watch) stop() (silent bool) {
	w.timer.Stop()
	w.cancel(nil)
	return errors.Is(context.Cause(w.ctx), errSilent)
}

func (w *watch) run() {
	for w.ctx.Err() == nil {
		seen := w.progress.Load()
		size := w.inTransit.Load()
		transfer := time.Duration(min(size, largeTransfer)) * time.Second / slowLink
		switch {
		case size == notWaiting:
			w.staysAt(seen, watchTick)
		case w.staysAt(seen, w.patience+transfer-watchTick) && w.isAbandoned(seen):
			w.cancel(errSilent)
		}
	}
}

// staysAt waits for d, to the nearest tick, and reports whether there has been no progress since seen. It returns early
// if there has.
func (w *watch) staysAt(seen int64, d time.Duration) bool {
	for range d.Round(watchTick) / watchTick {
		select {
		case <-time.After(watchTick):
		case <-w.ctx.Done():
			return false
		}
		if w.progress.Load() != seen {
			return false
		}
	}
	return true
}

// isAbandoned reports whether no answer is to be expected. It asks twice, a tick apart, because the server may have been
// between two statements, or its answer on the way. A server that cannot be asked is not asked again.
func (w *watch) isAbandoned(seen int64) bool {
	running, err := w.isRunning(w.ctx, w.tag)
	if running || !w.staysAt(seen, watchTick) {
		return false
	}
	if err == nil {
		running, _ = w.isRunning(w.ctx, w.tag)
	}
	return !running && w.progress.Load() == seen
}
