package suite

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// collect returns a workflow's function that waits for n events and returns them.
func collect(ev *rig.Event, n int) func(runtime.Context, string) (string, error) {
	return func(ctx runtime.Context, _ string) (string, error) {
		var got []string
		for range n {
			payload, err := ev.Wait(ctx)
			if err != nil {
				return "", err
			}
			got = append(got, payload)
		}
		return strings.Join(got, " "), nil
	}
}

func count(lines []string, line string) int {
	return len(slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return l != line }))
}

func TestEarlyEventsAreKeptInOrderDeduplicatedAndRecordedIfUnread(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := r.Workflow("W", collect(r.Event("E"), 3)).Start()
		for _, payload := range []string{"a", "b", "a", "c", "d"} {
			r.Must(r.Client().Send(r.Ctx, id, "E", payload, runtime.WithID(payload)))
		}
		r.Worker()
		if got := r.Result(id); got != "a b c" {
			t.Errorf("the workflow got %q", got)
		}
		if lines := rig.Lines(r.History(id)); count(lines, "event_received") != 4 || count(lines, "event_unread") != 1 {
			t.Errorf("the history is %q", lines)
		}
		r.WantError(r.Client().Send(r.Ctx, id, "E", "late"), runtime.ErrFinished)
		r.Must(r.Client().Send(r.Ctx, id, "E", "a", runtime.WithID("a"))) // a repeat of one that it took
	})
}

func TestEachEventReachesOneWaitAndACancelledWaitConsumesNone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev := r.Event("E")
		wait := func(ctx runtime.Context) (string, error) { return ev.Wait(ctx) }
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			inner, cancel := runtime.WithCancel(ctx)
			dropped, first, second := runtime.Go(inner, wait), runtime.Go(ctx, wait), runtime.Go(ctx, wait)
			cancel()
			_, err := dropped.Get(ctx)
			a, _ := first.Get(ctx)
			b, _ := second.Get(ctx)
			return fmt.Sprint(errors.Is(err, runtime.ErrCancelled), " ", a, " ", b), nil
		})
		id := wf.Start()
		r.Must(r.Client().Send(r.Ctx, id, "E", "one"))
		r.Worker()
		r.AwaitEvent(id, "wait_completed E")
		r.Must(runtime.NewClient(r.Store()).Send(r.Ctx, id, "E", "two"))
		if got := r.Result(id); got != "true one two" {
			t.Errorf("the waits got %q", got)
		}
	})
}

func TestWaitTimesOut(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		ev := r.Event("E")
		ev.Timeout = 20 * time.Millisecond
		wf := r.Workflow("W", collect(ev, 1))
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrWaitTimeout, "no E came")
	})
}

func TestRacesAreDecidedByWhenThingsHappenedEvenWithNoWorker(t *testing.T) {
	for sentAfter, want := range map[time.Duration]string{time.Minute: "event", 3 * time.Minute: "timer"} {
		t.Run(want, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				ev := r.Event("E")
				wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					i, err := runtime.First(ctx,
						runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return "", runtime.Sleep(ctx, 2*time.Minute) }),
						runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return ev.Wait(ctx, runtime.Timeout(4*time.Minute)) }))
					return []string{"timer", "event"}[i], err
				})
				w := r.Worker()
				id := wf.Start()
				r.AwaitParked(id)
				w.Stop()
				time.Sleep(sentAfter)
				r.Must(r.Client().Send(r.Ctx, id, "E", ""))
				time.Sleep(5 * time.Minute)
				r.Worker()
				if got := r.Result(id); got != want || slices.Contains(rig.Lines(r.History(id)), "wait_timed_out E") {
					t.Errorf("the %s won: %q", got, rig.Lines(r.History(id)))
				}
			})
		})
	}
}

