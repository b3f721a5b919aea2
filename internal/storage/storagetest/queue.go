package storagetest

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var queue = []behaviour{
	{"ClaimSetsTheOwnerAndRaisesTheEpoch", func(f *Fixture) {
		want := f.Start("a", storage.Enqueue)
		want.Owner, want.Epoch = Rival, 1
		claimed, _, err := f.Store.Claim(f.Context(), Rival, []string{Workflow, Workflow}, 5)
		f.Must(err)
		f.Equal("claimed", claimed, []storage.Instance{want})
		f.Equal("row", f.Row("a"), want)
		f.Claim(5)
	}},

	{"ClaimTakesTheLongestDueOfItsWorkflows", func(f *Fixture) {
		now, workflows := f.now(), []string{"Even", "Odd"}
		for i := range 300 {
			workflows = append(workflows, fmt.Sprint("Idle", i))
		}
		for i := range 6 {
			w := Creation(fmt.Sprint(i))
			w.Workflow, w.Hold, w.Wake = workflows[i%2], storage.ParkUntil, now.Add(-time.Duration(i)*time.Minute)
			f.Apply(w)
		}
		f.sleepUntil("of another workflow", now.Add(-time.Hour))
		for _, want := range [][]string{{"5", "4", "3"}, {"2"}, {"1", "0"}} {
			claimed, _, err := f.Store.Claim(f.Context(), Rival, workflows, len(want))
			f.Must(err)
			f.Equal("claimed", idsOf(claimed), want)
		}
		for _, workflows := range [][]string{workflows, nil} {
			claimed, wait, err := f.Store.Claim(f.Context(), Rival, workflows, 1)
			f.Must(err)
			f.Equal("claimed, and whether none will be due", []any{len(claimed), wait < 0}, []any{0, true})
		}
	}},

	{"ClaimTellsHowLongToWait", func(f *Fixture) {
		f.Start("owned", storage.Keep)
		f.Start("parked", storage.Park)
		f.Start("retired", storage.Retire)
		f.Equal("none will be due", f.Claim(1) < 0, true)
		f.sleepUntil("far", time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
		f.Equal("the wait is centuries", f.Claim(1) > 200*365*24*time.Hour, true)

		before := f.now()
		wake := before.Add(time.Hour).In(time.FixedZone("east", 13*3600))
		f.sleepUntil("sleeping", wake)
		f.Start("a", storage.Enqueue)
		f.sleepUntil("b", time.Time{})
		f.Equal("wait with a limit of none", f.Claim(0), time.Duration(0))
		f.Equal("wait with one left", f.Claim(1, "b"), time.Duration(0))
		for _, wait := range []time.Duration{f.Claim(1, "a"), f.Claim(1)} {
			f.between("the time from which the wait counts", before, wake.Add(-wait), f.now())
		}
	}},

	{"OwnedAndSignalledListOneOwnersInstances", func(f *Fixture) {
		signalled := func(owner int64, want ...string) {
			f.Helper()
			ids, err := f.Store.Signalled(f.Context(), owner)
			f.Must(err)
			f.sameIDs("signalled", ids, want...)
		}
		w := Change(f.Start("a", storage.Keep))
		f.Start("b", storage.Keep)
		f.Start("c", storage.Park)
		signalled(Owner)
		for _, id := range []string{"a", "a", "c"} {
			f.Send(message(id, "m"), nil)
		}
		f.owned(0)
		f.Claim(5, "c")
		f.owned(Owner, "a", "b")
		f.owned(Rival, "c")
		signalled(Rival, "c")
		signalled(Owner, "a")
		w.InboxSeen = 1
		w = Change(f.Apply(w))
		signalled(Owner, "a")
		w.InboxSeen = 2
		f.Apply(w)
		signalled(Owner)
	}},

	{"ReleaseTakesOnlyTheOwnersNamedInstances", func(f *Fixture) {
		f.Start("rival's", storage.Enqueue)
		f.Claim(1, "rival's")
		want := f.Start("a", storage.Keep)
		others := []storage.Instance{f.Start("unnamed", storage.Keep), f.Start("parked", storage.Park), f.Row("rival's")}
		for range 2 {
			f.Must(f.Store.Release(f.Context(), Owner, []string{"a", "a", "parked", "rival's", "missing"}))
		}
		want.Owner, want.Epoch, want.Dirty = 0, 1, true
		f.Equal("row", f.Row("a"), want)
		for _, in := range others {
			f.Equal("row", f.Row(in.ID), in)
		}
		f.Claim(5, "a")
	}},
}

func (f *Fixture) owned(owner int64, want ...string) {
	f.Helper()
	ids, err := f.Store.Owned(f.Context(), owner)
	f.Must(err)
	f.sameIDs("owned", ids, want...)
}
