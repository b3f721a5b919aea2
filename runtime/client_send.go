package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker"
)

func (c *client) Send(ctx context.Context, id, event string, payload any, opts ...SendOption) error {
	call := option.Apply(option.Call{}, opts)
	err := c.send(ctx, id, event, payload, &call)
	if errors.Is(err, storage.ErrInboxFull) {
		err = fmt.Errorf("%w: the limit for one instance is 10,000 unread events", ErrTooLarge)
	}
	return about("send to", id, err)
}

func (c *client) send(ctx context.Context, id, event string, payload any, call *option.Call) (err error) {
	m := storage.Message{ID: id, Key: rand.Text(), MaxUnread: history.MaxUnread}
	if call.ID != nil {
		m.Key = *call.ID
	}
	if err := errors.Join(history.CheckName("the event's name", event), history.CheckName("the event's id", m.Key)); err != nil {
		return invalid(err)
	}
	e := history.Event{Kind: history.EventReceived, Name: event}
	if e.Payload, err = history.Marshal("the event "+event, payload); err != nil {
		return invalid(err)
	}
	// An instance that the caller's own transaction has created cannot be seen from outside it.
	if err := c.checkEvent(ctx, id, &e, reflect.TypeOf(payload)); err != nil && (!call.InTx || !errors.Is(err, ErrNotFound)) {
		return err
	}
	if !call.InTx {
		return c.post(ctx, m, e)
	}
	joiner, err := c.joiner(call)
	if err != nil {
		return err
	}
	if m.Data, err = c.encodeMessage(e); err != nil {
		return err
	}
	return joiner.SendTx(ctx, call.Tx, m)
}

// checkEvent passes any event if no worker has ever had the workflow. The worker that gets it then checks it.
func (c *client) checkEvent(ctx context.Context, id string, e *history.Event, value reflect.Type) error {
	row, err := c.row(ctx, id)
	if err != nil {
		return err
	}
	def, err := c.definition(ctx, row.Workflow)
	if def == nil {
		return err
	}
	typed, err := def.Check(e.Name, value, e.Payload)
	e.Flags = history.Typed.If(typed)
	return invalid(err)
}

// definition returns nil for a workflow that no worker has published.
func (c *client) definition(ctx context.Context, workflow string) (*definition.Workflow, error) {
	if c.local != nil {
		if wf := c.local.Lookup(workflow); wf != nil {
			return wf.Definition(), nil
		}
	}
	var data []byte
	err := worker.Insist(ctx, func() (err error) {
		data, err = c.store.Definition(ctx, workflow)
		return err
	})
	if err != nil {
		return nil, err
	}
	return definition.Parse(data)
}

func (c *client) Cancel(ctx context.Context, id string) error {
	return about("cancel", id, c.post(ctx, storage.Message{ID: id}, history.Event{Kind: history.CancelRequested}))
}

func (c *client) encodeMessage(e history.Event) ([]byte, error) {
	e.Time = time.Now()
	return history.Encode([]history.Event{e}, c.codecs)
}

// post sends e in m. Every message has a key, so that one whose reply was lost can be sent again.
func (c *client) post(ctx context.Context, m storage.Message, e history.Event) (err error) {
	if err := checkID(m.ID); err != nil {
		return err
	}
	if m.Key == "" {
		m.Key = rand.Text()
	}
	if m.Data, err = c.encodeMessage(e); err != nil {
		return err
	}
	return worker.Insist(ctx, func() error { return c.store.Post(ctx, m) })
}
