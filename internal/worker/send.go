package worker

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// deliverSend makes a delivery of an event from workflow code. Only an error that is worth another try is returned; any other
// is the workflow's to handle, and is in the receipt.
func (c *courier) deliverSend(d *engine.Delivery) (engine.Receipt, error) {
	switch err := c.postEvent(c.from.lease.Context, d); {
	case errors.Is(err, storage.ErrInboxFull):
		return engine.Receipt{Status: engine.Refused, Refusal: instance.ErrTooManyUnread}, nil
	case errors.Is(err, storage.ErrNotFound), errors.Is(err, storage.ErrFinished), errors.Is(err, history.ErrInvalid):
		return engine.Receipt{Status: engine.Refused, Refusal: err}, nil
	default:
		return engine.Receipt{}, err
	}
}

// postEvent checks an event against its recipient's definition, as a client does, and puts it in the inbox.
func (c *courier) postEvent(ctx context.Context, d *engine.Delivery) error {
	store, codecs, event := c.from.store, c.from.codecs, *d.Message
	row, err := instance.Row(ctx, store, d.To)
	if err != nil {
		return err
	}
	if row == nil {
		return storage.ErrNotFound
	}
	if err := c.directory.CheckEvent(ctx, row, &event); err != nil {
		return c.directory.UnlessRepeat(ctx, d.To, d.Key, err)
	}
	return instance.Send(ctx, store, storage.Message{ID: d.To, Key: d.Key, MaxUnread: history.MaxUnread}, event, codecs)
}
