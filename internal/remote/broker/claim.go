package broker

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
)

// minClaimID keeps a counter from being used as a claim's id. Two workers that chose the same one would run the same attempt.
const minClaimID = 16

// Claim asks for one attempt.
type Claim struct {
	// ID is the worker's own choice. While it has the attempt, a claim with the same ID and Worker returns that again.
	ID     string
	Worker Worker
	// Lease is how long the worker may be silent, unless the attempt has heartbeat=.
	Lease time.Duration
	// Wait is how long to wait if nothing is due.
	Wait time.Duration
}

func (c *Claim) check() error {
	if len(c.ID) < minClaimID || len(c.ID) > history.MaxName {
		return invalid("claim_id must be a random text of %d to %d bytes, such as a UUID", minClaimID, history.MaxName)
	}
	return cmp.Or(c.Worker.check(), checkLease(c.Lease))
}

// Attempt is one that an outside worker has been given.
type Attempt struct {
	*remote.Attempt
	Instance string
	Args     []payload.Param
	// Ticket stands for it in later calls.
	Ticket string
	// TimeLeft is until its timeout, or zero if it has none. The worker loses it after a silence of Lease, and should send a
	// heartbeat once in every Beat.
	TimeLeft, Lease, Beat time.Duration
	// MustStop says that it was called back before the repeat of its claim.
	MustStop bool
}

// claimer is one call of Claim.
type claimer struct {
	*Broker
	Claim
	holder int64
}

// Claim returns an attempt, or nil if none has come in time.
func (b *Broker) Claim(ctx context.Context, caller Caller, claim Claim) (*Attempt, error) {
	if err := cmp.Or(claim.check(), caller.checkQueues(claim.Worker.Queues...)); err != nil {
		return nil, err
	}
	claim.Worker = claim.Worker.normalized()
	// The name is left out, since by default it is the worker's address, which a repeat need not come from.
	sum := digest(caller.Key, claim.ID, claim.Worker.Version, claim.Worker.Queues, claim.Worker.Handlers)
	c := claimer{b, claim, int64(binary.BigEndian.Uint64(sum[:])>>1|1) * -1}

	waiting, stopWaiting := context.WithTimeout(ctx, claim.Wait)
	defer stopWaiting()
	defer b.claims.enter(c.holder, stopWaiting)()
	b.roster.note(ctx, &caller, &claim.Worker, claim.Wait)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// A call to the store is not cut short when the worker hangs up, so that the repeat is sure to find what it has done.
	a, err := c.run(context.WithoutCancel(ctx), waiting)
	if a != nil {
		b.roster.note(ctx, &caller, &claim.Worker, min(a.Lease, maxSilence))
	}
	return a, err
}

func (c *claimer) run(ctx, waiting context.Context) (*Attempt, error) {
	if a, err := c.repeat(ctx); a != nil || err != nil {
		return a, err
	}
	heads, now, err := c.store.Routes(ctx, c.Worker.Queues)
	if err != nil {
		return nil, err
	}
	pauses := backoff.Backoff{First: minPoll, Max: maxPoll}
	for shares := c.Worker.shares(heads, now); ; {
		if a, err := c.take(ctx, shares); a != nil || err != nil {
			return a, err
		}
		if len(shares) > 0 && pauses.Wait(waiting) != nil { // what is due is locked, or another worker was first
			return nil, nil
		}
		if shares = c.lookout.await(waiting, &c.Worker); shares == nil {
			return nil, nil
		}
	}
}

// repeat returns the attempt that an earlier try at this claim has taken, if the worker still has it.
func (c *claimer) repeat(ctx context.Context) (*Attempt, error) {
	earlier, err := c.store.HeldOffers(ctx, c.holder)
	for i := range earlier {
		offer, now, err := c.liveOffer(ctx, remote.ClaimOf(&earlier[i], nil))
		if err != nil {
			return nil, err
		}
		if offer != nil && offer.Holder == c.holder {
			if a, err := c.give(ctx, offer, now); a != nil || err != nil {
				return a, err
			}
		}
	}
	return nil, err
}

