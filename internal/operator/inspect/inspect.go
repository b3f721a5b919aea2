// Package inspect reads all that the command line and the JSON API say of one instance, and of a store at a glance. It changes
// nothing in a store, and must not know about terminals or HTTP.
package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// View is one run of an instance, with what is on its way to it.
type View struct {
	runtime.Instance
	// Events is empty if the history cannot be read.
	Events []runtime.HistoryEvent
	// Pending has the orders and events that no worker has taken yet. NoWorker says that there are some, and no live worker can.
	Pending  []runtime.HistoryEvent
	NoWorker bool
}

// Read returns a run of an instance, or with 0 the current one.
func Read(ctx context.Context, admin *runtime.Admin, id string, run int) (v View, err error) {
	// The inbox is read first. An order that a worker takes in between is then shown twice, and not left out.
	pending, err := admin.Pending(ctx, id)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) && !errors.Is(err, runtime.ErrInvalid) {
		return v, err
	}
	if v.Instance, v.Events, err = admin.DescribeRun(ctx, id, run); err != nil && run == 0 {
		v.Instance, err = admin.Client().Describe(ctx, id) // which also describes an instance whose history is damaged
	}
	if isEarlierRun := v.Revision == ""; err != nil || isEarlierRun || len(pending) == 0 {
		return v, err
	}
	hasWorker, err := HasWorker(ctx, admin, v.Instance)
	v.Pending, v.NoWorker = pending, !hasWorker
	return v, err
}

// JSON returns the view as programs get it.
func (v View) JSON() wire.Instance {
	out := wire.NewInstance(v.Instance)
	out.Pending, out.NoWorker = lists.Map(v.Pending, wire.NewHistoryEvent), v.NoWorker
	return out
}

// HasWorker reports whether a live worker has the instance's workflow, and its version if it is pinned.
func HasWorker(ctx context.Context, admin *runtime.Admin, i runtime.Instance) (bool, error) {
	workflows, err := admin.Workflows(ctx)
	if err != nil {
		return false, err
	}
	name := i.Workflow
	if info, ok := census.Named(workflows, name); ok { // it may have been started under an alias
		name = info.Name
	}
	workers, err := admin.Workers(ctx)
	return slices.ContainsFunc(workers, func(w runtime.WorkerInfo) bool {
		return slices.Contains(w.Workflows, name) && (i.Version == "" || w.Version == i.Version || w.Version == i.MovingTo && w.Version != "")
	}), err
}
