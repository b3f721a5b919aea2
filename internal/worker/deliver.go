package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/directory"
)

// maxRoutes is how many instances are reached at once, so that the deliveries share commits. With more, a parent fills the
// queue faster than a worker empties it, and other instances wait behind its children. With fewer, commits are too small.
const maxRoutes = 32

// courier gets what an instance owes to other instances.
type courier struct {
	from       *journal
	directory  directory.Directory
	deliveries []engine.Delivery
	receipts   []engine.Receipt
	fenced     atomic.Bool
}

// A route is some deliveries, by their indexes, that must be made one after the other.
type route []int

// deliver makes the deliveries, and returns a receipt for each. It reports false if the instance was lost first.
func deliver(from *journal, workflows directory.Directory, deliveries []engine.Delivery, hasEnded bool) (receipts []engine.Receipt, ok bool) {
	c := &courier{from: from, directory: workflows, deliveries: deliveries, receipts: make([]engine.Receipt, len(deliveries))}
	first, second := planRoutes(deliveries, hasEnded)
	c.follow(first)
	c.follow(second)
	return c.receipts, c.hasInstance()
}

// planRoutes returns the routes of two rounds. Sends are in the second, with one route for each recipient. An instance that has
// ended delivers everything in order, since a parent must hear the result before it hears that the child is undone.
func planRoutes(deliveries []engine.Delivery, hasEnded bool) (first, second []route) {
	indexes := make(route, len(deliveries))
	for i := range indexes {
		indexes[i] = i
	}
	if hasEnded {
		return []route{indexes}, nil
	}
	routeTo := map[string]int{}
	for i := range deliveries {
		d := &deliveries[i]
		if !d.IsSend() {
			first = append(first, indexes[i:i+1])
			continue
		}
		if _, hasRoute := routeTo[d.To]; !hasRoute {
			routeTo[d.To], second = len(second), append(second, nil)
		}
		second[routeTo[d.To]] = append(second[routeTo[d.To]], i)
	}
	return first, second
}

func (c *courier) hasInstance() bool { return c.from.lease.Alive() && !c.fenced.Load() }

// follow makes the deliveries of several routes at a time, and returns when all are made or the instance is lost.
func (c *courier) follow(routes []route) {
	var (
		next    atomic.Int64
		running sync.WaitGroup
	)
	for range min(len(routes), maxRoutes) {
		running.Go(func() {
			for n := next.Add(1) - 1; n < int64(len(routes)); n = next.Add(1) - 1 {
				for _, i := range routes[n] {
					c.deliver(i)
				}
			}
		})
	}
	running.Wait()
}

// deliver repeats one delivery until it has a receipt, or the instance is lost.
func (c *courier) deliver(i int) {
	if !c.hasInstance() {
		return
	}
	d, receipt := &c.deliveries[i], &c.receipts[i]
	c.from.lease.Retry("reach another instance", c.from.row.ID, func() (err error) {
		if d.IsSend() {
			*receipt, err = c.deliverSend(d)
		} else {
			*receipt, err = c.deliverInFamily(c.from.lease.Context, d)
		}
		if errors.Is(err, errEvicted) {
			c.fenced.Store(true)
			return nil
		}
		return err
	})
}

// deliverInFamily makes a delivery to a child or to the parent.
func (c *courier) deliverInFamily(ctx context.Context, d *engine.Delivery) (engine.Receipt, error) {
	if d.Create != nil {
		if receipt, err := c.createChild(ctx, d); err != nil || receipt.Status != engine.Delivered || d.Message == nil {
			return receipt, err
		}
	}
	isUndo := d.Message.Kind == history.UndoRequested
	switch err := instance.Send(ctx, c.from.store, storage.Message{ID: d.To, Key: d.Key, Reopen: d.Reopens()}, *d.Message, c.from.codecs); {
	case errors.Is(err, storage.ErrNotFound):
		return engine.Receipt{Status: engine.Gone}, nil
	case err != nil && !errors.Is(err, storage.ErrFinished):
		return engine.Receipt{}, err
	case isUndo && d.Reuse != history.ReuseNever:
		return c.confirmUndoRequest(ctx, d)
	}
	return engine.Receipt{Status: engine.Delivered}, nil
}

// createChild returns Delivered if the child exists, unless this call has created it already ended.
func (c *courier) createChild(ctx context.Context, d *engine.Delivery) (engine.Receipt, error) {
	w, err := instance.Creation(d.To, instance.ChildToken(&d.Create[0]), d.Create, c.from.codecs)
	if err != nil {
		return engine.Receipt{}, err
	}
	w.ParentRow = new(c.from.row)
	isToBeUndone := d.Message != nil
	switch result, err := c.from.store.Commit(ctx, w); {
	case err != nil:
		return engine.Receipt{}, err
	case result.Status == storage.Fenced:
		return engine.Receipt{}, errEvicted
	case result.Status == storage.Applied && isToBeUndone:
		return engine.Receipt{Status: engine.CreatedEnded}, nil
	case result.Status != storage.Exists:
		return engine.Receipt{Status: engine.Delivered}, nil
	case d.Reuse != history.ReuseNever && !isToBeUndone:
		return c.reuseForChild(ctx, d)
	}
	if hasBegun, err := c.hasBegunByReuse(ctx, d); !hasBegun {
		return engine.Receipt{Status: engine.Taken}, err
	}
	return engine.Receipt{Status: engine.Delivered}, nil
}
