package engine

import (
	"fmt"

	"github.com/sagagen/saga/internal/history"
)

// SendCall is a send of an event to an instance.
type SendCall struct {
	To    string
	Name  string
	Value any
	// Validate says what is wrong with the value, in an error that wraps history.ErrInvalid.
	Validate func() error
}

// Send puts an event in an instance's inbox, and returns once that is durable. A send that has begun cannot be taken back,
// so a cancellation does not end the wait, and the code always learns what became of the event.
func Send(ctx Context, s SendCall) error {
	r := ctx.enter()
	e := history.Event{Kind: history.SendStarted, Name: s.Name, Instance: s.To}
	c, err := startCall(ctx, &e, nil, func(e *history.Event) error {
		if err := history.CheckName("the id of the recipient of "+s.Name, s.To); err != nil {
			return history.Invalid(err)
		}
		value, err := r.encode("the event "+s.Name, s.Value)
		e.SetValue(value)
		// The verdict is recorded, so that a deployment can change the rules without changing how old runs replay.
		if err == nil && !r.hasRecorded(e) {
			e.Err = history.Capture(s.Validate())
		}
		return history.Invalid(err)
	})
	if err != nil {
		return r.panics.answer(err, nil)
	}
	r.block(nil, c)
	return c.err
}

// ParentID returns the id of the instance that started this one as its child, or "" if none did.
func ParentID(ctx Context) string { return ctx.enter().start.Instance }

// IsSend reports whether the delivery is an event from workflow code. Sends must be made after the other deliveries of a run
// that goes on, so that none overtakes a child's creation, and those to one instance must be made in order.
func (d *Delivery) IsSend() bool { return d.Message != nil && d.Message.Kind == history.EventReceived }

// reviewSend queues the delivery of a send, unless this machine has queued it before. It does so whatever has become of the
// workflow since, and a run does not close while it owes a delivery.
func (m *Machine) reviewSend(o *op) {
	switch a := m.activityOf(o); {
	case !o.open() || a.delivered > 0 || m.state.end != nil:
	case o.Err != nil:
		m.endSend(o, o.Err)
	default:
		a.delivered = startSent
		m.owe(m.sending(o))
	}
}

// oweOpenSends queues the sends that a termination has overtaken.
func (m *Machine) oweOpenSends() {
	for _, o := range m.state.ops {
		if o.Kind == history.SendStarted && o.open() && o.Err == nil {
			m.owe(m.sending(o))
		}
	}
}

func (m *Machine) sending(o *op) Delivery {
	msg := &history.Event{Kind: history.EventReceived, Time: m.now, Name: o.Name}
	msg.SetValue(o.Value())
	return Delivery{To: o.Instance, Op: o.Op, Message: msg, Key: sendKey(m.state.keyOf(o), o.Op)}
}

// sendKey returns the key of a send's message, given the key of its run. It is padded until it is longer than any id that a
// client can give to an event, so that the two never collide.
func sendKey(run string, op int) string {
	return fmt.Sprintf("%-*s", history.MaxName+1, "send/"+stepKey(run, op))
}

// endSend records what has become of a send. refusal is nil if the event is in the recipient's inbox.
func (m *Machine) endSend(o *op, refusal error) {
	e := history.Event{Kind: history.SendCompleted, Op: o.Op}
	if refusal != nil {
		e.Kind, e.Err = history.SendErrored, history.Errorf("send %s to %q: %w", o.Name, o.Instance, refusal)
	}
	m.record(e)
}
