package worker

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/worker/reuse"
)

// This file is what a parent's deliveries need besides if the child's workflow reuses ids.

// reuseForChild is for a child whose id has turned out to be taken. It begins the child as a new run of that instance, if it may.
func (c *courier) reuseForChild(ctx context.Context, d *engine.Delivery) (engine.Receipt, error) {
	start := &d.Create[0]
	request := &reuse.Request{ID: d.To, Start: *start, Policy: d.Reuse, First: instance.StartMessage(start), ParentRow: new(c.from.row)}
	switch result, err := reuse.Begin(ctx, c.directory, request); {
	case errors.Is(err, engine.ErrAlreadyExists):
		return engine.Receipt{Status: engine.Taken, Refusal: err}, nil
	case err != nil:
		return engine.Receipt{}, err
	case result.Status == reuse.ParentLost:
		return engine.Receipt{}, errEvicted
	case result.Status == reuse.Gone:
		return engine.Receipt{}, errors.New("the instance that had the child's id has just been deleted") // the next try creates the child
	case result.Status == reuse.InUse:
		return engine.Receipt{Status: engine.Taken}, nil
	}
	return engine.Receipt{Status: engine.Delivered}, nil
}

// hasBegunByReuse reports whether an earlier delivery has begun the child under an id that was taken. The creation that has just
// failed has waited for the instance's lock, so an earlier owner's write has either landed or will be fenced.
func (c *courier) hasBegunByReuse(ctx context.Context, d *engine.Delivery) (bool, error) {
	if d.Reuse == history.ReuseNever {
		return false, nil
	}
	return instance.HasKey(ctx, c.from.store, d.To, instance.StartMessage(&d.Create[0]).Key)
}

// confirmUndoRequest follows a request to roll back. A run that has reused the child's id would drop that, and never answer. No
// such run can begin while the request is in the inbox, so looking after the send leaves no gap.
func (c *courier) confirmUndoRequest(ctx context.Context, d *engine.Delivery) (engine.Receipt, error) {
	for {
		row, err := instance.Row(ctx, c.from.store, d.To)
		if row == nil {
			return engine.Receipt{Status: engine.Gone}, err
		}
		run, err := instance.ReadStart(ctx, c.from.store, row, nil)
		switch {
		case err != nil:
			return engine.Receipt{}, err
		case errors.Is(run.Flaw, instance.ErrExpired):
			continue
		case len(run.Events) > 0 && (run.Events[0].Link != d.Message.Link || run.Events[0].Op != d.Message.Op):
			return engine.Receipt{Status: engine.Replaced}, nil
		}
		return engine.Receipt{Status: engine.Delivered}, nil
	}
}
