package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Outcome is what has become of a call about an attempt. The values are promised to other programs.
type Outcome string

const (
	// Accepted says that the call, or an earlier try at it, has had its effect.
	Accepted Outcome = "accepted"
	// Late says that the worker had lost the attempt, but that its result has been sent to the instance for the step's rollback.
	Late Outcome = "late"
	// Lost says that the worker had lost the attempt, and that nothing which it has returned is kept.
	Lost Outcome = "lost"
)

// Answer is what a worker is told about its attempt.
type Answer struct {
	Outcome Outcome
	// MustStop is for a heartbeat. It says that the attempt is no longer wanted.
	MustStop bool
}

// Complete reports that an attempt has succeeded. result is nil if there is none. After an error the worker still has the attempt.
func (b *Broker) Complete(ctx context.Context, c Caller, ticket string, result json.RawMessage) (Answer, error) {
	output, err := newOutput(result)
	if err != nil {
		return Answer{}, err
	}
	return b.finish(ctx, &c, ticket, history.Report{Outcome: history.Returned, Value: output})
}

// Failure is how an attempt has failed.
type Failure struct {
	Err error
	// IsFinal forbids a retry. RetryAfter, unless it is nil, replaces the policy's delay.
	IsFinal    bool
	RetryAfter *time.Duration
}

// Fail reports that an attempt has failed.
func (b *Broker) Fail(ctx context.Context, c Caller, ticket string, f Failure) (Answer, error) {
	return b.finish(ctx, &c, ticket, history.Report{Outcome: history.Returned, Err: history.Capture(f.Err), IsFinal: f.IsFinal, RetryAfter: f.RetryAfter})
}

// Release hands an attempt back, which costs no retry. Unless it has not begun, its step will be undone by a rollback.
func (b *Broker) Release(ctx context.Context, c Caller, ticket string, mayHaveBegun bool) (Answer, error) {
	if mayHaveBegun {
		return b.finish(ctx, &c, ticket, history.Report{Outcome: history.HandedBack})
	}
	return b.finish(ctx, &c, ticket, history.Report{Outcome: history.NotBegun})
}

// Reject hands back an attempt that the worker's code cannot run, which makes its instance stuck and costs no retry.
func (b *Broker) Reject(ctx context.Context, c Caller, ticket, reason string) (Answer, error) {
	return b.finish(ctx, &c, ticket, history.Report{Outcome: history.Unfit, Err: history.Errorf("a worker cannot run the attempt: %s", reason)})
}

// finish sends the report that ends an attempt.
func (b *Broker) finish(ctx context.Context, c *Caller, ticket string, r history.Report) (Answer, error) {
	t, err := readTicket(c, ticket)
	if err != nil {
		return Answer{}, err
	}
	// The key depends on all that the report says, so that only a true repeat is taken for one.
	key := fmt.Sprintf("\x00report:%x", digest(t.Offer, t.Holder, r))
	if err := b.deliver(ctx, t, r, key); !errors.Is(err, storage.ErrOfferGone) {
		return answer(Accepted, err)
	}
	if isRepeat, err := instance.HasKey(ctx, b.store, string(t.Instance), key); isRepeat || err != nil {
		return answer(Accepted, err)
	}
	isSent, err := b.deliverLate(ctx, t, r, key+" late")
	if isSent && r.Value.JSON != nil {
		return answer(Late, err)
	}
	return answer(Lost, err)
}

func answer(o Outcome, err error) (Answer, error) {
	if err != nil {
		return Answer{}, err
	}
	return Answer{Outcome: o}, nil
}

// deliver returns storage.ErrOfferGone unless the worker still has the attempt.
func (b *Broker) deliver(ctx context.Context, t *ticket, r history.Report, key string) error {
	h, err := b.find(ctx, t)
	if err != nil {
		return err
	}
	if r.Value.JSON != nil && !h.attempt.Undo {
		if err := checkOutput(r.Value, h.attempt.OutputShape); err != nil {
			return err
		}
	}
	r.Elapsed = h.now.Sub(h.offer.Claimed)
	return b.post(ctx, t, r, key, storage.RunID{})
}

// deliverLate tells an instance that an attempt which it has given up on is no longer running, and gives it any result. Only the
// step's rollback cares. The store does not check such a message, so the ticket is held against the history first.
func (b *Broker) deliverLate(ctx context.Context, t *ticket, r history.Report, key string) (isSent bool, err error) {
	if t.Offer.Undo {
		return false, nil
	}
	if isSent, err := instance.HasKey(ctx, b.store, string(t.Instance), key); isSent || err != nil {
		return isSent, err
	}
	run, err := instance.ReadCurrent(ctx, b.store, string(t.Instance), b.codecs)
	if run == nil || err != nil || !hasStepToUndo(run.Events, t.Offer) {
		return false, err
	}
	if errors.Is(run.Flaw, history.ErrSealed) {
		return false, explainSealed(run.Flaw)
	}
	if r.Value.JSON != nil {
		if err := checkOutput(r.Value, t.OutputShape); err != nil {
			return false, err
		}
	}
	err = b.post(ctx, t, history.Report{Outcome: history.ReturnedLate, Value: r.Value}, key, run.CurrentRun())
	if storage.IsRefusal(err) && !errors.Is(err, storage.ErrClosed) {
		return false, nil
	}
	return err == nil, err
}

// hasStepToUndo reports whether the events are those of the offer's run, in which its step has a rollback and went to its queue.
func hasStepToUndo(events []history.Event, id history.OfferID) bool {
	has := func(matches func(*history.Event) bool) bool {
		return slices.ContainsFunc(events, func(e history.Event) bool { return e.Op == id.Op && matches(&e) })
	}
	return len(events) > 0 && events[0].Key == id.Run &&
		has(func(e *history.Event) bool { return e.Kind == history.StepStarted && e.Undo != "" }) &&
		has(func(e *history.Event) bool { return e.Queue == id.Queue })
}

func (b *Broker) post(ctx context.Context, t *ticket, r history.Report, key string, onlyFor storage.RunID) error {
	m, err := t.claim().Message(r, b.codecs)
	if err != nil {
		return err
	}
	m.Key, m.OnlyFor = key, onlyFor
	return b.store.Post(ctx, m)
}
