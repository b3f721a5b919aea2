package storagetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var offerClaims = []behaviour{
	{"ClaimOfOffersKeepsToItsSharesAndLimitsAndTakesTheOldestThatAreDue", func(f *Fixture) {
		void := storage.Route{Queue: Charge.Queue, Handler: Charge.Handler, Undo: true}
		for key := int64(9); key > 0; key-- {
			charge, undo := NewOffer(key), NewOffer(10+key)
			if undo.Route = void; key == 9 {
				charge.Due = f.soon()
			}
			f.Apply(Offering(fmt.Sprint(10-key), charge, undo))
		}
		claim := ClaimOf(Rival, 3)
		claim.Shares = []storage.OfferShare{{Route: void, Limit: 2}, {Route: storage.Route{Queue: "empty"}, Limit: 9}, {Limit: 9}, {Route: Charge, Limit: 9}}
		f.ClaimOffers(claim, "9/11", "8/12", "9/1")

		claim = ClaimOf(Rival, 9)
		claim.Bytes = len(NewOffer(2).Data)
		f.ClaimOffers(claim, "8/2")
		claim.Bytes++
		f.ClaimOffers(claim, "7/3", "6/4")
		f.ClaimOffers(ClaimOf(Rival, 0))
		f.ClaimOffers(ClaimOf(Rival, 9), "5/5", "4/6", "3/7", "2/8")
		f.held(0)

		_, err := f.Store.ClaimOffers(f.Context(), ClaimOf(0, 9))
		f.is(err, storage.ErrNoHolder)
	}},

	{"ClaimedOfferIsHaltedWhileItsInstanceIsPausedEndedOrUnderAnOrder", func(f *Fixture) {
		for id, c := range map[string]struct {
			message        storage.Message
			statusOnceSeen storage.Status
			isHalted       bool
		}{
			"event":        {storage.Message{}, "", false},
			"pausing":      {storage.Message{Status: storage.Paused}, "", true},
			"paused":       {storage.Message{Status: storage.Paused}, storage.Paused, true},
			"resuming":     {storage.Message{Status: storage.Running}, "", true},
			"resumed":      {storage.Message{Status: storage.Running}, storage.Waiting, false},
			"cancelling":   {storage.Message{StartsRollback: true}, "", true},
			"rolling back": {storage.Message{StartsRollback: true}, storage.RollingBack, false},
			"ended":        {storage.Message{}, storage.Complete, true},
		} {
			w := Change(f.Apply(Offering(id, NewOffer(1))))
			c.message.ID = id
			f.Send(c.message, nil)
			if w.Status, w.InboxSeen = c.statusOnceSeen, 1; w.Status != "" {
				f.Apply(w)
			}
			f.Equal(id+" is halted", f.ClaimOffers(ClaimOf(Rival, 1), id+"/1")[0].IsHalted, c.isHalted)
		}
	}},

	{"RowKeepsItsStatusUntilAWriteHasSeenTheOrderToRollBack", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		f.Send(storage.Message{ID: "a", StartsRollback: true}, nil)
		w.Status = storage.Waiting
		w = Change(f.Apply(w))
		f.Equal("status before", w.Status, storage.Running)
		w.Status, w.InboxSeen = storage.RollingBack, 1
		f.Equal("status after", f.Apply(w).Status, storage.RollingBack)
	}},

	{"ClaimDeletesTheOffersOfEarlierRunsAndMakesUpForThem", func(f *Fixture) {
		w := Change(f.Apply(Offering("a", NewOffer(1), NewOffer(2), NewOffer(3))))
		w.NewRun, w.Workflow, w.Offers = true, Workflow, []storage.Offer{NewOffer(4), NewOffer(5), NewOffer(6)}
		f.Apply(w)
		f.OffersOf("a", "a/4", "a/5", "a/6")
		f.ClaimOffers(ClaimOf(Rival, 2), "a/4", "a/5")
		f.routesAre(nil, NewOffer(6))
	}},

	{"ClaimWithALeaseOfItsOwnLastsUntilItExpires", func(f *Fixture) {
		extend := func(key, holder int64, expires time.Time, want error) storage.StoredOffer {
			f.Helper()
			o, err := f.Store.ExtendOffer(f.Context(), "a", key, holder, expires)
			f.is(err, want)
			return o
		}
		f.Apply(Offering("a", NewOffer(1), NewOffer(2), NewOffer(3)))
		want := f.ClaimOffers(ClaimOf(Outsider, 2), "a/1", "a/2")[0].StoredOffer
		f.Equal("term", want.Expires.Sub(want.Claimed), time.Hour)
		f.Lapsed()
		first := want.Expires
		want.Data, want.Expires = nil, first.Add(time.Hour)
		f.Equal("extended offer", extend(1, Outsider, want.Expires.Add(-time.Nanosecond), nil), want)
		extend(1, Outsider-1, f.soon(), storage.ErrOfferGone)
		extend(3, 0, f.soon(), storage.ErrOfferGone)
		extend(4, Outsider, f.soon(), storage.ErrOfferGone)

		report := ReportOn("a", 1, Outsider)
		report.Report.Expires = first
		f.Send(report, storage.ErrOfferGone)
		extend(1, Outsider, longAgo, nil)
		extend(1, Outsider, f.soon(), storage.ErrOfferGone)
		report.Report.Expires = f.Lapsed("a/1")[0].Expires
		f.Send(report, nil)
		f.Lapsed()

		f.Continue("a", 0)
		extend(2, Outsider, f.soon(), storage.ErrOfferGone)
	}},

	{"WorkersClaimLapsesWhenTheWorkerHasBeenRemoved", func(f *Fixture) {
		const last = 1<<63 - 1
		f.Register(Owner, time.Hour)
		for i, holder := range []int64{1, Rival, Rival + 1, last} {
			id := fmt.Sprint(i)
			f.Register(holder, time.Hour)
			f.Apply(Offering(id, NewOffer(1)))
			f.ClaimOffers(ClaimOf(holder, 1), id+"/1")
		}
		o, err := f.Store.ExtendOffer(f.Context(), "1", 1, Rival, longAgo)
		f.Must(err)
		f.Equal("Expires", o.Expires, time.Time{})
		f.Register(Rival, 0)
		f.Lapsed()
		f.Reap(0)
		f.Lapsed("1/1")
		f.Must(errors.Join(f.Store.Deregister(f.Context(), 1), f.Store.Deregister(f.Context(), last)))
		f.Lapsed("0/1", "1/1", "3/1")
		some, err := f.Store.LapsedOffers(f.Context(), 2)
		f.Must(err)
		f.Equal("lapsed offers within a limit", len(some), 2)
	}},

	{"EachOfferIsClaimedOrWithdrawnAndNeverBoth", func(f *Fixture) {
		var (
			batch []storage.Write
			all   []string
			won   [4][]string
		)
		for i := range 30 {
			batch, all = append(batch, Offering(fmt.Sprint(i), NewOffer(1), NewOffer(2))), append(all, fmt.Sprint(i, "/1"), fmt.Sprint(i, "/2"))
		}
		f.Batch(batch, storage.Applied)
		f.together(len(won), func(i int) (err error) {
			if i == 0 {
				won[i], err = f.withdrawFirstOffers(batch)
			} else {
				won[i], err = f.claimAllOffers(int64(i))
			}
			return err
		})
		f.sameIDs("claimed or withdrawn", slices.Concat(won[:]...), all...)
		for i := 1; i < len(won); i++ {
			f.held(int64(i), won[i]...)
		}
	}},
}

// withdrawFirstOffers recalls offer 1 of each instance that the writes have created, and names those that came back.
func (f *Fixture) withdrawFirstOffers(creations []storage.Write) (names []string, err error) {
	for _, created := range creations {
		w := Change(storage.Instance{ID: created.ID, Token: created.Token, Owner: Owner, Seq: 1})
		w.Recalls = []storage.Recall{{Key: 1, Kind: storage.Withdraw}}
		result, err := f.insist(w)
		if err != nil {
			return nil, err
		}
		if result.InboxSent > 0 {
			names = append(names, w.ID+"/1")
		}
	}
	return names, nil
}

// claimAllOffers claims until no offer is left, and names those that it took.
func (f *Fixture) claimAllOffers(holder int64) (names []string, err error) {
	for {
		claimed, err := f.Store.ClaimOffers(f.Context(), ClaimOf(holder, 3))
		for i := range claimed {
			names = append(names, nameOf(&claimed[i].StoredOffer))
		}
		heads, _, routesErr := f.Store.Routes(f.Context(), nil)
		if err = errors.Join(err, routesErr); err != nil || len(heads) == 0 {
			return names, err
		}
	}
}
