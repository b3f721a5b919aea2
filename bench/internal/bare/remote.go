package bare

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"sync"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/store/mysql"
)

// A busy worker polls this often, and claims at most this many instances at once.
const (
	poll     = 2 * time.Millisecond
	maxClaim = 256
)

// remote plays a worker and a client that have a store each, and so meet only in the database.
type remote struct {
	*writer
	client *hub.Hub
	claims sync.Map // of a chan storage.Instance for each id that waits to be claimed
}

// OpenRemote is Open for sagas that a client leaves in the queue. Each is claimed, has its history read, and is polled for.
func OpenRemote(ctx context.Context, spec trial.Spec) (trial.System, error) {
	w, err := newWriter(ctx, spec)
	if err != nil {
		return trial.System{}, err
	}
	st, err := mysql.Open(ctx, spec.Address)
	if err != nil {
		return trial.System{}, err
	}
	r := &remote{writer: w, client: hubOf(st)}
	go func() {
		for ctx.Err() == nil {
			if err := r.claim(ctx); err != nil && ctx.Err() == nil {
				log.Fatal(err)
			}
		}
	}()
	return trial.System{Execute: r.execute, Verify: func(results []int) error { return w.verify(ctx, results) }}, nil
}

func (r *remote) claim(ctx context.Context) error {
	heads, now, err := r.hub.Heads(ctx, []string{r.completed[0].Workflow})
	if err != nil || len(heads) == 0 {
		time.Sleep(poll)
		return err
	}
	share := storage.Share{Workflow: heads[0].Workflow, Lane: heads[0].Lane, DueBy: now, Places: maxClaim, PlaceSize: math.MaxInt64}
	claimed, err := r.hub.Claim(ctx, r.owner, []storage.Share{share}, maxClaim)
	for _, c := range claimed {
		waiter, isAwaited := r.claims.LoadAndDelete(c.ID)
		if !isAwaited {
			return fmt.Errorf("%s was claimed twice", c.ID)
		}
		waiter.(chan storage.Instance) <- c.Instance
	}
	return err
}

func (r *remote) execute(ctx context.Context, o workload.Order) (workload.Order, error) {
	row, claimed := newRow(), make(chan storage.Instance, 1)
	r.claims.Store(row.ID, claimed)
	start := r.completed[0]
	start.ID, start.Token, start.Status, start.Hold = row.ID, row.Token, storage.Queued, storage.Enqueue
	if err := commit(ctx, r.client, start); err != nil {
		return o, err
	}
	ended, stop := r.client.Await(row.ID)
	defer stop()

	row = <-claimed
	if _, err := r.hub.History(ctx, row.ID, 0, row.Seq); err != nil {
		return o, err
	}
	out, failure := r.writer.execute(ctx, o, row)
	if failure != nil && !o.Fails() {
		return out, failure
	}
	if news := <-ended; news.Progress == nil {
		return out, errors.New("the client's poll did not find the instance")
	}
	return out, failure
}