func TestEventBeatsAStepWhichIsThenCancelled(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev, slow := r.Event("E"), r.Step("Slow").WaitsAt(r.Gate())
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			race, cancel := runtime.WithCancel(ctx)
			defer cancel()
			i, err := runtime.First(ctx, runtime.Go(race, slow.Run),
				runtime.Go(race, func(ctx runtime.Context) (string, error) { return ev.Wait(ctx) }),
				runtime.Go(race, func(ctx runtime.Context) (string, error) { return "", runtime.Sleep(ctx, time.Hour) }))
			return strconv.Itoa(i), err
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Slow", 1)
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		if got := r.Result(id); got != "1" || !slices.Equal(r.Describe(id).Unresolved, []string{"Slow"}) {
			t.Errorf("future %s won, and %q are unresolved", got, r.Describe(id).Unresolved)
		}
		r.WantCalls("Slow")
	})
}

func TestBadEventsAreRefusedAndHarmNoInstance(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := r.Workflow("W", collect(r.Event("E"), 1)).Start()
		// No worker has ever had the workflow, so only the one that gets this can check it.
		r.Must(r.Client().Send(r.Ctx, id, "E", 42))
		r.Worker()
		r.AwaitEvent(id, "event_rejected")
		for _, c := range []runtime.Client{r.Client(), runtime.NewClient(r.Store())} {
			r.WantError(c.Send(r.Ctx, id, "Other", ""), nil, `does not list the event "Other"`, "it takes E")
			r.WantError(c.Send(r.Ctx, id, "E", 42), nil, "is of type number, want string")
			r.WantError(c.Send(r.Ctx, id, "E", strings.Repeat("x", 4<<20)), runtime.ErrTooLarge, "4 MiB")
			r.WantError(c.Send(r.Ctx, id, "E", "", runtime.WithID(strings.Repeat("x", 256))), runtime.ErrTooLarge, "255")
			r.WantError(c.Send(r.Ctx, "nobody", "E", ""), runtime.ErrNotFound)
		}
		r.Must(r.Client().Send(r.Ctx, id, "E", "good"))
		if got := r.Result(id); got != "good" {
			t.Errorf("the workflow got %q", got)
		}
	})
}

func TestUnreadEventsAreLimitedAndCancelsAreNot(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		ev, begin := r.Event("E"), r.Event("Begin")
		gate := r.Gate()
		hold := r.Plain("Hold").WaitsAt(gate)
		id := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = hold.Run(ctx)
			_, _ = ev.Wait(ctx)
			return begin.Wait(ctx)
		}).Start()
		c := r.Client()
		for range 10_000 {
			r.Must(c.Send(r.Ctx, id, "E", ""))
		}
		r.WantError(c.Send(r.Ctx, id, "E", ""), runtime.ErrTooLarge, "10,000 unread events")
		r.Worker()
		r.AwaitCall("Hold", 1)
		r.WantError(c.Send(r.Ctx, id, "E", ""), runtime.ErrTooLarge) // in the history, and still unread
		gate.Open()
		r.AwaitParked(id)
		r.Must(c.Send(r.Ctx, id, "E", ""))
		r.WantError(c.Send(r.Ctx, id, "E", ""), runtime.ErrTooLarge)
		r.Must(c.Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		wantLimitWarnings(t, r.Logs(), "10,000 unread events")
	})
}

func TestContinueAsNewCarriesUnreadEventsAndResultFollows(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ev, keys := r.Event("E"), r.Plain("Key")
		keys.Do = idempotencyKey
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			got, err := ev.Wait(ctx)
			key, _ := keys.Run(ctx)
			if in += " " + got + " " + key; err != nil || got == "c" {
				return in, err
			}
			return "", fmt.Errorf("wrapped: %w", wf.Continue(ctx, in))
		})
		id := wf.Start(runtime.WithMetadata(map[string]string{"tenant": "t"}))
		r.Must(errors.Join(r.Client().Send(r.Ctx, id, "E", "a"), r.Client().Send(r.Ctx, id, "E", "b")))
		r.Worker()
		r.AwaitCall("Key", 2)
		r.Must(r.Client().Send(r.Ctx, id, "E", "c"))
		got := strings.Fields(r.Result(id))
		if len(got) != 7 || got[1]+got[3]+got[5] != "abc" || got[2] == got[4] || got[4] == got[6] {
			t.Errorf("the runs saw %q", got)
		}
		if instance, lines := r.Describe(id), rig.Lines(r.History(id)); instance.Run != 3 || instance.Metadata["tenant"] != "t" || count(lines, "step_started Key") != 1 {
			t.Errorf("the instance is %+v with the history %q", instance, lines)
		}
		wf.Start(runtime.WithID(id)) // the start is still that of the first run
		r.AwaitEvent(id, "workflow_completed")
		if lines := rig.Lines(r.Observed(id)); count(lines, "workflow_started") != 3 || count(lines, "workflow_continued") != 2 {
			t.Errorf("observed %q", lines)
		}
	})
}

