package suite

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/runtime/gen"
)

// reusable is a workflow that does what the words of its input say, in order, and returns that input.
type reusable struct {
	*rig.Workflow
	r *rig.Rig
	// keys has the idempotency keys of the step A.
	keys *sync.Map
}

func newReusable(r *rig.Rig, policy gen.Reuse) reusable {
	wf := reusable{r.Workflow("W", nil), r, new(sync.Map)}
	a, broken, permanent, resume := r.Step("A"), r.Step("Broken").Fails(errBoom), r.Step("Permanent"), r.Event("Resume")
	a.Do = func(ctx context.Context, _ string) (string, error) {
		wf.keys.Store(runtime.Step(ctx).IdempotencyKey, true)
		return "", nil
	}
	permanent.Undo = func(context.Context, string, *string, error) error { return errUndo }
	wf.Reuse = policy
	wf.Func = func(ctx runtime.Context, in string) (_ string, err error) {
		for word := range strings.FieldsSeq(in) {
			verb, rest, _ := strings.Cut(word, ":")
			switch rest = strings.ReplaceAll(rest, ",", " "); verb {
			case "step":
				_, err = a.Run(ctx)
			case "permanent":
				_, err = permanent.Run(ctx)
			case "ignore-error":
				_, _ = broken.Run(ctx)
			case "wait":
				_, err = resume.Wait(ctx)
			case "commit":
				runtime.Commit(ctx)
			case "publish":
				runtime.Publish(ctx, "seen", true)
				gen.PublishState(ctx, "state")
			case "child":
				_, err = wf.Child(ctx, rest, runtime.WithID("child"))
			case "try-child":
				_, _ = wf.Child(ctx, rest, runtime.WithID("child"))
			case "detach":
				_, err = wf.Child(ctx, rest, runtime.WithID("child"), runtime.Detached())
			case "continue":
				err = wf.Continue(ctx, rest)
			case "fail":
				err = errBoom
			}
			if err != nil {
				return "", err
			}
		}
		return in, nil
	}
	return wf
}

func (wf reusable) start(id, in string, opts ...runtime.StartOption) error {
	return wf.StartWith(wf.r.Client(), in, append(opts, runtime.WithID(id))...)
}

// run starts an instance and waits for its end, whatever that is.
func (wf reusable) run(id, in string, opts ...runtime.StartOption) {
	wf.r.T.Helper()
	wf.r.Must(wf.start(id, in, opts...))
	wf.awaitEnd(id)
}

func (wf reusable) awaitEnd(id string) {
	wf.r.T.Helper()
	if err := wf.r.Client().Result(wf.r.Ctx, id, nil); !errors.As(err, new(*runtime.WorkflowError)) {
		wf.r.Must(err)
	}
}

func (wf reusable) resume(id string, opts ...runtime.SendOption) {
	wf.r.T.Helper()
	wf.r.Must(wf.r.Client().Send(wf.r.Ctx, id, "Resume", "", opts...))
}

// want checks an instance's result, and how many runs it has had.
func (wf reusable) want(id, result string, runs int) {
	wf.r.T.Helper()
	if got, run := wf.r.Result(id), wf.r.Describe(id).Run; got != result || run != runs {
		wf.r.T.Errorf("run %d of %s has returned %q, want run %d and %q", run, id, got, runs, result)
	}
}

