package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

// bank has orders whose refunds have failed. Those whose ids begin with "closed" fail even when it is up.
type bank struct {
	*rig.Rig
	jobs   *bulk.Jobs
	stop   func()
	isUp   atomic.Bool
	mu     sync.Mutex
	calls  map[string]int
	called []time.Time
}

func newBank(r *rig.Rig, ids ...string) *bank {
	b := &bank{Rig: r, jobs: bulk.NewJobs(r.Admin()), calls: map[string]int{}}
	charge := r.Step("Charge").Fails(errors.New("no answer"))
	charge.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
		id := runtime.Step(ctx).InstanceID
		b.mu.Lock()
		defer b.mu.Unlock()
		b.calls[id]++
		b.called = append(b.called, time.Now())
		switch {
		case strings.HasPrefix(id, "closed"):
			return runtime.NonRetryable(errors.New("the account is closed"))
		case !b.isUp.Load():
			return runtime.NonRetryable(fmt.Errorf("refund %s: 503", id))
		}
		return nil
	}
	wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
		_, err := charge.Run(ctx)
		if strings.HasSuffix(ctx.InstanceID(), "handled") {
			return "", nil
		}
		return "", err
	})
	w := r.Worker()
	b.stop = func() { w.Stop() }
	for _, id := range ids {
		_ = r.Client().Result(r.Ctx, wf.Start(runtime.WithID(id)), nil) // the tests go by what a selection finds
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.calls)
	b.called = nil
	return b
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("o-", i))
	}
	return ids
}

func (b *bank) begin(f runtime.Filter, action bulk.Action, o bulk.Options) *bulk.Runner {
	s, err := bulk.Select(b.Ctx, b.Admin(), f, action)
	b.Must(err)
	runner, err := b.jobs.Begin(b.Ctx, s, o, "")
	b.Must(err)
	return runner
}

func (b *bank) run(runner *bulk.Runner) string {
	_, err := runner.Run(b.Ctx)
	b.Must(err)
	return runner.ID
}

type counts = map[bulk.Fate]int

func (b *bank) comesTo(t *testing.T, id string, state bulk.State, want counts) bulk.Job {
	t.Helper()
	j, err := bulk.NewJobs(b.Admin()).Await(b.Ctx, id, nil)
	if err != nil || j.State != state || !maps.Equal(j.Counts, want) {
		t.Fatalf("the job is %s with %v, %v; want %s with %v", j.State, j.Counts, err, state, want)
	}
	return j
}

func TestAJobReportsWhatBecameOfTheRollbacks(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, "o-1", "o-\xff2", "o-3", "o-4", "closed")
		whileDown := b.run(b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{}))
		b.comesTo(t, whileDown, bulk.Ended, counts{bulk.FailedAgain: 5})

		b.isUp.Store(true)
		runner := b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{By: "ada", Reason: "the provider is back"})
		r.Must(r.Admin().SkipStep(r.Ctx, "o-3", "Charge", 0, "by hand"))
		r.Must(r.Admin().Delete(r.Ctx, "o-4", runtime.Force()))
		j := b.comesTo(t, b.run(runner), bulk.Ended, counts{bulk.Undone: 2, bulk.FailedAgain: 1, bulk.Changed: 2})
		entries, err := b.jobs.Entries(r.Ctx, j, 0, bulk.FailedAgain)
		if got := fmt.Sprint(j.By, ": ", j.Reason, entries, err); got != "ada: the provider is back[{closed failed_again the account is closed}] <nil>" {
			t.Errorf("got %s", got)
		}
		b.comesTo(t, whileDown, bulk.Ended, counts{bulk.FailedAgain: 5})
	})
}

func TestOneCauseIsSkippedAndWhatIsLeftIsUndone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, "o-1", "closed-1", "closed-2", "o-handled", "closed-handled")
		closed := runtime.Filter{Step: "Charge", Cause: "the account is closed"}
		b.comesTo(t, b.run(b.begin(closed, bulk.SkipStep("", 0, "by cheque"), bulk.Options{})), bulk.Ended, counts{bulk.Skipped: 2})
		b.isUp.Store(true)
		b.comesTo(t, b.run(b.begin(runtime.Filter{}, bulk.UndoUnsettled(""), bulk.Options{})), bulk.Ended, counts{bulk.Undone: 1, bulk.FailedAgain: 1})
		r.AwaitStatus("o-handled", runtime.StatusComplete)
		b.comesTo(t, b.run(b.begin(runtime.Filter{IDPrefix: "o-"}, bulk.Undo, bulk.Options{})), bulk.Ended, counts{bulk.Refused: 1})
	})
}

func TestAnUndoOfOneStepThatLeavesAnotherUnsettledIsNotReportedAsDone(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		charge, tip := r.Step("Charge").Fails(errors.New("no answer")), r.Step("Tip").Fails(errors.New("no answer"))
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = charge.Run(ctx)
			_, _ = tip.Run(ctx)
			return "", nil
		})
		r.Worker()
		r.Result(wf.Start())
		b := &bank{Rig: r, jobs: bulk.NewJobs(r.Admin())}
		b.comesTo(t, b.run(b.begin(runtime.Filter{}, bulk.UndoUnsettled(""), bulk.Options{})), bulk.Ended, counts{bulk.Unsettled: 1})
	})
}

