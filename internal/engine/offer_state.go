package engine

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// remote is what a history says of an op whose attempts go to a queue.
//
// The history alone says whether an attempt is out, because the write that records an offer also makes it, and every way in
// which an offer ends sends the instance one report. So a new owner need not look at the queue.
type remote struct {
	queue string
	round int    // how many AttemptOffered the op has had
	offer *offer // nil unless an attempt is on the queue, or with a worker, or its report is unread
	// mayHaveBegun is false only if it is certain that no attempt at the step has ever run.
	mayHaveBegun bool
	losses       int          // how many workers in a row were lost with the next attempt
	timedOut     []givenUpRun // the attempts at the step that count in op.stillRunning
}

type offer struct {
	undo bool
	due  time.Time
	// checkpoint is the serial of the latest that its worker has saved.
	checkpoint int
	// isOutdated says that the attempt would be described otherwise now, so it is offered anew unless a worker has it.
	isOutdated bool
}

// givenUpRun is one run of an attempt's body.
type givenUpRun struct{ attempt, round int }

func (o *op) isOffered() bool { return o.remote != nil && o.remote.offer != nil }

// offerID names the offer that is out.
func (s *State) offerID(o *op) history.OfferID {
	r := o.remote
	return history.OfferID{Run: s.Start.Key, Queue: r.queue, Op: o.Op, Undo: r.offer.undo, Attempt: o.triesOf(r.offer.undo).failed + 1, Round: r.round}
}

// offerWithKey returns the zero value if no such offer is out.
func (s *State) offerWithKey(key int64) history.OfferID {
	for o := range s.offered {
		if id := s.offerID(o); id.Key() == key {
			return id
		}
	}
	return history.OfferID{}
}

func (s *State) setOffer(o *op, next *offer) {
	if o.remote.offer != nil {
		s.openOffers--
	}
	if o.remote.offer = next; next != nil {
		s.openOffers++
	}
}

// offered yields the ops that have an attempt out.
func (s *State) offered(yield func(*op) bool) {
	for i, left := len(s.ops)-1, s.openOffers; left > 0; i-- {
		if o := s.ops[i]; o.isOffered() {
			if left--; !yield(o) {
				return
			}
		}
	}
}

// applyToOffer applies an AttemptOffered, an AttemptWithdrawn, or the AttemptLost of an attempt on a queue.
func (s *State) applyToOffer(e *history.Event) error {
	o, undo := s.op(e.Op), e.Flags.Has(history.OnUndo)
	if o == nil || undo && o.undo == nil || o.remote == nil && e.Queue == "" {
		return errOutOfPlace
	}
	if s.recoveredAt == s.pos-1 { // an attempt that comes back at once has not shown that the run can go on
		s.recoveredAt = s.pos
	}
	if o.remote == nil { // its handler has moved to a queue since the step began
		o.remote = &remote{queue: e.Queue, mayHaveBegun: true}
	}
	r := o.remote
	if e.Kind == history.AttemptOffered {
		r.round++
		s.setOffer(o, &offer{undo: undo, due: later(e.Time, e.Due)})
		return nil
	}
	s.setOffer(o, nil)
	if e.Kind == history.AttemptLost {
		s.noteLostWorker(o, e)
	}
	if !undo && (e.Kind == history.AttemptLost || e.Flags.Has(history.MayHaveBegun)) {
		r.mayHaveBegun, o.tries.last = true, max(o.tries.last, e.Attempt)
	}
	return nil
}

func (s *State) noteLostWorker(o *op, e *history.Event) {
	o.remote.losses++
	if e.Flags.Has(history.OnUndo) {
		o.undo.tries.err, s.lastErroredUndo = e.Err, o
		return
	}
	o.lost, o.graceFrom, o.tries.err = true, e.Time, e.Err
	if o.cancel == nil {
		s.lastErrored = o
	}
}

// endOffer applies, for an op that has a queue, what an attempt's result or a skip means for its offer.
func (s *State) endOffer(o *op, e *history.Event) {
	r := o.remote
	r.mayHaveBegun, r.losses = r.mayHaveBegun || e.Attempt > 0, 0
	if e.Flags.Has(history.StillRunning) {
		// Its worker may not have heard of a cancellation, so the grace period counts from now in any case.
		r.timedOut, o.graceFrom = append(r.timedOut, givenUpRun{e.Attempt, r.round}), e.Time
	}
	if s.setOffer(o, nil); e.Flags.Has(history.Offered) {
		s.setOffer(o, &offer{undo: e.Kind == history.RollbackAttemptErrored, due: e.Due})
	}
}

// noteLateReturn applies an AttemptReturned to an op that has a queue. It reports whether that attempt counted as still running.
func (s *State) noteLateReturn(o *op, e *history.Event) (wasStillRunning bool) {
	r := o.remote
	if o.isOffered() && r.offer.undo && e.Payload != nil && o.output.JSON == nil {
		r.offer.isOutdated = true // the rollback should be given the output
	}
	before := len(r.timedOut)
	r.timedOut = slices.DeleteFunc(r.timedOut, func(run givenUpRun) bool { return run == givenUpRun{e.Attempt, e.OfferRound()} })
	return len(r.timedOut) < before
}
