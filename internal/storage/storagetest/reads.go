package storagetest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var reads = []behaviour{
	{"GetReturnsThoseThatExist", func(f *Fixture) {
		for _, id := range []string{"a", "b", "c"} {
			f.Start(id, storage.Keep)
		}
		found, err := f.Store.Get(f.Context(), []string{"c", "missing", "a", "c"})
		f.Must(err)
		f.sameIDs("found", idsOf(found), "a", "c")
		found, err = f.Store.Get(f.Context(), nil)
		f.Must(err)
		f.sameIDs("found", idsOf(found))
	}},

	{"ProgressHasTheLastAppendOfAnInstanceThatIsComplete", func(f *Fixture) {
		end := func(id string, status storage.Status, hold storage.Hold, data []byte) {
			w := Change(f.Apply(Change(f.Start(id, storage.Keep))))
			w.Status, w.Hold, w.Data = status, hold, data
			f.Apply(w)
		}
		medium, large := Noise(5<<10), Noise(300<<10)
		end("retired", storage.Complete, storage.Retire, []byte("output"))
		end("owned", storage.Complete, storage.Keep, []byte("\x00output"))
		end("medium", storage.Complete, storage.Retire, medium)
		end("large", storage.Complete, storage.Retire, large)
		end("errored", storage.Errored, storage.Retire, []byte("error"))
		f.Start("running", storage.Keep)
		list, err := f.Store.Progress(f.Context(), []string{"retired", "owned", "medium", "missing", "large", "errored", "running"})
		f.Must(err)
		found := map[string]storage.Progress{}
		for _, p := range list {
			found[p.ID] = p
		}
		f.Equal("found", len(list), 6)
		f.Equal("statuses", []storage.Status{found["errored"].Status, found["running"].Status}, []storage.Status{storage.Errored, storage.Running})
		for id, data := range map[string][]byte{"retired": []byte("output"), "owned": []byte("\x00output"), "medium": medium, "large": large} {
			if isLeftOut := len(data) >= len(medium) && found[id].Completion == nil; isLeftOut {
				data = nil
			}
			f.Equal(id, found[id], storage.Progress{ID: id, Status: storage.Complete, Seq: 3, Completion: data})
		}
	}},

	{"HistoryReturnsARangeWithNilForWhatIsMissing", func(f *Fixture) {
		f.Apply(Change(f.Apply(Change(f.Start("a", storage.Keep)))))
		for bounds, want := range map[[2]int64][][]byte{
			{1, 2}: {[]byte("append 1")},
			{2, 5}: {[]byte("append 2"), nil, nil},
			{2, 2}: {},
			{2, 1}: {},
		} {
			got, err := f.Store.History(f.Context(), "a", bounds[0], bounds[1])
			f.Must(err)
			f.Equal("appends", got, want)
		}
	}},

	{"UnfinishedListsAllButTheRetired", func(f *Fixture) {
		f.Start("owned", storage.Keep)
		f.Start("queued", storage.Enqueue)
		f.Start("parked", storage.Park)
		f.sleepUntil("sleeping", f.now().Add(time.Hour))
		f.Start("retired", storage.Retire)
		f.Start("reopened", storage.Retire)
		f.Send(message("reopened", "m"), nil)
		other := Creation("other")
		other.Workflow = "Other"
		f.Apply(other)

		found, err := f.Store.Unfinished(f.Context(), Workflow, 10)
		f.Must(err)
		f.sameIDs("unfinished", idsOf(found), "owned", "queued", "parked", "sleeping", "reopened")
		f.Equal("row", found[0], f.Row(found[0].ID))
		found, err = f.Store.Unfinished(f.Context(), Workflow, 2)
		f.Must(err)
		f.Equal("length", len(found), 2)
	}},

	{"DeleteLeavesNothingBehind", func(f *Fixture) {
		f.deleteAll([]storage.Instance{{ID: "a"}})
		m := storage.Message{Data: []byte("m"), Key: "k", MaxUnread: 1}
		for _, m.ID = range []string{"a", "ab"} {
			f.Apply(Change(f.Start(m.ID, storage.Keep)))
			f.Send(m, nil)
		}
		f.Start("queued", storage.Enqueue)
		f.Delete("a")
		f.Delete("queued")
		f.deleteAll([]storage.Instance{{ID: "a"}})
		f.History("a")
		f.Inbox("a")
		f.Claim(1)
		f.owned(Owner, "ab")
		f.History("ab", Creation("ab").Data, []byte("append 1"))
		f.Inbox("ab", m.Data)

		m.ID = "a"
		f.Start("a", storage.Keep)
		f.Send(m, nil)
		f.Equal("position", f.Inbox("a", m.Data)[0].Position, int64(1))
	}},

	{"DeleteSparesAnInstanceThatHasChanged", func(f *Fixture) {
		var seen []storage.Instance
		for _, id := range []string{"same", "written", "sent", "replaced"} {
			seen = append(seen, f.Start(id, storage.Keep))
		}
		f.Apply(Change(seen[1]))
		f.Send(message("sent", "m"), nil)
		f.Delete("replaced")
		f.Start("replaced", storage.Keep)
		f.deleteAll(seen, "same")
	}},

	{"ChildIsCreatedOnlyWhileItsParentRowIsUnchanged", func(f *Fixture) {
		parent := f.Start("parent", storage.Keep)
		child := Creation("child")
		child.ParentRow = &parent
		f.Apply(child)
		f.Apply(Change(parent))
		f.Write(child, storage.Repeated)
		f.Delete("child")
		f.Write(child, storage.Fenced)
		f.Delete("parent")
		f.Write(child, storage.Fenced)
		f.History("child")
	}},

	{"DefinitionsAreReplacedWhole", func(f *Fixture) {
		for i, want := range [][]byte{nil, []byte("one"), Noise(600 << 10), []byte("short again"), {}} {
			if i > 0 {
				f.Define(Workflow, want)
			}
			got, err := f.Store.Definition(f.Context(), Workflow)
			f.Must(err)
			f.Equal("definition", got, want)
		}
	}},

	{"NoChangeToADefinitionIsLost", func(f *Fixture) {
		swapped, err := f.Store.SwapDefinition(f.Context(), Workflow, []byte("never stored"), []byte("lost"))
		f.Must(err)
		f.Equal("swapped", swapped, false)
		names, err := f.Store.Workflows(f.Context())
		f.Must(err)
		f.Equal("workflows", len(names), 0)

		errs := make([]error, 8)
		var writers sync.WaitGroup
		for i := range errs {
			writers.Go(func() { errs[i] = f.changeDefinition(Workflow, func(old []byte) []byte { return append(old, 'x') }) })
		}
		writers.Wait()
		got, err := f.Store.Definition(f.Context(), Workflow)
		f.Must(errors.Join(append(errs, err)...))
		f.Equal("definition", string(got), "xxxxxxxx")
	}},

	{"OnlyWorkersWithALeaseAreAlive", func(f *Fixture) {
		for owner, lease := range map[int64]time.Duration{3: time.Hour, 1: time.Hour, 2: -time.Hour, 4: time.Hour} {
			_, err := f.Store.Register(f.Context(), owner, lease)
			f.Must(err)
		}
		f.Must(f.Store.Deregister(f.Context(), 4))
		alive, err := f.Store.Alive(f.Context())
		f.Must(err)
		f.Equal("alive", alive, []int64{1, 3})
	}},

	{"EveryCallHeedsItsContext", func(f *Fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		cancel()
		f.everyCallFails(ctx, context.Canceled)
		f.History("a")
	}},

	{"EveryCallFailsAfterClose", func(f *Fixture) {
		f.Must(f.Store.Close())
		f.everyCallFails(f.Context(), storage.ErrClosed)
		f.Must(f.Store.Close())
	}},
}

