package remote

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
)

// Claim is a holder's right to report on one offer.
type Claim struct {
	Instance    string
	Key, Holder int64
	// ID is zero if the offer's data cannot be read. The instance then finds the offer by its Key.
	ID history.OfferID
	// Expires, unless it is zero, keeps a report from ending a claim that has been extended since.
	Expires time.Time
}

// ClaimOf returns the claim on a stored offer. a is its attempt, or nil if that cannot be read.
func ClaimOf(offer *storage.StoredOffer, a *Attempt) Claim {
	c := Claim{Instance: offer.ID, Key: offer.Key, Holder: offer.Holder}
	if a != nil {
		c.ID = a.ID
	}
	return c
}

// Message returns the message that gives the instance a report. The store refuses it with storage.ErrOfferGone unless the claim
// still holds, or the report is a late one.
func (c Claim) Message(r history.Report, codecs []history.Codec) (storage.Message, error) {
	m := storage.Message{ID: c.Instance}
	if r.Outcome != history.ReturnedLate {
		m.Report = &storage.Report{Key: c.Key, Holder: c.Holder, Expires: c.Expires, GoesOn: r.Outcome == history.SavedProgress}
	}
	if r.OfferID = c.ID; c.ID == (history.OfferID{}) {
		r.OfferKey = c.Key
	}
	return instance.Message(m, r.Message(), codecs)
}

// Report returns once the report is durable. It is safe to repeat, but the repeat of one that has ended the offer is refused.
func (c Claim) Report(ctx context.Context, st instance.Poster, r history.Report, codecs []history.Codec) error {
	m, err := c.Message(r, codecs)
	if err != nil {
		return err
	}
	return st.Post(ctx, m)
}

// ReportOf returns what an instance is told of the result of an attempt that was begun.
func ReportOf(result engine.AttemptResult) history.Report {
	switch {
	case result.Unfit != nil:
		return history.Report{Outcome: history.Unfit, Err: history.Capture(result.Unfit)}
	case result.Output.JSON == nil && result.Err == nil:
		return history.Report{Outcome: history.HandedBack}
	}
	r := history.Report{Outcome: history.Returned, Value: result.Output, Err: result.Err, Elapsed: result.Elapsed, IsFinal: result.Final}
	if result.Exact {
		r.RetryAfter = &result.RetryAfter
	}
	return r
}

// maxSwept is how many lapsed claims are read at once.
const maxSwept = 256

// Store is what ending a claim needs of the store.
type Store interface {
	storage.Offers
	instance.Poster
}

// Sweep tells the instances of all the claims that have lapsed. It needs no codec.
func Sweep(ctx context.Context, st Store) error {
	for {
		lapsed, err := st.LapsedOffers(ctx, maxSwept)
		if err != nil {
			return err
		}
		errs := make(chan error, len(lapsed))
		for i := range lapsed {
			go func() { errs <- Lapse(ctx, st, &lapsed[i]) }() // so that the reports share commits
		}
		for range lapsed {
			err = errors.Join(err, <-errs)
		}
		if err != nil || len(lapsed) < maxSwept {
			return err
		}
	}
}

// Lapse ends a claim that has expired or whose worker is gone, unless it has been extended or has ended meanwhile.
func Lapse(ctx context.Context, st Store, lapsed *storage.StoredOffer) error {
	offer, _, err := st.Offer(ctx, lapsed.ID, lapsed.Key)
	if offer == nil {
		return err
	}
	a, _ := Decode(offer.Data, nil)
	c, r := ClaimOf(lapsed, a), history.Report{Outcome: history.Lost}
	if hasOwnLease := lapsed.Holder < 0; hasOwnLease {
		c.Expires, r = lapsed.Expires, expiryOf(a, lapsed.Expires.Sub(lapsed.Claimed))
	}
	if err := c.Report(ctx, st, r, nil); !errors.Is(err, storage.ErrOfferGone) {
		return err
	}
	return nil
}

// expiryOf says what it means that a claim with a lease of its own has lasted for so long. Such a lease is never extended past
// the attempt's timeout, and its term is the attempt's heartbeat if that has one.
func expiryOf(a *Attempt, lasted time.Duration) history.Report {
	switch {
	case a != nil && a.Timeout > 0 && lasted >= a.Timeout.Truncate(time.Microsecond):
		return history.Report{Outcome: history.TimedOut, Elapsed: a.Timeout}
	case a != nil && a.Heartbeat > 0:
		return history.Report{Outcome: history.FellSilent, Elapsed: lasted}
	}
	return history.Report{Outcome: history.Lost}
}
