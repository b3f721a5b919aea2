package storagetest

import (
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// creationWith returns a write that queues a new instance with one unread event, whose key and data are both key.
func creationWith(id, key string) storage.Write {
	w := Creation(id)
	w.Status, w.Hold = storage.Queued, storage.Enqueue
	w.Message = &storage.Message{Key: key, Data: []byte(key), MaxUnread: 1}
	return w
}

// reuseOf returns a write that begins a new run of an instance with no owner, with a message whose key and data are both key.
func reuseOf(in storage.Instance, key string) storage.Write {
	w := Change(in)
	w.Reuse, w.NewRun, w.Relabel, w.Final, w.Workflow, w.Status, w.Hold = true, true, true, true, Workflow, storage.Queued, storage.Enqueue
	w.Message = &storage.Message{Key: key, Data: []byte(key)}
	return w
}

// retire ends an instance that has no owner, takes its messages, and returns its row.
func (f *Fixture) retire(id string) storage.Instance {
	f.Helper()
	in := f.Row(id)
	w := Change(in)
	w.Status, w.Hold, w.InboxSeen = storage.Complete, storage.Retire, in.InboxSent
	return f.Apply(w)
}

var starts = []behaviour{
	{"CreationTakesItsMessageOnce", func(f *Fixture) {
		before := f.now()
		w := creationWith("a", "k")
		results := f.Batch([]storage.Write{w, Creation("plain"), creationWith("b", "k")}, storage.Applied)
		f.Equal("InboxSent", []int64{results[0].InboxSent, results[1].InboxSent, f.Row("a").InboxSent}, []int64{1, 0, 1})
		f.Write(w, storage.Repeated)
		f.Send(storage.Message{ID: "a", Key: "k", Data: []byte("again")}, nil)
		f.Send(storage.Message{ID: "a", Key: "other", MaxUnread: 1}, storage.ErrInboxFull)
		f.between("Sent", before, f.Inbox("a", []byte("k"))[0].Sent, f.now())
		f.Inbox("b", []byte("k"))
		f.Inbox("plain")
	}},

	{"CreationThatFindsItsIDTakenSendsNothing", func(f *Fixture) {
		f.Start("a", storage.Park)
		f.Write(creationWith("a", "k"), storage.Exists)
		f.Inbox("a")
		f.Send(storage.Message{ID: "a", Key: "k", Data: []byte("later")}, nil)
		f.Inbox("a", []byte("later"))
	}},

	{"CreationTakesALargeMessage", func(f *Fixture) {
		w := creationWith("a", "k")
		w.Message.Data = Noise(3 << 20)
		f.Apply(w)
		f.Inbox("a", w.Message.Data)
	}},

	{"ReuseIsARepeatOnlyIfItsKeyWasSeen", func(f *Fixture) {
		f.Apply(creationWith("a", "old"))
		ended := f.retire("a")
		f.Write(reuseOf(ended, "old"), storage.Repeated)
		f.Equal("the row after a repeat", f.Row("a"), ended)

		winner := reuseOf(ended, "winner")
		in := f.Apply(winner)
		f.Equal("status, run and token", []any{in.Status, in.RunStart, in.Token}, []any{storage.Queued, ended.Seq, ended.Token})
		f.Inbox("a", []byte("winner"))
		f.Write(reuseOf(ended, "loser"), storage.Fenced)
		restart := Change(ended)
		restart.NewRun = true
		f.Write(restart, storage.Fenced)
		endedAgain := f.retire("a")
		f.Write(winner, storage.Repeated)
		f.Write(reuseOf(endedAgain, "winner"), storage.Repeated)
		f.Equal("the row after the repeats", f.Row("a"), endedAgain)
		f.Delete("a")
		f.Write(winner, storage.Fenced)
	}},

	{"ReuseYieldsToAMessageAndIsFencedByItsParent", func(f *Fixture) {
		parent := f.Start("parent", storage.Keep)
		f.Start("a", storage.Park)
		w := reuseOf(f.retire("a"), "k")
		w.ParentRow = &parent
		f.Apply(Change(parent))
		f.Write(w, storage.Fenced)
		parent = f.Row("parent")
		f.Send(storage.Message{ID: "a", Reopen: true}, nil)
		f.Write(w, storage.Yielded)
	}},

	{"ReuseReplacesTheParentAndTheLabelsAndTakesATicket", func(f *Fixture) {
		labels := func(value string) []storage.Label { return storage.LabelsOf(map[string]string{"run": value}) }
		gate := storage.GateOf(Workflow, "key")
		first := creationWith("a", "first")
		first.Parent, first.Labels = "old", labels("old")
		f.Apply(first)
		w := reuseOf(f.retire("a"), "second")
		w.Parent, w.Labels, w.Gate, w.Priority = "new", labels("new"), gate, 1
		f.Equal("Parent", f.Apply(w).Parent, "new")
		for value, want := range map[string]int{"old": 0, "new": 1} {
			found, err := f.Store.List(f.Context(), storage.Filter{Labels: labels(value)}, 10)
			f.Must(err)
			f.Equal("found by the label "+value, len(found), want)
		}
		later := creationWith("b", "k")
		later.Gate = gate
		f.Apply(later)
		passed, err := f.Store.Pass(f.Context(), storage.Ticket{Gate: gate, ID: "b"}, 1)
		f.Must(err)
		f.Equal("the later one's pass", passed, storage.PassResult{State: storage.InLine, Granted: []string{"a"}})
	}},

	{"KeyThatIsKeptNeverExpires", func(f *Fixture) {
		f.Apply(creationWith("a", "expires"))
		w := reuseOf(f.retire("a"), "kept")
		w.Message.KeepsKey = true
		f.Apply(w)
		ended := f.retire("a")
		_, err := f.Store.Expire(f.Context(), storage.Expiry{Kind: storage.MessageKeys, Workflow: Workflow, Before: f.now().Add(time.Hour)})
		f.Must(err)
		found, err := f.Store.Replies(f.Context(), []storage.Call{{ID: "a", Key: "kept"}, {ID: "a", Key: "expires"}})
		f.Must(err)
		f.Equal("which keys are unknown", []bool{found[0].State == storage.Unknown, found[1].State == storage.Unknown}, []bool{false, true})
		f.Write(reuseOf(ended, "kept"), storage.Repeated)
		f.Write(reuseOf(ended, "expires"), storage.Applied)
	}},
}