func TestAnInstanceThatNowFailsForAnotherCauseIsNotSkipped(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var cause atomic.Value
		cause.Store("the account is closed")
		a := r.Step("A").Fails(errors.New("the account is closed"))
		a.Undo = func(context.Context, string, *string, error) error {
			return runtime.NonRetryable(errors.New(cause.Load().(string)))
		}
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		r.AwaitStatus(id, runtime.StatusErrored)
		f := runtime.Filter{Step: "A", Cause: "the account is closed"}
		s, err := bulk.Select(r.Ctx, r.Admin(), f, bulk.SkipStep("", 0, "by cheque"))
		r.Must(err)
		cause.Store("503")
		r.Must(r.Admin().RetryRollback(r.Ctx, id))
		r.AwaitStatus(id, runtime.StatusErrored)
		result, err := s.Run(r.Ctx, bulk.Options{})
		want(t, result, err, bulk.Progress{Selected: 1, Skipped: 1})
		if s, err = bulk.Select(r.Ctx, r.Admin(), f, s.Action); err != nil || len(s.Targets) > 0 {
			t.Errorf("the workflow's own error has selected %v, %v", s.Targets, err)
		}
	})
}

func TestTheRateHoldsForHandlersThoughTheOrdersHavePiledUp(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, numbered(40)...)
		b.stop()
		b.isUp.Store(true)
		id := b.run(b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{Rate: 10}))
		if j, err := b.jobs.Get(r.Ctx, id); err != nil || j.Counts[bulk.UnderWay] != 40 || j.IsOver() {
			t.Errorf("with no worker the job has %v, %v", j.Counts, err)
		}
		r.Worker()
		b.comesTo(t, id, bulk.Ended, counts{bulk.Undone: 40})
		if took := b.called[39].Sub(b.called[0]); took < 3900*time.Millisecond {
			t.Errorf("40 refunds at 10 a second took %v", took)
		}
	})
}

// A process that is frozen is the hardest kind of dead one: it has given orders that it never recorded, and goes on when it wakes.
func TestAJobIsFinishedByAnotherProcessWithNoOrderGivenTwice(t *testing.T) {
	for fate, isUp := range map[bulk.Fate]bool{bulk.FailedAgain: false, bulk.Undone: true} {
		t.Run(string(fate), func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				b := newBank(r, numbered(6)...)
				b.isUp.Store(isUp)
				frozen := b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{By: "ada"})
				frozen.GiveUnrecorded(r.Ctx, 3)
				_, err := b.jobs.Finish(r.Ctx, frozen.ID, "bob")
				r.WantError(err, runtime.ErrRefused, "running")
				time.Sleep(time.Minute)
				b.comesTo(t, frozen.ID, bulk.Interrupted, counts{bulk.NotReached: 6})

				runner, err := b.jobs.Finish(r.Ctx, frozen.ID, "bob")
				r.Must(err)
				fates := counts{fate: 6}
				b.comesTo(t, b.run(runner), bulk.Ended, fates)
				if _, err := frozen.Run(r.Ctx); err == nil {
					t.Error("the process that woke has not noticed that it lost the job")
				}
				time.Sleep(time.Minute)
				if j := b.comesTo(t, frozen.ID, bulk.Ended, fates); j.By != "ada" || j.FinishedBy != "bob" || len(b.called) != 6 || len(b.calls) != 6 {
					t.Errorf("%s began it and %s finished it, with the refunds %v", j.By, j.FinishedBy, b.calls)
				}
			})
		})
	}
}

func TestEveryStoreRecognisesTheOrdersThatAJobHasGiven(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, "o-1", "closed")
		b.isUp.Store(true)
		runner := b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{})
		runner.GiveUnrecorded(r.Ctx, 2)
		r.AwaitStatus("o-1", runtime.StatusErrored)
		r.AwaitStatus("closed", runtime.StatusErrored) // with the revision that it had before
		b.comesTo(t, b.run(runner), bulk.Ended, counts{bulk.Undone: 1, bulk.FailedAgain: 1})
		if b.stop(); len(b.called) != 2 {
			t.Errorf("the refunds are %v, want one each", b.calls)
		}
	})
}

func TestAnUndoThatAWorkerRefusesLaterIsNotReportedAsDone(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		wf := r.Sequence(a)
		first := r.Worker()
		r.Result(wf.Start())
		first.Stop()
		b := &bank{Rig: r, jobs: bulk.NewJobs(r.Admin())}
		id := b.run(b.begin(runtime.Filter{}, bulk.Undo, bulk.Options{}))
		a.Unregistered = true
		r.Worker()
		entries, err := b.jobs.Entries(r.Ctx, b.comesTo(t, id, bulk.Ended, counts{bulk.Refused: 1}), 0, bulk.Refused)
		if err != nil || len(entries) != 1 || !strings.Contains(entries[0].Message, "UndoA") {
			t.Errorf("the refusals are %v, %v", entries, err)
		}
	})
}

