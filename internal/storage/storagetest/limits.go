package storagetest

import (
	"fmt"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var gate = storage.GateOf(Workflow, "key")

// line creates an instance with a ticket.
func (f *Fixture) line(id string, priority int) {
	w := Creation(id)
	w.Gate, w.Priority = gate, priority
	f.Apply(w)
}

func (f *Fixture) end(id string) {
	w := Change(f.Row(id))
	w.Status, w.Gate = storage.Complete, gate
	f.Apply(w)
}

func (f *Fixture) pass(id string, limit int, want storage.TicketState, called ...string) {
	f.Helper()
	p, err := f.Store.Pass(f.Context(), storage.Ticket{Gate: gate, ID: id, Since: time.Unix(1, 0)}, limit)
	f.Must(err)
	f.Equal("standing of "+id, p.State, want)
	f.sameIDs("called by "+id, p.Granted, called...)
}

var limits = []behaviour{
	{"SlotsGoByPriorityAndThenByAge", func(f *Fixture) {
		for _, id := range []string{"a", "b", "c"} {
			f.line(id, 0)
		}
		f.line("urgent", 1)
		f.line("idle", -1)
		f.pass("c", 2, storage.InLine, "urgent", "a")
		f.pass("c", 2, storage.InLine, "urgent", "a")
		f.pass("a", 2, storage.HasSlot)
		f.end("a")
		f.pass("a", 0, storage.NoTicket, "b")
		f.pass("a", 0, storage.NoTicket, "b")
		f.pass("idle", 3, storage.InLine, "c")
		f.end("b")
		f.pass("b", 1, storage.NoTicket)
	}},

	{"TicketFollowsTheRowAndNotTheCaller", func(f *Fixture) {
		f.pass("nobody", 1, storage.NoTicket)
		late := Change(f.Start("late", storage.Keep))
		f.pass("late", 1, storage.NoTicket)
		for _, id := range []string{"a", "b ended", "c deleted", "d"} {
			f.line(id, 0)
		}
		f.pass("a", 1, storage.HasSlot)
		f.end("b ended")
		f.Delete("c deleted")
		late.Gate = gate
		f.Apply(late)
		f.pass("late", 1, storage.InLine)
		f.end("a")
		f.pass("a", 1, storage.NoTicket, "late")
		f.Delete("late")
		f.pass("late", 1, storage.NoTicket, "d")
		f.end("d")
		f.pass("d", 1, storage.NoTicket)
		f.pass("b ended", 1, storage.NoTicket)
		f.line("e", 0)
		f.pass("e", 1, storage.HasSlot)
	}},

	{"InstanceThatHasComeToAGateSinceItWasReadIsNotDeleted", func(f *Fixture) {
		read := f.Start("a", storage.Keep)
		w := Change(read)
		w.Data, w.Gate = nil, gate
		f.Apply(w)
		f.deleteAll([]storage.Instance{read})
	}},

	{"InstanceThatLeavesAGateGivesUpItsSlot", func(f *Fixture) {
		f.line("a", 0)
		f.line("b", 0)
		f.pass("a", 1, storage.HasSlot)
		w := Change(f.Row("a"))
		w.Gate = storage.Leaving(gate)
		f.Apply(w)
		f.Equal("the row's gate", f.Row("a").Gate, w.Gate)
		f.pass("a", 1, storage.NoTicket, "b")
	}},

	{"RacingPassesFillTheSlotsAndNoMore", func(f *Fixture) {
		var (
			all       sync.WaitGroup
			standings [12]storage.PassResult
		)
		for i := range standings {
			w := Change(f.Start(fmt.Sprint(i), storage.Keep))
			w.Gate = gate
			f.Apply(w)
		}
		for i := range standings {
			all.Go(func() {
				var err error
				if standings[i], err = f.Store.Pass(f.Context(), storage.Ticket{Gate: gate, ID: fmt.Sprint(i), Since: time.Now()}, 3); err != nil {
					f.Error(err)
				}
			})
		}
		all.Wait()
		held := 0
		for _, p := range standings {
			if p.State == storage.HasSlot {
				held++
			}
		}
		f.Equal("slots", held, 3)
	}},

	{"TurnsAreAnIntervalApart", func(f *Fixture) {
		var turns [3]time.Time
		before := f.now()
		for i := range turns {
			var err error
			turns[i], err = f.Store.Reserve(f.Context(), storage.RateGateOf(Workflow), time.Hour)
			f.Must(err)
		}
		f.Equal("the first is now", turns[0].IsZero(), true)
		f.between("the second", before.Add(time.Hour), turns[1], f.now().Add(time.Hour))
		f.Equal("interval", turns[2].Sub(turns[1]), time.Hour)
	}},

	{"ScheduleIsSwappedOnlyFromTheVersionGiven", func(f *Fixture) {
		a, b := storage.Schedule{Name: "a", Version: 1, Data: Noise(storage.MaxSchedule)}, storage.Schedule{Name: "b", Version: 2, Data: []byte("b")}
		swap := func(old int64, s storage.Schedule, want bool) {
			f.Helper()
			done, err := f.Store.SwapSchedule(f.Context(), old, s)
			f.Must(err)
			f.Equal("swapped", done, want)
		}
		want := func(names []string, want ...storage.Schedule) {
			f.Helper()
			got, err := f.Store.Schedules(f.Context(), names)
			f.Must(err)
			f.Equal("schedules", got, want)
		}
		swap(7, b, false)
		swap(0, b, true)
		swap(0, b, false)
		swap(0, a, true)
		b.Version, b.Data = 3, []byte("c")
		swap(1, b, false)
		swap(2, b, true)
		want(nil, a, b)
		want([]string{"b", "x"}, b)
		swap(2, storage.Schedule{Name: "b"}, false)
		swap(3, storage.Schedule{Name: "b"}, true)
		want(nil, a)
	}},
}
