package storagetest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// ClaimDue claims up to limit instances of the workflows, from all lanes, beginning with the lane whose head is due first.
func ClaimDue(ctx context.Context, s storage.Queue, owner int64, workflows []string, limit int) (claimed []storage.Instance, err error) {
	heads, now, err := s.Heads(ctx, workflows)
	heads = slices.DeleteFunc(heads, func(h storage.Head) bool { return h.Due.After(now) })
	if err != nil || len(heads) == 0 {
		return nil, err
	}
	slices.SortFunc(heads, func(a, b storage.Head) int { return a.Due.Compare(b.Due) })
	var shares []storage.Share
	for _, h := range heads {
		shares = append(shares, storage.Share{Workflow: h.Workflow, Lane: h.Lane, DueBy: now, Places: limit, PlaceSize: math.MaxInt64})
	}
	taken, err := s.Claim(ctx, owner, shares, limit)
	for _, c := range taken {
		claimed = append(claimed, c.Instance)
	}
	return claimed, err
}

// Claim claims up to limit instances of Workflow for Rival, and checks which they are. It returns how long it is until the
// next is due: zero if one is due now, and a negative time if none has a due time.
func (f *Fixture) Claim(limit int, want ...string) time.Duration {
	f.Helper()
	claimed, err := ClaimDue(f.Context(), f.Store, Rival, []string{Workflow}, limit)
	f.Must(err)
	f.sameIDs("claimed", idsOf(claimed), want...)
	heads, now, err := f.Store.Heads(f.Context(), []string{Workflow})
	if f.Must(err); len(heads) == 0 {
		return -1
	}
	return max(0, slices.MinFunc(heads, func(a, b storage.Head) int { return a.Due.Compare(b.Due) }).Due.Sub(now))
}

// claimShares returns the ids that a claim takes, in order.
func (f *Fixture) claimShares(places int, shares ...storage.Share) (ids []string) {
	f.Helper()
	claimed, err := f.Store.Claim(f.Context(), Rival, shares, places)
	f.Must(err)
	for _, c := range claimed {
		ids = append(ids, c.ID)
	}
	return ids
}

// lanes checks which instances are in each of Workflow's lanes, by claiming them all.
func (f *Fixture) lanes(want map[storage.Lane][]string) {
	f.Helper()
	heads, now, err := f.Store.Heads(f.Context(), []string{Workflow})
	f.Must(err)
	for lane := range storage.Lanes {
		hasHead := slices.ContainsFunc(heads, func(h storage.Head) bool { return h.Lane == lane })
		if f.Equal(fmt.Sprint("whether there is a head in lane ", lane), hasHead, len(want[lane]) > 0); !hasHead {
			continue
		}
		all := storage.Share{Workflow: Workflow, Lane: lane, DueBy: now.AddDate(1, 0, 0), Places: 100, PlaceSize: 1 << 20}
		f.sameIDs(fmt.Sprint("lane ", lane), f.claimShares(100, all), want[lane]...)
	}
}