func TestAJobsReasonPassesThroughTheCodecs(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, "o-1")
		key, err := codec.AESGCM(codec.Key{ID: "k1", Secret: make([]byte, 32)})
		r.Must(err)
		b.jobs = bulk.NewJobs(runtime.NewAdmin(r.Store(), runtime.WithCodec(key)))
		reason := strings.Repeat("<ada>", 800)
		id := b.begin(runtime.Filter{}, bulk.SkipStep("", 0, reason), bulk.Options{}).ID
		time.Sleep(time.Minute)
		if j, err := b.jobs.Get(r.Ctx, id); err != nil || j.Sealed || j.Reason != reason {
			t.Errorf("with the codec the reason is %.20q, %v", j.Reason, err)
		}
		if j := b.comesTo(t, id, bulk.Interrupted, counts{bulk.NotReached: 1}); !j.Sealed || j.Reason != "" || j.Args.Reason != "" {
			t.Errorf("without the codec the reason is %.20q", j.Reason)
		}
		_, err = bulk.NewJobs(r.Admin()).Finish(r.Ctx, id, "")
		r.WantError(err, runtime.ErrRefused, "cannot be read")
	})
}

func TestStoppingADeadJobCountsTheOrdersThatItHadGiven(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, numbered(6)...)
		b.isUp.Store(true)
		dead := b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{})
		dead.GiveUnrecorded(r.Ctx, 2)
		time.Sleep(time.Minute)
		_, err := b.jobs.Stop(r.Ctx, dead.ID, "bob")
		r.Must(err)
		b.comesTo(t, dead.ID, bulk.Stopped, counts{bulk.Undone: 2, bulk.NotReached: 4})
		_, err = b.jobs.Finish(r.Ctx, dead.ID, "bob")
		r.WantError(err, runtime.ErrRefused, "stopped")
	})
}

func TestAJobIsInterruptedWithItsContextAndStoppedFromElsewhere(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := newBank(r, numbered(10)...)
		b.isUp.Store(true)
		runner := b.begin(runtime.Filter{}, bulk.RetryRollback, bulk.Options{Rate: 1})
		ctx, cancel := context.WithTimeout(r.Ctx, 2500*time.Millisecond)
		defer cancel()
		_, err := runner.Run(ctx)
		r.WantError(err, context.DeadlineExceeded)
		b.comesTo(t, runner.ID, bulk.Interrupted, counts{bulk.Undone: 3, bulk.NotReached: 7})

		runner, err = b.jobs.Finish(r.Ctx, runner.ID, "")
		r.Must(err)
		time.AfterFunc(1100*time.Millisecond, func() { _, _ = bulk.NewJobs(r.Admin()).Stop(r.Ctx, runner.ID, "bob") })
		_, err = runner.Run(r.Ctx)
		r.WantError(err, bulk.ErrStopped)
		if j := b.comesTo(t, runner.ID, bulk.Stopped, counts{bulk.Undone: 5, bulk.NotReached: 5}); j.StoppedBy != "bob" {
			t.Errorf("it was stopped by %q", j.StoppedBy)
		}
	})
}

func TestAJobOfManyPagesIsBegunOnceForItsKey(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		var calls atomic.Int32
		s := queue(r, 600, func(context.Context, string) error {
			calls.Add(1)
			return nil
		})
		b := &bank{Rig: r, jobs: bulk.NewJobs(r.Admin())}
		first, err := b.jobs.Begin(r.Ctx, s, bulk.Options{}, "form")
		r.Must(err)
		second, err := b.jobs.Begin(r.Ctx, s, bulk.Options{}, "form")
		r.Must(err)
		if b.run(second) != b.run(first) || calls.Load() != 600 {
			t.Errorf("the jobs %s and %s made %d calls", first.ID, second.ID, calls.Load())
		}
		j := b.comesTo(t, first.ID, bulk.Ended, counts{bulk.Done: 600})
		if entries, err := b.jobs.Entries(r.Ctx, j, 260, bulk.Done); err != nil || len(entries) != 260 || entries[259].ID != "0340" {
			t.Errorf("%d entries, %v", len(entries), err)
		}
	})
}

func TestOldJobsAreDeletedWhenOneIsBegun(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		b := &bank{Rig: r, jobs: bulk.NewJobs(r.Admin())}
		b.jobs.Keep(5)
		b.Ctx = t.Context() // the rig's own ends within a month
		another := func() string {
			time.Sleep(time.Millisecond)
			return b.run(b.begin(runtime.Filter{}, bulk.Pause, bulk.Options{}))
		}
		keeps := func(want int) {
			t.Helper()
			if all, err := b.jobs.List(b.Ctx); err != nil || len(all) != want {
				t.Errorf("%d jobs, %v; want %d", len(all), err, want)
			}
		}
		first := another()
		for range 5 {
			another()
		}
		keeps(5)
		_, err := b.jobs.Get(r.Ctx, first)
		r.WantError(err, runtime.ErrNotFound, "expired")
		time.Sleep(31 * 24 * time.Hour)
		another()
		keeps(1)
	})
}
