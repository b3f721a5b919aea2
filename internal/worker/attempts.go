package worker

import (
	"context"
	"errors"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/worker/executor"
)

var errEvicted = errors.New("saga: the worker no longer has the instance")

// attempts stands between an execution's machine and the executor. It hands over the attempts that the machine launches, and
// brings what becomes of them back to the execution's goroutine.
type attempts struct {
	x       *execution
	cancels map[engine.AttemptID]context.CancelCauseFunc // of those that have not returned
	saves   []chan<- error                               // checkpoints that wait for the next commit
}

// launch starts the machine's next attempt, in a slot that the caller has taken.
func (a *attempts) launch() {
	x, pool := a.x, a.x.holder.core.executor
	start := x.state.Start
	info := &attempt.Info{Attempt: x.machine.Launch(), InstanceID: x.id, Workflow: start.Name, Metadata: start.Metadata, Warner: &x.warner}
	id := info.AttemptID
	if !x.holder.lease.Alive() {
		pool.FreeSlot()
		return
	}
	handler, err := x.workflow.HandlerFor(&info.Attempt)
	if err != nil {
		pool.FreeSlot()
		a.Returned(id, engine.AttemptResult{Unfit: err})
		return
	}
	ctx, cancel := context.WithCancelCause(attempt.With(x.holder.attempts, info))
	info.Cancel = cancel
	info.Save = func(ctx context.Context, c engine.Checkpoint) error { return a.checkpoint(ctx, id, c) }
	if a.cancels == nil {
		a.cancels = map[engine.AttemptID]context.CancelCauseFunc{}
	}
	a.cancels[id] = cancel
	go func() {
		engine.GrowStack()
		defer cancel(nil)
		pool.Run(ctx, executor.Job{Info: info, Body: handler.Body, Name: handler.Names[0], Stopping: x.holder.lease.Stopping, Owner: a})
	}()
}

func (a *attempts) interrupt(ids []engine.AttemptID) {
	for _, id := range ids {
		if cancel := a.cancels[id]; cancel != nil {
			cancel(engine.ErrCancelled)
		}
	}
}

func (a *attempts) evict() {
	for _, cancel := range a.cancels {
		cancel(errEvicted)
	}
}

// confirmSaves follows each commit.
func (a *attempts) confirmSaves() {
	for _, saved := range a.saves {
		saved <- nil
	}
	a.saves = nil
}

// MayRun implements executor.Owner.
func (a *attempts) MayRun(ctx context.Context, id engine.AttemptID) bool {
	answer := make(chan bool, 1)
	a.x.mailbox.post(func() { answer <- a.x.machine.MayRun(id) })
	select {
	case isWanted := <-answer:
		return isWanted && ctx.Err() == nil && a.x.holder.lease.Alive()
	case <-ctx.Done():
		return false
	}
}

// TimedOut implements executor.Owner.
func (a *attempts) TimedOut(id engine.AttemptID) {
	a.x.mailbox.post(func() { a.x.machine.TimedOut(id, a.x.tick()) })
}

// Returned implements executor.Owner.
func (a *attempts) Returned(id engine.AttemptID, result engine.AttemptResult) {
	a.x.mailbox.post(func() {
		delete(a.cancels, id)
		a.x.machine.Returned(id, result, a.x.tick())
	})
}

// checkpoint is called on the attempt's goroutine, and returns once c is durable.
func (a *attempts) checkpoint(ctx context.Context, id engine.AttemptID, c engine.Checkpoint) error {
	saved := make(chan error, 1)
	a.x.mailbox.post(func() {
		if err := a.x.machine.Checkpoint(id, c, a.x.tick()); err != nil {
			saved <- err
		} else {
			a.saves = append(a.saves, saved)
		}
	})
	select {
	case err := <-saved:
		return err
	case <-a.x.mailbox.closed:
		return errEvicted
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