// Each instance waits for one event, and ends as soon as it has it. A worker that is always full parks at once, so the
// first send races the parking, and the second send and the cancel race the end.
func TestSendsAndCancelsRacingParkingAndFinishingAreNeverLost(t *testing.T) {
	rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
		const lanes, rounds = 16, 64
		ev := r.Event("E")
		r.Workflow("W", collect(ev, 1))
		var mu sync.Mutex
		yielded := 0
		for range 2 {
			r.Worker(runtime.WithMaxInstances(3)).Intercept(func(_ []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
				results, err := write()
				mu.Lock()
				defer mu.Unlock()
				for _, result := range results {
					if result.Status == storage.Yielded {
						yielded++
					}
				}
				return results, err
			})
		}
		c := r.Client()
		race := func(id string, cancel bool) error {
			if _, err := c.Start(r.Ctx, "W", "", runtime.WithID(id)); err != nil {
				return err
			}
			sent, cancelled := 0, false
			for i := range 4 {
				var err error
				if cancel && i == 2 {
					err = c.Cancel(r.Ctx, id)
					cancelled = err == nil
				} else if err = c.Send(r.Ctx, id, "E", ""); err == nil {
					sent++
				}
				if err != nil && !errors.Is(err, runtime.ErrFinished) {
					return err
				}
			}
			if err := c.Result(r.Ctx, id, nil); cancelled != errors.Is(err, runtime.ErrCancelled) || !cancelled && err != nil {
				return fmt.Errorf("the cancel was accepted: %v; the result: %w", cancelled, err)
			}
			events, err := c.History(r.Ctx, id)
			if lines := rig.Lines(events); err == nil && count(lines, "wait_completed E")+count(lines, "event_unread") != sent {
				return fmt.Errorf("%d sends were accepted, and the history is %q", sent, lines)
			}
			return err
		}
		noneYielded := func() bool {
			mu.Lock()
			defer mu.Unlock()
			return yielded == 0
		}
		var racers sync.WaitGroup
		for lane := range lanes {
			racers.Go(func() {
				// Only about one end in a hundred meets a message, and on some machines fewer.
				for round := 0; round < rounds || round < 10*rounds && noneYielded(); round++ {
					id := fmt.Sprint(lane, "-", round)
					if err := race(id, round%2 == 0); err != nil {
						t.Errorf("%s: %v", id, err)
						return
					}
				}
			})
		}
		racers.Wait()
		mu.Lock()
		defer mu.Unlock()
		if t.Logf("%d ends yielded to a message", yielded); yielded == 0 {
			t.Error("no send or cancel ever raced an end")
		}
	})
}

func TestEventThatComesAfterTheFunctionHasReturnedIsNotLost(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		ev, slow, handle := r.Event("E"), r.Plain("Slow").WaitsAt(gate), r.Plain("Handle")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			runtime.Go(ctx, slow.Run)
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				_, _ = ev.Wait(ctx)
				return handle.Run(ctx)
			})
			return "", nil
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Slow", 1)
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		r.AwaitEvent(id, "wait_completed E")
		gate.Open()
		r.Result(id)
		r.WantCalls("Slow", "Handle")
	})
}
