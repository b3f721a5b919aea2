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

// maxCouriers is how many children are reached at once, so that their creations share commits.
const maxCouriers = 64

// deliver gets what the history owes to other instances. It reports false if the instance was lost first.
func (x *execution) deliver() bool {
	deliveries := x.machine.Deliveries()
	receipts := make([]engine.Receipt, len(deliveries))
	var (
		next     atomic.Int64
		fenced   atomic.Bool
		couriers sync.WaitGroup
	)
	width := min(len(deliveries), maxCouriers)
	if x.machine.Ending() != nil {
		width = 1 // a parent must hear the result before it hears that it is undone
	}
	for range width {
		couriers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(deliveries)) && x.alive(); i = next.Add(1) - 1 {
				x.persist("reach another instance", func() (err error) {
					if receipts[i], err = x.deliverOne(&deliveries[i]); errors.Is(err, errEvicted) {
						fenced.Store(true)
						return nil
					}
					return err
				})
			}
		})
	}
	if couriers.Wait(); !x.alive() || fenced.Load() {
		return false
	}
	for i, d := range deliveries {
		x.machine.Delivered(d, receipts[i], x.tick())
	}
	return true
}

func (x *execution) deliverOne(d *engine.Delivery) (engine.Receipt, error) {
	if d.Create != nil {
		w, err := instance.Creation(d.To, instance.ChildToken(&d.Create[0]), d.Create, x.Codecs)
		if err != nil {
			return 0, err
		}
		w.ParentRow = new(x.row)
		switch result, err := x.Store.Commit(x.ctx, w); {
		case err != nil:
			return 0, err
		case result.Status == storage.Fenced:
			return 0, errEvicted
		case result.Status == storage.Exists:
			return engine.Taken, nil
		case d.Message == nil:
			return engine.Delivered, nil
		case result.Status == storage.Applied:
			return engine.Forestalled, nil
		}
	}
	m := storage.Message{ID: d.To, Key: d.Key, Reopen: d.Message.Kind == history.UndoRequested}
	err := instance.Send(x.ctx, x.Store, m, *d.Message, x.Codecs)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return engine.Gone, nil
	case errors.Is(err, storage.ErrFinished):
		return engine.Delivered, nil
	}
	return engine.Delivered, err
}
