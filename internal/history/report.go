package history

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/sagagen/saga/internal/payload"
)

// OfferID names one offer of an attempt on a queue. An attempt that comes back with no result is offered again, in a later round.
type OfferID struct {
	Run     string `json:"run"` // the key of the run
	Queue   string `json:"queue"`
	Op      int    `json:"op"`
	Undo    bool   `json:"undo,omitempty"`
	Attempt int    `json:"attempt"`
	Round   int    `json:"round"`
}

// Key returns the positive number under which the offer is stored.
func (id OfferID) Key() int64 {
	var buffer [64]byte
	w := append(writer(buffer[:0]), id.Run...)
	for _, n := range [...]int{id.Op, int(OnUndo.If(id.Undo)), id.Attempt, id.Round} {
		w.uint(n)
	}
	sum := sha256.Sum256(w)
	return int64(binary.LittleEndian.Uint64(sum[:])>>1) | 1
}

// Event returns an event of the kind that names the offer.
func (id OfferID) Event(kind Kind) Event {
	return Event{Kind: kind, Time: time.Unix(0, 0), Link: id.Run, Queue: id.Queue, Op: id.Op, Attempt: id.Attempt, N: id.Round, Flags: OnUndo.If(id.Undo)}
}

// OfferID is the inverse of OfferID.Event.
func (e *Event) OfferID() OfferID {
	return OfferID{Run: e.Link, Queue: e.Queue, Op: e.Op, Undo: e.Flags.Has(OnUndo), Attempt: e.Attempt, Round: e.N}
}

// OfferOutcome is what a Report says. The values are stored.
type OfferOutcome string

// All but the last two end the offer.
const (
	// Returned comes with a Value or an Err.
	Returned OfferOutcome = "returned"
	// TimedOut and FellSilent are about an attempt that may still be running.
	TimedOut   OfferOutcome = "timed_out"
	FellSilent OfferOutcome = "fell_silent"
	// Lost says that the lease of the worker that had the attempt has ended.
	Lost OfferOutcome = "lost"
	// NotBegun says that the attempt has come back untouched.
	NotBegun OfferOutcome = "not_begun"
	// HandedBack says that it has stopped with no result, as at a shutdown.
	HandedBack OfferOutcome = "handed_back"
	// Unfit comes with an Err, which says why the worker's code cannot run the attempt.
	Unfit OfferOutcome = "unfit"
	// SavedProgress comes with a checkpoint as its Value.
	SavedProgress OfferOutcome = "checkpoint"
	// ReturnedLate is about an offer that has ended already. It has a Value if the attempt has succeeded.
	ReturnedLate OfferOutcome = "returned_late"
)

// Report is what an instance is told of an offer.
type Report struct {
	OfferID
	// OfferKey is set in place of the OfferID by a sender that could not read the offer.
	OfferKey int64

	Outcome OfferOutcome
	Value   payload.Value
	GoType  string // of a checkpoint
	// Serial rises with each checkpoint of one offer, so that one which lands late can be told.
	Serial int
	Err    *Error
	// Elapsed is how long the attempt has run.
	Elapsed time.Duration
	// IsFinal forbids a retry. RetryAfter, unless it is nil, replaces the policy's delay.
	IsFinal    bool
	RetryAfter *time.Duration
}

// Message returns the report as an AttemptReported.
func (r *Report) Message() Event {
	e := r.Event(AttemptReported)
	e.Name, e.Key, e.Err, e.Policy.Timeout, e.Origin = string(r.Outcome), r.GoType, r.Err, r.Elapsed, r.OfferKey
	if e.SetValue(r.Value); r.Serial != 0 {
		e.Ops = []int{r.Serial}
	}
	if e.Flags |= NoRetry.If(r.IsFinal); r.RetryAfter != nil {
		e.Flags, e.Policy.Delay = e.Flags|ExactDelay, *r.RetryAfter
	}
	return e
}

// Report is the inverse of Report.Message.
func (e *Event) Report() Report {
	r := Report{
		OfferID: e.OfferID(), Outcome: OfferOutcome(e.Name), Value: e.Value(), GoType: e.Key, Err: e.Err,
		Elapsed: e.Policy.Timeout, IsFinal: e.Flags.Has(NoRetry), OfferKey: e.Origin,
	}
	if len(e.Ops) > 0 {
		r.Serial = e.Ops[0]
	}
	if e.Flags.Has(ExactDelay) {
		r.RetryAfter = new(e.Policy.Delay)
	}
	return r
}
