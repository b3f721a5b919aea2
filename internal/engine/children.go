package engine

import (
	"cmp"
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
	Op int // the number of the child or of the send; 0 for a delivery to the parent

	// Create is the first events of a child that is to be created. If Message is set too, the child is to be undone and
	// may not exist yet. Create then makes it already ended, and Message is sent only if it turns out to exist.
	Create []history.Event
	// Message is sent under Key, by which the receiver takes it only once.
	Message *history.Event
	Key     string
	// Reuse is the policy of a child's workflow.
	Reuse history.Reuse
}

// Receipt is what became of a Delivery.
type Receipt struct {
	Status DeliveryStatus
	// Refusal is why the recipient has not taken a send, or why a child's id that was Taken could not be reused.
	Refusal error
}

// DeliveryStatus says whether a delivery has reached its recipient.
type DeliveryStatus uint8

// The statuses.
const (
	Delivered    DeliveryStatus = iota
	CreatedEnded                // the child was created already ended, so it never starts
	Taken                       // another instance has the child's id
	Gone                        // there is no such instance
	Refused                     // a send was not taken, for the reason in the receipt
	Replaced                    // a run that has reused the id has taken the place of the child that is to be undone
)

// deliveryStage orders the deliveries to a child. A later stage makes the earlier ones unnecessary. undoSent+n is the undo
// request of retry round n.
type deliveryStage int

const (
	startSent deliveryStage = iota + 1
	stopSent
	cancelSent
	undoSent
)

// deriveKey returns the key of a new run, given the key of the run that it comes from. Every owner of that run derives the
// same one.
func deriveKey(key, purpose string) string {
	sum := sha256.Sum256([]byte(key + "/" + purpose))
	return base32.StdEncoding.EncodeToString(sum[:])[:26]
}

// childID returns the id of a child for which the code gave none. It begins with the parent's id if that fits. It has part
// of the run's key, so it differs between runs, and between instances that have had the same id.
func childID(parent, key string, op int) string {
	n := strconv.Itoa(op)
	if id := parent + "/" + key[:min(8, len(key))] + "-" + n; len(id) <= history.MaxName {
		return id
	}
	return key + "-" + n
}

// reviewChild queues the delivery that a child is owed, unless this machine has queued that or a later one before.
func (m *Machine) reviewChild(o *op) {
	d, stage := m.owedToChild(o)
	a := m.activityOf(o)
	if stage <= a.delivered {
		return
	}
	a.delivered = stage
	// If an earlier delivery has not been made yet, this one takes its place.
	if owed := m.actions.Deliveries; a.owedAt < len(owed) && owed[a.owedAt].Op == o.Op {
		owed[a.owedAt] = d
		return
	}
	a.owedAt = len(m.actions.Deliveries)
	m.owe(d)
}

func (m *Machine) owe(d Delivery) { m.actions.Deliveries = append(m.actions.Deliveries, d) }

// owedToChild returns what the history says that a child must be sent. The stage is 0 if there is nothing.
func (m *Machine) owedToChild(o *op) (Delivery, deliveryStage) {
	switch s := m.state; {
	case o.undoIs(undoRunning):
		request := history.NewUndoRequested(s.retryRound, o.undo.plan.Err)
		request.Flags = history.KeepGoing.If(s.marks.skipsFailedChildren())
		if o.undo.plan.Flags.Has(history.Ordered) {
			request.Flags, request.Order = history.Ordered, o.undo.plan.Order
		}
		d := m.messageToChild(o, request)
		if !o.created {
			cancelled := history.Capture(ErrCancelled)
			d.Create = append(m.creation(o).Create,
				history.Event{Kind: history.WorkflowFailing, Time: m.now, Err: cancelled, Flags: history.ByCancel},
				history.Event{Kind: history.WorkflowCancelled, Time: m.now, Err: cancelled})
		}
		return d, undoSent + deliveryStage(s.retryRound)
	case !o.open(), o.undo != nil && !o.undoIs(undoPending): // it has ended, or a rollback has dealt with it
	case !o.created && o.undo == nil && (s.failure == nil || o.detached()):
		return m.creation(o), startSent
	case o.created && o.cancel != nil && o.cancel.CancelledByCode():
		return m.messageToChild(o, history.Event{Kind: history.CancelRequested}), cancelSent
	case o.cancel != nil || s.failure != nil:
		// The rollback may reach the child only much later, and the child must not go forward meanwhile.
		return m.messageToChild(o, history.Event{Kind: history.CancelRequested, Flags: history.Deferred}), stopSent
	}
	return Delivery{}, 0
}

// creation returns the delivery that creates a child.
func (m *Machine) creation(o *op) Delivery {
	start := history.NewWorkflowStarted(o.Name)
	start.Time, start.Key = m.now, deriveKey(m.state.keyOf(o), strconv.Itoa(o.Op))
	start.Instance, start.Link, start.Op = m.cfg.ID, m.state.keyOf(o), o.Op
	start.Package, start.Metadata, start.ConcurrencyKey, start.Flags = o.Package, o.Metadata, o.ConcurrencyKey, o.Flags
	start.SetValue(o.Value())
	return Delivery{To: o.Instance, Op: o.Op, Create: []history.Event{start}, Reuse: o.Reuse()}
}

