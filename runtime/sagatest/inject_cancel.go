package sagatest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sagagen/saga/runtime"
)

// timeToCancel is how long an attempt waits for a cancellation to reach it. One under WithoutCancel then goes on.
const timeToCancel = time.Millisecond

// cancel makes the cancellation that is a point's fault.
func (r *trial) cancel(p *point) {
	id := p.id
	r.mu.Lock()
	for _, ancestor := range r.host.ancestorsOf(p.id) {
		if r.names[ancestor] == p.fault.Ancestor {
			id = ancestor
		}
	}
	r.mu.Unlock()
	_ = r.client.Cancel(context.Background(), id) // it is refused only if the instance has ended meanwhile
}

// cancelAttempt returns the result of an attempt that meets a cancellation. With CancelAfter, its body has run already.
func (r *trial) cancelAttempt(ctx context.Context, p *point, body func(context.Context) error) error {
	r.cancel(p)
	select {
	case <-ctx.Done():
	case <-time.After(timeToCancel):
	}
	switch {
	case p.fault.Kind == CancelAfter:
		return nil
	case p.fault.Kind == CancelBefore && ctx.Err() != nil:
		return ctx.Err()
	}
	return body(ctx)
}

// blame makes the cause of a failure match ErrInjected, if it is a cancellation and the trial has made one. That is how a
// scenario tells the failures that it must expect from others.
func (r *trial) blame(cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if errors.Is(cause, runtime.ErrCancelled) && slices.ContainsFunc(r.struck, func(f Fault) bool { return f.Kind.cancels() }) {
		return injected{cause}
	}
	return cause
}

// injected is an error that also matches ErrInjected.
type injected struct{ error }

func (e injected) Unwrap() []error { return []error{e.error, ErrInjected} }

func (c faultyClient) Result(ctx context.Context, id string, output any) error {
	err := c.Client.Result(ctx, id, output)
	if failed, ok := errors.AsType[*runtime.WorkflowError](err); ok {
		failed.Err = c.trial.blame(failed.Err)
	}
	return err
}

func (c faultyClient) Describe(ctx context.Context, id string) (runtime.Instance, error) {
	instance, err := c.Client.Describe(ctx, id)
	instance.Err = c.trial.blame(instance.Err)
	return instance, err
}
