package storagetest

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var writes = []behaviour{
	{"CreationStoresTheRowAndTheFirstAppend", func(f *Fixture) {
		w := Creation("a")
		w.Parent, w.Token, w.Owner = "parent", math.MinInt64, math.MaxInt64
		before := f.now()
		in := f.Apply(w)
		f.between("Created", before, in.Created, f.now())
		f.Equal("row", in, storage.Instance{
			ID: "a", Workflow: Workflow, Parent: "parent", Status: storage.Running, Token: w.Token, Owner: w.Owner, Seq: 1,
			Created: in.Created, Updated: in.Created,
		})
		f.History("a", w.Data)
	}},

	{"OnlyKeepLeavesAnOwner", func(f *Fixture) {
		for _, hold := range []storage.Hold{storage.Enqueue, storage.ParkUntil, storage.Park, storage.Retire} {
			f.Equal("owner after a creation", f.Start(fmt.Sprint("new", hold), hold).Owner, int64(0))
			w := Change(f.Start(fmt.Sprint("old", hold), storage.Keep))
			w.Hold = hold
			in := f.Apply(w)
			f.Equal("owner and epoch after a change", []int64{in.Owner, in.Epoch}, []int64{0, 0})
		}
	}},

	{"CreationIsToldApartByItsTokenAlone", func(f *Fixture) {
		w := Creation("a")
		second := Change(f.Apply(w))
		f.Apply(second)
		f.Send(message("a", "m"), nil)
		in := f.Row("a")
		f.Equal("repeat", f.Write(w, storage.Repeated), storage.Result{Status: storage.Repeated, InboxSent: 1})
		twin := w
		twin.Token++
		f.Equal("First", f.Write(twin, storage.Exists).First, w.Data)
		f.Equal("row", f.Row("a"), in)
		f.History("a", w.Data, second.Data)
	}},

	{"ChangeAppendsAndUpdatesTheRow", func(f *Fixture) {
		first := Creation("a")
		want := f.Apply(first)
		w := Change(want)
		w.Status, w.Workflow, w.Parent = storage.RollingBack, "ignored", "ignored"
		before := f.now()
		in := f.Apply(w)
		f.between("Updated", before, in.Updated, f.now())
		want.Seq, want.Status, want.Updated = 2, storage.RollingBack, in.Updated
		f.Equal("row", in, want)
		f.History("a", first.Data, w.Data)
	}},

	{"ChangeWithoutDataLeavesSeq", func(f *Fixture) {
		first := Creation("a")
		w := Change(f.Apply(first))
		w.Data, w.Status = nil, storage.Waiting
		f.Apply(w)
		in := f.Apply(w)
		f.Equal("Seq and Status", []any{in.Seq, in.Status}, []any{int64(1), storage.Waiting})
		f.History("a", first.Data)

		f.Apply(Change(in))
		f.Write(w, storage.Fenced) // the append that was made since is not this write
	}},

	{"ChangeIsFencedUnlessAllFourMatch", func(f *Fixture) {
		first := Creation("a")
		in := f.Apply(first)
		for _, spoil := range []func(*storage.Write){
			func(w *storage.Write) { w.Token++ },
			func(w *storage.Write) { w.Epoch++ },
			func(w *storage.Write) { w.Owner++ },
			func(w *storage.Write) { w.Owner = 0 },
			func(w *storage.Write) { w.Seq++ },
			func(w *storage.Write) { w.Seq = -1 },
			func(w *storage.Write) { w.ID = "missing" },
		} {
			w := Change(in)
			spoil(&w)
			f.Write(w, storage.Fenced)
		}
		f.Equal("row", f.Row("a"), in)
		f.History("a", first.Data)
		f.History("missing")
	}},

	{"LostInstanceTakesNothingFromItsOldOwner", func(f *Fixture) {
		first := Creation("a")
		stale := Change(f.Apply(first))
		f.Reap(1)
		f.Write(stale, storage.Fenced)
		claimed, err := ClaimDue(f.Context(), f.Store, Owner, []string{Workflow}, 1)
		f.Must(err)
		f.Write(stale, storage.Fenced) // the same owner, in a later epoch
		f.Apply(Change(claimed[0]))
		f.Write(stale, storage.Fenced) // equal data at its Seq, but not its own
		f.History("a", first.Data, stale.Data)
	}},

	{"DeletedOrReusedIDTakesNothingFromItsOldOwner", func(f *Fixture) {
		stale := Change(f.Start("a", storage.Keep))
		f.Delete("a")
		f.Write(stale, storage.Fenced)
		f.History("a")
		again := Creation("a")
		in := f.Apply(again)
		f.Write(stale, storage.Fenced)
		f.Apply(Change(in))
		f.Write(stale, storage.Fenced)
		f.History("a", again.Data, stale.Data)
	}},

	{"ChangeIsRepeatedEvenAfterTheInstanceHasMovedOn", func(f *Fixture) {
		f.Start("a", storage.Enqueue)
		f.Claim(1, "a")
		w := Change(f.Row("a"))
		w.Hold = storage.Enqueue
		f.Apply(w)
		f.Write(w, storage.Repeated)
		f.Claim(1, "a")
		f.Apply(Change(f.Row("a")))
		f.Send(message("a", "m"), nil)
		in := f.Row("a")
		f.Equal("InboxSent", f.Write(w, storage.Repeated).InboxSent, int64(1))
		f.Equal("row", f.Row("a"), in)
	}},

	{"NewRunSetsRunStartAndWorkflow", func(f *Fixture) {
		w := Change(f.Apply(Change(f.Start("a", storage.Keep))))
		w.NewRun, w.Workflow, w.Hold = true, "Renamed", storage.Enqueue
		in := f.Apply(w)
		f.Equal("row", []any{in.RunStart, in.Seq, in.Workflow}, []any{int64(2), int64(3), "Renamed"})
		f.Claim(1)
		claimed, err := ClaimDue(f.Context(), f.Store, Rival, []string{"Renamed"}, 1)
		f.Must(err)
		f.sameIDs("claimed", idsOf(claimed), "a")
		f.Equal("RunStart", f.Apply(Change(claimed[0])).RunStart, int64(2))
	}},

	{"RefusedWritesLeaveTheRestOfTheBatchAlone", func(f *Fixture) {
		f.Start("taken", storage.Keep)
		created := Creation("created")
		f.Apply(created)
		repeated := Change(f.Start("repeated", storage.Keep))
		f.Apply(repeated)
		fenced := Change(f.Start("fenced", storage.Keep))
		fenced.Epoch++
		yielding := Change(f.Start("yielding", storage.Keep))
		yielding.Final = true
		f.Send(message("yielding", "m"), nil)
		f.Batch([]storage.Write{Creation("z"), Creation("taken"), fenced, repeated, created, yielding, Change(f.Start("a", storage.Keep))},
			storage.Applied, storage.Exists, storage.Fenced, storage.Repeated, storage.Repeated, storage.Yielded, storage.Applied)
		for id, seq := range map[string]int64{"z": 1, "taken": 1, "fenced": 1, "repeated": 2, "created": 1, "yielding": 1, "a": 2} {
			f.Equal("Seq of "+id, f.Row(id).Seq, seq)
		}
	}},

	{"OnlyTheFirstWriteToAnIDIsTried", func(f *Fixture) {
		good := Change(f.Start("a", storage.Keep))
		bad := good
		bad.Token++
		first := Creation("b")
		f.Batch([]storage.Write{first, bad, Creation("b"), good}, storage.Applied, storage.Fenced, storage.Blocked, storage.Blocked)
		f.Equal("Seq", f.Row("a").Seq, int64(1))
		f.Equal("Token", f.Row("b").Token, first.Token)
	}},

	{"BatchesAreOfAnyLength", func(f *Fixture) {
		f.Batch(nil, storage.Applied)
		batch, ids := make([]storage.Write, 1100), make([]string, 1100)
		for i := range batch {
			ids[i] = fmt.Sprint("instance-", i)
			batch[i] = Creation(ids[i])
		}
		f.Batch(batch, storage.Applied)
		found, err := f.Store.Get(f.Context(), ids)
		f.Must(err)
		f.sameIDs("found", idsOf(found), ids...)
		for i, in := range found {
			batch[i] = Change(in)
		}
		f.Batch(batch, storage.Applied)
		f.Batch(batch, storage.Repeated)
		f.Reap(len(ids))
		f.Claim(math.MaxInt, ids...)
	}},

	{"WritesInOneBatchKeepTheirOwnValues", func(f *Fixture) {
		var (
			batch []storage.Write
			want  []storage.Instance
		)
		past := f.now().Add(-time.Hour)
		for i := range 24 {
			in := f.Start(fmt.Sprintf("%0255d", i), storage.Keep)
			w := Change(in)
			if i%2 == 0 {
				w.Data = nil
			} else {
				in.Seq++
			}
			if i%3 == 0 {
				w.Hold, w.Wake, w.Status = storage.ParkUntil, past.Add(-time.Duration(i)*time.Microsecond), storage.Waiting
				in.Owner, in.Status = 0, w.Status
			} else if i%5 != 0 {
				w.NewRun, w.Workflow = true, fmt.Sprintf("%0255d", i)
				in.RunStart, in.Workflow = w.Seq, w.Workflow
			}
			batch, want = append(batch, w), append(want, in)
		}
		f.Batch(batch, storage.Applied)
		for _, in := range want {
			got := f.Row(in.ID)
			in.Updated = got.Updated
			f.Equal("row", got, in)
		}
		for i := 21; i >= 0; i -= 3 {
			f.Claim(1, want[i].ID)
		}
	}},

	{"AppendsAreOfAnySize", func(f *Fixture) {
		first := Creation("a")
		first.Data = Noise(2<<20 + 1)
		in, want := f.Apply(first), [][]byte{first.Data}
		for _, size := range []int{1, 256 << 10, 256<<10 + 1} {
			w := Change(in)
			w.Data = Noise(size)
			in, want = f.Apply(w), append(want, w.Data)
			f.Write(w, storage.Repeated)
		}
		f.History("a", want...)
		f.Equal("First", f.Write(Creation("a"), storage.Exists).First, first.Data)
	}},

	{"NamesAreComparedByteForByte", func(f *Fixture) {
		names := []string{
			"a", "A", "á", "a\u0301", "a ", "a\x00", "", "1", "01", "%", "?", "\xff\xfe", "\xbf'", "😀", `'); DROP TABLE saga_history; -- \`,
			strings.Repeat("x", 254) + "y", strings.Repeat("x", 255),
		}
		f.Start("keys", storage.Keep)
		for _, name := range names {
			w := Creation(name)
			w.Workflow, w.Parent, w.Hold = name, name, storage.Enqueue
			f.Apply(w)
			f.Define(name, w.Data)
			f.Send(storage.Message{ID: "keys", Key: name}, nil)
		}
		f.Equal("messages taken", f.Row("keys").InboxSent, int64(len(names)))
		for _, name := range names {
			claimed, err := ClaimDue(f.Context(), f.Store, Rival, []string{name}, len(names))
			f.Must(err)
			f.sameIDs("claimed", idsOf(claimed), name)
			f.Equal("names", []string{claimed[0].Workflow, claimed[0].Parent}, []string{name, name})
			f.History(name, Creation(name).Data)
			definition, err := f.Store.Definition(f.Context(), name)
			f.Must(err)
			f.Equal("definition", definition, Creation(name).Data)
		}
	}},

	{"StoreSharesNoBytesWithItsCaller", func(f *Fixture) {
		w, m := Creation("a"), message("a", "m")
		f.Apply(w)
		f.Send(m, nil)
		clear(w.Data)
		clear(m.Data)
		appends, err := f.Store.History(f.Context(), "a", 0, 1)
		f.Must(err)
		clear(appends[0])
		clear(f.Inbox("a", []byte("m"))[0].Data)
		clear(f.Write(Creation("a"), storage.Exists).First)
		f.History("a", Creation("a").Data)
		f.Inbox("a", []byte("m"))
	}},
}
