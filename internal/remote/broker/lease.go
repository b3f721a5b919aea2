package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
)

const (
	// DefaultLease is how long an attempt that has no heartbeat= stays with a silent worker, unless the claim says otherwise.
	DefaultLease       = 30 * time.Second
	minLease, maxLease = time.Second, time.Hour
	// maxBeat bounds the advice on heartbeats, since only their answers tell a worker to stop.
	maxBeat = 5 * time.Second
)

func checkLease(term time.Duration) error {
	if term < minLease || term > maxLease {
		return invalid("lease_seconds must be from %.0f to %.0f", minLease.Seconds(), maxLease.Seconds())
	}
	return nil
}

// held is an offer that an outside worker has.
type held struct {
	offer   *storage.StoredOffer
	attempt *remote.Attempt
	now     time.Time // on the store's clock
}

// term returns how long the claim lasts after each heartbeat. asked is the term that the worker has asked for.
func (h *held) term(asked time.Duration) time.Duration { return cmp.Or(h.attempt.Heartbeat, asked) }

// extend has the claim last for its term from now, but not past the attempt's timeout. remote.Lapse tells from that why it ended.
func (b *Broker) extend(ctx context.Context, h *held, asked time.Duration) error {
	expires := h.now.Add(h.term(asked))
	if end := h.offer.Claimed.Add(h.attempt.Timeout); h.attempt.Timeout > 0 && end.Before(expires) {
		expires = end
	}
	if expires.Equal(h.offer.Expires) {
		return nil
	}
	extended, err := b.store.ExtendOffer(ctx, h.offer.ID, h.offer.Key, h.offer.Holder, expires)
	if err == nil {
		h.offer = &extended
	}
	return err
}

// liveOffer reads an offer, or returns nil if it has ended. A claim of the holder's that has expired is ended first, so that what a
// worker is told does not depend on whether a sweep has come by.
func (b *Broker) liveOffer(ctx context.Context, c remote.Claim) (*storage.StoredOffer, time.Time, error) {
	for {
		offer, now, err := b.store.Offer(ctx, c.Instance, c.Key)
		if offer == nil || offer.Holder != c.Holder || now.Before(offer.Expires) {
			return offer, now, err
		}
		if err := remote.Lapse(ctx, b.store, offer); err != nil {
			return nil, now, err
		}
	}
}

var errNotIssued = invalid("the ticket is not the one that was issued for its attempt")

// find returns the offer that a ticket is for, or storage.ErrOfferGone.
func (b *Broker) find(ctx context.Context, t *ticket) (*held, error) {
	offer, now, err := b.liveOffer(ctx, t.claim())
	switch {
	case offer == nil:
		return nil, cmp.Or(err, storage.ErrOfferGone)
	case offer.Holder != t.Holder || offer.Queue != t.Offer.Queue: // an offer never has a second holder, and its key omits the queue
		return nil, errNotIssued
	}
	a, err := remote.Decode(offer.Data, b.codecs)
	if err != nil {
		return nil, fmt.Errorf("the attempt at %s cannot be used: %w", offer.Handler, explainSealed(err))
	}
	return &held{offer, a, now}, nil
}

// Heartbeat extends an attempt's lease, and stores a checkpoint for its next attempt unless that is nil. Its answer is Accepted
// or Lost.
func (b *Broker) Heartbeat(ctx context.Context, c Caller, ticket string, checkpoint []byte) (Answer, error) {
	t, err := readTicket(&c, ticket)
	if err != nil {
		return Answer{}, err
	}
	h, err := b.find(ctx, t)
	if err == nil {
		err = b.extend(ctx, h, t.Lease)
	}
	if err == nil && checkpoint != nil {
		err = b.saveCheckpoint(ctx, t, checkpoint, h.now.Sub(h.offer.Claimed))
	}
	switch {
	case errors.Is(err, storage.ErrOfferGone):
		return Answer{Outcome: Lost, MustStop: true}, nil
	case err != nil:
		return Answer{}, err
	}
	b.roster.note(ctx, &c, &t.Worker, min(h.offer.Expires.Sub(h.now), maxSilence))
	return Answer{Outcome: Accepted, MustStop: h.offer.IsInterrupted}, nil
}
