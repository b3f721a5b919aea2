package storagetest

import (
	"github.com/sagagen/saga/internal/storage"
)

var offerEndings = []behaviour{
	{"RecallDoesWhatItsKindSays", func(f *Fixture) {
		back := []byte("back")
		for id, kind := range map[string]storage.RecallKind{"withdraw": storage.Withdraw, "interrupt": storage.Interrupt, "drop": storage.Drop} {
			f.Apply(Offering(id, NewOffer(1), NewOffer(2)))
			f.ClaimOffers(ClaimOf(Rival, 1), id+"/1")
			f.recall(id, kind, 1, 2, 2, 3)
			sent := f.recall(id, kind, 1, 2).InboxSent
			if kind == storage.Drop {
				f.OffersOf(id)
				f.Inbox(id)
				continue
			}
			f.OffersOf(id, id+"/1")
			f.Inbox(id, back)
			f.Equal("InboxSent", sent, int64(1))
			f.Equal("is interrupted", f.StoredOffer(id, 1).IsInterrupted, kind == storage.Interrupt)
			f.Send(ReportOn(id, 1, Rival), nil)
		}
	}},

	{"NoticeArrivesAfterInboxSeenAndWakesItsInstance", func(f *Fixture) {
		w := Change(f.Apply(Offering("a", NewOffer(1), NewOffer(2))))
		f.Send(message("a", "seen"), nil)
		w.InboxSeen, w.Offers = 5, []storage.Offer{NewOffer(3)}
		w.Recalls = []storage.Recall{{Key: 1, Kind: storage.Withdraw, Notice: []byte("1")}, {Key: 3, Kind: storage.Withdraw}}
		f.Equal("InboxSent", f.Write(w, storage.Applied).InboxSent, int64(2))
		f.OffersOf("a", "a/2", "a/3")
		signals, err := f.Store.Signalled(f.Context(), Owner)
		f.Must(err)
		f.Equal("signals", signals, []storage.Signal{{ID: "a", Token: w.Token, InboxSent: 2}})

		w = Change(f.Row("a"))
		w.InboxSeen, w.Hold, w.Recalls = 2, storage.Park, []storage.Recall{{Key: 2, Kind: storage.Interrupt, Notice: []byte("2")}}
		f.Apply(w)
		f.Inbox("a", []byte("2"))
		f.Claim(1, "a")
	}},

	{"WriteThatIsRefusedRecallsNothing", func(f *Fixture) {
		w := Change(f.Apply(Offering("a", NewOffer(1))))
		w.Owner, w.Recalls = Rival, []storage.Recall{{Key: 1, Kind: storage.Drop}}
		f.Write(w, storage.Fenced)
		f.OffersOf("a", "a/1")
	}},

	{"OnlyTheHolderReportsAndOnlyOnce", func(f *Fixture) {
		f.Apply(Offering("a", NewOffer(1), NewOffer(2)))
		f.ClaimOffers(ClaimOf(Rival, 1), "a/1")
		progress, keyed := ReportOn("a", 1, Rival), ReportOn("a", 1, Rival)
		progress.Data, progress.Report.GoesOn, keyed.Key = []byte("progress"), true, "k"
		gone := storage.ErrOfferGone
		refusals, err := f.Store.Send(f.Context(), []storage.Message{
			ReportOn("a", 1, Owner), ReportOn("a", 2, Rival), ReportOn("a", 2, 0), ReportOn("a", 3, Rival), ReportOn("missing", 1, Rival),
			progress, keyed, ReportOn("a", 1, Rival), progress, keyed,
		})
		f.Must(err)
		f.Equal("refusals", refusals, []error{gone, gone, gone, gone, gone, nil, nil, gone, gone, nil})
		f.Send(keyed, nil)
		f.Inbox("a", progress.Data, keyed.Data)
		f.OffersOf("a", "a/2")
	}},

	{"ReportThatAddsNoMessageToALiveRunKeepsItsOffer", func(f *Fixture) {
		in := f.Apply(Offering("a", NewOffer(1)))
		f.ClaimOffers(ClaimOf(Rival, 1), "a/1")
		f.Send(storage.Message{ID: "a", Key: "k", MaxUnread: 1}, nil)
		repeat, full, misdirected := ReportOn("a", 1, Rival), ReportOn("a", 1, Rival), ReportOn("a", 1, Rival)
		repeat.Key, full.MaxUnread, misdirected.OnlyFor = "k", 1, storage.RunID{Token: in.Token, Start: 9}
		f.Send(repeat, nil)
		f.Send(full, storage.ErrInboxFull)
		f.Send(misdirected, storage.ErrOtherRun)
		f.held(Rival, "a/1")
	}},

	{"ReportToARunThatIsOverEndsTheOfferAndIsRefused", func(f *Fixture) {
		for id, end := range map[string]func(string){
			"ended":      f.end,
			"terminated": func(id string) { f.Send(storage.Message{ID: id, Status: storage.Terminated}, nil) },
			"continued":  func(id string) { f.Continue(id, 0) },
		} {
			f.Apply(Offering(id, NewOffer(1)))
			f.ClaimOffers(ClaimOf(Rival, 1), id+"/1")
			end(id)
			before, report := f.Row(id), ReportOn(id, 1, Rival)
			f.Send(ReportOn(id, 1, Owner), storage.ErrOfferGone)
			f.held(Rival, id+"/1")
			report.Report.GoesOn = true
			f.Send(report, storage.ErrOfferGone)
			f.held(Rival)
			f.Equal("row", f.Row(id), before)
		}
	}},

	{"OffersGoWithTheirInstance", func(f *Fixture) {
		f.Apply(Offering("a", NewOffer(1), NewOffer(2)))
		f.Apply(Offering("ab", NewOffer(3)))
		f.ClaimOffers(ClaimOf(Rival, 1), "a/1")
		f.Delete("a")
		f.held(Rival)
		f.routesAre(nil, NewOffer(3))
		f.Send(ReportOn("a", 1, Rival), storage.ErrOfferGone)
	}},
}