func TestReuseBeginsANewRunWithAllThatTheNewStartSays(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		wf.Concurrency = 1
		r.Worker()
		wf.run("i", "step publish", runtime.WithMetadata(map[string]string{"old": "1"}), runtime.WithConcurrencyKey("old"))
		metadata := map[string]string{"new": "1"}
		remote := runtime.NewClient(r.Store())
		untyped := func(in string) error {
			_, err := remote.Start(r.Ctx, "W", in, runtime.WithID("i"), runtime.WithMetadata(metadata), runtime.WithConcurrencyKey("new"))
			return err
		}
		r.Must(untyped("step wait"))
		r.Must(untyped("step wait"))
		r.WantError(untyped("step publish"), runtime.ErrAlreadyExists, "another input")
		if got := r.Describe("i"); !maps.Equal(got.Metadata, metadata) || got.ConcurrencyKey != "new" || len(got.Published) > 0 {
			t.Errorf("the new run is %+v", got)
		}
		wantListed(r, runtime.Filter{Metadata: metadata}, "i")
		wantListed(r, runtime.Filter{Metadata: map[string]string{"old": "1"}})
		wf.resume("i")
		wf.want("i", "step wait", 2)

		r.Must(wf.start("i", "step wait")) // a caller's own second start is no repeat
		wf.resume("i")
		wf.want("i", "step wait", 3)
		keys := 0
		for range wf.keys.Range {
			keys++
		}
		if keys != 3 {
			t.Errorf("three runs have used %d idempotency keys", keys)
		}
	})
}

func TestStartIsARepeatOfTheReuseThatARunningInstanceHasContinuedFrom(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		wf.run("i", "first")
		r.Must(wf.start("i", "continue:wait"))
		r.AwaitEvent("i", "wait_started Resume")
		r.Must(wf.start("i", "continue:wait"))
		r.WantError(wf.start("i", "first"), runtime.ErrAlreadyExists, "another input")
	})
}

func TestReuseIsRefusedWhileTheOldRunHasLeftSomething(t *testing.T) {
	terminate := func(wf reusable) {
		wf.r.AwaitEvent("i", "wait_started Resume")
		wf.r.Must(wf.r.Admin().Terminate(wf.r.Ctx, "i"))
	}
	skip := func(wf reusable) {
		wf.awaitEnd("i")
		wf.r.Must(wf.r.Admin().SkipRollback(wf.r.Ctx, "i", "by hand"))
	}
	for _, c := range []struct {
		name, input string
		then        func(reusable)
		// ended and failed are parts of the refusals under those policies. They are empty if the id can be reused.
		ended, failed string
	}{
		{name: "undone", input: "step fail"},
		{name: "failed step undone", input: "ignore-error fail"},
		{name: "complete", input: "step", failed: "another input"},
		{name: "failed rollback", input: "permanent fail", ended: "rollback has failed", failed: "rollback has failed"},
		{name: "skipped", input: "permanent fail", then: skip, failed: "Permanent, in run 1, stands"},
		{name: "failed step left", input: "ignore-error", ended: "Broken may have had an effect", failed: "another input"},
		{name: "terminated", input: "step wait", then: terminate, ended: "A may have had an effect", failed: "A may have had an effect"},
		{name: "terminated with no step", input: "wait", then: terminate},
		{name: "terminated after a commit", input: "step commit wait", then: terminate, failed: "A, in run 1, stands"},
		{name: "committed", input: "step commit fail", failed: "A, in run 1, stands"},
		{name: "committed in an earlier run", input: "step commit continue:fail", failed: "A, in run 1, stands"},
		{name: "nothing in an earlier run", input: "continue:step,fail"},
		{name: "child undone", input: "child:step fail"},
		{name: "child committed", input: "child:step,commit fail", failed: `its child "child": the effect of A`},
		{name: "failed child committed", input: "child:step,commit,fail", failed: `its child "child": the effect of A`},
		{name: "detached child running", input: "detach:wait fail", failed: `its child "child": it has not ended`},
		{name: "child deleted", input: "child:step fail", failed: "has been deleted", then: func(wf reusable) {
			wf.awaitEnd("i")
			wf.r.Must(wf.r.Admin().Delete(wf.r.Ctx, "child"))
		}},
		{name: "child reused since", input: "child:step,commit fail", failed: `its child "child": the effect of A`, then: func(wf reusable) {
			wf.awaitEnd("i")
			anyEnd := *wf.Workflow
			anyEnd.Reuse = gen.ReuseEnded
			wf.r.Must(anyEnd.StartWith(wf.r.Client(), "wait", runtime.WithID("child")))
		}},
		{name: "undone after a restart from a step", input: "step wait fail", then: func(wf reusable) {
			terminate(wf)
			wf.r.Must(wf.r.Admin().Restart(wf.r.Ctx, "i", runtime.FromStep("Resume", 1)))
			wf.resume("i")
		}},
	} {
		for policy, want := range map[gen.Reuse]string{gen.ReuseEnded: c.ended, gen.ReuseFailed: c.failed} {
			t.Run(c.name+"/"+string(policy), func(t *testing.T) {
				rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
					wf := newReusable(r, policy)
					r.Worker()
					r.Must(wf.start("i", c.input))
					if c.then != nil {
						c.then(wf)
					}
					wf.awaitEnd("i")
					runs := r.Describe("i").Run
					if want != "" {
						r.WantError(wf.start("i", "new"), runtime.ErrAlreadyExists, want)
						return
					}
					r.Must(wf.start("i", "new"))
					wf.want("i", "new", runs+1)
				})
			})
		}
	}
}

