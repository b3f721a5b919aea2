package storage

import (
	"context"
	"errors"
	"time"
)

// Offers hands attempts to workers other than their instance's owner. An offer is one attempt on a named queue. The owner's
// Write makes it, and it ends in one of three ways: a Message with a Report, a Recall, or the deletion of its instance.
//
// An offer is stored under its instance's id, and only a transaction that has locked the instance's row changes it. No call but
// CountOffers reads more rows as offers pile up unclaimed.
type Offers interface {
	// Routes returns each route of the queues that has an unclaimed offer, in any order, and the store's time. If queues is nil
	// it looks at all.
	Routes(ctx context.Context, queues []string) (heads []RouteHead, now time.Time, err error)
	// ClaimOffers gives the holder unclaimed offers that are due. It goes through the shares in order, takes the oldest of each
	// first, and skips those whose instances are locked. It deletes those that it finds to be of a run that is gone.
	ClaimOffers(ctx context.Context, c OfferClaim) ([]ClaimedOffer, error)
	// Offer returns one offer with its Data, or nil, and the store's time.
	Offer(ctx context.Context, id string, key int64) (offer *StoredOffer, now time.Time, err error)
	// ExtendOffer sets when a claim expires, which may be sooner than before. It waits for a locked row. It returns ErrOfferGone
	// unless the holder has the offer and the claim has not expired. The offer that it returns has no Data. An offer of a run
	// that is gone counts as ended. A positive holder's claim has no expiry, and is returned as it is.
	ExtendOffer(ctx context.Context, id string, key, holder int64, expires time.Time) (StoredOffer, error)
	// HeldOffers returns a holder's offers, with no Data, in any order.
	HeldOffers(ctx context.Context, holder int64) ([]StoredOffer, error)
	// OffersOf returns the offers of an instance's current run, with no Data, in any order.
	OffersOf(ctx context.Context, id string) ([]StoredOffer, error)
	// LapsedOffers returns up to limit offers, with no Data, whose claims have expired or whose holders are workers that Reap or
	// Deregister has removed. While no offer is claimed it costs one small query.
	LapsedOffers(ctx context.Context, limit int) ([]StoredOffer, error)
	// CountOffers returns each route that has offers, in any order. It counts the unclaimed ones of each up to limit.
	CountOffers(ctx context.Context, limit int) ([]RouteTally, error)
}

// ErrOfferGone refuses a call about an offer that has ended, or that another holder has.
var ErrOfferGone = errors.New("the attempt is no longer this worker's")

// Route is what a worker must have to take an offer. Each name has at most 255 bytes, and only Handler may contain a zero byte.
type Route struct {
	Queue   string // never empty
	Version string // of a pinned run; otherwise empty
	Handler string
	Undo    bool // the handler is a rollback
}

// RouteHead says when the first unclaimed offer of a route is due.
type RouteHead struct {
	Route
	Due time.Time
}

// RouteTally is how many offers a route has.
type RouteTally struct {
	Route
	// Waiting counts those that are due and unclaimed, and Since is when the first of them became due.
	Waiting int
	Since   time.Time
	// Later counts those that are not due yet.
	Later, Claimed int
}

// Offer is an attempt as a Write puts it on a queue.
type Offer struct {
	// Key tells it from every other offer that its instance has had or will have. It is positive.
	Key int64
	Route
	Due  time.Time
	Data []byte // of any size, but not empty
}

// StoredOffer is an offer's row.
type StoredOffer struct {
	ID string // of the instance
	Offer
	// Holder is 0 while the offer is unclaimed. A positive one is a worker's lease, and the claim lasts as long as that. A negative
	// one is a claim with a lease of its own, which lasts until Expires. Due means nothing once there is a holder.
	Holder           int64
	Claimed, Expires time.Time
	// IsInterrupted says that a Recall has asked the holder to stop.
	IsInterrupted bool
}

// OfferClaim is a call of ClaimOffers.
type OfferClaim struct {
	Holder int64
	// Term is how long the claims of a negative Holder last.
	Term time.Duration
	// Shares name each route at most once.
	Shares []OfferShare
	// The claim ends when it has Limit offers, or their Data has reached Bytes. So the last one may overdraw that.
	Limit, Bytes int
}

// OfferShare is how many offers a claim may take from one route.
type OfferShare struct {
	Route
	Limit int
}

// ClaimedOffer is an offer that a claim has taken. Its Data is nil if a part is missing.
type ClaimedOffer struct {
	StoredOffer
	// IsHalted says that the attempt must be handed back and not begun. Its instance is paused or has ended, or has an order in
	// its inbox: a message with a Status, or with StartsRollback.
	IsHalted bool
}

// Recall is the owner's wish to have an offer back. It does nothing to one that has ended.
type Recall struct {
	Key  int64
	Kind RecallKind
	// Notice is the Data of the message that the instance is sent if the offer is withdrawn.
	Notice []byte
}

// RecallKind says what a Recall does to an offer that has a holder.
type RecallKind uint8

const (
	// Withdraw deletes an unclaimed offer and sends the Notice. It leaves a claimed one alone.
	Withdraw RecallKind = iota + 1
	// Interrupt is Withdraw, but marks a claimed offer as IsInterrupted.
	Interrupt
	// Drop deletes the offer whether or not it is claimed, and sends nothing.
	Drop
)

// Report makes a Message one about an offer. The message is refused with ErrOfferGone unless Holder has that offer.
type Report struct {
	Key, Holder int64
	// Expires, unless it is zero, must be that of the claim too. A claim that was extended meanwhile is then left alone.
	Expires time.Time
	// GoesOn keeps the offer. Otherwise the commit that adds the message ends it. If the instance is gone, has ended or is in
	// another run, the offer ends in any case, and the message is refused with ErrOfferGone.
	GoesOn bool
}
