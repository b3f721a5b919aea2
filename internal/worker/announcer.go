package worker

import (
	"context"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

// announcer tells the rest of the process what has become durable: the log, the observers, and then the callers who wait for
// a reply or for the instance's result.
type announcer struct {
	core *Core
	ctx  context.Context
	row  *storage.Instance
	// arrivals is the hub's count of waiters from before the latest write that may have ended the instance.
	arrivals uint64

	// pendingStart is the run's start if a client wrote it, since a client has no observers.
	pendingStart *history.Event
	// leaveHub ends the time in which the hub need not poll for the instance's end. It is nil once it has been called.
	leaveHub func()
}

// reside tells the hub that the instance is in this process, and that its end will be announced.
func (a *announcer) reside() { a.leaveHub = a.core.Store.Reside(a.row.ID) }

func (a *announcer) leave() {
	if a.leaveHub != nil {
		a.leaveHub()
		a.leaveHub = nil
	}
}

// prepare precedes the write of an output. Once an end is durable, anyone can begin a new run and wait for its result.
func (a *announcer) prepare(out *engine.Output) {
	if out.Closing != nil || out.Status.Ending != nil {
		a.arrivals = a.core.Store.Arrivals()
	}
}

func (a *announcer) announce(state *engine.State, written contents) {
	if a.pendingStart != nil && len(written.events) > 0 {
		a.observe(state, a.pendingStart)
		a.pendingStart = nil
	}
	for _, retry := range written.retries {
		if !retry.IsAmendment {
			a.observe(state, retry.Event)
		}
	}
	for _, e := range written.events {
		a.observe(state, e)
	}
	a.core.Store.AnnounceReplies(a.row.ID, written.replies)
	ending := state.Ending()
	if ending == nil {
		return
	}
	if ending.Rollback != nil && len(ending.Rollback.Failures) > 0 {
		ending = nil // an operator may have reopened the failed rollback by now
	}
	a.core.Store.AnnounceEnding(a.row.ID, ending, a.arrivals)
	a.leave()
}

func (a *announcer) logStuck(cause error) {
	a.core.Config.Logger.Error("saga: an instance is stuck", "workflow", a.row.Workflow, "instance", a.row.ID, "error", cause)
}

func (a *announcer) observe(state *engine.State, e *history.Event) {
	logger := a.core.Config.Logger
	switch e.Kind {
	case history.WorkflowStuck:
		a.logStuck(e.Err)
	case history.WorkersLost:
		logger.Warn("saga: an instance is held back, in case it is what crashes its workers",
			"workflow", a.row.Workflow, "instance", a.row.ID, "losses", e.Losses(), "until", e.Due)
	case history.WorkflowContinued:
		if left := state.Leftovers(e.Kind).Unsettled; left.Fate != "" {
			logger.Warn("saga: a run has continued as new with an effect that may still stand, which lists will not find",
				"workflow", a.row.Workflow, "instance", a.row.ID, "run", state.Start.Run(), "step", left.Name)
		}
	case history.RollbackStepErrored:
		name := e.Name // an interpreter's mark names its state, and has no step
		if step, _ := state.Subject(e.Op); step != nil {
			name = step.Name
		}
		logger.Error("saga: a rollback has failed", "workflow", a.row.Workflow, "instance", a.row.ID, "step", name, "error", e.Err)
	}
	for _, observer := range a.core.Config.Observers {
		func() {
			defer func() {
				if p := recover(); p != nil {
					logger.Error("saga: an observer panicked", "instance", a.row.ID, "event", e.Kind, "panic", p)
				}
			}()
			observer(a.ctx, a.row.ID, state, e)
		}()
	}
}
