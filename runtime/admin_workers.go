package runtime

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
)

// WorkerInfo describes a live worker.
type WorkerInfo struct {
	ID        string // of its lease
	Host      string
	PID       int
	Started   time.Time // when it took the lease
	Workflows []string  // with their aliases
	Instances int       // how many it has now

	Version string // from WithVersion
	// Queues are those that it serves, each with the names of its handlers. A queue has no names if the worker takes any
	// handler, or has too many to publish.
	Queues map[string][]string
}

// CanTake reports whether the worker takes attempts at a handler from a queue. version is that of a pinned run, or empty.
func (w WorkerInfo) CanTake(queue, handler, version string) bool {
	handlers, isServed := w.Queues[queue]
	return isServed && (len(handlers) == 0 || slices.Contains(handlers, handler)) && storage.Route{Version: version}.Admits(w.Version)
}

// liveWorker is a worker with the facts that only this package needs.
type liveWorker struct {
	WorkerInfo
	lease    int64
	isClosed bool // it has learnt that its version is closed
}

func workerID(lease int64) string { return strconv.FormatInt(lease, 36) }

// Workers returns the workers whose leases have not ended.
func (a *Admin) Workers(ctx context.Context) ([]WorkerInfo, error) {
	workers, err := a.liveWorkers(ctx)
	if err != nil {
		return nil, fmt.Errorf("list workers: %w", err)
	}
	return lists.Map(workers, func(w liveWorker) WorkerInfo { return w.WorkerInfo }), nil
}

func (a *Admin) liveWorkers(ctx context.Context) ([]liveWorker, error) {
	rows, err := a.c.store.Workers(ctx)
	workers, cut := make([]liveWorker, len(rows)), map[int64]*WorkerInfo{}
	for i, row := range rows {
		var said definition.Worker
		_ = json.Unmarshal(row.Info, &said) // one that has only just started has said nothing yet
		info := WorkerInfo{workerID(row.ID), said.Host, said.PID, said.Started, said.Workflows, row.Instances, said.Version, said.Queues}
		if workers[i] = (liveWorker{info, row.ID, said.IsClosed}); said.Cut {
			cut[row.ID] = &workers[i].WorkerInfo
		}
	}
	if err == nil && len(cut) > 0 {
		err = a.completeWorkflows(ctx, cut)
	}
	return workers, err
}

// completeWorkflows is for workers, by their leases, that have more workflows than their rows can hold. It adds each name
// whose definition lists the worker.
func (a *Admin) completeWorkflows(ctx context.Context, workers map[int64]*WorkerInfo) error {
	names, err := a.c.store.Workflows(ctx)
	for i := 0; i < len(names) && err == nil; i++ {
		var def *definition.Workflow
		if def, err = a.c.directory.StoredDefinition(ctx, names[i]); def == nil {
			continue
		}
		for _, variant := range def.Variants {
			for _, lease := range variant.Workers {
				if w := workers[lease]; w != nil && !slices.Contains(w.Workflows, names[i]) {
					w.Workflows = append(w.Workflows, names[i])
				}
			}
		}
	}
	return err
}
