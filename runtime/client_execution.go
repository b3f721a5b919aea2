package runtime

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// minOriginCheck is the shortest pause between two looks at whether an awaited instance's id has been reused.
const minOriginCheck = 250 * time.Millisecond

// awaitOrigin is await for the runs that have the given Origin, even if a later start has reused the id.
//
// An instance can end and be reused between two of the hub's polls, and there is then no news of it until the later run ends. So
// this also looks by itself, the less often the longer it has waited.
func (c *client) awaitOrigin(ctx context.Context, id string, origin int64) (*history.Ending, error) {
	for began := time.Now(); ; {
		news, stop := c.store.Await(id)
		select {
		case <-news:
		case <-time.After(max(minOriginCheck, time.Since(began)/4)):
		case <-ctx.Done():
		}
		stop()
		row, err := c.row(ctx, id)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		if isStillRunning := row.RunStart == origin && !row.Status.Ended(); isStillRunning {
			continue
		}
		r, err := c.read(ctx, id)
		if err != nil {
			return nil, err
		}
		if r.State != nil && r.State.Start.Origin != origin {
			return c.pastEnding(ctx, r.Instance, origin)
		}
		if ending, err := endingOf(r); ending != nil || err != nil {
			return ending, err
		}
	}
}

// pastEnding returns the ending of the last run that has the given Origin, for an instance whose id has been reused since.
func (c *client) pastEnding(ctx context.Context, row *storage.Instance, origin int64) (*history.Ending, error) {
	for run, err := range instance.RunsBackwards(ctx, c.retrying(), row, c.codecs) {
		if err != nil {
			return nil, fmt.Errorf("the run has ended and its id has been reused, and %w", err)
		}
		if run.Start.Origin == origin && run.Ending() != nil {
			return run.Ending(), nil
		}
	}
	return nil, fmt.Errorf("%w: it has been deleted, and another has its id", ErrNotFound)
}
