package suite

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/store"
)

// eternal declares a workflow whose every run does the step A and waits for the event E. It then returns if the event says
// "end", fails if it says "fail", and otherwise continues as new with what it says.
func eternal(r *rig.Rig) (wf *rig.Workflow) {
	a, e := r.Step("A"), r.Event("E")
	wf = r.Workflow("Eternal", func(ctx runtime.Context, in string) (string, error) {
		if _, err := a.Call(ctx, in); err != nil {
			return "", err
		}
		switch word, err := e.Wait(ctx); {
		case err != nil || word == "end":
			return in, err
		case word == "fail":
			return "", errBoom
		default:
			runtime.Commit(ctx)
			return "", wf.Continue(ctx, word)
		}
	})
	return wf
}

// awaitRun waits until the nth run of an instance of eternal is waiting for its event.
func awaitRun(r *rig.Rig, id string, n int) {
	r.T.Helper()
	r.Until("the next run to wait", func() bool {
		events, _ := r.Client().History(r.Ctx, id)
		return len(events) > 0 && events[0].Run == n && events[len(events)-1].Kind == runtime.WaitStarted
	})
}

// nextRun has an instance of eternal go on to its nth run.
func nextRun(r *rig.Rig, id string, n int) {
	r.T.Helper()
	awaitRun(r, id, n-1)
	r.Must(r.Client().Send(r.Ctx, id, "E", "again"))
	awaitRun(r, id, n)
}

// earlierAppends counts the appends that an instance has between its first and its current run.
func earlierAppends(r *rig.Rig, id string) (n int) {
	r.T.Helper()
	rows, err := r.DB().Get(r.Ctx, []string{id})
	r.Must(err)
	appends, err := r.DB().History(r.Ctx, id, 1, rows[0].RunStart)
	r.Must(err)
	for _, data := range appends {
		if data != nil {
			n++
		}
	}
	return n
}

// expireNow sweeps the instances of eternal as if a year had passed, and keeps those that have failed.
func expireNow(r *rig.Rig, id string) {
	r.T.Helper()
	sweeper := retention.Sweeper{Store: r.DB(), Periods: retention.Periods{Success: time.Hour}, Logger: slog.Default()}
	for earlierAppends(r, id) > 0 { // a sweep passes over a row that is locked
		r.Must(sweeper.Sweep(r.Ctx, []string{"Eternal"}, time.Now().AddDate(1, 0, 0)))
	}
}

func TestInstanceWhoseEarlierRunsHaveExpiredCanStillBeReadRepeatedUndoneAndRestarted(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := eternal(r)
		w := r.Worker()
		id := wf.Start(runtime.WithID("x"))
		r.Must(r.Client().Send(r.Ctx, id, "E", "again", runtime.WithID("payment")))
		nextRun(r, id, 3)
		if earlierAppends(r, id) == 0 {
			t.Fatal("there is nothing to expire")
		}
		expireNow(r, id)
		w.Stop()
		r.Worker()

		wf.Start(runtime.WithID(id))
		_, err := r.Client().Start(r.Ctx, wf.Name, "another input", runtime.WithID(id))
		r.WantError(err, runtime.ErrAlreadyExists, "another input")
		r.Must(r.Client().Send(r.Ctx, id, "E", "again", runtime.WithID("payment")))
		r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "wait_started E")
		exported, err := r.Admin().Export(r.Ctx, id)
		r.Must(err)
		r.Must(sagatest.Replay(exported, r.Register))

		r.Must(r.Client().Send(r.Ctx, id, "E", "fail"))
		r.AwaitFailure(id)
		r.Must(r.Admin().Restart(r.Ctx, id))
		r.Must(r.Client().Send(r.Ctx, id, "E", "end"))
		if got := r.Result(id); got != "again" {
			t.Errorf("the restarted run had the input %q", got)
		}
		r.WantCalls("A", "A", "A", "undo A", "A")
	})
}

func TestEarlierRunIsKeptForThePeriodOfItsOwnOutcome(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := eternal(r)
		r.Worker(runtime.WithRetention(2*time.Minute, 10*time.Minute))
		continued, restarted := wf.Start(), wf.Start()
		nextRun(r, continued, 2)
		r.Must(r.Client().Send(r.Ctx, restarted, "E", "fail"))
		r.AwaitFailure(restarted)
		r.Must(r.Admin().Restart(r.Ctx, restarted))
		for _, stage := range []struct {
			wait                 time.Duration
			continued, restarted bool
		}{{time.Minute, true, true}, {2 * time.Minute, false, true}, {8 * time.Minute, false, false}} {
			time.Sleep(stage.wait)
			if c, f := earlierAppends(r, continued), earlierAppends(r, restarted); c > 0 != stage.continued || f > 0 != stage.restarted {
				t.Errorf("%+v: the run that continued has %d appends, and the one that failed %d", stage, c, f)
			}
		}
	})
}

func TestChildWhoseEarlierRunsHaveExpiredIsStillGuardedAndUndone(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		child, gate := eternal(r), r.Gate()
		hold := r.Plain("Hold").WaitsAt(gate)
		hold.Policy.Timeout = time.Hour
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			_, _ = child.Child(ctx, in, runtime.WithID("child"))
			_, _ = hold.Run(ctx)
			return "", errBoom
		})
		r.Worker(runtime.WithRetention(time.Minute, 0))
		id := parent.Start()
		nextRun(r, "child", 2)
		r.Must(r.Client().Send(r.Ctx, "child", "E", "end"))
		time.Sleep(3 * time.Minute)
		if n := earlierAppends(r, "child"); n > 0 {
			t.Errorf("%d appends of the earlier run are left", n)
		}
		r.WantError(r.Admin().Delete(r.Ctx, "child"), runtime.ErrRefused, "may still roll it back")
		gate.Open()
		r.AwaitFailure(id)
		r.WantUndone("A")
	})
}

