package engine

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"time"
)

// panicWatch keeps the calls of deferred functions out of the history while a panic unwinds the code. Once they were
// recorded, the code that fixes the panic would no longer match the history.
//
// Those calls are proper if the code recovers, and Go does not tell a deferred function whether it will. So the engine
// rehearses: it makes no call, and lets the unwinding go on. If the code gets past the panic, it is replayed, and this time
// the call is made. Code may itself panic at what a call answers, so there is a second rehearsal with other answers. Only if
// both end in a panic is the run stuck, and the activation discarded.
type panicWatch struct {
	rehearsal rehearsal
	// recoveredAt lists the calls that a rehearsal has cleared, each as the number of waits before it. While one is being
	// rehearsed, it is the last.
	recoveredAt []int
	// firstFault is how the first rehearsal ended, if the second is to come or is under way.
	firstFault *fault
}

// rehearsal says how calls answer while a panic unwinds the code.
type rehearsal uint8

const (
	noRehearsal  rehearsal = iota
	callsFail              // with errPanicking
	callsSucceed           // with empty results
)

var (
	errPanicking = errors.New("saga: the call was not made, because the workflow is panicking")
	// panicRecovered ends a rehearsal in which the code got past the panic. It never makes a run stuck.
	panicRecovered = &fault{err: errors.New("workflow code has recovered from a panic")}
)

func (w *panicWatch) isRehearsing() bool { return w.rehearsal != noRehearsal }

// answer returns what workflow code is told of a call that was refused with err. out is for the call's result.
func (w *panicWatch) answer(err error, out any) error {
	if w.rehearsal != callsSucceed || !errors.Is(err, errPanicking) {
		return err
	}
	if v := reflect.Indirect(reflect.ValueOf(out)); v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return nil
}

// checkPanic is called before workflow code records a call or waits, and returns an error if it must do neither.
func (r *runner) checkPanic() error {
	w := &r.panics
	switch unwinding := isUnwinding(); {
	case w.isRehearsing() && !unwinding:
		r.halt(panicRecovered)
	case w.isRehearsing():
	case !unwinding || r.cfg.Workflow.RunsOnce || slices.Contains(w.recoveredAt, r.waits):
		return nil
	default:
		w.rehearsal, w.recoveredAt = callsFail, append(w.recoveredAt, r.waits)
		if w.firstFault != nil {
			w.rehearsal = callsSucceed
		}
	}
	return errPanicking
}

// checkPanicBeforeWait is checkPanic for a wait that the history does not record. While recorded calls remain, nothing new
// can come of it.
func (r *runner) checkPanicBeforeWait() error {
	if len(r.recorded) > 0 && !r.panics.isRehearsing() {
		return nil
	}
	return r.checkPanic()
}

// activateCode gives the code its next input, and starts the code again after a rehearsal that has not settled its fate.
func (m *Machine) activateCode(now time.Time) (activation, bool) {
	did, ran := m.code.activate(now)
	if did.fault == nil || did.fault.runaway || !m.code.panics.isRehearsing() {
		return did, ran
	}
	w := m.code.panics
	next := panicWatch{recoveredAt: w.recoveredAt}
	switch {
	case did.fault == panicRecovered:
	case w.rehearsal == callsFail:
		next = panicWatch{recoveredAt: w.recoveredAt[:len(w.recoveredAt)-1], firstFault: did.fault}
	case !did.fault.spinning:
		return did, ran
	case !w.firstFault.spinning:
		did.fault = w.firstFault
		return did, ran
	default: // the code waits for a real answer, so only making the calls can tell
	}
	rehearsed := m.code
	m.Close()
	m.code = newRunner(&m.cfg, m.state.Start)
	m.code.panics = next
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
