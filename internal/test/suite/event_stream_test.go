package suite

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// beforeEachEnding runs an instance of one step, and calls send with the number of the try whenever its worker is about to
// write its end. The instance takes the event E, and never waits for it.
func beforeEachEnding(r *rig.Rig, send func(c runtime.Client, try int64)) (id string, tries *atomic.Int64) {
	a, ev := r.Step("A"), r.Event("E")
	wf := r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
		if in == "never" {
			return ev.Wait(ctx)
		}
		return a.Run(ctx)
	})
	outside, tries := runtime.NewClient(r.Store()), new(atomic.Int64)
	r.Worker().Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		if slices.ContainsFunc(batch, func(w storage.Write) bool { return w.Final }) {
			send(outside, tries.Add(1))
		}
		return write()
	})
	return wf.Start(runtime.WithID("a")), tries
}

func TestStreamOfEventsDoesNotKeepAnInstanceFromEnding(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		const giveUp = 50
		id, tries := beforeEachEnding(r, func(c runtime.Client, try int64) {
			if try < giveUp {
				r.Must(c.Send(context.Background(), "a", "E", ""))
			}
		})
		r.Result(id)
		if tries.Load() >= giveUp {
			t.Fatal("the instance ended only when the events stopped")
		}
		r.Until("every event is recorded as unread", func() bool {
			return count(rig.Lines(r.History(id)), "event_unread") == int(tries.Load())
		})
		r.AwaitParked(id)
		r.Result(id)
		r.WantError(r.Client().Send(r.Ctx, id, "E", ""), runtime.ErrFinished)
		r.WantCalls("A")
	})
}

func TestCancellationAmongAStreamOfEventsStillComesBeforeTheEnd(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		const lastTry = 4 // the first that would not give way to events alone
		id, _ := beforeEachEnding(r, func(c runtime.Client, try int64) {
			switch ctx := context.Background(); {
			case try < lastTry:
				r.Must(c.Send(ctx, "a", "E", ""))
			case try == lastTry:
				r.Must(errors.Join(c.Send(ctx, "a", "E", ""), c.Cancel(ctx, "a"), c.Send(ctx, "a", "E", "")))
			}
		})
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("A", "undo A")
	})
}
