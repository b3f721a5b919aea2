package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// queue makes n instances that no worker runs, and selects them for an action that calls do.
func queue(r *rig.Rig, n int, do func(ctx context.Context, id string) error) *bulk.Selection {
	for i := range n {
		_, err := r.Client().Start(r.Ctx, "W", nil, runtime.WithID(fmt.Sprintf("%04d", i)))
		r.Must(err)
		time.Sleep(time.Millisecond) // in virtual time, so that they have an order
	}
	action := bulk.Pause
	action.Do = func(_ *runtime.Admin, ctx context.Context, id string) error { return do(ctx, id) }
	s, err := bulk.Select(r.Ctx, r.Admin(), runtime.Filter{Workflow: "W", Statuses: []runtime.Status{runtime.StatusQueued}}, action)
	r.Must(err)
	return s
}

func want(t *testing.T, got bulk.Result, err error, progress bulk.Progress) {
	t.Helper()
	if err != nil || got.Progress != progress {
		t.Errorf("got %+v, %v; want %+v", got, err, progress)
	}
}

func TestAnActionSelectsOnlyWhatItSuits(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, approval := r.Step("A").Fails(errors.New("declined")), r.Event("Approval")
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			switch runtime.Step(ctx).InstanceID {
			case "failed":
				return runtime.NonRetryable(errors.New("down"))
			case "retrying":
				return errors.New("down")
			}
			return nil
		}
		a.Rollback.Policy.Retries, a.Rollback.Policy.Delay = 1, time.Hour
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			switch ctx.InstanceID() {
			case "complete":
				return "", nil
			case "stuck":
				panic("boom")
			case "waiting", "paused":
				return approval.Wait(ctx)
			}
			return a.Run(ctx)
		})
		w := r.Worker()
		for id, status := range map[string]runtime.Status{
			"complete": runtime.StatusComplete, "stuck": runtime.StatusStuck, "waiting": runtime.StatusWaiting, "paused": runtime.StatusWaiting,
			"undone": runtime.StatusErrored, "failed": runtime.StatusErrored, "retrying": runtime.StatusRollingBack,
		} {
			r.AwaitStatus(wf.Start(runtime.WithID(id)), status)
		}
		w.Stop()
		r.Must(r.Admin().Pause(r.Ctx, "paused"))

		const undoing, unfinished, ended = "[failed retrying]", "[paused retrying stuck waiting]", "[complete failed undone]"
		const settled = "[complete undone]"
		for action, ids := range map[*bulk.Action]string{
			&bulk.RetryRollback: undoing, new(bulk.SkipRollback("why")): undoing, &bulk.Resume: "[paused stuck]",
			&bulk.Cancel: unfinished, &bulk.Pause: unfinished, &bulk.Terminate: unfinished,
			new(bulk.Restart()): settled, new(bulk.Delete()): settled, new(bulk.Restart(runtime.Force())): ended, new(bulk.Delete(runtime.Force())): ended,
			&bulk.Undo: "[complete]", new(bulk.SkipStep("", 0, "why")): undoing, new(bulk.UndoUnsettled("")): "[]",
		} {
			for _, f := range []runtime.Filter{{}, {Statuses: runtime.Statuses()}} {
				s, err := bulk.Select(r.Ctx, r.Admin(), f, *action)
				r.Must(err)
				if got := fmt.Sprint(slices.Sorted(slices.Values(s.IDs()))); got != ids {
					t.Errorf("%s selects %s, want %s", action.Name, got, ids)
				}
			}
		}

		s := bulk.Pick(r.Admin(), []bulk.Target{{ID: "complete"}, {ID: "failed"}, {ID: "undone"}}, bulk.Delete())
		result, err := s.Run(r.Ctx, bulk.Options{})
		if want(t, result, err, bulk.Progress{Selected: 3, Done: 2, Failed: 1}); len(result.Failures) == 1 {
			r.WantError(result.Failures[0].Err, runtime.ErrRefused, `"failed"`)
		}
	})
}

