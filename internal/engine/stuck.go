package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// fault is why a run cannot go on with the code that this worker has. Other code may do better, so it is never the
// workflow's failure.
type fault struct {
	err       error
	op        int  // the step whose handler cannot run, if that is the trouble
	spinning  bool // code keeps making calls that are refused
	runaway   bool // code is still running
	inMessage bool // a message cannot be read, which is no fault of the code
	isFinal   bool // no other worker is to be asked before the history says so
	recorded  bool // handleFault has seen to it that the history says so
}

// isAboutHandler reports whether the workflow's function is sound, and only a step's or a rollback's handler cannot run.
func (f *fault) isAboutHandler() bool { return f.op != 0 }

// MessageError is a reason for Stick which says that a message cannot be read. The run then stays stuck even if it has been
// cancelled, since it cannot end before it has read or discarded all its messages.
type MessageError struct{ Err error }

func (e MessageError) Error() string { return e.Err.Error() }

// Stick makes the run stuck for a reason that its caller found.
func (m *Machine) Stick(err error) {
	if m.state.end != nil {
		return
	}
	m.fault = &fault{err: err}
	if inMessage, ok := errors.AsType[MessageError](err); ok {
		m.fault = &fault{err: inMessage.Err, inMessage: true, isFinal: errors.Is(inMessage.Err, history.ErrDamaged)}
	}
}

// mayReferFault reports whether there is a fault that another worker should be asked about first. Code that runs away or spins
// is not passed round, since each try costs a worker dearly.
func (m *Machine) mayReferFault() bool {
	f := m.fault
	return f != nil && m.cfg.Refers && !f.isFinal && !f.runaway && !f.spinning && m.state.end == nil
}

// Concede answers a Status that has IsUnable. No other worker can go on with the run either, so the next turn records the fault.
func (m *Machine) Concede() {
	if m.fault != nil {
		m.fault.isFinal = true
	}
}

// StickUnusable is Stick for a run that has no machine, because its history cannot be used. It returns what to append, which
// is nothing if the readable events end by saying the same, and when to try again. ownerLost says that the run was taken from
// a worker that may have left attempts running; only a history that can be read says which.
func StickUnusable(readable []history.Event, cause error, ownerLost bool, now time.Time) (events []history.Event, retry time.Time) {
	since, isNews := now, true
	if n := len(readable); n > 0 {
		if last := readable[n-1]; last.Kind == history.WorkflowStuck && last.Err != nil && last.Err.Message == cause.Error() {
			since, isNews = last.Time, false
		}
	}
	if isNews || ownerLost {
		events = []history.Event{{Kind: history.WorkflowStuck, Time: now, Err: history.Capture(cause), Flags: history.StillRunning.If(ownerLost)}}
	}
	return events, stuckRetry(since, now)
}

// stuckRetry returns when to try again a run that has been stuck since the given time. The wait is half as long as it has
// been stuck, within bounds.
func stuckRetry(since, now time.Time) time.Time {
	return now.Add(min(max(now.Sub(since)/2, time.Second), 5*time.Minute))
}

// handleFault records that the run is stuck, or no longer is, and reports whether that changed anything.
func (m *Machine) handleFault() bool {
	f := m.fault
	switch {
	case f == nil:
		return m.checkRecovery()
	case m.mayReferFault():
		return false
	case m.abandonsCode(f):
		m.record(history.Event{Kind: history.CodeAbandoned, Err: history.Capture(f.err)})
		m.fault, m.verified = nil, true
		m.fail(nil)
	case !f.recorded:
		f.recorded = true
		err, old := history.Capture(f.err), m.state.Stuck
		isRepeat := old != nil && old.Op == f.op && old.Err != nil && old.Err.Message == err.Message
		if !isRepeat {
			m.record(history.Event{Kind: history.WorkflowStuck, Op: f.op, Err: err})
		}
	default:
		return false
	}
	return true
}

// abandonsCode reports whether the run should roll back without its code, and not stay stuck on the fault. That is how a
// cancellation ends a stuck run. A timeout does the same only to code that spins, which the timeout may have caused by
// having every call refused.
func (m *Machine) abandonsCode(f *fault) bool {
	s := m.state
	if s.failure != nil || s.isResumed() || f.inMessage || s.marks.mustKeepCode(f) {
		return false
	}
	return s.cancelled || s.timedOut && f.spinning
}

// checkRecovery is called when the code has replayed without a fault. If the run was stuck, it checks that the handlers
// which are needed can run too, and records the recovery. It reports whether there was anything to check.
func (m *Machine) checkRecovery() bool {
	if m.verified || m.onHold() {
		return false
	}
	m.verified = true
	for _, o := range m.state.ops {
		if undo, isNeeded := o.nextAttempt(); isNeeded {
			if err := m.cfg.Workflow.Probe(m.attempt(o, undo)); err != nil {
				m.fault = &fault{err: err, op: o.Op}
				return true
			}
		}
	}
	if m.state.Stuck != nil {
		m.record(history.Event{Kind: history.WorkflowRecovered})
	}
	return true
}

// forgetHandlerFault has the handlers checked again, after an operator has changed which are needed.
func (m *Machine) forgetHandlerFault() {
	if m.fault != nil && m.fault.isAboutHandler() {
		m.fault, m.verified = nil, false
	}
}

// uncommittedFault is the fault of a run that continues as new while it has steps that could still be undone.
func (m *Machine) uncommittedFault() *fault {
	var names []string
	for _, n := range m.state.eligible() {
		if len(names) == 5 {
			names = append(names, "…")
			break
		}
		names = append(names, m.state.op(n).Name)
	}
	return &fault{err: fmt.Errorf("the workflow continues as new, which would discard the rollbacks of %s: call runtime.Commit first",
		strings.Join(names, ", "))}
}
