package sagatest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/runtime"
)

const century = 100 * 365 * 24 * time.Hour

// impatientClient gives up on results that will not come. In virtual time, waiting for them would spin for ever.
type impatientClient struct {
	runtime.Client
	stuckFor time.Duration // how long an instance gets to heal
}

func (c impatientClient) Result(ctx context.Context, id string, output any) error {
	began := time.Now()
	var stuckSince time.Time
	for pause := 100 * time.Millisecond; ; {
		waiting, stop := context.WithTimeout(ctx, pause)
		err := c.Client.Result(waiting, id, output)
		stop()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || errors.As(err, new(*runtime.WorkflowError)) {
			return err
		}
		instance, err := c.Describe(ctx, id)
		switch {
		case err != nil:
			return err
		case instance.Status != runtime.StatusStuck:
			stuckSince = time.Time{}
		case stuckSince.IsZero():
			stuckSince = time.Now()
		}
		if !stuckSince.IsZero() && time.Since(stuckSince) >= c.stuckFor {
			return fmt.Errorf("sagatest: the instance %q is stuck: %w", id, instance.Err)
		}
		if time.Since(began) > century {
			return fmt.Errorf("sagatest: the instance %q is still %s after a century: nothing gives it what it waits for", id, instance.Status)
		}
		if c.stuckFor > 0 || time.Since(began) > time.Hour {
			pause = min(max(pause, time.Since(began)/4), century/4)
		}
	}
}