func TestEachSelectedInstanceIsActedOnOnceAcrossPagesAndFailures(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		const n = 2100
		var (
			seen       sync.Map
			busy, most atomic.Int32
		)
		s := queue(r, n, func(ctx context.Context, id string) error {
			if _, twice := seen.LoadOrStore(id, true); twice {
				t.Errorf("%s was acted on twice", id)
			}
			if now := busy.Add(1); now > 3 {
				t.Errorf("%d actions at once", now)
			} else if now == 3 {
				most.Store(now)
			}
			defer busy.Add(-1)
			if time.Sleep(time.Millisecond); id == "1500" {
				return errors.New("no luck")
			}
			return r.Admin().Terminate(ctx, id) // which takes it out of the list that is being paged
		})
		var reports []bulk.Progress
		result, err := s.Run(r.Ctx, bulk.Options{Concurrency: 3, Progress: func(p bulk.Progress) { reports = append(reports, p) }})
		want(t, result, err, bulk.Progress{Selected: n, Done: n - 1, Failed: 1})
		if fmt.Sprint(result.Failures) != "[{1500 no luck}]" || len(reports) != n || reports[n-1] != result.Progress || most.Load() != 3 {
			t.Errorf("the failures are %v, after %d reports and with %d at once", result.Failures, len(reports), most.Load())
		}
	})
}

func TestOnlyWhatWasConfirmedAndStillMatchesIsActedOn(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		s := queue(r, 10, func(ctx context.Context, id string) error {
			if r.Note("%s", id); id == "0008" {
				return r.Admin().Terminate(ctx, "0000") // it ends during the run
			}
			return nil
		})
		r.Must(r.Admin().Terminate(r.Ctx, "0005"))
		_, err := r.Client().Start(r.Ctx, "W", nil, runtime.WithID("newer"))
		r.Must(err)
		result, err := s.Run(r.Ctx, bulk.Options{Rate: 1})
		want(t, result, err, bulk.Progress{Selected: 10, Done: 8, Skipped: 2})
		r.WantCalls("0009", "0008", "0007", "0006", "0004", "0003", "0002", "0001")
	})
}

func TestARollbackThatHealsJustBeforeItsTurnIsNoFailure(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").Fails(errors.New("declined"))
		a.Rollback.Policy.Retries, a.Rollback.Policy.Delay = 1, time.Minute
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			if runtime.Step(ctx).Attempt == 1 {
				return errors.New("down")
			}
			return nil
		}
		wf := r.Sequence(a)
		r.Worker()
		r.AwaitEvent(wf.Start(), "rollback_attempt_errored A")
		late := bulk.RetryRollback
		late.Do = func(admin *runtime.Admin, ctx context.Context, id string) error {
			time.Sleep(2 * time.Minute)
			return admin.RetryRollback(ctx, id)
		}
		s, err := bulk.Select(r.Ctx, r.Admin(), runtime.Filter{}, late)
		r.Must(err)
		result, err := s.Run(r.Ctx, bulk.Options{})
		want(t, result, err, bulk.Progress{Selected: 1, Skipped: 1})
	})
}

func TestTheRateHoldsAlsoAfterAStall(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var times []time.Time
		s := queue(r, 50, func(context.Context, string) error {
			if times = append(times, time.Now()); len(times) == 10 {
				time.Sleep(5 * time.Second)
			}
			return nil
		})
		result, err := s.Run(r.Ctx, bulk.Options{Rate: 10, Concurrency: 1})
		want(t, result, err, bulk.Progress{Selected: 50, Done: 50})
		for i := range times[11:] {
			if took := times[i+11].Sub(times[i]); took < time.Second {
				t.Fatalf("12 actions from number %d on took %s", i, took)
			}
		}
		if took := times[49].Sub(times[0]); took > 10*time.Second {
			t.Errorf("the run took %s, with a stall of 5s", took)
		}
	})
}

func TestAnInterruptedRunCountsWhatItHasDone(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		s := queue(r, 10, r.Admin().Pause)
		ctx, cancel := context.WithTimeout(r.Ctx, 2500*time.Millisecond)
		defer cancel()
		result, err := s.Run(ctx, bulk.Options{Rate: 1})
		r.WantError(err, context.DeadlineExceeded)
		page, err := r.Admin().List(r.Ctx, runtime.Filter{Statuses: []runtime.Status{runtime.StatusPaused}}, "", 10)
		if want(t, result, err, bulk.Progress{Selected: 10, Done: 3}); len(page.Instances) != 3 {
			t.Errorf("%d instances are paused, want 3", len(page.Instances))
		}
	})
}

func TestWrongOptionsAndFiltersDoNothing(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		s := queue(r, 1, func(_ context.Context, id string) error {
			r.Note("%s", id)
			return nil
		})
		for _, o := range []bulk.Options{{Rate: -1}, {Rate: math.NaN()}, {Concurrency: -1}} {
			_, err := s.Run(r.Ctx, o)
			r.WantError(err, runtime.ErrInvalid)
		}
		r.WantCalls()
		_, err := bulk.Select(r.Ctx, r.Admin(), runtime.Filter{Statuses: []runtime.Status{"failed"}}, bulk.Cancel)
		r.WantError(err, runtime.ErrInvalid, "not a status")
	})
}
