package storagetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// Charge is the route of the offers that NewOffer makes.
var Charge = storage.Route{Queue: "pci", Handler: "Vault.Charge"}

// Refund is another route of the same queue.
var Refund = storage.Route{Queue: "pci", Handler: "Vault.Refund"}

// Outsider is a holder whose claims have leases of their own.
const Outsider int64 = -7003

// longAgo is before the present on any store's clock, also in virtual time.
var longAgo = time.Date(1991, 2, 3, 4, 5, 6, 0, time.UTC)

// NewOffer returns an offer on Charge that is due. One with a lower key is due earlier.
func NewOffer(key int64) storage.Offer {
	return storage.Offer{Key: key, Route: Charge, Due: longAgo.Add(time.Duration(key) * time.Microsecond), Data: fmt.Append(nil, "offer ", key)}
}

// Offering returns a write that creates an instance with the offers.
func Offering(id string, offers ...storage.Offer) storage.Write {
	w := Creation(id)
	w.Offers = offers
	return w
}

// ClaimOf returns a claim of up to limit offers on Charge.
func ClaimOf(holder int64, limit int) storage.OfferClaim {
	return storage.OfferClaim{Holder: holder, Term: time.Hour, Shares: []storage.OfferShare{{Route: Charge, Limit: limit}}, Limit: limit, Bytes: 1 << 30}
}

// ReportOn returns a message that ends an offer.
func ReportOn(id string, key, holder int64) storage.Message {
	return storage.Message{ID: id, Data: []byte("result"), Report: &storage.Report{Key: key, Holder: holder}}
}

// nameOf returns how the fixture's methods name an offer: by its instance and its key, as in "a/1".
func nameOf(o *storage.StoredOffer) string { return fmt.Sprint(o.ID, "/", o.Key) }

// ClaimOffers makes a claim and checks what it takes, in order. An offer is named as in "a/1".
func (f *Fixture) ClaimOffers(c storage.OfferClaim, want ...string) []storage.ClaimedOffer {
	f.Helper()
	claimed, err := f.Store.ClaimOffers(f.Context(), c)
	f.Must(err)
	var got []string
	for i := range claimed {
		got = append(got, nameOf(&claimed[i].StoredOffer))
	}
	f.Equal("claimed offers", got, want)
	return claimed
}

// StoredOffer returns an offer, or nil if it has ended.
func (f *Fixture) StoredOffer(id string, key int64) *storage.StoredOffer {
	f.Helper()
	o, _, err := f.Store.Offer(f.Context(), id, key)
	f.Must(err)
	return o
}

// OffersOf checks which offers an instance has.
func (f *Fixture) OffersOf(id string, want ...string) {
	f.Helper()
	offers, err := f.Store.OffersOf(f.Context(), id)
	f.Must(err)
	f.sameOffers("offers of "+id, offers, want...)
}

// Lapsed checks which offers have lapsed.
func (f *Fixture) Lapsed(want ...string) []storage.StoredOffer {
	f.Helper()
	offers, err := f.Store.LapsedOffers(f.Context(), 1000)
	f.Must(err)
	f.sameOffers("lapsed offers", offers, want...)
	return offers
}

func (f *Fixture) held(holder int64, want ...string) {
	f.Helper()
	offers, err := f.Store.HeldOffers(f.Context(), holder)
	f.Must(err)
	f.sameOffers("held offers", offers, want...)
}

func (f *Fixture) sameOffers(what string, offers []storage.StoredOffer, want ...string) {
	f.Helper()
	var got []string
	for i := range offers {
		got = append(got, nameOf(&offers[i]))
		f.Equal("data among "+what, offers[i].Data, []byte(nil))
	}
	f.sameIDs(what, got, want...)
}

// routesAre checks that the offers are the heads of the queues' routes.
func (f *Fixture) routesAre(queues []string, heads ...storage.Offer) {
	f.Helper()
	var want []storage.RouteHead
	for _, o := range heads {
		want = append(want, storage.RouteHead{Route: o.Route, Due: o.Due})
	}
	before := f.now()
	got, now, err := f.Store.Routes(f.Context(), queues)
	f.Must(err)
	f.between("the time", before, now, f.now())
	f.Equal("routes", inAnyOrder(got), inAnyOrder(want))
}

// inAnyOrder returns a form of the list that does not depend on its order.
func inAnyOrder[T any](list []T) (texts []string) {
	for _, each := range list {
		texts = append(texts, fmt.Sprintf("%#v", each))
	}
	slices.Sort(texts)
	return texts
}

// recall makes a write that has only recalls, each with the notice "back".
func (f *Fixture) recall(id string, kind storage.RecallKind, keys ...int64) storage.Result {
	f.Helper()
	w := Change(f.Row(id))
	w.Data = nil
	for _, key := range keys {
		w.Recalls = append(w.Recalls, storage.Recall{Key: key, Kind: kind, Notice: []byte("back")})
	}
	return f.Write(w, storage.Applied)
}

// PileOfOffers returns the creations of some instances, of three versions, with ten offers each. Those on Charge are due already,
// but after any from NewOffer. The others are on Refund, and are due at later.
func PileOfOffers(from, to int, later time.Time) (batch []storage.Write) {
	for i := from; i < to; i++ {
		w := Offering(fmt.Sprintf("pile%050d", i))
		w.Version, w.Hold = []string{"", "v1", "v2"}[i%3], storage.Park
		for n := range 10 {
			o := NewOffer(int64(n + 1))
			if o.Due = longAgo.AddDate(1, 0, 0); n%2 == 1 {
				o.Route, o.Due = Refund, later
			}
			w.Offers = append(w.Offers, o)
		}
		batch = append(batch, w)
	}
	return batch
}