func TestEventIDsAreForgottenOnlyUnderTheirOwnOption(t *testing.T) {
	for name, c := range map[string]struct {
		option runtime.WorkerOption
		runs   [2]int // after 59 minutes, and after 62
	}{
		"WithRetention":        {runtime.WithRetention(time.Second, time.Second), [2]int{2, 2}},
		"WithEventIDRetention": {runtime.WithEventIDRetention(time.Hour), [2]int{2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				r.Ctx = t.Context() // the rig's own ends after an hour
				wf := eternal(r)
				r.Worker(c.option)
				id := wf.Start()
				pay := func() { r.Must(r.Client().Send(r.Ctx, id, "E", "again", runtime.WithID("payment"))) }
				pay()
				for i, wait := range []time.Duration{59 * time.Minute, 3 * time.Minute} {
					time.Sleep(wait)
					pay()
					time.Sleep(time.Second)
					if run := r.History(id)[0].Run; run != c.runs[i] {
						t.Errorf("after repeat %d the instance is in run %d, want %d", i+1, run, c.runs[i])
					}
				}
			})
		})
	}
}

func TestPeriodForEventIDsMustOutlastAClientsOwnRetries(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		for _, d := range []time.Duration{-time.Hour, 59 * time.Minute} {
			r.WantError(runtime.NewWorker(r.Store(), runtime.WithEventIDRetention(d)).Run(r.Ctx), nil, "WithEventIDRetention", "at least an hour")
		}
	})
}

// lateReader is a store that lets something happen just before the first history is read.
type lateReader struct {
	storage.Store
	meanwhile func()
}

func (s lateReader) History(ctx context.Context, id string, from, to int64) ([][]byte, error) {
	s.meanwhile()
	return s.Store.History(ctx, id, from, to)
}

func readingLate(r *rig.Rig, meanwhile func()) *store.Store {
	return (*store.Store)(hub.NewHandle(lateReader{r.DB(), sync.OnceFunc(meanwhile)}))
}

func TestRunThatExpiresWhileItIsReadIsNotTakenForDamage(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := eternal(r)
		r.Worker()
		id := wf.Start()
		nextRun(r, id, 2)
		overtakenBy := func(run int) *runtime.Admin {
			return runtime.NewAdmin(readingLate(r, func() {
				nextRun(r, id, run)
				expireNow(r, id)
			}))
		}
		if events, err := overtakenBy(3).Client().History(r.Ctx, id); err != nil || events[0].Run != 3 {
			t.Errorf("History returned %v, %v", rig.Lines(events), err)
		}
		if in, err := overtakenBy(4).Client().Describe(r.Ctx, id); err != nil || in.Err != nil {
			t.Errorf("Describe returned %+v, %v", in, err)
		}
		_, err := overtakenBy(5).Export(r.Ctx, id)
		r.Must(err)
		for _, err = range overtakenBy(6).Watch(r.Ctx, id) {
		}
		r.WantError(err, nil, "earlier runs have expired")
	})
}

func TestWorkerThatLoadsARunAfterItHasExpiredDoesNotCallItStuck(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := eternal(r)
		first := r.Worker()
		id := wf.Start()
		nextRun(r, id, 2)
		first.Stop()
		r.Must(r.Client().Send(r.Ctx, id, "E", "again"))

		frozen, thaw := r.Gate(), r.Gate()
		var logs strings.Builder // a handler writes under its own lock
		w := runtime.NewWorker(readingLate(r, func() { frozen.Open(); <-thaw.Opened }), runtime.WithLogger(slog.New(slog.NewTextHandler(&logs, nil))))
		r.Register(w)
		ctx, stop := context.WithCancel(r.Ctx)
		var running sync.WaitGroup
		running.Go(func() { _ = w.Run(ctx) })
		<-frozen.Opened
		rows, err := r.DB().Get(r.Ctx, []string{id})
		r.Must(errors.Join(err, r.DB().Deregister(r.Ctx, rows[0].Owner)))
		r.Worker()
		awaitRun(r, id, 3)
		expireNow(r, id)
		thaw.Open()
		time.Sleep(time.Second)
		stop()
		running.Wait()
		if strings.Contains(logs.String(), "stuck") {
			t.Errorf("the worker logged:\n%s", logs.String())
		}
	})
}

// lostReply is a store that lets something happen after its first write, and then says that the write has failed.
type lostReply struct {
	storage.Store
	meanwhile func()
}

func (s *lostReply) Write(ctx context.Context, batch []storage.Write) ([]storage.Result, error) {
	results, err := s.Store.Write(ctx, batch)
	if meanwhile := s.meanwhile; meanwhile != nil {
		s.meanwhile = nil
		meanwhile()
		return nil, errors.New("the connection was lost")
	}
	return results, err
}

func TestRestartWhoseReplyWasLostIsNotMadeTwiceThoughItsRunHasExpired(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := eternal(r)
		r.Worker()
		id := wf.Start()
		fail := func() {
			r.Must(r.Client().Send(r.Ctx, id, "E", "fail"))
			r.AwaitFailure(id)
		}
		r.Must(r.Client().Send(r.Ctx, id, "E", "end"))
		r.Result(id)
		admin := runtime.NewAdmin((*store.Store)(hub.NewHandle(&lostReply{r.DB(), func() {
			time.Sleep(time.Second)
			nextRun(r, id, 3)
			expireNow(r, id)
			fail()
		}})))
		r.WantError(admin.Restart(r.Ctx, id), nil, "restarted meanwhile")
		time.Sleep(time.Second)
		r.WantCalls("A", "A", "A", "undo A")
	})
}