func TestReuseFailedLooksThroughALongChainOfRunsAndRefusesOneThatHasExpired(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseFailed)
		r.Worker()
		wf.run("kept", "step commit continue:continue:fail")
		r.WantError(wf.start("kept", "new"), runtime.ErrAlreadyExists, "A, in run 1, stands")
		wf.run("long", strings.Repeat("continue:", 70)+"fail")
		r.Must(wf.start("long", "continue:continue:fail"))
		wf.awaitEnd("long")
		r.AwaitParked("long")
		for e := (storage.Expiry{Kind: storage.SuccessfulRuns, Workflow: "W", Before: time.Now().Add(time.Hour)}); ; {
			var err error
			e.From, err = r.DB().Expire(r.Ctx, e)
			if r.Must(err); e.From.IsZero() {
				break
			}
		}
		r.WantError(wf.start("long", "new"), runtime.ErrAlreadyExists, "history cannot be read")
	})
}

func TestReuseNeedsTheSameWorkflowAndAHistoryThatCanBeRead(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		other := r.Workflow("Other", wf.Func)
		w := r.Worker(encrypt(r, "key"))
		r.Result(other.Start(runtime.WithID("other")))
		r.WantError(wf.start("other", "in"), runtime.ErrAlreadyExists, "of the workflow Other")
		wf.run("i", "step")
		r.WantError(wf.StartWith(runtime.NewClient(r.Store()), "new", runtime.WithID("i")), runtime.ErrAlreadyExists, "history cannot be read")

		w.Stop()
		sealing := runtime.NewClient(r.Store(), encrypt(r, "key"))
		r.Must(sealing.Send(r.Ctx, "i", "Resume", "", wf.OrStart("wait")))
		row := rowOfInstance(r, "i")
		if inbox, err := r.DB().Inbox(r.Ctx, "i", row.InboxSeen, 1); err != nil || !strings.Contains(string(inbox[0].Data), "aes") {
			t.Errorf("the first message has not been through the codec: %v, %v", inbox, err)
		}
		r.Worker(encrypt(r, "key"))
		wf.want("i", "wait", 2)
	})
}

func rowOfInstance(r *rig.Rig, id string) storage.Instance {
	r.T.Helper()
	rows, err := r.DB().Get(r.Ctx, []string{id})
	r.Must(err)
	return rows[0]
}

func TestReuseWhoseAcknowledgementIsLostBeginsOneRunThoughThatHasEnded(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		for _, id := range []string{"created", "started", "sent"} {
			c := clientThatLosesAnAcknowledgement(r, func() { wf.awaitEnd(id) })
			runs := 1
			if id != "created" {
				wf.run(id, "old")
				runs++
			}
			if id == "sent" {
				r.Must(c.Send(r.Ctx, id, "Resume", "", wf.OrStart("new")))
			} else {
				r.Must(wf.StartWith(c, "new", runtime.WithID(id)))
			}
			wf.want(id, "new", runs)
		}
	})
}