// take claims offers from the shares until one can be given to the worker, or none is left.
func (c *claimer) take(ctx context.Context, shares []storage.OfferShare) (*Attempt, error) {
	for len(shares) > 0 {
		claimed, err := c.store.ClaimOffers(ctx, storage.OfferClaim{Holder: c.holder, Term: c.Lease, Shares: shares, Limit: 1, Bytes: math.MaxInt32})
		if len(claimed) == 0 {
			return nil, err
		}
		offer := &claimed[0].StoredOffer
		if claimed[0].IsHalted {
			if err := c.handBack(ctx, offer, history.Report{Outcome: history.NotBegun}); err != nil {
				return nil, err
			}
		} else if a, err := c.give(ctx, offer, offer.Claimed); a != nil || err != nil {
			return a, err
		}
	}
	return nil, nil
}

// give makes a claimed offer ready for the worker. It returns nil if the offer has ended, or was handed back as unfit.
func (c *claimer) give(ctx context.Context, offer *storage.StoredOffer, now time.Time) (*Attempt, error) {
	decoded, args, unfit := c.decode(offer)
	if unfit != nil {
		unfit = fmt.Errorf("the API cannot give a worker the attempt at %s: %w", offer.Handler, unfit)
		err := c.handBack(ctx, offer, history.Report{Outcome: history.Unfit, Err: history.Capture(unfit)})
		if errors.Is(unfit, ErrNoCodec) { // the next would be no better, and the worker's log should say so too
			return nil, unfit
		}
		return nil, err
	}
	h := &held{offer, decoded, now}
	if err := c.extend(ctx, h, c.Lease); errors.Is(err, storage.ErrOfferGone) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	t := ticket{Instance: []byte(offer.ID), Offer: decoded.ID, Holder: c.holder, Lease: c.Lease, Worker: c.Worker, OutputShape: decoded.OutputShape}
	a := &Attempt{Attempt: decoded, Instance: offer.ID, Args: args, Ticket: t.String(), Lease: h.term(c.Lease), MustStop: h.offer.IsInterrupted}
	if a.Beat = min(a.Lease/3, maxBeat); decoded.Timeout > 0 {
		a.TimeLeft = offer.Claimed.Add(decoded.Timeout).Sub(now)
	}
	return a, nil
}

// decode also refuses a step whose result could not be checked, before it has had its effect.
func (c *claimer) decode(offer *storage.StoredOffer) (*remote.Attempt, []payload.Param, error) {
	a, err := remote.Decode(offer.Data, c.codecs)
	if err != nil {
		return nil, nil, explainSealed(err)
	}
	if !a.Undo {
		if _, err := parseShape(a.OutputShape); err != nil {
			return nil, nil, err
		}
	}
	args, err := payload.ListParams(a.Params)
	return a, args, err
}

// handBack ends the claim on an offer that the worker has not seen.
func (c *claimer) handBack(ctx context.Context, offer *storage.StoredOffer, r history.Report) error {
	a, _ := remote.Decode(offer.Data, nil) // the offer's id needs no codec, and the report can do without it
	_, err := backoff.Retry(ctx, storage.IsRefusal, func() (any, error) { return nil, remote.ClaimOf(offer, a).Report(ctx, c.store, r, c.codecs) })
	if errors.Is(err, storage.ErrOfferGone) {
		return nil
	}
	return err
}

// openClaims are the calls of Claim that are under way, by their holders. A worker that has given up on one repeats it, though this
// process may not have noticed. If both went on waiting, the first could take an attempt that nobody would hear of.
type openClaims struct {
	mu     sync.Mutex
	latest map[int64]*openClaim
}

type openClaim struct {
	stopWaiting func()
	left        chan struct{}
}

// enter ends the wait of the holder's previous call, and returns once that has left.
func (o *openClaims) enter(holder int64, stopWaiting func()) (leave func()) {
	own := &openClaim{stopWaiting, make(chan struct{})}
	o.mu.Lock()
	if o.latest == nil {
		o.latest = map[int64]*openClaim{}
	}
	previous := o.latest[holder]
	o.latest[holder] = own
	o.mu.Unlock()
	if previous != nil {
		previous.stopWaiting()
		<-previous.left
	}
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if close(own.left); o.latest[holder] == own {
			delete(o.latest, holder)
		}
	}
}
