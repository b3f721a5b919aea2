package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
)

func (c *client) Send(ctx context.Context, id, event string, payload any, opts ...SendOption) error {
	call := option.Apply(option.Call{}, opts)
	if call.Reply != nil {
		return c.call(ctx, id, event, payload, &call)
	}
	m, e, err := newEventMessage(id, event, payload, &call)
	if err == nil && storage.IsCallKey(m.Key) {
		err = invalid(fmt.Errorf("the event's id begins with %q, which is reserved", storage.CallKey("")))
	}
	if err == nil {
		err = c.send(ctx, m, e, &call)
	}
	return about("send to", id, err)
}

// newEventMessage returns an event, and the message that is to carry it.
func newEventMessage(id, event string, payload any, call *option.Call) (storage.Message, history.Event, error) {
	m := storage.Message{ID: id, Key: rand.Text(), MaxUnread: history.MaxUnread}
	if call.ID != nil {
		m.Key = *call.ID
	}
	e := history.Event{Kind: history.EventReceived, Name: event}
	if err := errors.Join(history.CheckName("the event's name", event), history.CheckName("the event's id", m.Key)); err != nil {
		return m, e, invalid(err)
	}
	value, err := history.NewSentValue("the event "+event, payload)
	e.SetValue(value)
	return m, e, invalid(err)
}

// send checks the event against its instance's workflow, and sends it in m.
func (c *client) send(ctx context.Context, m storage.Message, e history.Event, call *option.Call) error {
	err := c.checkAndPost(ctx, m, e, call)
	for errors.Is(err, storage.ErrOtherRun) {
		err = c.checkAndPost(ctx, m, e, call)
	}
	if errors.Is(err, storage.ErrInboxFull) {
		return instance.ErrTooManyUnread
	}
	if call.ID != nil && checkID(m.ID) == nil {
		return c.directory.UnlessRepeat(ctx, m.ID, m.Key, err)
	}
	return err
}

func (c *client) checkAndPost(ctx context.Context, m storage.Message, e history.Event, call *option.Call) error {
	if call.OrStart != nil {
		return c.sendOrStart(ctx, m, e, call)
	}
	row, err := c.recipient(ctx, m.ID, call)
	if err != nil {
		return err
	}
	return c.sendTo(ctx, row, m, e, call)
}

// sendTo sends e in m to the instance that has the row.
func (c *client) sendTo(ctx context.Context, row *storage.Instance, m storage.Message, e history.Event, call *option.Call) error {
	if err := c.directory.CheckEvent(ctx, row, &e); err != nil {
		return err
	}
	if e.Call != "" && c.local != nil {
		if isAccepted, err := c.local.Call(ctx, row, e); isAccepted || err != nil {
			return err
		}
	}
	if !call.InTx {
		m.OnlyFor = row.CurrentRun()
		return c.post(ctx, m, e)
	}
	joiner, err := c.joiner(call)
	if err != nil {
		return err
	}
	e.Time = time.Now()
	if m, err = instance.Message(m, e, c.codecs); err != nil {
		return err
	}
	return joiner.SendTx(ctx, call.Tx, m)
}

// recipient returns the row of the instance that an event is for.
func (c *client) recipient(ctx context.Context, id string, call *option.Call) (*storage.Instance, error) {
	row, err := c.row(ctx, id)
	if !call.InTx || !errors.Is(err, ErrNotFound) {
		return row, err
	}
	// An instance that the caller's own transaction has created cannot be seen from outside it.
	joiner, err := c.joiner(call)
	if err != nil {
		return nil, err
	}
	return joiner.LockTx(ctx, call.Tx, id)
}

func (c *client) Cancel(ctx context.Context, id string) error {
	return about("cancel", id, c.post(ctx, storage.Message{ID: id}, history.Event{Kind: history.CancelRequested}))
}

// post sends e in m. Every message has a key, so that one whose reply was lost can be sent again.
func (c *client) post(ctx context.Context, m storage.Message, e history.Event) error {
	if err := checkID(m.ID); err != nil {
		return err
	}
	if m.Key == "" {
		m.Key = c.terms.newKey()
	}
	if c.terms.revision != "" && m.OnlyWhile == nil {
		row, err := c.row(ctx, m.ID)
		if err == nil {
			err = c.terms.check(row)
		}
		if err != nil {
			return err
		}
		m.OnlyWhile = new(row.Standing())
	}
	order, err := c.terms.stamp()
	if err != nil {
		return err
	}
	e.Time, e.Order = time.Now(), order
	if err = instance.Send(ctx, c.retrying(), m, e, c.codecs); errors.Is(err, storage.ErrChanged) {
		return ErrChanged
	}
	return err
}
