package engine

import (
	"slices"

	"github.com/sagagen/saga/internal/history"
)

// receiveReport takes the news of an attempt on a queue. The store lets through exactly one report that ends an offer, and only
// from the worker that has it. A late one is not checked by the store, and may come twice.
func (m *Machine) receiveReport(msg *history.Event) {
	r := msg.Report()
	if r.OfferKey != 0 {
		r.OfferID = m.state.offerWithKey(r.OfferKey)
	}
	o := m.state.op(r.Op)
	if o == nil || o.remote == nil || r.Run != m.state.Start.Key || r.Queue != o.remote.queue || m.state.end != nil {
		return
	}
	m.settle(msg.Time) // a timer that was due first wins its race with the step
	switch isCurrent := o.isOffered() && m.state.offerID(o) == r.OfferID; {
	case isCurrent && r.Outcome == history.SavedProgress:
		m.receiveCheckpoint(o, &r)
	case isCurrent:
		m.receiveOutcome(o, &r)
	case r.Outcome == history.ReturnedLate || r.Outcome == history.Returned:
		m.receiveLateReturn(o, &r)
	}
}

func (m *Machine) receiveOutcome(o *op, r *history.Report) {
	id := AttemptID{r.Op, r.Undo, r.Attempt}
	switch r.Outcome {
	case history.Returned:
		result := AttemptResult{Output: r.Value, Err: r.Err, Elapsed: r.Elapsed, Final: r.IsFinal}
		if r.RetryAfter != nil {
			result.RetryAfter, result.Exact = *r.RetryAfter, true
		}
		m.recordResult(o, id, result)
	case history.TimedOut, history.FellSilent:
		m.recordExpiry(o, id, Expiry{Elapsed: r.Elapsed, IsSilence: r.Outcome == history.FellSilent})
	case history.Lost:
		err := history.Errorf("the worker that had %s on the queue %s was lost", m.attempt(o, r.Undo).Handler, r.Queue)
		if losses := o.remote.losses + 1; losses >= suspectAfter {
			err = history.Errorf("%d workers in a row were lost with %s on the queue %s, which may be what kills them", losses, m.attempt(o, r.Undo).Handler, r.Queue)
		}
		m.record(history.Event{Kind: history.AttemptLost, Op: r.Op, Attempt: r.Attempt, Queue: r.Queue, Err: err, Flags: history.OnUndo.If(r.Undo)})
	case history.NotBegun:
		m.recordWithdrawal(r.OfferID, 0)
	case history.HandedBack:
		m.recordWithdrawal(r.OfferID, history.MayHaveBegun)
	case history.Unfit:
		m.recordWithdrawal(r.OfferID, history.MayHaveBegun)
		if o.needsAttempt(r.Undo) && m.fault == nil {
			m.fault = &fault{err: history.Errorf("on the queue %s: %w", r.Queue, r.Err), op: r.Op, isFinal: true}
		}
	}
}

// receiveCheckpoint cannot refuse a checkpoint, since the worker has been told that it is durable. If the history has no room
// for it, the step fails instead.
func (m *Machine) receiveCheckpoint(o *op, r *history.Report) {
	if r.Serial < o.remote.offer.checkpoint {
		return // a message whose sender had given up on it has landed after a later one
	}
	if r.Undo || m.state.size < history.MaxRun {
		m.record(history.NewCheckpointed(r.Op, r.Undo, r.GoType, r.Value, r.Serial))
		return
	}
	m.recall(o, Drop)
	result := AttemptResult{Err: history.Capture(errRunTooLarge), Final: true}
	m.retryOrFail(o, AttemptID{r.Op, false, r.Attempt}, result, history.StillRunning.If(o.Undo != ""))
}

// receiveLateReturn is returnedLate for an attempt on a queue, which may also be one whose worker was taken for lost.
func (m *Machine) receiveLateReturn(o *op, r *history.Report) {
	if r.Undo || o.Undo == "" || !o.remote.mayHaveBegun {
		return
	}
	wasAwaited := slices.Contains(o.remote.timedOut, givenUpRun{r.Attempt, r.Round})
	switch hasOutput := r.Value.JSON != nil; {
	case wasAwaited && !hasOutput && m.amendTimeout(o, r.Attempt):
		m.state.noteLateReturn(o, new(history.NewAttemptReturned(r.OfferID, r.Value)))
	case wasAwaited, hasOutput && o.output.JSON == nil:
		m.record(history.NewAttemptReturned(r.OfferID, r.Value))
	}
}
