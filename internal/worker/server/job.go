package server

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/executor"
	"github.com/sagagen/saga/internal/worker/registry"
)

// lastWordTimeout bounds the report of a success by a worker whose lease has ended.
const lastWordTimeout = 5 * time.Second

// job is one claimed attempt, from its claim until its last report. It has a goroutine of its own, so its reports are in order.
type job struct {
	executor.Job
	server      *server
	claim       remote.Claim
	route       storage.Route
	size        int
	warner      payload.Warner
	checkpoints atomic.Int64

	ctx    context.Context
	cancel context.CancelCauseFunc

	granted  chan struct{}
	expired  chan engine.Expiry
	returned chan engine.AttemptResult
}

func (s *server) newJob(offer *storage.StoredOffer, a *remote.Attempt) *job {
	j := &job{server: s, claim: remote.ClaimOf(offer, a), route: offer.Route, size: len(offer.Data)}
	j.ctx, j.cancel = context.WithCancelCause(s.Attempts)
	return j
}

func (j *job) name() offerName { return offerName{j.claim.Instance, j.claim.Key} }

// prepare makes the job one that the executor can run.
func (j *job) prepare(a *remote.Attempt, handler registry.Handler, claimed time.Time) {
	j.granted, j.expired, j.returned = make(chan struct{}), make(chan engine.Expiry, 1), make(chan engine.AttemptResult, 1)
	j.warner = payload.Warner{Logger: j.server.Logger, Workflow: a.Workflow, Instance: j.claim.Instance}
	j.Body, j.Name, j.Workflow, j.Class = handler.Body, handler.Names[0], a.Workflow, executor.Midway
	if j.Stopping, j.Owner = j.server.Lease.Stopping, j; a.Undo {
		j.Class = executor.Rollback
	}
	info := &j.Info
	info.Attempt, info.InstanceID, info.Workflow, info.Metadata, info.Warner = a.Attempt, j.claim.Instance, a.Workflow, a.Metadata, &j.warner
	info.Due = claimed
}

func (j *job) interrupt() { j.cancel(engine.ErrCancelled) }

// run follows the job's submission to the executor, which may have given it its turn at once.
func (j *job) run(hasTurn bool) {
	if !j.begin(hasTurn) {
		j.report(history.Report{Outcome: history.NotBegun})
		j.end()
		return
	}
	var expiry engine.Expiry
	select {
	case expiry = <-j.expired:
	case result := <-j.returned:
		if len(j.expired) == 0 {
			j.reportResult(result)
			j.end()
			return
		}
		j.returned <- result
		expiry = <-j.expired
	}
	r := history.Report{Outcome: history.TimedOut, Elapsed: expiry.Elapsed}
	if expiry.IsSilence {
		r.Outcome = history.FellSilent
	}
	j.report(r)
	j.server.workload.freeSlot(j)
	j.reportLate((<-j.returned).Output)
	j.server.workload.remove(j)
	j.cancel(nil)
}

func (j *job) end() {
	j.server.workload.freeSlot(j)
	j.server.workload.remove(j)
	j.cancel(nil)
}

// begin waits for the attempt's turn and starts it. It reports false if the attempt is no longer wanted here by then.
func (j *job) begin(hasTurn bool) bool {
	s := j.server
	defer s.workload.leaveLine(j)
	if !hasTurn {
		select {
		case <-j.granted:
		case <-j.ctx.Done():
		case <-s.Lease.Stopping.Done():
		}
	}
	if j.ctx.Err() != nil || s.Lease.Draining() || !s.Lease.Alive() {
		s.Executor.Withdraw(&j.Job)
		return false
	}
	s.Executor.Start(j.ctx, &j.Job)
	return true
}

// reportResult says nothing of a failure once the lease has ended, since that may have caused it. A success is always worth
// telling: the step's rollback is given its output.
func (j *job) reportResult(result engine.AttemptResult) {
	hasSucceeded := result.Output.JSON != nil
	if !hasSucceeded && !j.server.Lease.Alive() {
		return
	}
	if isAccepted := j.report(remote.ReportOf(result)); !isAccepted && hasSucceeded {
		j.reportLate(result.Output)
	}
}

func (j *job) reportLate(output payload.Value) {
	if !j.Info.Undo {
		j.report(history.Report{Outcome: history.ReturnedLate, Value: output})
	}
}

// report repeats a report until the store has answered or the lease has ended, and returns whether it is known to have arrived.
func (j *job) report(r history.Report) bool {
	s := j.server
	if r.Outcome == history.Unfit && s.misfits.excuse(j.claim.ID, j.route) {
		r = history.Report{Outcome: history.HandedBack}
	}
	var refusal error
	isAnswered := s.Lease.Alive() && s.Lease.Retry("report on an attempt", j.claim.Instance, func() error {
		err := j.claim.Report(s.Lease.Context, s.Store, r, s.Codecs)
		if storage.IsRefusal(err) && !errors.Is(err, storage.ErrClosed) {
			refusal, err = err, nil
		}
		return err
	})
	if isAnswered || r.Value.JSON == nil {
		return isAnswered && refusal == nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.Lease.Context), lastWordTimeout)
	defer cancel()
	return j.claim.Report(ctx, s.Store, r, s.Codecs) == nil
}

// Granted implements executor.Owner.
func (j *job) Granted(*executor.Job) { close(j.granted) }

// TimedOut implements executor.Owner.
func (j *job) TimedOut(_ engine.AttemptID, x engine.Expiry) { j.expired <- x }

// Returned implements executor.Owner.
func (j *job) Returned(_ engine.AttemptID, result engine.AttemptResult) { j.returned <- result }

// Checkpoint implements executor.Owner. As on the instance's own worker, trouble with the store does not fail the attempt.
func (j *job) Checkpoint(ctx context.Context, _ engine.AttemptID, c engine.Checkpoint) error {
	s, r := j.server, history.Report{Outcome: history.SavedProgress, Value: c.Value, GoType: c.GoType, Serial: int(j.checkpoints.Add(1))}
	for pauses := backoff.Default(); ; {
		switch err := j.claim.Report(ctx, s.Store, r, s.Codecs); {
		case err == nil:
			return nil
		case errors.Is(err, storage.ErrOfferGone):
			return fmt.Errorf("%w: the attempt has ended", engine.ErrCancelled)
		case ctx.Err() == nil:
			s.Lease.Report("store a checkpoint", err, "instance", j.claim.Instance)
		}
		if pauses.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
		if !s.Lease.Alive() {
			return errLostAttempt
		}
	}
}
