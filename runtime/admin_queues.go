package runtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
)

// QueueInfo says how a queue stands.
type QueueInfo struct {
	Name    string
	Workers int // the live ones that serve it, with any handler
	QueueLoad
	// Unserved has the attempts, due or not, that no live worker can take.
	Unserved []UnservedAttempts
}

// QueueLoad counts attempts on a queue, by their AttemptState.
type QueueLoad struct {
	Waiting, Delayed, Running int
	// More says that counting stopped at the limit, so that more may be waiting or delayed.
	More bool
	// Since is when the oldest of those that are waiting began to. It is zero if none is.
	Since time.Time
}

// UnservedAttempts is the attempts at one handler for which there is no worker.
type UnservedAttempts struct {
	Handler    string
	IsRollback bool
	// Version is that of their pinned runs, or empty. They need a worker that has this version or none.
	Version string
	QueueLoad
}

func (l *QueueLoad) add(t *storage.RouteTally, limit int) {
	l.Waiting, l.Delayed, l.Running = l.Waiting+min(t.Waiting, limit), l.Delayed+min(t.Later, limit), l.Running+t.Claimed
	l.More = l.More || max(t.Waiting, t.Later) > limit
	if t.Waiting > 0 && (l.Since.IsZero() || t.Since.Before(l.Since)) {
		l.Since = t.Since
	}
}

// Queues returns the queues that have attempts or a live worker, or that a published workflow names, in order. Its cost grows
// with what it counts, so a positive limit stops it there, for each handler and version.
func (a *Admin) Queues(ctx context.Context, limit int) ([]QueueInfo, error) {
	queues, err := a.queues(ctx, countLimit(limit))
	if err != nil {
		return nil, fmt.Errorf("list queues: %w", err)
	}
	return queues, nil
}

func (a *Admin) queues(ctx context.Context, limit int) ([]QueueInfo, error) {
	tallies, err := a.c.store.CountOffers(ctx, limit+1)
	if err != nil {
		return nil, err
	}
	workers, err := a.liveWorkers(ctx)
	if err != nil {
		return nil, err
	}
	declared, err := a.declaredQueues(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]*QueueInfo{}
	named := func(name string) *QueueInfo {
		byName[name] = cmp.Or(byName[name], &QueueInfo{Name: name})
		return byName[name]
	}
	for _, name := range declared {
		named(name)
	}
	for _, w := range workers {
		for name := range w.Queues {
			named(name).Workers++
		}
	}
	slices.SortFunc(tallies, func(a, b storage.RouteTally) int {
		return cmp.Or(cmp.Compare(a.Handler, b.Handler), cmp.Compare(a.Version, b.Version))
	})
	for _, t := range tallies {
		q := named(t.Queue)
		if q.add(&t, limit); t.Waiting+t.Later > 0 && len(takersOf(t.Route, workers)) == 0 {
			unserved := UnservedAttempts{Handler: t.Handler, IsRollback: t.Undo, Version: t.Version}
			unserved.add(&t, limit)
			q.Unserved = append(q.Unserved, unserved)
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(byName)), func(name string) QueueInfo { return *byName[name] }), nil
}

func takersOf(route storage.Route, workers []liveWorker) []liveWorker {
	return lists.Filter(workers, func(w liveWorker) bool { return w.CanTake(route.Queue, route.Handler, route.Version) })
}

// declaredQueues returns the queue of each published handler that has one.
func (a *Admin) declaredQueues(ctx context.Context) (queues []string, err error) {
	names, err := a.c.store.Workflows(ctx)
	for _, name := range names {
		def, err := a.c.directory.StoredDefinition(ctx, name)
		if err != nil {
			return nil, err
		}
		for i := 0; def != nil && i < len(def.Handlers); i++ {
			if queue := def.Handlers[i].Queue; queue != "" {
				queues = append(queues, queue)
			}
		}
	}
	return queues, err
}
