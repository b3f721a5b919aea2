package storagetest

import "github.com/sagagen/saga/internal/storage"

// creationWith returns a write that queues a new instance with one unread event, whose key and data are both key.
func creationWith(id, key string) storage.Write {
	w := Creation(id)
	w.Status, w.Hold = storage.Queued, storage.Enqueue
	w.Message = &storage.Message{Key: key, Data: []byte(key), MaxUnread: 1}
	return w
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
}
