package engine

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// Delivery is something that this instance must get to another, at least once. The history says what is owed, so a new
// owner delivers it again.
type Delivery struct {
	To string
	Op int // the child's number, for a delivery to a child

	// Create is the first append of a child. If Message is set too, it is that of a child which has ended without
	// starting, and Message is for a child that turns out to exist.
	Create []history.Event
	// Message is sent under Key, which makes the receiver take it only once.
	Message *history.Event
	Key     string
}

// Receipt is what became of a Delivery.
type Receipt uint8

// The receipts.
const (
	Delivered    Receipt = iota
	CreatedEnded         // the child was created ended, so it never starts
	Taken                // another instance has the child's id
	Gone                 // there is no such instance
)

// deliveryStage is the last thing that this machine has handed out for a child. undoSent+n is the undo of round n.
type deliveryStage int

const (
	startSent deliveryStage = iota + 1
	stopSent
	cancelSent
	undoSent
)

// deriveKey returns a run key that only this key and purpose lead to.
func deriveKey(key, purpose string) string {
	sum := sha256.Sum256([]byte(key + "/" + purpose))
	return base32.StdEncoding.EncodeToString(sum[:])[:26]
}

// childID is readable if there is room. Part of the key is in it, so that it differs between runs and between
// instances that have had the same id.
func childID(parent, key string, op int) string {
	n := strconv.Itoa(op)
	if id := parent + "/" + key[:min(8, len(key))] + "-" + n; len(id) <= history.MaxName {
		return id
	}
	return key + "-" + n
}

func (m *Machine) reviewChild(o *op) {
	d := Delivery{To: o.Instance, Op: o.Op}
	var stage deliveryStage
	switch {
	case o.undo != nil && o.undo.phase == undoRunning:
		stage = undoSent + deliveryStage(m.state.round)
		m.address(&d, history.Event{Kind: history.UndoRequested, N: m.state.round, Err: o.undo.plan.Err})
		if !o.created {
			cancelled := history.Capture(ErrCancelled)
			d.Create = []history.Event{
				m.childStart(o),
				{Kind: history.WorkflowFailing, Time: m.now, Err: cancelled, Flags: history.ByCancel},
				{Kind: history.WorkflowCancelled, Time: m.now, Err: cancelled},
			}
		}
	case !o.open() || o.undo != nil && o.undo.phase != undoPending:
	case !o.created && o.undo == nil && (m.state.failure == nil || o.detached()):
		stage, d.Create = startSent, []history.Event{m.childStart(o)}
	case o.created && o.cancel != nil && o.cancel.N == cancelledByCode:
		stage = cancelSent
		m.address(&d, history.Event{Kind: history.CancelRequested})
	case o.cancel != nil || m.state.failure != nil:
		// Its undo may be far down the plan, and it must not go forward meanwhile.
		stage = stopSent
		m.address(&d, history.Event{Kind: history.CancelRequested, Flags: history.Deferred})
	}
	if stage <= m.activityOf(o).delivered {
		return
	}
	if m.activityOf(o).delivered > 0 { // one that has not been handed out yet is superseded
		for i := range m.actions.Deliveries {
			if m.actions.Deliveries[i].Op == o.Op {
				m.actions.Deliveries[i], m.activityOf(o).delivered = d, stage
				return
			}
		}
	}
	m.actions.Deliveries, m.activityOf(o).delivered = append(m.actions.Deliveries, d), stage
}

// address makes d carry a message from this instance to its child.
func (m *Machine) address(d *Delivery, msg history.Event) {
	msg.Time, msg.Link, msg.Op = m.now, m.state.keyOf(m.state.op(d.Op)), d.Op
	d.Message, d.Key = &msg, messageKey(&msg)
}

func messageKey(msg *history.Event) string {
	return fmt.Sprintf("%s/%s/%d/%d/%t", msg.Kind, msg.Link, msg.Op, msg.N, msg.Flags.Has(history.Deferred))
}

func (m *Machine) childStart(o *op) history.Event {
	return history.Event{
		Kind: history.WorkflowStarted, Time: m.now, Name: o.Name, N: 1, Key: deriveKey(m.state.keyOf(o), strconv.Itoa(o.Op)),
		Payload: o.Payload, Stamp: o.Stamp, Package: o.Package, Metadata: o.Metadata,
		Instance: m.cfg.ID, Link: m.state.keyOf(o), Op: o.Op, Flags: o.Flags,
	}
}

// Delivered reports what became of each of the deliveries that Stored has just returned.
func (m *Machine) Delivered(receipts []Receipt, now time.Time) {
	deliveries := m.actions.Deliveries
	m.now, m.actions.Deliveries = now, nil
	for i, d := range deliveries {
		m.recordReceipt(d, receipts[i])
	}
}

