package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// Every ticket has its worker's lists, so they are bounded.
const maxQueues, maxHandlers = 64, 256

// Worker is what an outside worker says about itself.
type Worker struct {
	// Name is what operators see as its host.
	Name    string   `json:"name"`
	Version string   `json:"version,omitempty"`
	Queues  []string `json:"queues"`
	// Handlers names the steps and the rollbacks that it has. If it is nil, the worker takes any.
	Handlers []string `json:"handlers,omitempty"`
}

func (w *Worker) check() error {
	switch {
	case len(w.Queues) == 0:
		return invalid("queues is empty; name at least one")
	case w.Handlers != nil && len(w.Handlers) == 0:
		return invalid("handlers is empty; name at least one, or leave it out to take all")
	case len(w.Queues) > maxQueues || len(w.Handlers) > maxHandlers:
		return invalid("a claim may name %d queues and %d handlers at most", maxQueues, maxHandlers)
	}
	err := history.CheckName("the worker's name", w.Name)
	if w.Version != "" {
		err = cmp.Or(err, history.CheckVersion(w.Version))
	}
	for _, queue := range w.Queues {
		err = cmp.Or(err, history.CheckLabel("the name of a queue", queue))
	}
	for _, handler := range w.Handlers {
		err = cmp.Or(err, history.CheckName("the name of a handler", handler))
	}
	return history.Invalid(err)
}

// normalized returns the worker in a form that does not depend on the order of its lists.
func (w Worker) normalized() Worker {
	w.Queues, w.Handlers = slices.Compact(slices.Sorted(slices.Values(w.Queues))), slices.Compact(slices.Sorted(slices.Values(w.Handlers)))
	return w
}

func (w *Worker) serves(r storage.Route) bool {
	return slices.Contains(w.Queues, r.Queue) && r.Admits(w.Version) && (w.Handlers == nil || slices.Contains(w.Handlers, r.Handler))
}

// shares returns the routes on which an attempt is due for the worker. Rollbacks come first, and then whatever has waited longest.
func (w *Worker) shares(heads []storage.RouteHead, now time.Time) (shares []storage.OfferShare) {
	var undos, steps []storage.RouteHead
	for _, head := range heads {
		switch {
		case head.Due.After(now) || !w.serves(head.Route):
		case head.Undo:
			undos = append(undos, head)
		default:
			steps = append(steps, head)
		}
	}
	for _, group := range [...][]storage.RouteHead{undos, steps} {
		slices.SortStableFunc(group, func(a, b storage.RouteHead) int { return a.Due.Compare(b.Due) })
		for _, head := range group {
			shares = append(shares, storage.OfferShare{Route: head.Route, Limit: 1})
		}
	}
	return shares
}
