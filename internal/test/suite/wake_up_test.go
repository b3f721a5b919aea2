package suite

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// lookCounter counts the calls by which a worker learns of work.
type lookCounter struct {
	storage.Store
	surveys, glances, inboxes atomic.Int64
}

func (c *lookCounter) Heads(ctx context.Context, workflows []string) ([]storage.Head, time.Time, error) {
	c.surveys.Add(1)
	return c.Store.Heads(ctx, workflows)
}

func (c *lookCounter) Glance(ctx context.Context, owner int64, view storage.View) (storage.News, error) {
	c.glances.Add(1)
	return c.Store.Glance(ctx, owner, view)
}

func (c *lookCounter) Inbox(ctx context.Context, id string, after int64, limit int) ([]storage.Received, error) {
	c.inboxes.Add(1)
	return c.Store.Inbox(ctx, id, after, limit)
}

// Write takes its time, so that the worker looks several times while a message that it has read is still in the inbox.
func (c *lookCounter) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	time.Sleep(20 * time.Millisecond)
	return c.Store.Write(ctx, batch)
}

// countLooks runs a worker until the test ends. To it, the rig's client is another process.
func countLooks(t *testing.T, r *rig.Rig, opts ...runtime.WorkerOption) *lookCounter {
	c := &lookCounter{Store: r.DB()}
	w := runtime.NewWorker((*store.Store)(hub.NewHandle(c)), append(opts, runtime.WithLogger(slog.New(slog.DiscardHandler)))...)
	r.Register(w)
	var running sync.WaitGroup
	running.Go(func() { r.Must(w.Run(t.Context())) })
	t.Cleanup(running.Wait)
	return c
}

func TestIdleWorkerSoonHearsOfWhatAnotherProcessHasDone(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		ev, step := r.Event("E"), r.Step("A")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (_ string, err error) {
			for err == nil {
				if _, err = step.Run(ctx); err == nil {
					_, err = ev.Wait(ctx, runtime.Timeout(time.Hour))
				}
			}
			return "", err
		})
		other := runtime.NewClient(r.Store())
		r.Worker()
		// These are first in their lanes, and must not hide what comes later.
		wf.Start(runtime.StartAt(time.Now().Add(time.Hour)))
		wf.Start()
		r.AwaitCall("A", 1)

		steps := 1
		soon := func(what string, pause time.Duration, cause func() error, effect string) {
			time.Sleep(pause)
			began := time.Now()
			r.Must(cause())
			if effect == "A" {
				steps++
				r.AwaitCall(effect, steps)
			} else {
				r.AwaitCall(effect, 1)
			}
			if late := time.Since(began); late > 25*time.Millisecond {
				r.T.Errorf("%s took %s", what, late)
			}
		}
		send := func() error { return other.Send(r.Ctx, "a", "E", "") }
		soon("a start", 11*time.Second, func() error {
			_, err := other.Start(r.Ctx, "W", "in", runtime.WithID("a"))
			return err
		}, "A")
		for i := range time.Duration(7) {
			soon("an event for an instance in memory", time.Second+i*7*time.Millisecond, send, "A")
			soon("an event for a parked instance", 11*time.Second+i*7*time.Millisecond, send, "A")
		}
		soon("a cancellation", 11*time.Second, func() error { return other.Cancel(r.Ctx, "a") }, "undo A")
	})
}

func TestDelayedStartFromAnotherProcessIsOnTime(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		other := runtime.NewClient(r.Store())
		r.Worker()
		for i, delay := range []time.Duration{100 * time.Millisecond, 3 * time.Second, 5 * time.Second, 7 * time.Second, time.Minute} {
			due := time.Now().Add(delay)
			_, err := other.Start(r.Ctx, wf.Name, "in", runtime.StartAt(due))
			r.Must(err)
			if r.AwaitCall("A", i+1); !time.Now().Equal(due) {
				t.Errorf("a start with a delay of %s was late by %s", delay, time.Since(due))
			}
		}
	})
}

func TestIdleWorkerSeldomSurveysTheQueue(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", runtime.Sleep(ctx, time.Hour) })
		looks := countLooks(t, r)
		wf.Start(runtime.StartAt(time.Now().Add(time.Hour)))
		wf.Start()
		time.Sleep(time.Second)
		looks.surveys.Store(0)
		looks.glances.Store(0)
		time.Sleep(time.Minute)
		if surveys, glances := looks.surveys.Load(), looks.glances.Load(); surveys > 13 || glances > 60*40 {
			t.Errorf("%d surveys and %d glances in a minute", surveys, glances)
		}
	})
}

func TestEventForAnInstanceInMemoryCostsOneReadAndNoSurvey(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		const events = 10
		wf := r.Workflow("W", collect(r.Event("E"), events+1))
		looks := countLooks(t, r)
		id := wf.Start()
		time.Sleep(time.Second)
		looks.surveys.Store(0)
		for range events {
			r.Must(r.Client().Send(r.Ctx, id, "E", ""))
			time.Sleep(100 * time.Millisecond)
		}
		if surveys, inboxes := looks.surveys.Load(), looks.inboxes.Load(); surveys != 0 || inboxes != events {
			t.Errorf("%d surveys and %d reads of the inbox for %d events", surveys, inboxes, events)
		}
	})
}

func TestPollIntervalSetsHowOftenAnIdleWorkerLooks(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		looks := countLooks(t, r, runtime.WithPollInterval(time.Second))
		time.Sleep(time.Minute + time.Millisecond)
		if n := looks.surveys.Load() + looks.glances.Load(); n < 60 || n > 62 {
			t.Errorf("%d looks in a minute", n)
		}
		within(t, 1100*time.Millisecond, "a start", func() {
			wf.Start()
			r.AwaitCall("A", 1)
		})
	})
}

func TestLongPollIntervalDelaysNothingThatTheWorkersOwnProcessDoes(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", collect(r.Event("E"), 2))
		r.Worker(runtime.WithPollInterval(5 * time.Second))
		id := wf.Start(runtime.StartAt(time.Now().Add(time.Second)))
		within(t, time.Second+time.Millisecond, "a delayed start", func() { r.AwaitEvent(id, "wait_started E") })
		time.Sleep(3 * time.Second)
		within(t, time.Millisecond, "an event for a parked instance, and one for it in memory,", func() {
			r.Must(r.Client().Send(r.Ctx, id, "E", ""))
			r.AwaitEvent(id, "wait_completed E")
			r.Must(r.Client().Send(r.Ctx, id, "E", ""))
			r.AwaitEvent(id, "workflow_completed")
		})
	})
}
