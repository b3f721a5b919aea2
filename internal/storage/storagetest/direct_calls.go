package storagetest

import "github.com/sagagen/saga/internal/storage"

var directCalls = []behaviour{
	{"DirectCallLeavesItsKeyAndCountsAsUnreadButLeavesNoMessage", func(f *Fixture) {
		w := calling(f.Start("a", storage.Keep), "k")
		f.Write(w, storage.Applied)
		f.Write(w, storage.Repeated)
		f.Call("a", "k")
		f.Inbox("a")
		f.CallIs("a", "k", storage.Pending)
		f.Send(storage.Message{ID: "a", MaxUnread: 1}, storage.ErrInboxFull)

		w = calling(f.Row("a"), "answered")
		w.Consumed, w.Replies = 2, []storage.Reply{{Key: w.DirectCall, Data: []byte("yes")}}
		f.Apply(w)
		f.Replied("a", "answered", []byte("yes"))
		f.Send(storage.Message{ID: "a", MaxUnread: 1}, nil)
	}},
	{"DirectCallGivesWayToAMessageAndToItsOwnKey", func(f *Fixture) {
		in := f.Start("a", storage.Keep)
		f.Call("a", "sent")
		w := calling(in, "k")
		f.Equal("InboxSent", f.Write(w, storage.Yielded).InboxSent, int64(1))
		w.InboxSeen = 1
		f.Write(w, storage.Yielded)
		f.CallIs("a", "k", storage.Unknown)

		w.DirectCall = ""
		in = f.Apply(calling(f.Apply(w), "k"))
		other := f.Start("b", storage.Keep)
		f.Batch([]storage.Write{calling(in, "k"), calling(other, "k")}, storage.Yielded, storage.Applied)
		f.Write(calling(in, "sent"), storage.Yielded)
		f.Equal("row", f.Row("a"), in)
	}},
	{"WriteThatClaimsTakesOnlyAnInstanceThatIsAsItWasParked", func(f *Fixture) {
		parked := f.Start("a", storage.Park)
		w := calling(parked, "k")
		w.Claims, w.Owner = true, Rival
		in := f.Apply(w)
		f.Equal("owner and epoch", []int64{in.Owner, in.Epoch}, []int64{Rival, parked.Epoch + 1})
		f.Write(w, storage.Fenced)
		f.Write(Change(parked), storage.Fenced)
		in = f.Apply(Change(in))

		w = calling(in, "owned")
		w.Claims = true
		f.Write(w, storage.Fenced)
	}},
	{"WriteThatClaimsTakesItsInstanceOutOfTheQueue", func(f *Fixture) {
		w := calling(f.Start("a", storage.Enqueue), "k")
		w.Claims, w.Owner = true, Owner
		f.Apply(w)
		f.Claim(1)
		owned, err := f.Store.Owned(f.Context(), Owner)
		f.Must(err)
		f.sameIDs("owned", owned, "a")
	}},
	{"WriteThatClaimsIsNeverTakenForAnotherWritersRepeat", func(f *Fixture) {
		parked := f.Start("a", storage.Park)
		restart := Change(parked)
		restart.Hold = storage.Enqueue
		f.Apply(restart)
		w := calling(parked, "k")
		w.Claims, w.Owner = true, Owner
		f.Write(w, storage.Fenced)
	}},
}

func calling(in storage.Instance, name string) storage.Write {
	w := Change(in)
	w.DirectCall = storage.CallKey(name)
	return w
}
