package runtime

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/store"
)

// Admin is the operator's access to a store. It needs none of the application's code. Each action is durable when it
// returns, and shows in the instance's status at once; a worker that has the workflow adds it to the history.
type Admin struct{ c *client }

// NewAdmin returns an Admin.
func NewAdmin(st *store.Store, opts ...ClientOption) *Admin { return &Admin{newClient(st, opts)} }

// Client returns a client with the same store and codecs.
func (a *Admin) Client() Client { return a.c }

// Pause lets an instance's running attempts end, and starts no new one until Resume. Events are kept meanwhile.
func (a *Admin) Pause(ctx context.Context, id string) error {
	return about("pause", id, a.c.post(ctx, storage.Message{ID: id, Status: storage.Paused}, history.Event{Kind: history.WorkflowPaused}))
}

// Resume lets a paused instance go on, and has a stuck one tried again now.
func (a *Admin) Resume(ctx context.Context, id string) error {
	row, err := a.c.row(ctx, id)
	if err != nil {
		return about("resume", id, err)
	}
	m := storage.Message{ID: id}
	if row.Status == storage.Paused {
		m.Status = storage.Running
	}
	return about("resume", id, a.c.post(ctx, m, history.Event{Kind: history.WorkflowResumed}))
}

// Terminate stops an instance, and the children that it waits for, with no rollback: what their steps did stays done.
// To stop and undo, use Client.Cancel.
func (a *Admin) Terminate(ctx context.Context, id string) error {
	m := storage.Message{ID: id, Status: storage.Terminated}
	return about("terminate", id, a.c.post(ctx, m, history.Event{Kind: history.WorkflowTerminated}))
}

// RetryRollback resumes a failed rollback at the handler that failed, with fresh retries and the same idempotency key.
// A handler that is waiting to retry is tried now.
func (a *Admin) RetryRollback(ctx context.Context, id string) error {
	return about("retry the rollback of", id, a.reopen(ctx, id, func(s *engine.State) (history.Event, error) {
		if err := s.CheckRetryRollback(); err != nil {
			return history.Event{}, refused("%w", err)
		}
		return history.Event{Kind: history.RollbackRetried}, nil
	}))
}

// SkipRollback gives up on undoing one step, records why, and goes on with the next. The step is the first whose handler
// has failed, or else the one whose handler is being retried or is missing, or else a child that is being undone. Which that
// is can change at any moment, so prefer SkipStep.
func (a *Admin) SkipRollback(ctx context.Context, id, reason string) error {
	return about("skip a rollback of", id, a.reopen(ctx, id, func(s *engine.State) (history.Event, error) {
		skip, isFound := s.NextSkip()
		if !isFound {
			return skip, refused("it has no handler that has failed, is being retried or is missing")
		}
		skip.Err = history.Capture(errors.New(reason))
		return skip, nil
	}))
}

// reopen sends the event that decide chooses from the run's state, in a message that even an ended instance receives.
func (a *Admin) reopen(ctx context.Context, id string, decide func(*engine.State) (history.Event, error)) error {
	r, err := a.c.read(ctx, id)
	switch {
	case err != nil:
		return err
	case r.Status == storage.Terminated:
		return ErrFinished
	case r.State == nil:
		return r.Flaw
	}
	e, err := decide(r.State)
	if err != nil {
		return err
	}
	return a.c.post(ctx, storage.Message{ID: id, Reopen: true, Status: storage.RollingBack}, e)
}

// Export returns the whole history of an instance's current run as JSON, for sagatest.Replay. Its payloads are in plain
// text, whatever the codec.
func (a *Admin) Export(ctx context.Context, id string) ([]byte, error) {
	r, err := a.c.read(ctx, id)
	if err == nil {
		err = r.Flaw
	}
	if err != nil {
		return nil, about("export", id, err)
	}
	return history.Export(id, r.Events)
}
