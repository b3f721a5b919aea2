package compat

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/compat/testdata/v1/flow"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/serverless"
	"github.com/sagagen/saga/store"
)

// The databases named extras hold a line under a concurrency limit, a schedule, and a definition that waits for a CloudEvent.

type extras struct {
	queue  flow.QueueClient
	admin  *runtime.Admin
	router *serverless.Router
	calls  chan string
	stop   func()
}

func workOnExtras(t *testing.T, st *store.Store, definition []byte) *extras {
	path := filepath.Join(definitionsFolder(t), "booking.sw.yaml")
	must(t, os.WriteFile(path, definition, 0o600))
	x := &extras{admin: runtime.NewAdmin(st), calls: make(chan string, 8)}
	defs, err := serverless.Load(path, serverless.WithFunc("desk", func(_ context.Context, c serverless.Call) (any, error) {
		x.calls <- c.Function + " " + string(c.Data)
		return map[string]int{"room": 7}, nil
	}))
	must(t, err)
	var w *runtime.Worker
	w, x.stop = work(t, st, new(bank))
	flow.RegisterQueue(w, new(bank))
	nightly := runtime.Schedule{Name: "nightly", When: cron.At("30 2 * * *", "Europe/Berlin"), Missed: runtime.MissedSkip}
	must(t, errors.Join(defs.Register(w), flow.ScheduleQueue(w, nightly)))
	x.queue, x.router = flow.NewQueueClient(w.Client()), defs.Router(w)
	return x
}

func (x *extras) await(t *testing.T, id string, kind runtime.EventKind) {
	for e, err := range x.admin.Watch(t.Context(), id) {
		if must(t, err); e.Kind == kind {
			return
		}
	}
	t.Fatalf("%s ended without %s", id, kind)
}

func TestRecordExtras(t *testing.T) {
	definition, err := os.ReadFile(v1.path("booking.sw.yaml"))
	must(t, err)
	testdb.Each(t, func(t *testing.T, source string) {
		ctx, x := t.Context(), workOnExtras(t, testdb.Open(t, source), definition)
		_, err := x.admin.Client().Start(ctx, "booking", map[string]string{"guest": "ada"}, runtime.WithID("booking"))
		must(t, err)
		x.await(t, "booking", runtime.WaitStarted)
		for _, id := range []string{"first", "second"} {
			_, err := x.queue.Start(ctx, runtime.WithID(id), runtime.WithConcurrencyKey("alice"))
			must(t, err)
			x.await(t, "first", runtime.WaitStarted)
		}
		for err = runtime.ErrNotFound; errors.Is(err, runtime.ErrNotFound); { // until the worker has stored its declaration
			err = x.admin.PauseSchedule(ctx, "nightly")
		}
		must(t, err)
		x.stop()
		_, err = x.admin.TriggerSchedule(ctx, "nightly")
		must(t, err)
		save(t, source, "extras")
	})
}

func TestVersion1LinesSchedulesAndDefinitionsGoOnFromEachFormat(t *testing.T) {
	t.Parallel()
	restoreEachFormat(t, "extras", func(t *testing.T, source string) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		// The instance must go by the definition that it has stored, and not by this one.
		x := workOnExtras(t, testdb.Open(t, source), []byte(`id: booking
events: [{name: Withdrawn, type: withdrawn, correlation: [contextAttributeName: guest]}]
states: [{name: Nothing, type: inject, data: {}, end: true}]`))

		reached, err := x.router.Deliver(ctx, serverless.Event{ID: "1", Source: "desk", Type: "withdrawn", Attributes: map[string]string{"guest": "ada"}})
		if must(t, err); !slices.Equal(reached, []string{"booking"}) {
			t.Fatalf("the event reached %q", reached)
		}
		must(t, x.admin.Client().Result(ctx, "booking", nil))
		if got, want := <-x.calls, `release {"guest":"ada","room":7}`; got != want {
			t.Errorf("the definition called %s, want %s", got, want)
		}

		var last time.Time
		for _, id := range []string{"second", "first"} {
			must(t, x.queue.Get(id).SendApproval(ctx, flow.Approval{By: id}))
		}
		for _, id := range []string{"first", "second"} {
			_, err := x.queue.Get(id).Result(ctx)
			events, failure := x.queue.Get(id).History(ctx)
			must(t, errors.Join(err, failure))
			if began := events[slices.IndexFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.WaitStarted })]; began.Time.Before(last) {
				t.Errorf("%s began before the one ahead of it had ended", id)
			}
			last = events[len(events)-1].Time
		}

		for {
			schedules, err := x.admin.Schedules(ctx)
			if must(t, err); len(schedules) != 1 || !schedules[0].Paused {
				t.Fatalf("the schedules are %+v, want one that is paused", schedules)
			}
			if id := schedules[0].LastInstance; id != "" {
				x.await(t, id, runtime.WaitStarted)
				return
			}
		}
	})
}
