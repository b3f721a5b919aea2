package storagetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var messages = []behaviour{
	{"MessagesAreNumberedFromOneAndReadInOrder", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Start("b", storage.Keep)
		f.Send(message("b", "other"), nil)
		before := f.now()
		for _, data := range []string{"one", "", "three"} {
			f.Send(message("a", data), nil)
		}
		for i, m := range f.Inbox("a", []byte("one"), nil, []byte("three")) {
			f.Equal("position", m.Position, int64(i+1))
			f.between("Sent", before, m.Sent, f.now())
		}
		page, err := f.Store.Inbox(f.Context(), "a", 1, 1)
		f.Must(err)
		f.Equal("length and position of a page", []any{len(page), page[0].Position}, []any{1, int64(2)})
		f.Equal("InboxSent", f.Write(Change(f.Row("a")), storage.Applied).InboxSent, int64(3))
		f.Inbox("missing")
	}},

	{"MessageForOneRunReachesNoOther", func(f *Fixture) {
		f.Start("a", storage.Keep)
		row := f.Row("a")
		first := storage.Message{ID: "a", Key: "k", OnlyFor: row.CurrentRun()}
		f.Send(storage.Message{ID: "a", OnlyFor: storage.RunID{Token: row.Token + 1}}, storage.ErrOtherRun)
		f.Send(first, nil)
		next := Change(f.Row("a"))
		next.Data, next.NewRun, next.Workflow = []byte("next"), true, row.Workflow
		f.Write(next, storage.Applied)
		f.Send(first, nil)
		f.Send(storage.Message{ID: "a", Key: "late", OnlyFor: first.OnlyFor}, storage.ErrOtherRun)
		f.Equal("InboxSent", f.Row("a").InboxSent, int64(1))
	}},

	{"MessageThatNamesAStandingIsRefusedOnceThatHasChanged", func(f *Fixture) {
		f.Start("a", storage.Park)
		seen := f.Row("a")
		terminate := storage.Message{ID: "a", Key: "k", Status: storage.Terminated, OnlyWhile: new(seen.Standing())}
		f.Send(storage.Message{ID: "a", Status: storage.Paused}, nil)
		f.Send(terminate, storage.ErrChanged)
		f.Send(storage.Message{ID: "a", Status: storage.Running}, nil)
		f.Send(terminate, nil)
		f.Send(terminate, nil)
		f.Equal("InboxSent", f.Row("a").InboxSent, int64(3))
	}},

	{"OnlyAMessageThatRevivesChangesTheStatusTerminated", func(f *Fixture) {
		f.Start("a", storage.Park)
		f.Send(storage.Message{ID: "a", Status: storage.Terminated}, nil)
		undo := storage.Message{ID: "a", Reopen: true, Status: storage.RollingBack}
		f.Send(undo, nil)
		f.Equal("Status", f.Row("a").Status, storage.Terminated)
		undo.Revives = true
		f.Send(undo, nil)
		f.Equal("Status", f.Row("a").Status, storage.RollingBack)
	}},

	{"BatchOfMessagesIsLikeTheSameMessagesOneByOne", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Start("b", storage.Park)
		f.Send(storage.Message{ID: "a", Key: "old", Data: []byte("0")}, nil)
		var (
			batch []storage.Message
			want  []error
		)
		for i, c := range []struct {
			storage.Message
			refusal error
		}{
			{storage.Message{ID: "a", Key: "k", MaxUnread: 1}, nil},
			{storage.Message{ID: "b", Key: "k"}, nil},
			{storage.Message{ID: "a", Key: "k", MaxUnread: 1}, nil},
			{storage.Message{ID: "a", Key: "old"}, nil},
			{storage.Message{ID: "a", Key: "refused", MaxUnread: 1}, storage.ErrInboxFull},
			{storage.Message{ID: "missing", Key: "k"}, storage.ErrNotFound},
			{storage.Message{ID: "a", Key: "refused"}, nil},
			{storage.Message{ID: "a"}, nil},
			{storage.Message{ID: "a", Status: storage.Terminated}, nil},
			{storage.Message{ID: "a"}, storage.ErrFinished},
		} {
			c.Data = fmt.Append(nil, i+1)
			batch, want = append(batch, c.Message), append(want, c.refusal)
		}
		refusals, err := f.Store.Send(f.Context(), batch)
		f.Must(err)
		f.Equal("refusals", refusals, want)
		f.Inbox("a", []byte("0"), []byte("1"), []byte("7"), []byte("8"), []byte("9"))
		f.Inbox("b", []byte("2"))
		f.Equal("status", f.Row("a").Status, storage.Terminated)
		f.Claim(2, "b")
	}},

	{"BatchesOfMessagesAreOfAnyLength", func(f *Fixture) {
		f.Start("a", storage.Keep)
		batch := make([]storage.Message, 1100)
		for i := range batch {
			batch[i] = storage.Message{ID: "a", Key: fmt.Sprint(i)}
		}
		for range 2 {
			refusals, err := f.Store.Send(f.Context(), batch)
			f.Must(err)
			f.Equal("refusals", refusals, make([]error, len(batch)))
			f.Equal("InboxSent", f.Row("a").InboxSent, int64(len(batch)))
		}
	}},

	{"MessagesAreOfAnySize", func(f *Fixture) {
		in := f.Start("a", storage.Keep)
		want := [][]byte{Noise(2<<20 + 1), Noise(1), Noise(256 << 10)}
		for _, data := range want {
			f.Send(storage.Message{ID: "a", Data: data}, nil)
		}
		f.Inbox("a", want...)
		w := Change(in)
		w.InboxSeen = 1
		f.Apply(w)
		f.Inbox("a", want[1:]...)
	}},

	{"ConcurrentReadersGetTheirOwnMessagesWithNoGap", func(f *Fixture) {
		sent := [][]byte{[]byte("taken"), []byte("small"), Noise(5 << 10), Noise(100 << 10), nil, []byte("last")}
		for _, id := range []string{"a", "b"} {
			w := Change(f.Start(id, storage.Keep))
			for _, data := range sent {
				f.Send(storage.Message{ID: id, Data: append([]byte(id), data...)}, nil)
			}
			w.InboxSeen = 1
			f.Apply(w)
		}
		var pages [36][]storage.Received
		question := func(i int) (id string, after, limit int) { return []string{"a", "b"}[i%2], i / 2 % 6, 1 + i/12*2 }
		f.together(len(pages), func(i int) (err error) {
			id, after, limit := question(i)
			pages[i], err = f.Store.Inbox(f.Context(), id, int64(after), limit)
			return err
		})
		for i, page := range pages {
			id, after, limit := question(i)
			f.Equal("has a message, and keeps to its limit", 0 < len(page) && len(page) <= limit, true)
			for j, m := range page {
				index := max(after, 1) + j
				f.Equal("position and data", []any{m.Position, m.Data}, []any{int64(index + 1), append([]byte(id), sent[index]...)})
			}
		}
	}},

	{"OnlyAnAppliedWriteTakesMessages", func(f *Fixture) {
		in := f.Start("a", storage.Keep)
		f.Start("b", storage.Keep)
		for _, id := range []string{"a", "a", "a", "b"} {
			f.Send(message(id, "m"), nil)
		}
		m := []byte("m")
		w := Change(in)
		w.InboxSeen = 2
		fenced, final := w, w
		fenced.Epoch++
		final.Final = true
		f.Write(fenced, storage.Fenced)
		f.Write(final, storage.Yielded)
		f.Inbox("a", m, m, m)

		in = f.Apply(w)
		f.Equal("position of the rest", f.Inbox("a", m)[0].Position, int64(3))
		f.Inbox("b", m)
		w = Change(in)
		w.InboxSeen = 0
		f.Equal("InboxSeen after a write that names less", f.Apply(w).InboxSeen, int64(2))
		w = Change(f.Row("a"))
		w.InboxSeen = 99
		f.Equal("InboxSeen after a write that names more than was sent", f.Apply(w).InboxSeen, int64(3))
		f.Inbox("a")
	}},

	{"FinalWriteYieldsToAnUnseenMessage", func(f *Fixture) {
		first := Creation("a")
		w := Change(f.Apply(first))
		w.Final, w.Status, w.Hold = true, storage.Complete, storage.Retire
		f.Send(message("a", "m"), nil)
		in := f.Row("a")
		f.Equal("InboxSent", f.Write(w, storage.Yielded).InboxSent, int64(1))
		f.Equal("row", f.Row("a"), in)
		f.History("a", first.Data)
		w.InboxSeen = 1
		f.Equal("Status", f.Apply(w).Status, storage.Complete)
		f.Claim(1)
	}},

	{"FinalWriteCanOutrunEventsButNoOtherMessage", func(f *Fixture) {
		for id, want := range map[string]storage.WriteStatus{"events": storage.Applied, "order": storage.Yielded} {
			w := Change(f.Start(id, storage.Keep))
			w.Final, w.OutrunsEvents, w.Status, w.Hold = true, true, storage.Complete, storage.Retire
			w.InboxSeen, w.Consumed = 1, 1
			event := storage.Message{ID: id, MaxUnread: 10}
			f.Send(event, nil)
			f.Send(event, nil)
			if id == "order" {
				f.Send(message(id, "cancel"), nil)
			}
			f.Send(event, nil)
			f.Write(w, want)
		}
		f.Claim(2, "events")
	}},

	{"LettingGoWithAnUnseenMessageMakesTheInstanceDue", func(f *Fixture) {
		for _, hold := range []storage.Hold{storage.ParkUntil, storage.Park, storage.Retire} {
			id := fmt.Sprint(hold)
			w := Change(f.Start(id, storage.Keep))
			w.Hold, w.Wake = hold, f.now().Add(time.Hour)
			f.Send(message(id, "m"), nil)
			f.Claim(1)
			f.Apply(w)
			f.Claim(1, id)
		}
	}},

	{"SendWakesAnInstanceWithNoOwner", func(f *Fixture) {
		f.sleepUntil("sleeping", f.now().Add(time.Hour))
		f.Start("parked", storage.Park)
		f.Start("retired", storage.Retire)
		for _, id := range []string{"sleeping", "parked", "retired"} {
			f.Claim(1)
			f.Send(message(id, "m"), nil)
			f.Claim(3, id)
		}
	}},

	{"SendKeepsAnEarlierDueTime", func(f *Fixture) {
		f.sleepUntil("b", f.now().Add(-2*time.Hour))
		f.sleepUntil("a", f.now().Add(-time.Hour))
		f.Send(message("b", "m"), nil)
		f.Claim(1, "b")
	}},

	{"KeyIsTakenOnceInAnInstancesLife", func(f *Fixture) {
		m := storage.Message{ID: "a", Data: []byte("m"), Key: strings.Repeat("k", 1000)}
		w := Change(f.Start("a", storage.Keep))
		f.Send(m, nil)
		w.InboxSeen, w.Hold, w.NewRun, w.Workflow = 1, storage.Park, true, Workflow
		in := f.Apply(w)
		m.Status = storage.Paused
		f.Send(m, nil)
		f.Equal("row", f.Row("a"), in)
		f.Claim(1)
		m.Key += "k"
		f.Send(m, nil)
		f.Inbox("a", m.Data)
		f.Start("b", storage.Keep)
		m.ID = "b"
		f.Send(m, nil)
		f.Inbox("b", m.Data)
	}},

	{"SendChecksInOrder", func(f *Fixture) {
		seen := storage.Message{ID: "a", Key: "seen", MaxUnread: 1}
		fresh := storage.Message{ID: "a", Key: "fresh", MaxUnread: 1}
		f.Send(seen, storage.ErrNotFound)
		w := Change(f.Start("a", storage.Keep))
		f.Send(seen, nil)
		f.Send(seen, nil)
		f.Send(fresh, storage.ErrInboxFull)
		w.Status, w.Hold, w.InboxSeen = storage.Errored, storage.Retire, 1
		in := f.Apply(w)
		f.Send(seen, nil)
		f.Send(fresh, storage.ErrFinished)
		fresh.Reopen = true
		f.Send(fresh, storage.ErrInboxFull)
		f.Equal("row", f.Row("a"), in)

		fresh.MaxUnread = 0
		f.Send(fresh, nil) // the refusals did not use up its key
		f.Inbox("a", nil)
		f.Claim(1, "a")
	}},

	{"EveryEndedStatusRefusesMessages", func(f *Fixture) {
		for _, status := range []storage.Status{storage.Complete, storage.Errored, storage.Cancelled, storage.Terminated} {
			w := Creation(string(status))
			w.Status, w.Hold = status, storage.Retire
			f.Apply(w)
			f.Send(message(w.ID, "m"), storage.ErrFinished)
		}
	}},

	{"EventsStayUnreadUntilAnAppendConsumesThem", func(f *Fixture) {
		event := storage.Message{ID: "a", MaxUnread: 2}
		w := Change(f.Start("a", storage.Keep))
		f.Send(message("a", "not an event"), nil)
		f.Send(event, nil)
		f.Send(event, nil)
		f.Send(event, storage.ErrInboxFull)
		f.Send(message("a", "not an event"), nil)
		w.InboxSeen = 4
		w = Change(f.Apply(w))
		f.Send(event, storage.ErrInboxFull)
		w.Consumed = 1
		f.Apply(w)
		f.Write(w, storage.Repeated)
		f.Send(event, nil)
		f.Send(event, storage.ErrInboxFull)
	}},

	{"MessageStatusStaysUntilAWriteHasSeenIt", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		f.Send(message("a", "before"), nil)
		f.Send(storage.Message{ID: "a", Status: storage.Paused}, nil)
		f.Send(message("a", "after"), nil)
		f.Equal("status at once", f.Row("a").Status, storage.Paused)
		w.Status, w.InboxSeen = storage.Waiting, 1
		in := f.Apply(w)
		f.Equal("status before it is seen", in.Status, storage.Paused)
		w = Change(in)
		w.Status, w.InboxSeen = storage.Waiting, 2
		f.Equal("status once it is seen", f.Apply(w).Status, storage.Waiting)
	}},

	{"StuckReplacesAMessagesStatusUnlessThatStopsTheInstance", func(f *Fixture) {
		for ordered, want := range map[storage.Status]storage.Status{
			storage.Running: storage.Stuck, storage.RollingBack: storage.Stuck, storage.Paused: storage.Paused, storage.Terminated: storage.Terminated,
		} {
			w := Change(f.Start(string(ordered), storage.Keep))
			f.Send(storage.Message{ID: w.ID, Status: ordered}, nil)
			w.Status = storage.Stuck
			f.Equal("status after "+w.ID, f.Apply(w).Status, want)
		}
	}},

	{"NoMessageChangesTerminated", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Send(storage.Message{ID: "a", Status: storage.Terminated}, nil)
		f.Send(message("a", "m"), storage.ErrFinished)
		f.Send(storage.Message{ID: "a", Status: storage.RollingBack, Reopen: true}, nil)
		in := f.Row("a")
		f.Equal("Status and InboxSent", []any{in.Status, in.InboxSent}, []any{storage.Terminated, int64(2)})
	}},
}
