package engine

import (
	"errors"
	"runtime"
	"slices"
	"time"
)

// panicWatch keeps the calls of deferred functions out of the history while a panic unwinds the code. Once they were
// recorded, the code that fixes the panic would no longer match the history.
//
// Those calls are proper if the code recovers, and Go does not tell a deferred function whether it will. So the engine
// rehearses: it refuses every call, and lets the unwinding go on. If the panic reaches the top, the run is stuck and the
// activation is discarded. If the code gets past the panic, it is replayed, and this time the call is made.
type panicWatch struct {
	rehearsing bool
	// recoveredAt lists the calls that a rehearsal has cleared, each as the number of waits before it. While one is being
	// rehearsed, it is the last.
	recoveredAt []int
}

var (
	errPanicking = errors.New("saga: the call was not made, because the workflow is panicking")
	// panicRecovered ends a rehearsal in which the code got past the panic. It never makes a run stuck.
	panicRecovered = &fault{err: errors.New("workflow code has recovered from a panic")}
)

// checkPanic is called before workflow code records a call or waits, and returns an error if it must do neither.
func (r *runner) checkPanic() error {
	w := &r.panics
	switch unwinding := isUnwinding(); {
	case w.rehearsing && !unwinding:
		r.halt(panicRecovered)
	case w.rehearsing:
	case !unwinding || r.cfg.Workflow.RunsOnce || slices.Contains(w.recoveredAt, r.waits):
		return nil
	default:
		w.rehearsing, w.recoveredAt = true, append(w.recoveredAt, r.waits)
	}
	return errPanicking
}

// checkPanicBeforeWait is checkPanic for a wait that the history does not record. While recorded calls remain, nothing new
// can come of it.
func (r *runner) checkPanicBeforeWait() error {
	if len(r.recorded) > 0 && !r.panics.rehearsing {
		return nil
	}
	return r.checkPanic()
}

// activateCode gives the code its next input, and starts the code again after a rehearsal in which it recovered.
func (m *Machine) activateCode(now time.Time) (activation, bool) {
	did, ran := m.code.activate(now)
	if did.fault != panicRecovered {
		return did, ran
	}
	rehearsed := m.code
	m.Close()
	m.code = newRunner(m.cfg, m.state.Start)
	m.code.panics.recoveredAt = rehearsed.panics.recoveredAt
	for _, e := range rehearsed.fed {
		m.feed(e.Event, e.pos, e.pos <= rehearsed.position)
	}
	return activation{}, true
}

// unwindSites are the two places in Go's runtime that call deferred functions other than on a return.
var unwindSites = [...]uintptr{callerOfDeferred(func() { panic("to find the place") }), callerOfDeferred(runtime.Goexit)}

func callerOfDeferred(unwind func()) uintptr {
	site := make(chan uintptr)
	go func() {
		defer func() {
			var pcs [1]uintptr
			runtime.Callers(2, pcs[:])
			_ = recover()
			site <- pcs[0]
		}()
		unwind()
	}()
	return <-site
}

// isUnwinding reports whether the caller was called, at any depth, by a panic or by runtime.Goexit.
func isUnwinding() bool {
	var pcs [32]uintptr
	for skip := 2; ; skip += len(pcs) {
		n := runtime.Callers(skip, pcs[:])
		if slices.Contains(pcs[:n], unwindSites[0]) || slices.Contains(pcs[:n], unwindSites[1]) {
			return true
		}
		if n < len(pcs) {
			return false
		}
	}
}