func TestOfTwoRacingReusesOneBeginsARunAndTheOtherFindsIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		wf.run("i", "old")
		var overtake sync.Once
		loser := interceptedClient(r, func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			if batch[0].Reuse {
				overtake.Do(func() { r.Must(wf.start("i", "winner wait")) })
			}
			return write()
		})
		r.WantError(wf.StartWith(loser, "loser", runtime.WithID("i")), runtime.ErrAlreadyExists, "another input")
		wf.resume("i")
		wf.want("i", "winner wait", 2)
	})
}

func TestCallOrSendWhoseIDWasSeenBeginsNoRun(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		ask := r.Event("Ask")
		ask.Reply = ask.Type
		wf := reusable{r: r, Workflow: r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			return in, runtime.Select(ctx, gen.OnCall(&ask.Event, func(runtime.Context, string) (string, error) { return in, nil }))
		})}
		wf.Reuse = gen.ReuseEnded
		r.Worker()
		for _, c := range []struct {
			id, input, reply string
			runs             int
		}{{"a", "one", "one", 1}, {"a", "x", "one", 1}, {"b", "two", "two", 2}, {"a", "x", "one", 2}, {"b", "x", "two", 2}} {
			var reply string
			r.Must(r.Client().Send(r.Ctx, "i", "Ask", "", wf.OrStart(c.input), runtime.WithID(c.id), runtime.WithReply(&reply)))
			if r.Result("i"); reply != c.reply || r.Describe("i").Run != c.runs {
				t.Fatalf("the call %+v got %q, with %d runs", c, reply, r.Describe("i").Run)
			}
		}
		for _, input := range []string{"three", "x"} {
			r.Must(r.Client().Send(r.Ctx, "i", "Ask", "", wf.OrStart(input), runtime.WithID("plain")))
			wf.want("i", "three", 3)
		}
	})
}

func TestOrStartUnderReuseFailedLeavesACompletedInstanceAlone(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseFailed)
		r.Worker()
		wf.run("i", "fail")
		wf.resume("i", wf.OrStart("wait"))
		wf.want("i", "wait", 2)
		r.WantError(r.Client().Send(r.Ctx, "i", "Resume", "", wf.OrStart("wait")), runtime.ErrFinished)
		r.Must(wf.start("i", "wait"))
		wf.want("i", "wait", 2)
	})
}

func TestReuseWaitsForAWorkerToFinishWithTheInstance(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Must(wf.start("i", "wait"))
		r.Must(r.Admin().Terminate(r.Ctx, "i"))
		r.WantError(wf.start("i", "new"), runtime.ErrAlreadyExists, "no worker has finished with it")
		started := make(chan error)
		go func() { started <- wf.start("i", "new") }()
		time.Sleep(3 * time.Second)
		r.Worker()
		r.Must(<-started)
		wf.want("i", "new", 2)
	})
}

func TestReuseKeepsStartAt(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		wf.run("i", "old")
		due := time.Now().Add(10 * time.Minute)
		r.Must(wf.start("i", "new", runtime.StartAt(due)))
		if wf.want("i", "new", 2); time.Now().Before(due) {
			t.Errorf("the run has ended %v before it was due", time.Until(due))
		}
	})
}

func TestScheduledInstanceIsNotRunAgain(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		wf.Schedules = []runtime.Schedule{{Name: "s", When: cron.At("1,2 * * * *", "UTC")}}
		r.Worker()
		r.Worker()
		wf.run("s/2000-01-01T00:02:00Z", "by hand")
		time.Sleep(3 * time.Minute)
		wf.want("s/2000-01-01T00:02:00Z", "by hand", 1)
		r.WantError(wf.start("s/2000-01-01T00:01:00Z", "in"), runtime.ErrAlreadyExists, `the schedule "s"`)
	})
}

