package storagetest

import (
	"github.com/sagagen/saga/internal/storage"
)

var offers = []behaviour{
	{"OfferIsMadeClaimedAndReportedOn", func(f *Fixture) {
		f.routesAre(nil)
		w := Change(f.Start("a", storage.Keep))
		w.Offers, w.Hold = []storage.Offer{NewOffer(1)}, storage.Park
		f.Apply(w)
		f.routesAre([]string{"pci"}, NewOffer(1))
		want := storage.StoredOffer{ID: "a", Offer: NewOffer(1)}
		f.Equal("unclaimed offer", f.StoredOffer("a", 1), &want)

		row, before := f.Row("a"), f.Register(Rival, 1<<40)
		got := f.ClaimOffers(ClaimOf(Rival, 5), "a/1")[0]
		f.between("Claimed", before, got.Claimed, f.now())
		want.Holder, want.Claimed = Rival, got.Claimed
		f.Equal("claimed offer", got, storage.ClaimedOffer{StoredOffer: want})
		f.Equal("stored offer", f.StoredOffer("a", 1), &want)
		f.Equal("row after the claim", f.Row("a"), row)
		f.routesAre(nil)
		f.ClaimOffers(ClaimOf(Owner, 5))
		f.held(Rival, "a/1")
		f.OffersOf("a", "a/1")
		f.Lapsed()

		f.Send(ReportOn("a", 1, Rival), nil)
		f.Send(ReportOn("a", 1, Rival), storage.ErrOfferGone)
		f.Inbox("a", []byte("result"))
		f.held(Rival)
		f.OffersOf("a")
		f.Claim(1, "a")
	}},
}