func (f *Fixture) everyCallFails(ctx context.Context, want error) {
	s := f.Store
	second := func(_ any, err error) error { return err }
	_, _, headsErr := s.Heads(ctx, []string{Workflow})
	for name, err := range map[string]error{
		"Write":          second(s.Write(ctx, []storage.Write{Creation("a")})),
		"Send":           SendOne(ctx, s, message("a", "m")),
		"Get":            second(s.Get(ctx, []string{"a"})),
		"Retries":        second(s.Retries(ctx, "a")),
		"Replies":        second(s.Replies(ctx, []storage.Call{{ID: "a", Key: "k"}})),
		"Progress":       second(s.Progress(ctx, []string{"a"})),
		"History":        second(s.History(ctx, "a", 0, 1)),
		"Inbox":          second(s.Inbox(ctx, "a", 0, 1)),
		"Unfinished":     second(s.Unfinished(ctx, Workflow, 1)),
		"Delete":         second(s.Delete(ctx, []storage.Instance{{ID: "a"}})),
		"Expire":         second(s.Expire(ctx, storage.Expiry{Kind: storage.MessageKeys})),
		"List":           second(s.List(ctx, storage.Filter{}, 1)),
		"Count":          second(s.Count(ctx, storage.Selection{}, 1)),
		"Workflows":      second(s.Workflows(ctx)),
		"PutWorker":      s.PutWorker(ctx, Owner, nil),
		"Pass":           second(s.Pass(ctx, storage.Ticket{Gate: gate, ID: "a"}, 1)),
		"Reserve":        second(s.Reserve(ctx, gate, time.Second)),
		"Schedules":      second(s.Schedules(ctx, nil)),
		"SwapSchedule":   second(s.SwapSchedule(ctx, 0, storage.Schedule{Name: "a", Version: 1})),
		"BeginSession":   s.BeginSession(ctx, ada, time.Hour),
		"HasSession":     second(s.HasSession(ctx, ada)),
		"EndSession":     s.EndSession(ctx, ada),
		"WorkerInfos":    second(s.WorkerInfos(ctx)),
		"Workers":        second(s.Workers(ctx)),
		"Heads":          headsErr,
		"Claim":          second(s.Claim(ctx, Owner, nil, 1)),
		"Signalled":      second(s.Signalled(ctx, Owner)),
		"Glance":         second(s.Glance(ctx, Owner, storage.View{})),
		"Owned":          second(s.Owned(ctx, Owner)),
		"Release":        s.Release(ctx, Owner, []string{"a"}),
		"Register":       second(s.Register(ctx, Owner, time.Hour)),
		"Renew":          second(s.Renew(ctx, Owner, time.Hour)),
		"Deregister":     s.Deregister(ctx, Owner),
		"Reap":           second(s.Reap(ctx)),
		"SwapDefinition": second(s.SwapDefinition(ctx, Workflow, nil, nil)),
		"Alive":          second(s.Alive(ctx)),
		"Definition":     second(s.Definition(ctx, Workflow)),
	} {
		if !errors.Is(err, want) {
			f.Errorf("%s: got error %v, want %v", name, err, want)
		}
	}
}
