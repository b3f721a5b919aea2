package storagetest

import (
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var referrals = []behaviour{
	{"ReferralHoldsDespiteUnseenMessagesUntilAnotherComes", func(f *Fixture) {
		w := Change(f.Apply(Offering("a", NewOffer(1))))
		f.Send(message("a", "unseen"), nil)
		w.Data, w.Hold, w.Lane, w.Wake = nil, storage.Refer, storage.ReferredTo(Rival), f.soon()
		w.Recalls = []storage.Recall{{Key: 1, Kind: storage.Withdraw}}
		f.Apply(w)
		f.Equal("heads", f.View(Workflow).Heads, []storage.Head{{Workflow: Workflow, Lane: w.Lane, Due: w.Wake}})
		f.Claim(1)
		f.Send(message("a", "another"), nil)
		f.lanes(map[storage.Lane][]string{storage.Begun: {"a"}})
	}},

	{"EveryLaneKeepsItsOwnHeadAndAReferredOneIsNewsBeforeItIsDue", func(f *Fixture) {
		view := f.View(Workflow)
		due := view.Until.Add(time.Hour)
		want := []storage.Head{
			f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.ReferredTo(0), Due: due}),
			f.queueAt(storage.Head{Workflow: Workflow, Lane: storage.Unstarted - 1, Due: due}),
		}
		f.glance(view, want...)
		for _, lane := range []storage.Lane{storage.Rollbacks, storage.ReferredTo(0) - 1, storage.Unstarted} {
			want = append(want, f.queueAt(storage.Head{Workflow: Workflow, Lane: lane, Due: longAgo}))
		}
		f.Equal("heads", inAnyOrder(f.View(Workflow).Heads), inAnyOrder(want))
		share := storage.Share{Workflow: Workflow, Lane: want[0].Lane, DueBy: due, Places: 9, PlaceSize: 1 << 20}
		f.Equal("instances claimed early", len(f.claimShares(9, share)), 1)
		f.Equal("heads", inAnyOrder(f.View(Workflow).Heads), inAnyOrder(slices.Delete(want, 0, 1)))
	}},

	{"WriteThatKeepsDirtyLeavesItAsItIs", func(f *Fixture) {
		write := func(keeps, want bool) {
			f.Helper()
			w := Change(f.Row("a"))
			w.KeepsDirty = keeps
			f.Equal("Dirty", f.Apply(w).Dirty, want)
		}
		f.Start("a", storage.Keep)
		write(true, false)
		f.Reap(1)
		f.Claim(1, "a")
		write(true, true)
		write(false, false)
	}},
}
