package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// single declares a workflow with one slot. It notes its id, and waits for an event. "fail" makes it roll back.
func single(r *rig.Rig) (wf *rig.Workflow, a *rig.Step) {
	a, ev := r.Step("A"), r.Event("E")
	a.Do = func(ctx context.Context, _ string) (string, error) {
		r.Note("%s", runtime.Step(ctx).InstanceID)
		return "", nil
	}
	wf = r.Workflow("W", nil)
	wf.Func = func(ctx runtime.Context, in string) (string, error) {
		if in != "again" {
			_, _ = a.Run(ctx)
		}
		switch what, err := ev.Wait(ctx); what {
		case "fail":
			return "", errBoom
		case "continue":
			runtime.Commit(ctx)
			return "", wf.Continue(ctx, "again")
		default:
			return "", err
		}
	}
	wf.Concurrency = 1
	return wf, a
}

func wantBegun(r *rig.Rig, want ...string) {
	r.T.Helper()
	if got := slices.DeleteFunc(r.Calls(), func(c string) bool { return c == "A" || c == "undo A" || c == "crash" }); !slices.Equal(got, want) {
		r.T.Errorf("began %q, want %q", got, want)
	}
}

func awaitInLine(r *rig.Rig, id string) {
	r.T.Helper()
	r.Until(id+" to be parked in line", func() bool {
		rows, err := r.DB().Get(r.Ctx, []string{id})
		return err == nil && rows[0].Status == storage.Queued && rows[0].Owner == 0 && rows[0].Gate != ""
	})
}

func TestOneKeysInstancesRunInOrderOfPriorityAndAgeAndHoldUpNoOthers(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		key := runtime.WithConcurrencyKey("alice")
		for _, id := range []string{"z", "y", "x"} {
			wf.Start(runtime.WithID(id), key)
		}
		r.Worker()
		r.Worker()
		r.AwaitCall("z", 1)
		wf.Start(runtime.WithID("urgent"), key, runtime.WithPriority(1))
		wf.Start(runtime.WithID("other"), runtime.WithConcurrencyKey("bob"))
		r.AwaitCall("other", 1)
		if in := r.Describe("urgent"); in.Status != runtime.StatusQueued || in.ConcurrencyKey != "alice" || in.Priority != 1 {
			t.Errorf("the instance is %+v", in)
		}
		for _, id := range []string{"x", "y", "urgent", "z"} {
			r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		}
		r.Result("x")
		wantBegun(r, "z", "other", "urgent", "y", "x")
	})
}

func TestInstancesWithNoKeyRunOldestFirst(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		ids := []string{"f", "e", "d", "c", "b", "a"}
		for _, id := range ids {
			r.Must(r.Client().Send(r.Ctx, wf.Start(runtime.WithID(id)), "E", ""))
		}
		r.Worker()
		r.Result("a")
		wantBegun(r, ids...)
	})
}

func TestSlotIsHeldThroughLaterRunsARollbackAndACrash(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, a := single(r)
		restore := hangUndo(a)
		w := r.Worker()
		for _, id := range []string{"1", "2", "3"} {
			wf.Start(runtime.WithID(id))
		}
		r.Must(r.Client().Send(r.Ctx, "1", "E", "continue"))
		r.Until("the second run", func() bool { return count(rig.Lines(r.Observed("1")), "wait_started E") == 2 })
		wantBegun(r, "1")
		r.Must(errors.Join(r.Client().Send(r.Ctx, "1", "E", ""), r.Client().Send(r.Ctx, "2", "E", "fail")))
		r.AwaitCall("undo A", 1)
		awaitInLine(r, "3")
		w.Crash()
		wantBegun(r, "1", "2")
		restore()
		r.Worker()
		r.AwaitCall("3", 1)
		r.WantCalls("A", "1", "A", "2", "undo A", "undo A", "A", "3")
	})
}

func TestSlotIsFreedHoweverItsHolderGoes(t *testing.T) {
	for name, remove := range map[string]func(*rig.Rig, *rig.Worker){
		"cancelled":  func(r *rig.Rig, _ *rig.Worker) { r.Must(r.Client().Cancel(r.Ctx, "holder")) },
		"terminated": func(r *rig.Rig, _ *rig.Worker) { r.Must(r.Admin().Terminate(r.Ctx, "holder")) },
		"deleted": func(r *rig.Rig, w *rig.Worker) {
			w.Stop()
			r.Must(r.Admin().Delete(r.Ctx, "holder", runtime.Force()))
			r.Worker()
		},
		"crash at its end": func(r *rig.Rig, w *rig.Worker) {
			crashed := crashAfter(r, w, func(w storage.Write) bool { return w.ID == "holder" && w.Final })
			r.Must(r.Client().Send(r.Ctx, "holder", "E", ""))
			crashed()
			r.Worker()
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				wf, _ := single(r)
				w := r.Worker()
				r.AwaitEvent(wf.Start(runtime.WithID("holder")), "wait_started E")
				for _, id := range []string{"cancelled", "deleted", "next"} {
					awaitInLine(r, wf.Start(runtime.WithID(id)))
				}
				r.Must(errors.Join(r.Client().Cancel(r.Ctx, "cancelled"), r.Admin().Delete(r.Ctx, "deleted", runtime.Force())))
				r.WantError(r.Failure("cancelled"), runtime.ErrCancelled)
				remove(r, w)
				r.AwaitCall("next", 1)
				wantBegun(r, "holder", "next")
			})
		})
	}
}

