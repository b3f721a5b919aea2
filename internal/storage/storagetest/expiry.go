package storagetest

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var expiry = []behaviour{
	{"ExpiryDeletesEarlierRunsAndKeepsTheFirstAppendTheCurrentRunAndTheRow", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Start("ab", storage.Keep)
		f.Continue("a", 2)
		f.Continue("a", 1)
		in := f.Apply(Change(f.Row("a")))
		f.Apply(Change(f.Row("ab")))
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Appends("a", 0, 5, 6)
		f.Appends("ab", 0, 1)
		f.Equal("row", f.Row("a"), in)
		f.Equal("First", f.Write(Creation("a"), storage.Exists).First, Creation("a").Data)
		f.Apply(Change(in))
	}},
	{"ExpiryTakesOnlyTheRunsThatItSelects", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Continue("a", 1)
		firstEnded := f.Row("a").Updated
		f.Expire(storage.SuccessfulRuns, firstEnded)
		f.Expire(storage.FailedRuns, f.soon())
		f.Expire(storage.MessageKeys, f.soon())
		f.expireAll(storage.Expiry{Kind: storage.SuccessfulRuns, Workflow: "Other", Before: f.soon()})
		f.expireAll(storage.Expiry{Kind: storage.SuccessfulRuns, Workflow: Workflow, From: firstEnded.Add(time.Microsecond), Before: f.soon()})
		f.Appends("a", 0, 1, 2)
		f.Expire(storage.SuccessfulRuns, firstEnded.Add(time.Microsecond))
		f.Appends("a", 0, 2)
	}},
	{"RunThatFailedExpiresApartFromTheRunsAroundIt", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Continue("a", 1)
		failure := Change(f.Row("a"))
		failure.Status = storage.Errored
		f.Apply(failure)
		f.Continue("a", 0)
		f.Continue("a", 1)
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Appends("a", 0, 2, 3, 6)
		f.Expire(storage.FailedRuns, f.soon())
		f.Appends("a", 0, 6)
	}},
	{"WriterFindsItsAppendsUntilItsEpochIsOverAndIsThenFenced", func(f *Fixture) {
		early := Change(f.Start("a", storage.Keep))
		last := Change(f.Apply(early))
		last.NewRun, last.Workflow = true, Workflow
		f.Apply(last)
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Write(early, storage.Repeated)

		f.Must(f.Store.Release(f.Context(), Owner, []string{"a"}))
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Write(early, storage.Fenced)
		f.Write(last, storage.Repeated)
		f.Appends("a", 0, 2)
	}},
	{"ExpiryDeletesEveryPartOfALargeAppend", func(f *Fixture) {
		large := Change(f.Start("a", storage.Keep))
		large.Data = Noise(600 << 10)
		f.Apply(large)
		f.Continue("a", 0)
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Appends("a", 0, 2)
	}},
	{"ExpiryGetsPastManyRunsThatMustStay", func(f *Fixture) {
		var creations, appends, newRuns []storage.Write
		for i := range 230 {
			w := Creation(fmt.Sprint("i", i))
			creations = append(creations, w)
			w.Create, w.Seq = false, 1
			appends = append(appends, w)
			w.NewRun, w.Seq = true, 2
			newRuns = append(newRuns, w)
		}
		f.Batch(creations, storage.Applied)
		f.Batch(appends, storage.Applied)
		f.Batch(newRuns[:110], storage.Applied)
		// The others all end at one later time, and only their epochs are over.
		for ended := f.Row("i0").Updated; !f.now().After(ended.Add(time.Millisecond)); {
		}
		var released []string
		for _, w := range newRuns[110:] {
			released = append(released, w.ID)
		}
		f.Batch(newRuns[110:], storage.Applied)
		f.Must(f.Store.Release(f.Context(), Owner, released))
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Appends("i0", 0, 1, 2)
		for _, id := range released {
			f.Appends(id, 0, 2)
		}
	}},
	{"KeyExpiresOnlyWhenItIsSelectedAndThenCountsAnew", func(f *Fixture) {
		f.Start("a", storage.Keep)
		m := storage.Message{ID: "a", Key: "k", Data: []byte("m")}
		f.Send(m, nil)
		sent := f.Inbox("a", m.Data)[0].Sent
		f.Expire(storage.MessageKeys, sent)
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.expireAll(storage.Expiry{Kind: storage.MessageKeys, Workflow: "Other", Before: f.soon()})
		f.Send(m, nil)
		f.Inbox("a", m.Data)

		f.Expire(storage.MessageKeys, sent.Add(time.Microsecond))
		f.Send(m, nil)
		f.Expire(storage.MessageKeys, f.Inbox("a", m.Data, m.Data)[1].Sent)
		f.Send(m, nil)
		f.Inbox("a", m.Data, m.Data)
	}},
	{"ExpiryForgetsAnInstanceThatWasDeleted", func(f *Fixture) {
		m := storage.Message{ID: "a", Key: "k", Data: []byte("m")}
		f.Start("a", storage.Keep)
		f.Continue("a", 2)
		f.Send(m, nil)
		f.Delete("a")
		f.Apply(Change(f.Start("a", storage.Keep)))
		f.Send(m, nil)
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Expire(storage.MessageKeys, f.Inbox("a", m.Data)[0].Sent)
		f.Send(m, nil)
		f.Appends("a", 0, 1)
		f.Inbox("a", m.Data)
	}},
}

// Continue adds appends to an instance and then one that starts a new run, and claims the instance for Rival.
func (f *Fixture) Continue(id string, appends int) {
	f.Helper()
	in := f.Row(id)
	for range appends {
		f.Write(Change(in), storage.Applied)
		in.Seq++
	}
	w := Change(in)
	w.NewRun, w.Workflow, w.Status, w.Hold = true, Workflow, storage.Running, storage.Enqueue
	f.Write(w, storage.Applied)
	f.Claim(1, id)
}

// Expire expires all that Workflow has of a kind from before a time, and returns how many calls that took.
func (f *Fixture) Expire(kind storage.ExpiryKind, before time.Time) (calls int) {
	f.Helper()
	return f.expireAll(storage.Expiry{Kind: kind, Workflow: Workflow, Before: before})
}

func (f *Fixture) expireAll(e storage.Expiry) (calls int) {
	f.Helper()
	for calls == 0 || !e.From.IsZero() {
		var err error
		e.From, err = f.Store.Expire(f.Context(), e)
		f.Must(err)
		calls++
	}
	return calls
}

// Appends checks the numbers of the appends that an instance still has.
func (f *Fixture) Appends(id string, want ...int) {
	f.Helper()
	appends, err := f.Store.History(f.Context(), id, 0, f.Row(id).Seq+1)
	f.Must(err)
	var got []int
	for i, data := range appends {
		if data != nil {
			got = append(got, i)
		}
	}
	f.Equal("appends of "+id, got, want)
}

// soon returns a time after all that has happened.
func (f *Fixture) soon() time.Time { return f.now().Add(time.Minute) }
