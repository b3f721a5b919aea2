package worker

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/executor"
	"github.com/sagagen/saga/internal/worker/residency"
)

var errEvicted = errors.New("saga: the worker no longer has the instance")

// attempts stands between an execution's machine and the executor. It hands over the attempts that the machine launches, and
// brings what becomes of them back to the execution's goroutine.
type attempts struct {
	x       *execution
	waiting map[engine.AttemptID]*executor.Job           // those that have not begun
	granted []*executor.Job                              // those among them that have their turns
	cancels map[engine.AttemptID]context.CancelCauseFunc // of those that have begun and not returned
	saves   []chan<- error                               // checkpoints that wait for the next commit

	// blockedSince is since when attempts have been waiting with none running. It is zero if that is not so.
	blockedSince time.Time
	// lane is for the limit at which the latest attempt to be submitted has had to wait.
	lane storage.Lane
	// endIsolation is set while the instance has the worker to itself.
	endIsolation func()
}

// start begins the attempts whose turns have come, and asks for turns for those that the machine has ready. It follows the
// reading of the inbox, so a pause or a cancellation that came while an attempt waited keeps it from beginning.
func (a *attempts) start() engine.Status {
	x := a.x
	for _, job := range a.granted {
		id := job.Info.AttemptID
		switch current, isWanted := x.machine.Confirm(id); {
		case a.waiting[id] != job: // it was withdrawn
		case x.holder.lease.Draining() || !isWanted:
			a.withdraw(job)
		default:
			delete(a.waiting, id)
			job.Info.Attempt = current
			a.begin(job)
		}
	}
	a.granted = nil

	status := x.machine.Status()
	for ; status.Ready && !x.holder.lease.Draining(); status = x.machine.Status() {
		a.submit(a.classOf(status))
	}
	if isBlocked := len(a.waiting) > 0 && len(a.cancels) == 0; !isBlocked {
		a.blockedSince = time.Time{}
		x.holder.residents.setWaiting(&x.seat, storage.Lanes)
		return status
	}
	if a.blockedSince.IsZero() {
		a.blockedSince = x.now
	}
	x.holder.residents.setWaiting(&x.seat, a.lane)
	return status
}

func (a *attempts) classOf(status engine.Status) executor.Class {
	switch {
	case a.endIsolation != nil:
		return executor.Alone
	case status.OnTrial:
		return executor.OnTrial
	case status.Phase == engine.RollingBack:
		return executor.Rollback
	case status.Midway:
		return executor.Midway
	}
	return executor.First
}

// submit hands the machine's next attempt to the executor.
func (a *attempts) submit(class executor.Class) {
	x := a.x
	start := x.state.Start
	job := &executor.Job{Workflow: x.journal.row.Workflow, Class: class, Stopping: x.holder.lease.Stopping, Owner: a}
	info := &job.Info
	info.Attempt, info.InstanceID, info.Workflow, info.Metadata, info.Warner = x.machine.Launch(), x.id, start.Name, x.state.Metadata(), &x.warner
	handler, err := x.workflow.HandlerFor(&info.Attempt)
	if err != nil {
		a.Returned(info.AttemptID, engine.AttemptResult{Unfit: err})
		return
	}
	job.Body, job.Name = handler.Body, handler.Names[0]
	if x.holder.core.executor.Submit(job) {
		a.begin(job)
		return
	}
	if a.waiting == nil {
		a.waiting = map[engine.AttemptID]*executor.Job{}
	}
	a.waiting[info.AttemptID], a.lane = job, storage.ThrottledAt(job.Limit())
}

// begin runs a job that has its turn.
func (a *attempts) begin(job *executor.Job) {
	holder := a.x.holder
	if !holder.lease.Alive() {
		holder.core.executor.Withdraw(job)
		return
	}
	if a.cancels == nil {
		a.cancels = map[engine.AttemptID]context.CancelCauseFunc{}
	}
	a.cancels[job.Info.AttemptID] = holder.core.executor.Start(holder.attempts, job)
}

// withdraw takes back a job that has not begun. For the machine it is as if the attempt had never been launched.
func (a *attempts) withdraw(job *executor.Job) {
	delete(a.waiting, job.Info.AttemptID)
	a.x.holder.core.executor.Withdraw(job)
	a.Returned(job.Info.AttemptID, engine.AttemptResult{})
}

func (a *attempts) interrupt(ids []engine.AttemptID) {
	for _, id := range ids {
		if cancel := a.cancels[id]; cancel != nil {
			cancel(engine.ErrCancelled)
		} else if job := a.waiting[id]; job != nil {
			a.withdraw(job)
		}
	}
}

// describe adds to the facts whether the instance is here only to wait for its attempts' turns.
func (a *attempts) describe(f *residency.Facts) {
	if len(a.waiting) == 0 || len(a.granted) > 0 || f.Run.Ready {
		return
	}
	if f.BlockedSince = a.blockedSince; !f.IsBlockedForLong() {
		return
	}
	turns := a.x.holder.core.executor
	for _, job := range a.waiting {
		f.NearItsTurn = f.NearItsTurn || turns.IsNearItsTurn(job)
		f.NextInLine = f.NextInLine || turns.IsNextInLine(job)
	}
}

// isolate tries to get the worker for this instance alone, and reports whether it has.
func (a *attempts) isolate() bool {
	holder := a.x.holder
	ctx, cancel := context.WithCancel(holder.lease.Stopping)
	defer cancel()
	defer context.AfterFunc(holder.lease.Context, cancel)()
	a.endIsolation = holder.core.executor.Isolate(ctx, a)
	notify(holder.residents.wakeUp) // the dispatcher has claimed nothing meanwhile
	return a.endIsolation != nil
}

// rejoin ends the instance's isolation, if it has one.
func (a *attempts) rejoin() {
	if a.endIsolation != nil {
		a.endIsolation()
		a.endIsolation = nil
		notify(a.x.holder.residents.wakeUp)
	}
}

func (a *attempts) evict() {
	for _, cancel := range a.cancels {
		cancel(errEvicted)
	}
	for _, job := range a.waiting {
		a.x.holder.core.executor.Withdraw(job)
	}
	a.rejoin()
}

// confirmSaves follows each commit.
func (a *attempts) confirmSaves() {
	for _, saved := range a.saves {
		saved <- nil
	}
	a.saves = nil
}

// Granted implements executor.Owner.
func (a *attempts) Granted(job *executor.Job) {
	a.x.mailbox.post(func() { a.granted = append(a.granted, job) })
}

// TimedOut implements executor.Owner.
func (a *attempts) TimedOut(id engine.AttemptID, expiry engine.Expiry) {
	a.x.mailbox.post(func() { a.x.machine.TimedOut(id, expiry, a.x.tick()) })
}

// Returned implements executor.Owner.
func (a *attempts) Returned(id engine.AttemptID, result engine.AttemptResult) {
	a.x.mailbox.post(func() {
		if delete(a.cancels, id); result.Output.JSON != nil || result.Err != nil {
			a.x.referral.restart()
		}
		a.x.machine.Returned(id, result, a.x.tick())
	})
}

// Checkpoint implements executor.Owner.
func (a *attempts) Checkpoint(ctx context.Context, id engine.AttemptID, c engine.Checkpoint) error {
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
