package engine

import (
	"errors"

	"github.com/sagagen/saga/internal/history"
)

// A pinned run belongs to the workers of the version that began it. An operator's MoveRequested sends it to a worker of another
// version, which verifies it, and then records either WorkflowMoved or MoveRefused.

// ErrNoVersion is why a worker cannot begin a run of a pinned workflow.
var ErrNoVersion = errors.New("the workflow has versions=pinned, and the worker has no version: give it runtime.WithVersion")

// pin is what a history says of a run's version.
type pin struct {
	version  string
	move     *history.Event            // the MoveRequested that has no answer yet
	refusals map[string]*history.Event // by the request's key
}

// Version returns the version that the run is pinned to, or "".
func (s *State) Version() string { return s.pin.version }

// Move returns the MoveRequested that no worker has answered yet, or nil.
func (s *State) Move() *history.Event { return s.pin.move }

// MoveRefusal returns the MoveRefused for the request that has the key, or nil.
func (s *State) MoveRefusal(key string) *history.Event { return s.pin.refusals[key] }

// Destination returns the version whose workers must have the run next, or "" for any.
func (s *State) Destination() string {
	if s.pin.move != nil {
		return s.pin.move.Version
	}
	return s.pin.version
}

func (s *State) applyToPin(e *history.Event) {
	switch p := &s.pin; e.Kind {
	case history.MoveRequested:
		p.move = e
	case history.MoveRefused:
		put(&p.refusals, e.Key, e)
		p.move = nil
	case history.WorkflowMoved:
		for o := range s.offered { // they wait for workers of the old version
			o.remote.offer.isOutdated = o.remote.offer.isOutdated || p.version != e.Version
		}
		p.version, p.move = e.Version, nil
	}
}

// belongsElsewhere reports whether the run is for workers of another version than this one's.
func (m *Machine) belongsElsewhere() bool {
	p := &m.state.pin
	return p.move != nil || p.version != "" && p.version != m.cfg.Version
}

// mustStopBeforeMove reports whether a cancelled run waits for its attempts here before it can move. Only its code knows which of
// them the cancellation interrupts.
func (m *Machine) mustStopBeforeMove() bool { return m.state.cancelled && m.inFlight > 0 }

// receiveMove takes an operator's request, or from the worker a WorkflowMoved, which says that it has verified the run.
func (m *Machine) receiveMove(msg *history.Event) {
	switch p := &m.state.pin; {
	case p.version == "" || p.refusals[msg.Key] != nil:
	case p.move != nil && p.move.Key == msg.Key: // the request was sent again
	case msg.Kind == history.MoveRequested && msg.Version != p.version:
		m.record(history.Event{Kind: history.MoveRequested, Version: msg.Version, Key: msg.Key, Order: msg.Order.Unpaced()})
	case msg.Version != p.version || p.move != nil: // a request for the run's own version calls off the one before
		m.record(history.Event{Kind: history.WorkflowMoved, Version: msg.Version, Order: msg.Order.Unpaced()})
	}
}

// checkPinning says why this worker must not begin the run. No other version could take over once it had.
func (m *Machine) checkPinning() error {
	switch wf := m.cfg.Workflow; {
	case !wf.IsPinned:
		return nil
	case m.cfg.Version == "":
		return ErrNoVersion
	default:
		return wf.CheckInput(m.state.Start.Value())
	}
}
