package storagetest

import (
	"fmt"
	"strings"
	"time"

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

	{"OnlyAWriteThatCannotBeALateCopyMakesOffers", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		w.Data, w.Offers = nil, []storage.Offer{NewOffer(1)}
		f.Apply(w)
		f.OffersOf("a")

		f.Send(message("a", "m"), nil)
		w.InboxSeen = 1
		f.Apply(w)
		f.ClaimOffers(ClaimOf(Rival, 1), "a/1")
		f.Send(ReportOn("a", 1, Rival), nil)
		f.Apply(w)
		f.OffersOf("a")
	}},

	{"WriteThatIsRefusedOrRepeatedMakesNoOffers", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		w.Offers, w.Owner = []storage.Offer{NewOffer(1)}, Rival
		f.Write(w, storage.Fenced)
		f.Send(message("a", "m"), nil)
		w.Owner, w.Final = Owner, true
		f.Write(w, storage.Yielded)
		f.Write(Offering("a", NewOffer(1)), storage.Exists)
		f.routesAre(nil)

		w.Final = false
		f.Apply(w)
		f.recall("a", storage.Drop, 1)
		f.Write(w, storage.Repeated)
		f.routesAre(nil)
	}},

	{"OfferUnderAKeyInUseLeavesTheClaimAlone", func(f *Fixture) {
		w := Change(f.Apply(Offering("a", NewOffer(1))))
		f.ClaimOffers(ClaimOf(Rival, 1), "a/1")
		w.Offers = []storage.Offer{NewOffer(1)}
		f.Apply(w)
		f.routesAre(nil)
		f.held(Rival, "a/1")
	}},

	{"OfferKeepsLargeDataAndTheLongestNames", func(f *Fixture) {
		id, long := strings.Repeat("\xff", 255), strings.Repeat("'", 255)
		route := storage.Route{Queue: long, Version: long, Handler: "\x00" + long[1:], Undo: true}
		var made []storage.Offer
		for i, size := range []int{1, 8 << 10, 8<<10 + 1, 600 << 10} {
			made = append(made, storage.Offer{Key: 1<<62 + int64(i), Route: route, Due: longAgo, Data: Noise(size)})
		}
		f.Apply(Offering(id, made...))
		f.routesAre(nil, made[0])
		f.routesAre([]string{long}, made[0])
		var names []string
		for _, o := range made {
			f.Equal("stored offer", f.StoredOffer(id, o.Key).Offer, o)
			names = append(names, fmt.Sprint(id, "/", o.Key))
		}
		claim := ClaimOf(Rival, 9)
		claim.Shares[0].Route = route
		for i, got := range f.ClaimOffers(claim, names...) {
			f.Equal("claimed offer", got.Offer, made[i])
			f.Send(ReportOn(id, got.Key, Rival), nil)
			f.Equal("ended offer", f.StoredOffer(id, got.Key), (*storage.StoredOffer)(nil))
		}
	}},

	{"MalformedOfferIsAnError", func(f *Fixture) {
		for name, spoil := range map[string]func(*storage.Offer){
			"no key":            func(o *storage.Offer) { o.Key = 0 },
			"repeated key":      func(o *storage.Offer) { o.Key = 1 },
			"no data":           func(o *storage.Offer) { o.Data = nil },
			"no queue":          func(o *storage.Offer) { o.Queue = "" },
			"zero in a queue":   func(o *storage.Offer) { o.Queue = "a\x00b" },
			"zero in a version": func(o *storage.Offer) { o.Version = "\x00" },
			"long handler":      func(o *storage.Offer) { o.Handler = strings.Repeat("h", 256) },
		} {
			w := Offering("a", NewOffer(1), NewOffer(2))
			spoil(&w.Offers[1])
			if _, err := f.Store.Write(f.Context(), []storage.Write{w}); err == nil || !strings.Contains(err.Error(), `instance "a" cannot offer`) {
				f.Errorf("%s: got error %v", name, err)
			}
		}
		f.routesAre(nil)
	}},

	{"RoutesFindsTheHeadOfEachRouteOfTheQueues", func(f *Fixture) {
		var all, heads []storage.Offer
		for i, route := range []storage.Route{
			{Queue: "q", Handler: "A"}, {Queue: "q", Handler: "A", Undo: true}, {Queue: "q", Handler: "A\x00"}, {Queue: "q"},
			{Queue: "q", Version: "v1", Handler: "A"}, {Queue: "q", Handler: "B"},
			{Queue: "q\x01", Handler: "A"}, {Queue: "q ", Handler: "A"}, {Queue: "Q", Handler: "A"},
		} {
			heads = append(heads, storage.Offer{Route: route, Due: longAgo.AddDate(10*i, 0, 0)})
			for n := range []int{20, 1, 8}[i%3] {
				all = append(all, storage.Offer{Key: int64(1000 - len(all)), Route: route, Due: heads[i].Due.Add(time.Duration(n) * time.Second), Data: []byte("d")})
			}
		}
		f.Apply(Offering("a", all...))
		for range 2 { // a store may go by what it found before
			f.routesAre(nil, heads...)
			f.routesAre([]string{"q", "none", "q"}, heads[:6]...)
			f.routesAre([]string{"q ", "q\x01", "Q"}, heads[6:]...)
			f.routesAre([]string{"", "q\x00v1"})
			f.routesAre([]string{})
		}
		f.Delete("a")
		f.Apply(Offering("b", all[20], all[len(all)-8]))
		f.routesAre(nil, heads[1], heads[8])
		f.routesAre([]string{"q"}, heads[1])
	}},

	{"CountOffersTellsWaitingFromLaterAndClaimed", func(f *Fixture) {
		count := func(limit int, want ...storage.RouteTally) {
			f.Helper()
			got, err := f.Store.CountOffers(f.Context(), limit)
			f.Must(err)
			f.Equal("tallies", inAnyOrder(got), inAnyOrder(want))
		}
		count(9)
		var made []storage.Offer
		for key := range int64(10) {
			made = append(made, NewOffer(key+1))
		}
		later, taken := storage.Route{Queue: "later"}, storage.Route{Queue: "taken", Undo: true}
		made[6].Due, made[7].Due, made[8].Due = f.soon(), f.soon(), f.soon()
		made[8].Route, made[9].Route, made[5].Data = later, taken, Noise(300<<10)
		f.Apply(Offering("a", made...))
		f.ClaimOffers(ClaimOf(Rival, 2), "a/1", "a/2")
		claim := ClaimOf(Outsider, 2)
		claim.Shares = []storage.OfferShare{{Route: Charge, Limit: 1}, {Route: taken, Limit: 1}}
		f.ClaimOffers(claim, "a/3", "a/10")
		others := []storage.RouteTally{{Route: later, Later: 1}, {Route: taken, Claimed: 1}}
		count(9, append(others, storage.RouteTally{Route: Charge, Waiting: 3, Since: made[3].Due, Later: 2, Claimed: 3})...)
		count(1, append(others, storage.RouteTally{Route: Charge, Waiting: 1, Since: made[3].Due, Later: 1, Claimed: 3})...)
	}},
}
