package runtime

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/storage"
)

// Status is what an instance is doing, or how it ended.
type Status string

// The statuses. The last four are those of an instance that has ended.
const (
	StatusQueued      Status = "queued"       // no worker has run it yet
	StatusRunning     Status = "running"      // it has an attempt to run
	StatusWaiting     Status = "waiting"      // for a timer, an event, a child, a retry or a step on a queue
	StatusPaused      Status = "paused"       // by an operator
	StatusStuck       Status = "stuck"        // the deployed code cannot go on with it; Instance.Err says why
	StatusRollingBack Status = "rolling_back" // it is undoing steps
	StatusComplete    Status = "complete"
	StatusErrored     Status = "errored"
	StatusCancelled   Status = "cancelled"
	StatusTerminated  Status = "terminated"
)

// Statuses returns all statuses, in the order of an instance's life.
func Statuses() []Status {
	return []Status{
		StatusQueued, StatusRunning, StatusWaiting, StatusPaused, StatusStuck, StatusRollingBack,
		StatusComplete, StatusErrored, StatusCancelled, StatusTerminated,
	}
}

// Ended reports whether the status is complete, errored, cancelled or terminated.
func (s Status) Ended() bool { return storage.Status(s).Ended() }

// Instance describes an instance and its current run. Without the codec that they were stored with, payloads are nil
// and errors are stand-ins.
type Instance struct {
	ID, Workflow string
	Status       Status
	// Err is why the workflow failed or is stuck. It is never the rollback's error.
	Err error
	// Rollback is nil until the instance's rollback has ended, and stays nil if there was nothing to undo.
	Rollback *RollbackResult
	// Effects says what has become of each started step, wait or child that has a rollback, in the order of their starts.
	Effects []Effect
	// HasEarlierEffects says that a restart has left effects of an earlier run standing. No rollback reaches them.
	HasEarlierEffects bool
	// Unresolved names the steps that failed or were abandoned, have a rollback, and were never undone. They may have
	// had their effect. A workflow that handles a step's error and completes leaves that step here.
	Unresolved []string

	Run      int    // from 1; it rises when the workflow continues as new or is restarted
	Parent   string // the id of the instance that started this one as a child
	Metadata map[string]string
	// ConcurrencyKey and Priority come from the options of its start, or the key from its input.
	ConcurrencyKey string
	Priority       int

	// Version is the one that the run is pinned to, if any. MovingTo is the one to which an operator has asked to move it, until a
	// worker of that version has taken the run or refused it.
	Version, MovingTo string
	// Attempts are those that are on queues, in the order of their steps.
	Attempts []QueuedAttempt

	Input, Output json.RawMessage
	// Published holds the latest value that the run has published under each key.
	Published map[string]json.RawMessage
	// States lists the states that a Serverless Workflow definition has been in, in order.
	States []StateVisit

	Created, Updated time.Time

	// Revision is as in Summary.
	Revision string

	details    []EffectDetail
	stateStamp string
	unreadable error // why payloads are missing
}

// ReadState decodes into state what the instance has last published with the function that its state= option generates. It
// leaves state as it is if there is nothing yet. A struct may have only some of the fields, as for Client.Result.
func (i Instance) ReadState(state any) error {
	err := i.unreadable
	if err == nil {
		err = payload.DecodePart(payload.Value{JSON: i.Published[engine.StateKey], Stamp: i.stateStamp}, state)
	}
	return about("read the state of", i.ID, err)
}

// StateVisit is one stay in a state of a Serverless Workflow definition.
type StateVisit struct {
	Name string
	// Status is running, complete, errored or cancelled, or the instance's own if that ended first.
	Status         Status
	Input, Output  json.RawMessage
	Err            error
	Started, Ended time.Time // Ended is zero while it is running
}

