package gen

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/runtime"
)

// Instance is a typed reference to an instance.
type Instance[Out any] struct {
	client runtime.Client
	id     string
}

// Get returns a reference to an instance, which need not exist.
func Get[Out any](c runtime.Client, id string) Instance[Out] { return Instance[Out]{c, id} }

// Start starts an instance.
func Start[Out any](ctx context.Context, c runtime.Client, wf *Workflow, in any, opts []runtime.StartOption) (Instance[Out], error) {
	id, err := c.Start(ctx, (*startable)(wf).StartName(), storable(in), opts...)
	return Get[Out](c, id), err
}

// Execute starts an instance and waits for its result.
func Execute[Out any](ctx context.Context, c runtime.Client, wf *Workflow, in any, opts []runtime.StartOption) (Out, error) {
	var zero Out
	if option.Apply(option.Call{}, opts).InTx {
		return zero, errors.New("saga: Execute cannot take InTx, since the instance does not exist until the transaction commits: use Start")
	}
	if wf.Reuse != "" {
		ctx = option.WithExecution(ctx)
	}
	instance, err := Start[Out](ctx, c, wf, in, opts)
	if err != nil {
		return zero, err
	}
	return instance.Result(ctx)
}

// ID returns the instance's id.
func (i Instance[Out]) ID() string { return i.id }

// Result waits for the instance to end.
func (i Instance[Out]) Result(ctx context.Context) (Out, error) {
	var out Out
	err := i.client.Result(ctx, i.id, target(&out))
	return out, err
}

// Describe returns the instance as it is now.
func (i Instance[Out]) Describe(ctx context.Context) (runtime.Instance, error) {
	return i.client.Describe(ctx, i.id)
}

// History returns the events of the instance's current run.
func (i Instance[Out]) History(ctx context.Context) ([]runtime.HistoryEvent, error) {
	return i.client.History(ctx, i.id)
}

// Cancel asks the instance to stop and roll back.
func (i Instance[Out]) Cancel(ctx context.Context) error { return i.client.Cancel(ctx, i.id) }

// Send gives the instance an event.
func (i Instance[Out]) Send(ctx context.Context, e *Event, ev any, opts []runtime.SendOption) error {
	if err := e.check(ev); err != nil {
		return fmt.Errorf("send to %.300q: %w", i.id, err)
	}
	return i.client.Send(ctx, i.id, e.Name, ev, opts...)
}
