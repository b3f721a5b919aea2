package runtime

import (
	"context"
	"fmt"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/wakeup"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/directory"
	"github.com/sagagen/saga/store"
)

// Client starts instances and follows them. The generated clients wrap it with types. It never gains a method, and
// package mocks has a mock of it.
type Client interface {
	// Start creates an instance and returns once that is durable. If the id belongs to an instance of the same workflow
	// with the same input, it returns that one, unless that has ended and the workflow's reuse= lets a new run begin. After an
	// error of the database or of ctx the instance may exist all the same, so the id is returned with it.
	Start(ctx context.Context, workflow string, input any, opts ...StartOption) (id string, err error)
	// Result waits for the instance to end. It decodes the result into output, unless that is nil, or returns a
	// *WorkflowError. A struct may have only some of the result's fields, but not one that replaces a field of another name.
	Result(ctx context.Context, id string, output any) error
	// Describe returns the instance as it is now.
	Describe(ctx context.Context, id string) (Instance, error)
	// History returns the events of the instance's current run.
	History(ctx context.Context, id string) ([]HistoryEvent, error)
	// Send gives the instance an event, and returns once that is durable. With WithReply it waits for the workflow's reply.
	Send(ctx context.Context, id, event string, payload any, opts ...SendOption) error
	// Cancel asks the instance to stop and roll back, and returns once that is durable.
	Cancel(ctx context.Context, id string) error
}

// NewClient returns a client for a process that runs no worker. One that does should use Worker.Client.
func NewClient(st *store.Store, opts ...ClientOption) Client { return newClient(st, opts) }

func newClient(st *store.Store, opts []ClientOption) *client {
	shared, cfg := hub.Open((*hub.Handle)(st)), option.Configure(opts)
	if cfg.SendsWakeUps {
		shared.WakeOthersWith(wakeup.NewSender(shared))
	}
	return &client{store: shared, codecs: cfg.Codecs, directory: directory.Directory{Store: shared, Codecs: cfg.Codecs}}
}

type client struct {
	store  *hub.Hub
	codecs []history.Codec
	local  *worker.Core // nil if there is no worker

	directory directory.Directory
	terms     terms // zero unless it is an Admin's
}

// Backend is how package dashboard reaches the queues of an Admin's store. It is no part of Client.
func (c *client) Backend() (*hub.Hub, []history.Codec) { return c.store, c.codecs }

func (c *client) retrying() instance.Store { return instance.Retrying(c.store) }

// row returns an instance's row, or ErrNotFound.
func (c *client) row(ctx context.Context, id string) (*storage.Instance, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	row, err := instance.Row(ctx, c.retrying(), id)
	if err == nil && row == nil {
		return nil, ErrNotFound
	}
	return row, err
}

// read returns an instance's current run with its state, or ErrNotFound.
func (c *client) read(ctx context.Context, id string) (*instance.Run, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	r, err := instance.ReadCurrent(ctx, c.retrying(), id, c.codecs)
	if err == nil && r == nil {
		return nil, ErrNotFound
	}
	return r, err
}

func (c *client) Result(ctx context.Context, id string, output any) error {
	ending, err := c.await(ctx, id)
	if err != nil {
		return about("result of", id, err)
	}
	if ending.Kind != history.WorkflowCompleted {
		return newWorkflowError(id, ending)
	}
	if err := payload.DecodePart(ending.Output, output); err != nil {
		return about("result of", id, fmt.Errorf("the instance completed, but its result does not decode: %w", err))
	}
	return nil
}

// completion is a shortcut that spares reading a whole history: a completed instance's output is in its last append. It
// returns nil if the instance has not completed, or if the append does not have the output after all.
func (c *client) completion(ctx context.Context, p *storage.Progress) *history.Ending {
	if p == nil || p.Status != storage.Complete {
		return nil
	}
	last := p.Completion
	if last == nil {
		appends, err := c.store.History(ctx, p.ID, p.Seq-1, p.Seq)
		if err != nil || len(appends) != 1 {
			return nil
		}
		last = appends[0]
	}
	events, err := history.Decode(nil, last, c.codecs)
	if n := len(events); err == nil && n > 0 && events[n-1].Kind == history.WorkflowCompleted {
		return &history.Ending{Kind: history.WorkflowCompleted, Output: events[n-1].Value()}
	}
	return nil
}

// await waits until the instance has ended, and returns how. It asks the cheapest source first: a worker in this process,
// then the last append, and then the whole run.
func (c *client) await(ctx context.Context, id string) (*history.Ending, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	if execution := option.ExecutionIn(ctx); execution != nil && execution.Origin != nil {
		return c.awaitOrigin(ctx, id, *execution.Origin)
	}
	for {
		var news hub.News
		ended, stop := c.store.Await(id)
		select {
		case news = <-ended:
			stop()
		case <-ctx.Done():
			stop()
			return nil, ctx.Err()
		}
		if news.Ending != nil {
			return news.Ending, nil
		}
		if ending := c.completion(ctx, news.Progress); ending != nil {
			return ending, nil
		}
		r, err := c.read(ctx, id)
		if err != nil {
			return nil, err
		}
		if ending, err := endingOf(r); ending != nil || err != nil {
			return ending, err
		}
		// The instance has begun a new run since the news, or an operator has reopened its rollback, so the wait goes on.
	}
}

// endingOf returns nil if the run has not ended.
func endingOf(r *instance.Run) (*history.Ending, error) {
	// The row alone tells of a termination. Any other ending needs a history that can be read.
	if r.Flaw != nil && r.Status.Ended() && r.Status != storage.Terminated {
		return nil, r.Flaw
	}
	return r.Ending(), nil
}

func newWorkflowError(id string, ending *history.Ending) *WorkflowError {
	status := Status(instance.EndStatus(ending.Kind))
	return &WorkflowError{InstanceID: id, Status: status, Err: causeOf(ending), Rollback: newRollbackResult(ending.Rollback)}
}

func causeOf(ending *history.Ending) error {
	switch {
	case ending.Kind != history.WorkflowTerminated:
		return ending.Err.AsError()
	case ending.Err != nil:
		return fmt.Errorf("%w while it rolled back after: %w", ErrTerminated, ending.Err)
	}
	return ErrTerminated
}

func (c *client) Describe(ctx context.Context, id string) (Instance, error) {
	r, err := c.read(ctx, id)
	if err != nil {
		return Instance{}, about("describe", id, err)
	}
	inst := describe(r)
	if inst.Attempts, err = c.queuedAttempts(ctx, r); err != nil {
		return Instance{}, about("describe", id, err)
	}
	return inst, nil
}

func (c *client) History(ctx context.Context, id string) ([]HistoryEvent, error) {
	r, err := c.read(ctx, id)
	if err == nil && r.State == nil {
		err = r.Flaw
	}
	if err != nil {
		return nil, about("history of", id, err)
	}
	return historyOf(r), nil
}

func historyOf(r *instance.Run) []HistoryEvent {
	events := make([]HistoryEvent, 0, len(r.Events))
	for i := range r.Events {
		if e, ok := newHistoryEvent(r.ID, r.State, &r.Events[i]); ok {
			events = append(events, e)
		}
	}
	return events
}