func TestResultAfterReuseIsNotTheOldRunsThoughItsWorkerAnnouncesLate(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		announcing := r.Gate()
		r.Worker(runtime.WithObserver(runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
			if e.Kind == runtime.WorkflowCompleted {
				<-announcing.Opened
			}
		})))
		r.Must(wf.start("i", "old"))
		r.AwaitStatus("i", runtime.StatusComplete)
		r.Must(wf.start("i", "new"))
		time.AfterFunc(time.Second, announcing.Open)
		wf.want("i", "new", 2)
	})
}

func TestExecuteGivesTheResultOfItsOwnRunThoughTheIDIsReusedAtOnce(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		wf.run("i", "old")
		for _, later := range []string{"succeeds", "wait"} {
			ended := make(chan error)
			go func() {
				_, err := gen.Execute[string](r.Ctx, runtime.NewClient(r.Store()), &wf.Workflow.Workflow, "wait continue:fail", []runtime.StartOption{runtime.WithID("i")})
				ended <- err
			}()
			time.Sleep(time.Minute)
			wf.resume("i") // no time passes from here on, so the other process sees none of it
			synctest.Wait()
			r.Must(wf.start("i", later))
			r.WantError(<-ended, errBoom)
		}
	})
}

func TestChildReusesAnIDAndIsUndoneByItsNewParent(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		wf.run("first", "child:old")
		r.Must(wf.start("second", "child:step wait fail"))
		r.AwaitEvent("second", "wait_started Resume")
		if wf.want("child", "step", 2); r.Describe("child").Parent != "second" {
			t.Errorf("the child's parent is %q", r.Describe("child").Parent)
		}
		r.WantError(wf.start("child", "new"), runtime.ErrAlreadyExists, `its ancestor "second" may still roll it back`)
		r.Must(wf.start("third", "child:new"))
		r.WantError(r.Failure("third"), runtime.ErrAlreadyExists, `its ancestor "second" may still roll it back`)
		wf.resume("second")
		r.WantError(r.Failure("second"), errBoom, "(rolled back)")
		r.WantCalls("A", "undo A")

		wf.run("child", "direct")
		if wf.want("child", "direct", 3); r.Describe("child").Parent != "" {
			t.Errorf("an instance that a client has started has the parent %q", r.Describe("child").Parent)
		}
	})
}

func TestParentRetriesAFailedChildUnderItsIDAndItsRollbackSparesALaterRun(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseFailed)
		r.Worker()
		r.Must(wf.start("parent", "try-child:step,fail try-child:step,fail wait fail"))
		r.AwaitEvent("parent", "wait_started Resume")
		r.Must(wf.start("child", "step wait"))
		r.AwaitEvent("child", "wait_started Resume")
		wf.resume("parent")
		r.WantError(r.Failure("parent"), errBoom, "(rolled back)")
		wf.resume("child")
		wf.want("child", "step wait", 3)
		r.WantCalls("A", "undo A", "A", "undo A", "A")
	})
}

func TestRestartedParentLearnsThatItsChildsIDHasBeenReused(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		first := r.Worker()
		r.Must(wf.start("parent", "child:step wait"))
		wf.resume("parent")
		r.Result("parent")
		wf.run("child", "step later")
		r.AwaitParked("parent")
		r.AwaitParked("child")
		first.Stop() // the restart keeps the event, so the new run could complete before it is cancelled
		r.WantError(r.Admin().Restart(r.Ctx, "parent", runtime.FromStep("Resume", 1)), runtime.ErrRefused, "deleted, replaced or restarted")
		r.Must(r.Admin().Restart(r.Ctx, "parent", runtime.FromStep("Resume", 1), runtime.Force()))
		r.Must(r.Client().Cancel(r.Ctx, "parent"))
		r.Worker()
		r.WantError(r.Failure("parent"), runtime.ErrCancelled, "has been reused, so its steps cannot be undone")
		wf.want("child", "step later", 2)
		r.WantUndone()
	})
}

