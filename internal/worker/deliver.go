package worker

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// maxCouriers is how many children are reached at once, so that their creations share commits. With more, a parent fills the
// queue faster than a worker empties it, and other instances wait behind its children. With fewer, commits are too small.
const maxCouriers = 32

// deliver gets what an instance owes to other instances, and returns a receipt for each delivery. It reports false if the
// instance was lost first. One that has ended delivers in order, since a parent must hear the result before it hears that
// the child is undone.
func deliver(from *journal, deliveries []engine.Delivery, hasEnded bool) (receipts []engine.Receipt, ok bool) {
	receipts = make([]engine.Receipt, len(deliveries))
	width := min(len(deliveries), maxCouriers)
	if hasEnded {
		width = 1
	}
	var (
		next     atomic.Int64
		fenced   atomic.Bool
		couriers sync.WaitGroup
	)
	for range width {
		couriers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(deliveries)) && from.lease.Alive(); i = next.Add(1) - 1 {
				from.lease.Retry("reach another instance", from.row.ID, func() (err error) {
					if receipts[i], err = deliverOne(from, &deliveries[i]); errors.Is(err, errEvicted) {
						fenced.Store(true)
						return nil
					}
					return err
				})
			}
		})
	}
	couriers.Wait()
	return receipts, from.lease.Alive() && !fenced.Load()
}

func deliverOne(from *journal, d *engine.Delivery) (engine.Receipt, error) {
	ctx := from.lease.Context
	if d.Create != nil {
		w, err := instance.Creation(d.To, instance.ChildToken(&d.Create[0]), d.Create, from.codecs)
		if err != nil {
			return 0, err
		}
		w.ParentRow = new(from.row)
		switch result, err := from.store.Commit(ctx, w); {
		case err != nil:
			return 0, err
		case result.Status == storage.Fenced:
			return 0, errEvicted
		case result.Status == storage.Exists:
			return engine.Taken, nil
		case d.Message == nil:
			return engine.Delivered, nil
		case result.Status == storage.Applied:
			return engine.CreatedEnded, nil
		}
	}
	m := storage.Message{ID: d.To, Key: d.Key, Reopen: d.Message.Kind == history.UndoRequested}
	switch err := instance.Send(ctx, from.store, m, *d.Message, from.codecs); {
	case errors.Is(err, storage.ErrNotFound):
		return engine.Gone, nil
	case errors.Is(err, storage.ErrFinished):
		return engine.Delivered, nil
	default:
		return engine.Delivered, err
	}
}
