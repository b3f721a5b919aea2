package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

func (l *link) Routes(ctx context.Context, queues []string) ([]storage.RouteHead, time.Time, error) {
	var now time.Time
	heads, err := ask(ctx, l.p, request{what: "routes"}, func(ctx context.Context) (heads []storage.RouteHead, err error) {
		heads, now, err = l.p.db.Routes(ctx, queues)
		return heads, err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return heads, now, nil
}

func (l *link) ClaimOffers(ctx context.Context, c storage.OfferClaim) ([]storage.ClaimedOffer, error) {
	return ask(ctx, l.p, request{what: "claim offers", commits: true}, func(ctx context.Context) ([]storage.ClaimedOffer, error) {
		claimed, err := l.p.db.ClaimOffers(ctx, c)
		for i := range claimed {
			if f := l.p.claimedOffer(l.p, &claimed[i]); f != nil {
				l.p.waylay(f, "claims")
			}
		}
		return claimed, err
	})
}

func (l *link) Offer(ctx context.Context, id string, key int64) (*storage.StoredOffer, time.Time, error) {
	var now time.Time
	offer, err := ask(ctx, l.p, request{what: fmt.Sprint("offer ", key), id: id}, func(ctx context.Context) (offer *storage.StoredOffer, err error) {
		offer, now, err = l.p.db.Offer(ctx, id, key)
		return offer, err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return offer, now, nil
}

func (l *link) ExtendOffer(ctx context.Context, id string, key, holder int64, expires time.Time) (storage.StoredOffer, error) {
	return ask(ctx, l.p, request{what: "extend", id: id}, func(ctx context.Context) (storage.StoredOffer, error) {
		return l.p.db.ExtendOffer(ctx, id, key, holder, expires)
	})
}

func (l *link) HeldOffers(ctx context.Context, holder int64) ([]storage.StoredOffer, error) {
	return ask(ctx, l.p, request{what: "held"}, func(ctx context.Context) ([]storage.StoredOffer, error) { return l.p.db.HeldOffers(ctx, holder) })
}

func (l *link) OffersOf(ctx context.Context, id string) ([]storage.StoredOffer, error) {
	return ask(ctx, l.p, request{what: "offers", id: id}, func(ctx context.Context) ([]storage.StoredOffer, error) { return l.p.db.OffersOf(ctx, id) })
}

func (l *link) LapsedOffers(ctx context.Context, limit int) ([]storage.StoredOffer, error) {
	return ask(ctx, l.p, request{what: "lapsed"}, func(ctx context.Context) ([]storage.StoredOffer, error) { return l.p.db.LapsedOffers(ctx, limit) })
}

func (l *link) CountOffers(ctx context.Context, limit int) ([]storage.RouteTally, error) {
	return ask(ctx, l.p, request{what: "count offers"}, func(ctx context.Context) ([]storage.RouteTally, error) { return l.p.db.CountOffers(ctx, limit) })
}
