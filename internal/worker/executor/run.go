package executor

import (
	"context"
	"sync"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/stack"
)

// run is a job from its start until its owner has the result.
type run struct {
	executor *Executor
	job      *Job
	// limit has the attempt's context. Its clock is started only if the attempt has a timeout.
	limit timeLimit
	// pulse is nil unless the attempt must send heartbeats.
	pulse   *pulse
	timeout sync.Once
	call    call
}

func (r *run) hasTimeout() bool { return r.job.Info.Timeout > 0 }

// toEnd is the attempt's goroutine.
func (r *run) toEnd() {
	stack.GrowTo4KiB()
	r.executor.begin(r.job)
	ctx := r.limit.Context
	if r.hasTimeout() {
		r.limit.start(r.job.Info.Timeout, r.timeOut)
		ctx = &r.limit
	}
	if limit := r.job.Info.Heartbeat; limit > 0 {
		r.pulse = watchPulse(limit, func() { r.expire(engine.Expiry{Elapsed: r.limit.elapsed(), IsSilence: true}) })
		ctx = &r.limit
	}
	// The result is reported in a deferred function, because a mock that is called wrongly ends the goroutine.
	var result engine.AttemptResult
	returned := false
	defer func() {
		if !returned {
			result = engine.AttemptResult{Err: history.Errorf("%s ended its goroutine without returning", r.job.Info.Handler), Final: true}
		}
		r.report(result)
	}()
	r.call = call{executor: r.executor, job: r.job}
	result = r.call.result(r.call.from(ctx, 0))
	returned = true
}

func (r *run) timeOut() { r.expire(engine.Expiry{Elapsed: r.job.Info.Timeout}) }

// expire frees the slot, because a body that hangs must not keep its own rollback from running.
func (r *run) expire(x engine.Expiry) {
	r.timeout.Do(func() {
		job := r.job
		job.Info.Cancel(engine.ErrAttemptTimeout)
		r.executor.freeSlot(job)
		if job.Stopping.Err() == nil {
			job.Owner.TimedOut(job.Info.AttemptID, x)
		}
	})
}

func (r *run) report(result engine.AttemptResult) {
	job := r.job
	if r.pulse != nil {
		r.pulse.stop()
	}
	if r.hasTimeout() && r.limit.stop() {
		r.timeOut()
	}
	result.Elapsed = r.limit.elapsed()
	r.timeout.Do(func() {}) // waits for a timeout that is being reported, and prevents a later one
	job.Info.Cancel(nil)
	if job.Stopping.Err() != nil {
		result.Err = nil // the shutdown may have caused it, so the attempt runs again elsewhere
	}
	r.executor.end(job, result)
}

// Heartbeat implements attempt.Supervisor.
func (r *run) Heartbeat() {
	if r.pulse != nil {
		r.pulse.beat()
	}
}

// Save implements attempt.Supervisor. The attempt's clocks stand still meanwhile, and it ends with a heartbeat.
func (r *run) Save(ctx context.Context, c engine.Checkpoint) error {
	if r.hasTimeout() {
		r.limit.pause()
		defer r.limit.resume()
	}
	if r.pulse != nil {
		r.pulse.pause()
		defer r.pulse.resume()
	}
	return r.job.Owner.Checkpoint(ctx, r.job.Info.AttemptID, c)
}
