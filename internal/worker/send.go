package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// deliverSend makes a delivery of an event from workflow code. Only an error that is worth another try is returned; any other
// is the workflow's to handle, and is in the receipt.
func (c *courier) deliverSend(d *engine.Delivery) (engine.Receipt, error) {
	err := c.postEvent(c.from.lease.Context, d)
	for errors.Is(err, storage.ErrOtherRun) {
		err = c.postEvent(c.from.lease.Context, d)
	}
	switch {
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
	row, err := c.recipient(ctx, d.To)
	if err != nil {
		return err
	}
	if err := c.directory.CheckEvent(ctx, row, &event); err != nil {
		return c.directory.UnlessRepeat(ctx, d.To, d.Key, err)
	}
	m := storage.Message{ID: d.To, Key: d.Key, MaxUnread: history.MaxUnread, OnlyFor: row.CurrentRun()}
	return instance.Send(ctx, store, m, event, codecs)
}

// recipient returns the row of an instance, or ErrNotFound. It reads the sender's with it, because a worker that has lost the
// sender must not find a run that has begun since its successor was refused.
func (c *courier) recipient(ctx context.Context, id string) (*storage.Instance, error) {
	own := &c.from.row
	rows, err := c.from.store.Get(ctx, slices.Compact([]string{id, own.ID}))
	isStillOwn := func(row storage.Instance) bool {
		return row.ID == own.ID && row.Token == own.Token && row.Epoch == own.Epoch
	}
	switch i := slices.IndexFunc(rows, func(row storage.Instance) bool { return row.ID == id }); {
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(rows, isStillOwn):
		return nil, errEvicted
	case i < 0:
		return nil, storage.ErrNotFound
	default:
		return &rows[i], nil
	}
}