func (m *Machine) recordReceipt(d Delivery, receipt Receipt) {
	o := m.state.op(d.Op)
	if o == nil || m.state.end != nil {
		return
	}
	undoing := d.Message != nil && d.Message.Kind == history.UndoRequested
	switch {
	case receipt == Delivered:
		if d.Create != nil && !o.created {
			m.record(history.Event{Kind: history.ChildCreated, Op: o.Op})
		}
	case receipt == Gone && undoing:
		m.childUndone(o, history.Errorf("the child %q has been deleted, so its steps cannot be undone", o.Instance))
	case undoing:
		m.childUndone(o, nil)
	case !o.open(), receipt == Gone && !o.created:
	case receipt == Gone:
		m.record(history.Event{Kind: history.ChildErrored, Op: o.Op, Err: history.Errorf("the child %q has been deleted", o.Instance)})
	default:
		m.record(history.Event{
			Kind: history.ChildErrored, Op: o.Op, Flags: history.Settled,
			Err: history.Errorf("%w: the id %q, given to the child %s, is taken", ErrAlreadyExists, o.Instance, o.Name),
		})
	}
}

func (m *Machine) childUndone(o *op, err *history.Error) {
	if o.undo == nil || o.undo.phase != undoRunning {
		return
	}
	e := history.Event{Kind: history.RollbackStepCompleted, Op: o.Op, Attempt: o.undo.tries.failed + 1}
	if err != nil {
		e.Kind, e.Err = history.RollbackStepErrored, err
		if m.state.marked { // a failed rollback lets go of the code, and what that has yet to compensate would be lost
			e.Kind = history.RollbackStepSkipped
		}
	}
	m.record(e)
}

func (m *Machine) receiveFromChild(o *op, msg *history.Event) {
	switch {
	case msg.Kind != history.ChildUndone:
		if o.open() {
			m.record(history.Event{Kind: msg.Kind, Op: o.Op, Payload: msg.Payload, Stamp: msg.Stamp, Err: msg.Err, Flags: msg.Flags})
		}
	case msg.Err == nil || msg.N == m.state.round: // a failure from before the last retry is about to be tried again
		m.childUndone(o, msg.Err)
	}
}

// awaitsTurn reports whether the instance is a child that has been stopped, and whose parent has yet to reach it.
func (s *State) awaitsTurn() bool { return s.stopped && !s.halted() && len(s.eligible()) > 0 }

// receiveUndo is the child's side. The message is valid in every state, and reportEnd answers it.
func (m *Machine) receiveUndo(msg *history.Event) {
	if m.state.undoWish != nil && m.state.undoWish.N >= msg.N {
		return
	}
	m.record(history.Event{Kind: history.UndoRequested, N: msg.N, Err: msg.Err})
	m.reported = false
	switch {
	case m.state.end == nil && m.state.failure == nil:
		m.cancel(0)
	case m.state.end != nil && m.state.end.Kind == history.WorkflowTerminated:
	case m.state.failure != nil:
		if msg.N > 0 {
			m.retryRollback()
		}
	case len(m.state.eligible()) > 0:
		m.record(history.Event{Kind: history.WorkflowFailing, Err: msg.Err, Flags: history.ByCancel})
	}
}

// reportEnd queues what an instance that has ended owes its parent and, if it was terminated, its children.
func (m *Machine) reportEnd() {
	ending := m.state.Ending()
	if m.reported || ending == nil {
		return
	}
	m.reported, m.actions.Deliveries = true, nil
	terminated := ending.Kind == history.WorkflowTerminated
	for _, o := range m.state.ops {
		switch {
		case !terminated || o.Kind != history.ChildStarted || !o.open():
		case o.detached():
			m.actions.Deliveries = append(m.actions.Deliveries, Delivery{To: o.Instance, Op: o.Op, Create: []history.Event{m.childStart(o)}})
		default:
			d := Delivery{To: o.Instance, Op: o.Op}
			m.address(&d, history.Event{Kind: history.WorkflowTerminated})
			m.actions.Deliveries = append(m.actions.Deliveries, d)
		}
	}
	if !m.state.parented() {
		return
	}
	var left *history.Error // why the child's steps are not all undone
	if terminated {
		left = history.Errorf("%w: the child %q was stopped with no rollback", ErrTerminated, m.cfg.ID)
		ending.Err = left
	} else if len(m.state.failed) > 0 {
		first := m.state.failed[0]
		left = history.Errorf("in the child %q, the rollback of %s failed: %w", m.cfg.ID, first.Name, first.undo.tries.err)
	} else if failures := m.state.compensation.failures; len(failures) > 0 {
		left = history.Errorf("in the child %q, the compensation of %s failed: %w", m.cfg.ID, failures[0].Step, failures[0].Err)
	}
	if ending.Kind == history.WorkflowCompleted {
		m.tellParent(history.Event{Kind: history.ChildCompleted, Payload: ending.Output.JSON, Stamp: ending.Output.Stamp})
	} else {
		m.tellParent(history.Event{Kind: history.ChildErrored, Err: ending.Err, Flags: history.Settled.If(left == nil)})
	}
	if m.state.undoWish != nil {
		m.tellParent(history.Event{Kind: history.ChildUndone, N: m.state.undoWish.N, Err: left})
	}
}

func (m *Machine) tellParent(msg history.Event) {
	msg.Time, msg.Link, msg.Op = m.now, m.state.Start.Link, m.state.Start.Op
	m.actions.Deliveries = append(m.actions.Deliveries, Delivery{To: m.state.Start.Instance, Message: &msg, Key: messageKey(&msg)})
}
