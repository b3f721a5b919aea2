package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// fault is why a run cannot go on with the code that this worker has. Other code may do better, so it is never the
// workflow's failure.
type fault struct {
	err      error
	op       int  // the step whose handler cannot run, if that is the trouble
	spinning bool // code keeps making calls that are refused
	runaway  bool // code is still running
	unread   bool // a message cannot be read, which is no fault of the code
	recorded bool
}

func handlerFault(op int, err error) *fault { return &fault{err: err, op: op} }

// Stick makes the run stuck for a reason that its caller found.
func (m *Machine) Stick(err error) {
	if m.state.end == nil {
		m.fault = &fault{err: err}
	}
}

// StickOnMessage makes the run stuck on a message that cannot be read. A cancellation does not get it past that, since a
// run cannot end before it has read all its messages.
func (m *Machine) StickOnMessage(err error) {
	if m.state.end == nil {
		m.fault = &fault{err: err, unread: true}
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

// stuckRetry returns when to try again a run that has been stuck since the given time.
func stuckRetry(since, now time.Time) time.Time {
	return now.Add(min(max(now.Sub(since)/2, time.Second), 5*time.Minute))
}

// handleFault records that the run is stuck, or no longer is, and reports whether that changed anything.
func (m *Machine) handleFault() bool {
	f := m.fault
	switch {
	case f == nil:
		return m.verify()
	// Code that does its own undoing is kept while only a handler is lacking, or its compensation would be lost.
	case m.state.failure == nil && !f.unread && (m.state.cancelled || m.state.timedOut && f.spinning) && (!m.state.marked || f.op == 0):
		m.record(history.Event{Kind: history.CodeAbandoned, Err: history.Capture(f.err)})
		m.fault, m.verified = nil, true
		m.fail(nil)
	case !f.recorded:
		f.recorded = true
		if err := history.Capture(f.err); m.state.Stuck == nil || m.state.Stuck.Op != f.op || m.state.Stuck.Err == nil || m.state.Stuck.Err.Message != err.Message {
			m.record(history.Event{Kind: history.WorkflowStuck, Op: f.op, Err: err})
		}
	default:
		return false
	}
	return true
}

// verify checks, once its code has replayed, that a stuck run's handlers can run too. It reports whether it had to.
func (m *Machine) verify() bool {
	if m.verified || m.state.paused || m.awaitsAdmission() {
		return false
	}
	m.verified = true
	for _, o := range m.state.ops {
		for _, undo := range [...]bool{false, true} {
			if !o.wanted(undo) {
				continue
			}
			if err := m.cfg.Workflow.Probe(m.attempt(o, undo)); err != nil {
				m.fault = handlerFault(o.Op, err)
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
	if m.fault != nil && m.fault.op != 0 {
		m.fault, m.verified = nil, false
	}
}

func (m *Machine) uncommitted() *fault {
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