func visitsOf(r *instance.Run) (visits []StateVisit) {
	open := map[string][]int{}
	for _, e := range r.Events {
		switch stack := open[e.Name]; {
		case e.Kind == history.StateEntered:
			open[e.Name] = append(stack, len(visits))
			visit := StateVisit{Name: e.Name, Status: StatusRunning, Input: e.Payload, Started: e.Time}
			if r.Status.Ended() {
				visit.Status, visit.Ended = Status(r.Status), r.Updated
			}
			visits = append(visits, visit)
		case e.Kind == history.StateExited && len(stack) > 0:
			v := &visits[stack[len(stack)-1]]
			open[e.Name] = stack[:len(stack)-1]
			if v.Status, v.Output, v.Err, v.Ended = StatusComplete, e.Payload, e.Err.AsError(), e.Time; errors.Is(v.Err, ErrCancelled) {
				v.Status = StatusCancelled
			} else if v.Err != nil {
				v.Status = StatusErrored
			}
		}
	}
	return visits
}

// Outcome is how a rollback ended.
type Outcome string

// The outcomes.
const (
	OutcomeComplete Outcome = "complete" // every step was undone, or skipped by an operator
	OutcomeFailed   Outcome = "failed"   // a handler ran out of retries
)

// RollbackResult is how an instance's rollback ended.
type RollbackResult struct {
	Outcome Outcome
	// Step is the first forward step whose handler failed, and Err is that handler's error.
	Step string
	Err  error
	// Failures lists all such steps. There can be several with on-rollback-failure=continue or rollback-order=parallel.
	Failures []RollbackFailure
	Skipped  []RollbackSkip
}

// RollbackFailure is a step whose handler ran out of retries.
type RollbackFailure struct {
	Step string
	Err  error
}

// RollbackSkip is a step that an operator chose not to undo.
type RollbackSkip struct {
	Step, Reason string
}

func newRollbackResult(report *history.RollbackReport) *RollbackResult {
	if report == nil {
		return nil
	}
	r := &RollbackResult{Outcome: OutcomeComplete}
	for _, f := range report.Failures {
		r.Failures = append(r.Failures, RollbackFailure{f.Step, f.Err.AsError()})
	}
	for _, s := range report.Skipped {
		skip := RollbackSkip{Step: s.Step}
		if s.Err != nil {
			skip.Reason = s.Err.Message
		}
		r.Skipped = append(r.Skipped, skip)
	}
	if len(r.Failures) > 0 {
		r.Outcome, r.Step, r.Err = OutcomeFailed, r.Failures[0].Step, r.Failures[0].Err
	}
	return r
}

func describe(r *instance.Run) Instance {
	inst := Instance{ID: r.ID, Workflow: r.Workflow, Status: Status(r.Status), Parent: r.Parent, Created: r.Created, Updated: r.Updated}
	inst.Version, inst.Revision, inst.unreadable = r.Version, revisionOf(r.Instance), r.Flaw
	s := r.State
	if s == nil {
		inst.Err = r.Flaw
		return inst
	}
	inst.Run, inst.Metadata, inst.Input, inst.States = s.Start.Run(), s.Metadata(), s.Start.Payload, visitsOf(r)
	inst.ConcurrencyKey, inst.Priority = s.ConcurrencyKey(), s.Start.Priority
	inst.Unresolved, inst.Published, inst.Err = s.Unresolved(), s.Published, s.Failure().AsError()
	inst.Version, inst.MovingTo = s.Version(), movingTo(r)
	inst.Effects, inst.details = describeEffects(s, r.Effects())
	inst.HasEarlierEffects = s.HasEarlierEffects()
	inst.stateStamp = s.PublishedState().Stamp
	if ending := r.Ending(); ending != nil {
		inst.Output, inst.Err, inst.Rollback = ending.Output.JSON, causeOf(ending), newRollbackResult(ending.Rollback)
	} else if r.Status == storage.Stuck && s.Stuck != nil {
		inst.Err = s.Stuck.Err.AsError()
	}
	return inst
}
