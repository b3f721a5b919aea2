package storagetest

import (
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// startWithAppends creates an instance that has three appends, the last two of which changed nothing else.
func (f *Fixture) startWithAppends(id string) storage.Instance {
	f.Helper()
	in := f.Start(id, storage.Keep)
	for ; in.Seq < 3; in.Seq++ {
		f.Write(Change(in), storage.Applied)
	}
	return in
}

// A store may leave a row alone for a write that only adds an append. No caller may see that in Seq.
var plainAppends = []behaviour{
	{"EveryReadCountsPlainAppends", func(f *Fixture) {
		f.startWithAppends("a")
		f.Equal("Seq from Get", f.Row("a").Seq, int64(3))
		listed, err := f.Store.List(f.Context(), storage.Filter{}, 10)
		f.Must(err)
		f.Equal("Seq from List", listed[0].Seq, int64(3))
		unfinished, err := f.Store.Unfinished(f.Context(), Workflow, 10)
		f.Must(err)
		f.Equal("Seq from Unfinished", unfinished[0].Seq, int64(3))
		f.Send(message("a", "m"), nil)
		f.Equal("Seq after a message", f.Row("a").Seq, int64(3))
	}},

	{"NextOwnerGetsThePlainAppendsOfTheLast", func(f *Fixture) {
		for id, giveUp := range map[string]func(storage.Instance){
			"released": func(in storage.Instance) { f.Must(f.Store.Release(f.Context(), Owner, []string{in.ID})) },
			"reaped":   func(storage.Instance) { f.Reap(1) },
			"handed back": func(in storage.Instance) {
				w := Change(in)
				w.Data, w.Hold = nil, storage.Enqueue
				f.Write(w, storage.Applied)
			},
		} {
			f.Register(Rival, time.Hour)
			giveUp(f.startWithAppends(id))
			claimed, err := ClaimDue(f.Context(), f.Store, Rival, []string{Workflow}, 1)
			f.Must(err)
			f.Equal("Seq of the instance that was "+id, claimed[0].Seq, int64(3))
		}
	}},

	{"FenceCountsPlainAppends", func(f *Fixture) {
		in := f.startWithAppends("a")
		for _, in.Seq = range []int64{1, 2, 4} {
			park, child := Change(in), Creation("child")
			park.Data, park.Hold, child.ParentRow = nil, storage.Park, &in
			f.Write(child, storage.Fenced)
			f.Write(park, storage.Fenced)
			f.deleteAll([]storage.Instance{in})
		}
		in.Seq = 3
		child := Creation("child")
		child.ParentRow = &in
		f.Write(child, storage.Applied)
		f.deleteAll([]storage.Instance{in}, "a")
	}},
}