var queue = []behaviour{
	{"ClaimSetsTheOwnerAndRaisesTheEpoch", func(f *Fixture) {
		want := f.Start("a", storage.Enqueue)
		want.Owner, want.Epoch = Rival, 1
		claimed, err := ClaimDue(f.Context(), f.Store, Rival, []string{Workflow, Workflow}, 5)
		f.Must(err)
		f.Equal("claimed", claimed, []storage.Instance{want})
		f.Equal("row", f.Row("a"), want)
		f.Claim(5)
	}},

	{"ClaimTakesTheLongestDueOfEachShareInTurn", func(f *Fixture) {
		now, workflows := f.now(), []string{"Even", "Odd"}
		for i := range 300 {
			workflows = append(workflows, fmt.Sprint("Idle", i))
		}
		for i := range 8 {
			w := Creation(fmt.Sprint(i))
			w.Workflow, w.Status, w.Hold, w.Wake = workflows[i%2], storage.Waiting, storage.ParkUntil, now.Add(-time.Duration(i)*time.Minute)
			f.Apply(w)
		}
		f.sleepUntil("of another workflow", now.Add(-time.Hour))
		heads, _, err := f.Store.Heads(f.Context(), workflows)
		f.Must(err)
		slices.SortFunc(heads, func(a, b storage.Head) int { return cmp.Compare(a.Workflow, b.Workflow) })
		f.Equal("heads", heads, []storage.Head{
			{Workflow: "Even", Lane: storage.Begun, Due: now.Add(-6 * time.Minute)}, {Workflow: "Odd", Lane: storage.Begun, Due: now.Add(-7 * time.Minute)},
		})

		share := func(workflow string, places int) storage.Share {
			return storage.Share{Workflow: workflow, Lane: storage.Begun, DueBy: now.Add(-time.Minute), Places: places, PlaceSize: 1 << 20}
		}
		f.Equal("by the shares' places", f.claimShares(9, share("Even", 1), share("Odd", 2)), []string{"6", "7", "5"})
		f.Equal("by the claim's places", f.claimShares(1, share("Odd", 9), share("Even", 9)), []string{"3"})
		var all []storage.Share
		for _, workflow := range slices.Backward(workflows) {
			all = append(all, share(workflow, 9))
		}
		f.Equal("by the time", f.claimShares(9, all...), []string{"1", "4", "2"})
		f.Equal("with no share", f.claimShares(9), []string(nil))
	}},

	{"AnInstanceThatWasStuckSleepsInTheLaneBegun", func(f *Fixture) {
		for id, status := range map[string]storage.Status{"delayed": storage.Queued, "retrying": storage.RollingBack} {
			creation := Creation(id)
			creation.Status, creation.Hold = storage.Stuck, storage.Keep
			f.Apply(creation)
			w := Change(f.Row(id))
			w.Status, w.Hold, w.Wake = status, storage.ParkUntil, f.now().Add(time.Hour)
			f.Apply(w)
		}
		f.lanes(map[storage.Lane][]string{storage.Begun: {"delayed", "retrying"}})
	}},

	{"AWriteOrAReleaseChoosesTheLane", func(f *Fixture) {
		later := f.now().Add(time.Hour)
		for id, w := range map[string]storage.Write{
			"new":          {Status: storage.Queued, Hold: storage.Enqueue},
			"delayed":      {Status: storage.Queued, Hold: storage.ParkUntil},
			"child":        {Status: storage.Queued, Hold: storage.Enqueue, Parent: "parent"},
			"sleeping":     {Status: storage.Waiting, Hold: storage.ParkUntil},
			"parked":       {Status: storage.RollingBack, Hold: storage.Park},
			"at Mail":      {Status: storage.Running, Hold: storage.Throttle, Lane: storage.ThrottledAt("Mail")},
			"at Charge":    {Status: storage.Running, Hold: storage.Throttle, Lane: storage.ThrottledAt("Charge")},
			"retrying":     {Status: storage.RollingBack, Hold: storage.ParkUntil},
			"lost":         {Status: storage.Running, Hold: storage.Keep},
			"lost in undo": {Status: storage.RollingBack, Hold: storage.Keep},
		} {
			creation := Creation(id)
			creation.Status, creation.Hold, creation.Parent, creation.Wake, creation.Lane = w.Status, w.Hold, w.Parent, later, w.Lane
			f.Apply(creation)
		}
		f.Must(f.Store.Release(f.Context(), Owner, []string{"lost", "lost in undo"}))
		unfinished, err := f.Store.Unfinished(f.Context(), Workflow, 100)
		f.Must(err)
		f.Equal("unfinished", len(unfinished), 10)
		f.lanes(map[storage.Lane][]string{
			storage.Rollbacks: {"retrying", "lost in undo"}, storage.Begun: {"child", "sleeping", "lost"},
			storage.ThrottledAt("Mail"): {"at Mail"}, storage.ThrottledAt("Charge"): {"at Charge"}, storage.Unstarted: {"new", "delayed"},
		})
	}},

	{"AMessageMakesAnInstanceDueInALaneThatIsNoLessUrgent", func(f *Fixture) {
		later := f.now().Add(time.Hour)
		send := func(id string, status storage.Status, hold storage.Hold, startsRollback ...bool) {
			w := Creation(id)
			w.Status, w.Hold, w.Wake, w.Lane = status, hold, later, storage.ThrottledAt("Mail")
			f.Apply(w)
			for _, starts := range startsRollback {
				f.Send(storage.Message{ID: id, Data: []byte("m"), StartsRollback: starts}, nil)
			}
		}
		send("delayed", storage.Queued, storage.ParkUntil, false)
		send("cancelled early", storage.Queued, storage.Enqueue, true, false)
		send("throttled", storage.Running, storage.Throttle, false)
		send("cancelled", storage.Waiting, storage.Park, true, false)
		send("undoing", storage.RollingBack, storage.Park, false)
		heads, now, err := f.Store.Heads(f.Context(), []string{Workflow})
		f.Must(err)
		f.Equal("heads that are due", len(slices.DeleteFunc(heads, func(h storage.Head) bool { return h.Due.After(now) })), 3)
		f.lanes(map[storage.Lane][]string{
			storage.Rollbacks: {"cancelled", "undoing"}, storage.Begun: {"cancelled early", "throttled"}, storage.Unstarted: {"delayed"},
		})
	}},

	{"ClaimCountsPlacesByTheSizeOfTheRunAndTheInbox", func(f *Fixture) {
		now := f.now()
		for i, id := range []string{"a", "b", "c", "d"} {
			w := Creation(id)
			w.Data = make([]byte, 300<<10)
			if id == "a" { // only its second run counts
				w = Change(f.Apply(w))
				w.NewRun, w.Workflow, w.Data = true, Workflow, make([]byte, 7)
			}
			w.Status, w.Hold, w.Wake = storage.Waiting, storage.ParkUntil, now.Add(time.Duration(i-9)*time.Minute)
			f.Apply(w)
		}
		f.Send(storage.Message{ID: "b", Data: make([]byte, 100<<10)}, nil)
		share := storage.Share{Workflow: Workflow, Lane: storage.Begun, DueBy: now, Places: 7, PlaceSize: 100 << 10}
		claimed, err := f.Store.Claim(f.Context(), Rival, []storage.Share{share}, 100)
		f.Must(err)
		sizes := map[string]int64{}
		for _, c := range claimed {
			sizes[c.ID] = c.Size
		}
		f.Equal("sizes", sizes, map[string]int64{"a": 7, "b": 400 << 10, "c": 300 << 10})
		f.Equal("one that is larger than the claim", f.claimShares(1, share), []string{"d"})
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
			var signals []storage.Signal
			for _, id := range want {
				in := f.Row(id)
				signals = append(signals, storage.Signal{ID: id, Token: in.Token, InboxSent: in.InboxSent})
			}
			got, err := f.Store.Signalled(f.Context(), owner)
			f.Must(err)
			f.Equal("signalled", got, signals)
			news, err := f.Store.Glance(f.Context(), owner, storage.View{})
			f.Must(err)
			f.Equal("at a glance", news, storage.News{Signals: signals})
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
