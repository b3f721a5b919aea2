package runtime

import (
	"context"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/storage"
)

// QueuedAttempt is an attempt at a step or a rollback that is on a queue, or with one of the queue's workers.
type QueuedAttempt struct {
	Call       int    // as in HistoryEvent
	Step       string // for a rollback, the step that it undoes
	Handler    string
	IsRollback bool
	Attempt    int // from 1

	Queue string
	// Version is that of a pinned run. Workers that have another version leave the attempt alone.
	Version string

	State AttemptState
	// Since is when it began to wait for a worker, or when a worker took it. For AttemptDelayed it is when it will be due.
	Since time.Time
	// Worker is the WorkerInfo.ID of the one that is running it. It is empty for one that has claimed it through the JSON API.
	Worker string
}

// AttemptState says where a QueuedAttempt is.
type AttemptState string

// The states of an attempt on a queue.
const (
	AttemptWaiting AttemptState = "waiting" // for a worker to take it
	AttemptDelayed AttemptState = "delayed" // it is a retry whose time has not come
	AttemptRunning AttemptState = "running"
)

// queuedAttempts reads the store only if the history says that attempts are out. It leaves out one whose result is in the inbox.
func (c *client) queuedAttempts(ctx context.Context, r *instance.Run) (attempts []QueuedAttempt, err error) {
	if r.State == nil {
		return nil, nil
	}
	ids := r.State.Offers()
	if len(ids) == 0 {
		return nil, nil
	}
	var now time.Time
	offers, err := backoff.Retry(ctx, storage.IsRefusal, func() (_ []storage.StoredOffer, err error) {
		if _, now, err = c.store.Routes(ctx, []string{}); err != nil { // due times are on the store's clock
			return nil, err
		}
		return c.store.OffersOf(ctx, r.ID)
	})
	for _, id := range ids {
		key := id.Key()
		offer, isOut := lists.Find(offers, func(o storage.StoredOffer) bool { return o.Key == key })
		if !isOut {
			continue
		}
		step, _ := r.State.Subject(id.Op)
		a := QueuedAttempt{
			Call: id.Op, Step: step.Name, Handler: offer.Handler, IsRollback: id.Undo, Attempt: id.Attempt,
			Queue: offer.Queue, Version: offer.Version, State: AttemptWaiting, Since: offer.Due,
		}
		switch {
		case offer.Holder != 0:
			a.State, a.Since = AttemptRunning, offer.Claimed
		case offer.Due.After(now):
			a.State = AttemptDelayed
		}
		if offer.Holder > 0 {
			a.Worker = workerID(offer.Holder)
		}
		attempts = append(attempts, a)
	}
	return attempts, err
}