// crashAfterReuse has a worker die between a child's start, which reuses an id, and the parent's record of that.
func crashAfterReuse(wf reusable, input string) {
	r := wf.r
	parent := r.Workflow("Parent", wf.Func)
	wf.Unregistered = true
	w := r.Worker()
	var hasReused atomic.Bool
	w.Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		if hasReused.Load() {
			return nil, storage.ErrClosed
		}
		results, err := write()
		if err == nil && batch[0].Reuse && results[0].Status == storage.Applied {
			hasReused.Store(true)
			r.Note("reused")
		}
		return results, err
	})
	r.Must(parent.StartWith(r.Client(), input, runtime.WithID("parent")))
	r.AwaitCall("reused", 1)
	w.Crash()
}

func TestChildsStartThatIsDeliveredAgainBeginsNoRunThoughAnotherHasReusedTheID(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker() // it has only the child's workflow
		wf.run("child", "old")
		crashAfterReuse(wf, "detach:step")
		wf.want("child", "step", 2)
		wf.run("child", "another")
		r.AwaitParked("child")
		_, err := r.DB().Expire(r.Ctx, storage.Expiry{Kind: storage.MessageKeys, Workflow: "W", Before: time.Now().Add(time.Hour)})
		r.Must(err)
		r.Worker()
		r.Result("parent")
		wf.want("child", "another", 3)
	})
}

func TestChildThatHasReusedAnIDIsUndoneByAnOwnerWhoDoesNotKnowThatItBegan(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := newReusable(r, gen.ReuseEnded)
		r.Worker()
		wf.run("child", "old")
		crashAfterReuse(wf, "child:step,wait")
		r.AwaitEvent("child", "wait_started Resume")
		r.Must(r.Client().Cancel(r.Ctx, "parent"))
		r.Worker()
		r.WantError(r.Failure("parent"), runtime.ErrCancelled, "(rolled back)")
		r.WantUndone("A")
	})
}

func TestReuseInTxHappensOnlyOnceCommitted(t *testing.T) {
	rig.MySQL(t, func(_ *testing.T, r *rig.Rig) {
		s := newShop(r)
		s.wf.Reuse, s.wf.Concurrency = gen.ReuseEnded, 1
		r.Worker()
		old, renewed := map[string]string{"run": "old"}, map[string]string{"run": "new"}
		r.Must(errors.Join(s.start("i", "in", runtime.WithMetadata(old)), s.pay("i", "a", runtime.WithID("a")), s.pay("i", "b")))
		s.wantResult("i", "a b")
		dropped := s.order()
		r.Must(errors.Join(s.wf.StartWith(s.client, "in", runtime.WithID("i"), runtime.InTx(dropped)), dropped.Rollback()))
		s.wantResult("i", "a b")

		kept := s.order()
		r.Must(s.start("i", "in", runtime.InTx(kept), runtime.WithMetadata(renewed)))
		r.Must(s.start("i", "in", runtime.InTx(kept)))
		r.WantError(s.start("i", "other", runtime.InTx(kept)), runtime.ErrAlreadyExists, "another input")
		r.Must(errors.Join(s.pay("i", "c", runtime.InTx(kept)), s.pay("i", "d", runtime.InTx(kept)), kept.Commit()))
		s.wantResult("i", "c d")
		wantListed(r, runtime.Filter{Metadata: renewed}, "i")
		wantListed(r, runtime.Filter{Metadata: old})

		sent := s.order()
		for _, id := range []string{"a", "e", "e", "f"} {
			r.Must(s.pay("i", id, runtime.InTx(sent), runtime.WithID(id), s.wf.OrStart("in")))
		}
		r.Must(sent.Commit())
		s.wantResult("i", "e f")
	})
}