func (m *Machine) messageToChild(o *op, msg history.Event) Delivery {
	msg.Time, msg.Link, msg.Op = m.now, m.state.keyOf(o), o.Op
	return Delivery{To: o.Instance, Op: o.Op, Message: &msg, Key: messageKey(&msg), Reuse: o.Reuse()}
}

// messageKey is the same for every repeat of a message between a parent and its child. Inboxes store it. A report of a
// hold needs none.
func messageKey(msg *history.Event) string {
	if msg.Kind == history.ChildHeldBack {
		return ""
	}
	if msg.Kind == history.ChildUndone && msg.Flags.Has(history.Ordered) { // a child may have more such news later
		return fmt.Sprintf("%s/%s/%d/+%d", msg.Kind, msg.Link, msg.Op, msg.Flags)
	}
	return fmt.Sprintf("%s/%s/%d/%d/%t", msg.Kind, msg.Link, msg.Op, msg.RetryRound(), msg.Flags.Has(history.Deferred))
}

// terminateChildren passes a termination on to the open children. A detached child is independent, so it is still created.
func (m *Machine) terminateChildren() {
	for _, o := range m.state.ops {
		switch {
		case o.Kind != history.ChildStarted || !o.open():
		case o.detached():
			m.owe(m.creation(o))
		default:
			m.owe(m.messageToChild(o, history.Event{Kind: history.WorkflowTerminated}))
		}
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

// recordReceipt records what a receipt says about a child or a send. Those of deliveries to the parent say nothing that matters.
func (m *Machine) recordReceipt(d Delivery, receipt Receipt) {
	o := m.state.op(d.Op)
	if o == nil || m.state.end != nil {
		return
	}
	undoing := d.Message != nil && d.Message.Kind == history.UndoRequested
	switch {
	case d.IsSend():
		m.endSend(o, receipt.Refusal)
	case receipt.Status == Delivered:
		if d.Create != nil && !o.created {
			m.record(history.Event{Kind: history.ChildCreated, Op: o.Op})
		}
	case receipt.Status == Gone && undoing:
		m.childUndone(o, history.Errorf("the child %q has been deleted, so its steps cannot be undone", o.Instance), 0)
	case receipt.Status == Replaced && !o.nothingToUndo:
		m.childUndone(o, history.Errorf("the id of the child %q has been reused, so its steps cannot be undone", o.Instance), 0)
	case undoing: // the child was created already ended, or its id was taken, or it had nothing left to undo
		m.childUndone(o, nil, history.WithLeftovers.If(o.withLeftovers))
	case !o.open(): // the result has come meanwhile
	case receipt.Status == Gone && !o.created: // a child was told to stop before it existed, and the rollback will create it ended
	case receipt.Status == Gone:
		m.record(history.Event{Kind: history.ChildErrored, Op: o.Op, Err: history.Errorf("the child %q has been deleted", o.Instance)})
	default:
		reason := cmp.Or(receipt.Refusal, ErrAlreadyExists)
		m.record(history.Event{
			Kind: history.ChildErrored, Op: o.Op, Flags: history.NothingToUndo,
			Err: history.Errorf("%w: the id %q, given to the child %s, is taken", reason, o.Instance, o.Name),
		})
	}
}

// childUndone records how a child's rollback has ended. err is nil if it succeeded.
func (m *Machine) childUndone(o *op, err *history.Error, flags history.Flags) {
	if !o.undoIs(undoRunning) {
		return
	}
	e := history.Event{Kind: history.RollbackStepCompleted, Op: o.Op, Attempt: o.undo.tries.failed + 1, Flags: flags & (history.WithSkips | history.WithLeftovers)}
	if err != nil {
		e.Kind, e.Err = history.RollbackStepErrored, err
		if m.state.marks.skipsFailedChildren() {
			e.Kind = history.RollbackStepSkipped
		}
	}
	m.record(e)
}

func (m *Machine) receiveFromChild(o *op, msg *history.Event) {
	switch {
	case msg.Kind == history.ChildHeldBack:
		if o.open() && msg.Due.After(m.state.excusedUntil) {
			e := history.NewChildHeldBack(msg.HeldSince(), msg.Due)
			e.Op = o.Op
			m.record(e)
		}
	case msg.Kind != history.ChildUndone:
		if o.open() {
			m.record(history.Event{Kind: msg.Kind, Op: o.Op, Payload: msg.Payload, Stamp: msg.Stamp, Err: msg.Err, Flags: msg.Flags})
		}
	case msg.Err == nil || msg.RetryRound() == m.state.retryRound: // a failure from an earlier round is being retried already
		m.childUndone(o, msg.Err, msg.Flags)
	}
}

// noteChildUndoneApart takes the news that an operator has had a child undone, or has settled what that had left. A rollback that
// is waiting for the child gets its own answer.
func (m *Machine) noteChildUndoneApart(o *op, msg *history.Event) {
	isUnasked := o.undo == nil || o.undoIs(undoPending)
	differs := o.withLeftovers != msg.Flags.Has(history.WithLeftovers) || o.withSkips != msg.Flags.Has(history.WithSkips)
	if isUnasked && (!o.nothingToUndo || differs) || o.undoIs(undoDone) && differs || o.wasGivenUp() {
		m.record(history.Event{Kind: history.ChildUndone, Op: o.Op, Flags: msg.Flags})
	}
}

// Reopens reports whether the delivery is for an instance that has ended too.
func (d *Delivery) Reopens() bool {
	return d.Message.Kind == history.UndoRequested || d.Message.Flags.Has(history.Ordered)
}
