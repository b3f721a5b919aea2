package sagatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/runtime"
)

const (
	century = 100 * 365 * 24 * time.Hour
	// timeToHeal is how long an instance may stay stuck.
	timeToHeal = time.Hour
)

// impatientClient gives up on results and replies that will not come. In virtual time, waiting for them would spin for ever.
type impatientClient struct {
	runtime.Client
	host        *host
	checkServed func(ctx context.Context, id string) error
}

func (c impatientClient) Result(ctx context.Context, id string, output any) error {
	hopeless, err := c.unlessHopeless(ctx, id, func(ctx context.Context) error { return c.Client.Result(ctx, id, output) })
	return cmp.Or(hopeless, err)
}

func (c impatientClient) Send(ctx context.Context, id, event string, payload any, opts ...runtime.SendOption) error {
	send := func(ctx context.Context) error { return c.Client.Send(ctx, id, event, payload, opts...) }
	var hopeless, err error
	if isCall(opts) {
		hopeless, err = c.unlessHopeless(ctx, id, send)
	} else {
		err = send(ctx)
	}
	switch {
	case hopeless != nil:
		return fmt.Errorf("%w; the call %s has not been answered%s", hopeless, event, c.explainUnanswered(ctx, id, event))
	case errors.Is(err, runtime.ErrInvalid) && c.host.isMadeByDo(id):
		return fmt.Errorf("%w: nothing can be sent to the function of Env.Do; use Env.Replace", runtime.ErrInvalid)
	}
	return err
}

func isCall(opts []runtime.SendOption) bool { return option.Apply(option.Call{}, opts).Reply != nil }

// unlessHopeless calls wait, which waits for an instance, and returns its error. If it has to interrupt wait, it says why.
func (c impatientClient) unlessHopeless(ctx context.Context, id string, wait func(context.Context) error) (hopeless, err error) {
	waiting, stop := context.WithCancel(ctx)
	verdict := make(chan error, 1)
	go func() {
		verdict <- c.watch(waiting, id)
		stop()
	}()
	err = wait(waiting)
	stop()
	hopeless = <-verdict
	if wasInterrupted := errors.Is(err, context.Canceled) && !errors.As(err, new(*runtime.WorkflowError)); !wasInterrupted || ctx.Err() != nil {
		return nil, err
	}
	return hopeless, err
}

// watch returns once an instance is not worth waiting for, and says why. It returns nil if ctx ends first.
func (c impatientClient) watch(ctx context.Context, id string) error {
	began := time.Now()
	stuckSince := map[string]time.Time{}
	for pause := time.Minute; ; pause = max(pause, time.Since(began)/4) {
		unserved := c.host.nextUnserved()
		if err := c.checkServed(ctx, id); err != nil {
			return err
		}
		select {
		case <-unserved:
		case <-ctx.Done():
			return nil
		case <-c.host.halted.Done():
			return context.Cause(c.host.halted)
		case <-time.After(pause):
		}
		err := c.checkStuck(ctx, id, stuckSince)
		if err == nil && time.Since(began) > century {
			err = c.explainWait(ctx, id)
		}
		if err != nil && ctx.Err() == nil {
			return err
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
	if instance.Status == runtime.StatusPaused {
		return fmt.Errorf("sagatest: the instance %q is still paused after a century: nothing resumes it", id)
	}
	return fmt.Errorf("sagatest: the instance %q is still %s after a century: nothing gives it what it waits for", id, instance.Status)
}

// explainUnanswered returns a clause on what the workflow has done about a call, or nothing if the call is not to blame.
func (c impatientClient) explainUnanswered(ctx context.Context, id, call string) string {
	instance, err := c.Describe(ctx, id)
	events, _ := c.History(ctx, id)
	if err != nil || instance.Status != runtime.StatusWaiting {
		return ""
	}
	running := 0 // functions of this call
	for _, e := range events {
		switch {
		case e.Step != call:
		case e.Kind == runtime.WaitCompleted:
			running++
		case e.Kind == runtime.CallAnswered:
			running--
		}
	}
	if running > 0 {
		return fmt.Sprintf(", since the function given to On%s has not returned", call)
	}
	return fmt.Sprintf(", since no Select with On%s has taken it", call)
}