func TestRestartedInstanceWaitsInLineAgain(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, wf.Start(runtime.WithID("1")), "E", ""))
		r.Result("1")
		r.AwaitEvent(wf.Start(runtime.WithID("2")), "wait_started E")
		r.Must(r.Admin().Restart(r.Ctx, "1", runtime.FromStep("A", 1)))
		awaitInLine(r, "1")
		wantBegun(r, "1", "2")
		r.Must(r.Client().Send(r.Ctx, "2", "E", ""))
		r.AwaitCall("1", 2)
	})
}

func TestLimitThatADeploymentRemovesLetsTheLineGo(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf, _ := single(r)
		w := r.Worker()
		r.AwaitEvent(wf.Start(runtime.WithID("1")), "wait_started E")
		awaitInLine(r, wf.Start(runtime.WithID("2")))
		awaitInLine(r, wf.Start(runtime.WithID("3")))
		w.Stop()
		wf.Concurrency = 0
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, "1", "E", ""))
		r.AwaitCall("2", 1)
		r.AwaitCall("3", 1)
	})
}

// clocked has the step take a time, and returns when each of its attempts began.
func clocked(s *rig.Step, takes time.Duration) (began func() []time.Duration) {
	var (
		mu    sync.Mutex
		times []time.Duration
		zero  = time.Now()
	)
	s.Do = func(context.Context, string) (string, error) {
		mu.Lock()
		times = append(times, time.Since(zero).Round(time.Second))
		mu.Unlock()
		time.Sleep(takes)
		return "", nil
	}
	return func() []time.Duration {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(times)
	}
}

func wantTimes(r *rig.Rig, got []time.Duration, want string) {
	r.T.Helper()
	if fmt.Sprint(got) != want {
		r.T.Errorf("began at %v, want %s", got, want)
	}
}

func TestRateSpacesStartsAcrossWorkersAndAfterAnOutage(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		began, wf := clocked(a, 0), r.Sequence(a)
		wf.Rate, wf.RatePeriod = 6, time.Minute
		first, second := r.Worker(), r.Worker()
		for i := range 6 {
			_, err := []*rig.Worker{first, second}[i%2].Client().Start(r.Ctx, "W", "")
			r.Must(err)
		}
		time.Sleep(25 * time.Second)
		first.Stop()
		second.Stop()
		time.Sleep(275 * time.Second)
		r.Worker()
		r.AwaitCall("A", 6)
		wantTimes(r, began(), "[0s 10s 20s 5m0s 5m10s 5m20s]")
	})
}

func TestWaitingForAStepsLimitUsesUpNeitherItsTimeoutNorARetryNorASlot(t *testing.T) {
	for want, limit := range map[string]runtime.WorkerOption{
		"[0s 0s 4s 4s 8s]":     runtime.WithStepConcurrency("A", 2),
		"[0s 10s 20s 30s 40s]": runtime.WithStepRate("A", 6, time.Minute),
	} {
		t.Run(want, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				a := r.Step("A")
				a.Policy.Timeout = 5 * time.Second
				began, wf, free := clocked(a, 4*time.Second), r.Sequence(a), sequence(r, "Free", r.Step("B"))
				r.Worker(limit, runtime.WithMaxRunningAttempts(3))
				var ids []string
				for range 5 {
					ids = append(ids, wf.Start())
				}
				zero := time.Now()
				if r.Result(free.Start()); time.Since(zero) > time.Second {
					t.Errorf("another step waited for %s", time.Since(zero))
				}
				for _, id := range ids {
					r.Result(id)
				}
				wantTimes(r, began(), want)
			})
		})
	}
}

func TestAttemptThatWaitsForItsLimitHeedsAPauseACancelAndAShutdown(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate := r.Gate()
		wf := r.Sequence(r.Plain("A").WaitsAt(gate))
		w := r.Worker(runtime.WithStepConcurrency("A", 1))
		first := wf.Start()
		r.AwaitCall("A", 1)
		paused, cancelled := wf.Start(), wf.Start()
		r.Must(errors.Join(r.Admin().Pause(r.Ctx, paused), r.Client().Cancel(r.Ctx, cancelled)))
		r.AwaitFailure(cancelled)
		r.AwaitEvent(paused, "workflow_paused")
		gate.Open()
		r.Result(first)
		r.AwaitParked(paused)
		r.WantCalls("A")
		w.Stop()

		w = r.Worker(runtime.WithStepRate("A", 1, 100*time.Hour))
		r.Result(wf.Start())
		waiting := wf.Start()
		w.Stop()
		r.Worker()
		r.Result(waiting)
		r.WantCalls("A", "A", "A")
	})
}

func TestBadLimitIsRefused(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		r.Sequence(r.Step("A"))
		for says, opt := range map[string]runtime.WorkerOption{
			"at least 1":       runtime.WithStepConcurrency("A", 0),
			"must be positive": runtime.WithStepRate("UndoA", 1, 0),
			`"Typo", and no`:   runtime.WithStepConcurrency("Typo", 1),
		} {
			w := runtime.NewWorker(r.Store(), opt)
			r.Register(w)
			r.WantError(w.Run(r.Ctx), nil, says)
		}
		_, err := r.Client().Start(r.Ctx, "W", "", runtime.WithConcurrencyKey(""))
		r.WantError(err, runtime.ErrInvalid, "concurrency key is empty")
	})
}
