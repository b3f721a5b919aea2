package sagatest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/runtime"
)

const (
	century = 100 * 365 * 24 * time.Hour
	// timeToHeal is how long an instance may stay stuck.
	timeToHeal = time.Hour
)

// impatientClient gives up on results that will not come. In virtual time, waiting for them would spin for ever.
type impatientClient struct {
	runtime.Client
	host *host
}

func (c impatientClient) Result(ctx context.Context, id string, output any) error {
	began := time.Now()
	stuckSince := map[string]time.Time{}
	for pause := time.Minute; ; pause = max(pause, time.Since(began)/4) {
		waiting, stop := context.WithTimeout(ctx, pause)
		unwatch := context.AfterFunc(c.host.halted, stop)
		err := c.Client.Result(waiting, id, output)
		gaveUp := waiting.Err() != nil && errors.Is(err, waiting.Err()) && !errors.As(err, new(*runtime.WorkflowError))
		unwatch()
		stop()
		switch {
		case !gaveUp || ctx.Err() != nil:
			return err
		case c.host.halted.Err() != nil:
			return context.Cause(c.host.halted)
		}
		if err := c.checkStuck(ctx, id, stuckSince); err != nil {
			return err
		}
		if time.Since(began) > century {
			return c.explainWait(ctx, id)
		}
	}
}

// checkStuck looks at an instance and at the descendants that it waits for.
func (c impatientClient) checkStuck(ctx context.Context, id string, since map[string]time.Time) error {
	instance, err := c.Describe(ctx, id)
	switch {
	case err != nil || instance.Status.Ended():
		return err
	case instance.Status != runtime.StatusStuck:
		delete(since, id)
	case since[id].IsZero():
		since[id] = time.Now()
	case time.Since(since[id]) >= timeToHeal:
		return fmt.Errorf("sagatest: the instance %q is stuck: %w", id, instance.Err)
	}
	for _, child := range c.host.awaitedBy(id) {
		if err := c.checkStuck(ctx, child.id, since); err != nil && !errors.Is(err, runtime.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (c impatientClient) explainWait(ctx context.Context, id string) error {
	instance, err := c.Describe(ctx, id)
	switch {
	case err != nil:
		return err
	case instance.Status == runtime.StatusQueued:
		return fmt.Errorf("sagatest: the instance %q is still queued after a century: is the workflow %s registered?", id, instance.Workflow)
	}
	for _, child := range c.host.awaitedBy(id) {
		if described, err := c.Describe(ctx, child.id); err == nil && !described.Status.Ended() {
			return fmt.Errorf("%w; %q waits for it", c.explainWait(ctx, child.id), id)
		}
	}
	return fmt.Errorf("sagatest: the instance %q is still %s after a century: nothing gives it what it waits for", id, instance.Status)
}
