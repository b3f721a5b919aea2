package suite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// tally is the workflow "Tally", whose instance has the id "t". Its call Add replies with its input and with how many calls
// have succeeded, over all runs. The input can ask for more:
//
//	step      run the step A first
//	fail      run A, and then fail
//	continue  reply, and continue as new
//	large     reply with the largest payload
//
// The event Stop completes the workflow.
type tally struct {
	*rig.Rig
	wf        *rig.Workflow
	a         *rig.Step
	add, stop *rig.Event
}

func newTally(r *rig.Rig) *tally {
	c := &tally{Rig: r, a: r.Step("A"), add: r.Call("Add"), stop: r.Event("Stop")}
	c.wf = r.Workflow("Tally", func(ctx runtime.Context, marks string) (_ string, err error) {
		isContinuing := false
		add := func(ctx runtime.Context, in string) (string, error) {
			if in == "step" || in == "fail" {
				if _, err := c.a.Run(ctx); err != nil {
					return "", err
				}
			}
			if in == "fail" {
				return "", &declined{Reason: "no funds"}
			}
			marks += "+"
			reply := fmt.Sprint(in, " ", strings.Count(marks, "+"))
			switch in {
			case "continue":
				isContinuing = true
				return reply, c.wf.Continue(ctx, marks)
			case "large":
				return largestReply(), nil
			}
			return reply, nil
		}
		for isDone := false; !isDone && err == nil; {
			err = runtime.Select(ctx, c.add.Answer(add), gen.On(&c.stop.Event, func(runtime.Context, string) error {
				isDone = true
				return nil
			}))
		}
		if isContinuing {
			runtime.Commit(ctx)
		}
		return marks, err
	})
	return c
}

func largestReply() string { return strings.Repeat("r", history.MaxPayload-len(`""`)) }

func (c *tally) start() { c.wf.Start(runtime.WithID("t")) }

// outsider returns a client in a process that has no worker.
func (c *tally) outsider() runtime.Client { return runtime.NewClient(c.Store()) }

func (c *tally) ask(client runtime.Client, in, id string) (string, error) {
	return c.add.Ask(c.Ctx, client, "t", in, runtime.WithID(id))
}

func (c *tally) wantReply(client runtime.Client, in, id, want string) {
	c.T.Helper()
	if got, err := c.ask(client, in, id); got != want || err != nil {
		c.T.Fatalf("the call %s got %.50q and %v, want %.50q", id, got, err, want)
	}
}

// errorOf makes a call that must fail.
func (c *tally) errorOf(client runtime.Client, in, id string) error {
	c.T.Helper()
	reply, err := c.ask(client, in, id)
	if reply != "" || err == nil {
		c.T.Fatalf("the call %s got %q and %v, want only an error", id, reply, err)
	}
	return err
}

// begin makes a call, and returns once the store has it. The function that it returns waits for the call's outcome.
func (c *tally) begin(client runtime.Client, in, id string) func() (string, error) {
	c.T.Helper()
	var (
		reply   string
		failure error
		done    = make(chan struct{})
	)
	go func() {
		defer close(done)
		reply, failure = c.ask(client, in, id)
	}()
	outcome := func() (string, error) {
		<-done
		return reply, failure
	}
	for {
		found, err := c.DB().Replies(c.Ctx, []storage.Call{{ID: "t", Key: storage.CallKey(id)}})
		if c.Must(err); found[0].State != storage.Unknown {
			return outcome
		}
		time.Sleep(time.Millisecond) // a client outside the rig's workers tells the rig of nothing
	}
}

func (c *tally) finish(want string) {
	c.T.Helper()
	c.Must(c.Client().Send(c.Ctx, "t", "Stop", ""))
	if got := c.Result("t"); got != want {
		c.T.Errorf("the result is %q, want %q", got, want)
	}
}

func secondOf(_ string, err error) error { return err }

func TestRepeatedCallGetsItsReplyAndRunsNothing(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		w := r.Worker()
		c.start()
		askAll := func(client runtime.Client) {
			t.Helper()
			c.wantReply(client, "step", "one", "step 1")
			err := c.errorOf(client, "fail", "two")
			failed, _ := errors.AsType[*runtime.CallError](err)
			cause, _ := errors.AsType[*declined](err)
			if failed == nil || failed.InstanceID != "t" || failed.Call != "Add" || cause == nil || cause.Reason != "no funds" {
				t.Fatalf("the error is %#v", err)
			}
			c.wantReply(client, "continue", "three", "continue 2")
			r.WantCalls("A", "A", "undo A")
		}
		askAll(r.Client())
		askAll(r.Client())
		askAll(c.outsider())
		r.Must(r.Client().Send(r.Ctx, "t", "Stop", "", runtime.WithID("one"))) // the ids of events are apart from those of calls
		if marks := r.Result("t"); marks != "in++" {
			t.Errorf("the result is %q", marks)
		}
		askAll(r.Client())
		r.WantError(c.errorOf(r.Client(), "late", "four"), runtime.ErrFinished)

		r.Must(r.Admin().Restart(r.Ctx, "t"))
		askAll(r.Client())
		c.wantReply(c.outsider(), "new", "four", "new 3")
		w.Stop()
		askAll(c.outsider())
	})
}

func TestConcurrentCallersEachGetTheirOwnReply(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		r.Worker()
		c.start()
		const calls = 8
		var (
			callers sync.WaitGroup
			replies [2][calls]string
		)
		for who, client := range []runtime.Client{r.Client(), c.outsider()} {
			for i := range calls {
				callers.Go(func() {
					var err error
					if replies[who][i], err = c.ask(client, fmt.Sprint(i), fmt.Sprint("id", i)); err != nil {
						t.Error(err)
					}
				})
			}
		}
		callers.Wait()
		for i, reply := range replies[0] {
			if !strings.HasPrefix(reply, fmt.Sprint(i, " ")) || reply != replies[1][i] {
				t.Errorf("the two callers of call %d got %q and %q", i, reply, replies[1][i])
			}
		}
		c.finish("in" + strings.Repeat("+", calls))
	})
}

func TestWaitingCallGoesOnToTheNextRun(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		c.start()
		first, second := c.begin(c.outsider(), "continue", "one"), c.begin(c.outsider(), "next", "two")
		r.Worker()
		r.Must(secondOf(first()))
		if reply, err := second(); reply != "next 2" || err != nil || r.Describe("t").Run != 2 {
			t.Errorf("the reply is %q, %v", reply, err)
		}
	})
}

func TestCallThatSucceedsAfterTheNextInputWasMadeIsWarnedOf(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		add := r.Call("Add")
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if in != "in" {
				return in, nil
			}
			for range 3 {
				runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
					return none, runtime.Select(ctx, add.Answer(func(ctx runtime.Context, wish string) (string, error) {
						if wish == "early" {
							return "", nil
						}
						if err := runtime.Sleep(ctx, 2*time.Minute); err != nil || wish == "late" {
							return "", err
						}
						return "", &declined{}
					}))
				})
			}
			return "", cmp.Or(runtime.Sleep(ctx, time.Minute), wf.Continue(ctx, "next"))
		})
		id := wf.Start()
		for _, wish := range []string{"early", "late", "fail"} {
			r.Must(r.Client().Send(r.Ctx, id, "Add", wish))
		}
		r.Worker()
		r.Result(id)
		if n := strings.Count(r.Logs(), "after its workflow returned Continue"); n != 1 {
			t.Errorf("there are %d warnings in %q", n, r.Logs())
		}
	})
}

func TestCallThatIsCutShortLearnsHow(t *testing.T) {
	for name, end := range map[string]struct {
		do func(r *rig.Rig) error
		// begun is the error of the call whose function is running, and waiting that of the call behind it.
		begun, waiting error
		undone         []string
	}{
		"cancel":    {func(r *rig.Rig) error { return r.Client().Cancel(r.Ctx, "t") }, runtime.ErrCancelled, runtime.ErrFinished, []string{"A"}},
		"terminate": {func(r *rig.Rig) error { return r.Admin().Terminate(r.Ctx, "t") }, runtime.ErrTerminated, runtime.ErrFinished, nil},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(_ *testing.T, r *rig.Rig) {
				c := newTally(r)
				c.a.WaitsAt(r.Gate())
				r.Worker()
				c.start()
				begun := c.begin(r.Client(), "step", "one")
				r.AwaitCall("A", 1)
				waiting := c.begin(c.outsider(), "next", "two")
				r.Must(end.do(r))
				r.WantError(secondOf(begun()), end.begun)
				r.WantUndone(end.undone...)
				r.WantError(secondOf(waiting()), end.waiting, "without answering")
				r.WantError(c.errorOf(c.outsider(), "step", "one"), end.begun)
				r.WantError(c.errorOf(r.Client(), "next", "two"), end.waiting)
			})
		})
	}
}

func TestCallWhoseUndoFailsGetsTheWorkflowError(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		c.a.Undo = func(context.Context, string, *string, error) error { return errUndo }
		r.Worker()
		c.start()
		for _, client := range []runtime.Client{r.Client(), c.outsider()} {
			err := c.errorOf(client, "fail", "one")
			failure, _ := errors.AsType[*runtime.WorkflowError](err)
			_, isCallError := errors.AsType[*runtime.CallError](err)
			if failure == nil || failure.Rollback == nil || failure.Rollback.Step != "A" || isCallError || !errors.Is(err, runtime.ErrFinished) {
				t.Errorf("the error is %v", err)
			}
		}
	})
}

// Terminate sets the status at once, while the worker may be about to write a reply.
func TestReplyThatIsWrittenAfterATerminationStillReachesItsCaller(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		terminate := func() {
			if err := runtime.NewAdmin(r.Store()).Terminate(r.Ctx, "t"); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Second) // the caller polls many times
		}
		r.Worker().Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			if len(batch[0].Replies) > 0 {
				terminate()
			}
			return write()
		})
		c.start()
		c.wantReply(c.outsider(), "x", "one", "x 1")
		r.WantError(r.Failure("t"), runtime.ErrTerminated)
	})
}

func TestCallToADeletedInstanceEndsAndItsIDStartsAfresh(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		c := newTally(r)
		r.Worker()
		c.start()
		c.wantReply(r.Client(), "old", "one", "old 1")
		r.Must(r.Admin().Pause(r.Ctx, "t"))
		local, remote := c.begin(r.Client(), "x", "two"), c.begin(c.outsider(), "x", "three")
		r.Must(r.Admin().Delete(r.Ctx, "t", runtime.Force()))
		r.WantError(secondOf(local()), runtime.ErrNotFound, "deleted")
		r.WantError(secondOf(remote()), runtime.ErrNotFound, "deleted")
		r.WantError(c.errorOf(r.Client(), "old", "one"), runtime.ErrNotFound)
		c.start()
		c.wantReply(r.Client(), "new", "one", "new 1")
	})
}

func TestCallerWhoGivesUpCanAskAgain(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		c, gate := newTally(r), r.Gate()
		c.a.WaitsAt(gate)
		r.Worker()
		c.start()
		for _, client := range []runtime.Client{r.Client(), c.outsider()} {
			ctx, cancel := context.WithTimeout(r.Ctx, time.Second)
			r.WantError(secondOf(c.add.Ask(ctx, client, "t", "step", runtime.WithID("one"))), context.DeadlineExceeded, "may still run")
			cancel()
		}
		gate.Open()
		c.wantReply(r.Client(), "step", "one", "step 1")
		r.WantCalls("A")
	})
}

func TestWrongCallGetsAClearErrorAndHarmsNothing(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		c, _ := newTally(r), r.Call("Other")
		r.Worker()
		c.start()
		c.wantReply(r.Client(), "x", "one", "x 1")
		before, err := r.DB().Get(r.Ctx, []string{"t"})
		r.Must(err)
		var text string
		reply := runtime.WithReply(&text)
		for _, client := range []runtime.Client{r.Client(), c.outsider()} {
			r.WantError(client.Send(r.Ctx, "t", "Missing", "", reply), runtime.ErrInvalid, "does not list", "Add")
			r.WantError(client.Send(r.Ctx, "t", "Stop", "", reply), runtime.ErrInvalid, "has no reply")
			r.WantError(client.Send(r.Ctx, "t", "Add", 7, reply), runtime.ErrInvalid, "not that of the event Add")
			r.WantError(client.Send(r.Ctx, "t", "Add", "", reply, runtime.InTx(new(sql.Tx))), runtime.ErrInvalid, "InTx")
			r.WantError(client.Send(r.Ctx, "t", "Add", "", runtime.WithReply(text)), runtime.ErrInvalid, "needs a pointer")
			r.WantError(client.Send(r.Ctx, "t", "Add", "", reply, runtime.WithID("")), runtime.ErrInvalid, "is empty")
			r.WantError(client.Send(r.Ctx, "t", "Add", "", runtime.WithID(storage.CallKey("one"))), runtime.ErrInvalid, "reserved")
			r.WantError(client.Send(r.Ctx, "t", "Other", "", reply, runtime.WithID("one")), runtime.ErrInvalid, "used before, for a call of Add")
			r.WantError(client.Send(r.Ctx, "nobody", "Add", "", reply), runtime.ErrNotFound)
			err := client.Send(r.Ctx, "t", "Add", "x", runtime.WithReply(new(int)), runtime.WithID("one"))
			r.WantError(err, nil, "the call succeeded, but its reply does not decode")
			r.Must(client.Send(r.Ctx, "t", "Add", "x", runtime.WithReply(nil), runtime.WithID("one")))
		}
		after, err := r.DB().Get(r.Ctx, []string{"t"})
		if r.Must(err); after[0].Seq != before[0].Seq || after[0].InboxSent != before[0].InboxSent || text != "" {
			t.Errorf("the row was %+v and is %+v, and the reply is %q", before, after, text)
		}
		c.finish("in+")
	})
}

// No worker has published the workflow yet, so the client has nothing to check against.
func TestWorkerRejectsACallThatItsClientCouldNotCheck(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		c := newTally(r)
		c.start()
		add := c.add
		var outcomes []func() (string, error)
		for _, name := range []string{"Missing", "Stop"} {
			wrong := *c
			wrong.add = &rig.Event{Event: gen.Event{Name: name, Type: add.Type, Reply: add.Reply}}
			outcomes = append(outcomes, wrong.begin(c.outsider(), "x", name))
		}
		r.Worker()
		r.WantError(secondOf(outcomes[0]()), runtime.ErrInvalid, "rejected", "does not list")
		r.WantError(secondOf(outcomes[1]()), runtime.ErrInvalid, "rejected", "has no reply")
		c.finish("in")
	})
}

func TestCallPastTheLimitOnUnreadEventsIsRefused(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		c := newTally(r)
		c.start()
		_, err := r.DB().Send(r.Ctx, slices.Repeat([]storage.Message{{ID: "t", MaxUnread: history.MaxUnread}}, history.MaxUnread))
		r.Must(err)
		r.WantError(c.errorOf(c.outsider(), "x", "one"), runtime.ErrTooLarge, "10,000")
	})
}

func TestLargestReplyArrives(t *testing.T) {
	rig.MySQL(t, func(t *testing.T, r *rig.Rig) {
		if r.Forgetful {
			t.Skip("once is enough, since the race detector makes a large payload costly")
		}
		c := newTally(r)
		r.Worker()
		c.start()
		c.wantReply(c.outsider(), "large", "one", largestReply())
	})
}

func TestCodecCoversReplies(t *testing.T) {
	rig.Stored(t, func(t *testing.T, r *rig.Rig) {
		c, sealed := newTally(r), encrypt(r, "key")
		r.Worker(sealed)
		c.start()
		client := runtime.NewClient(r.Store(), sealed)
		c.wantReply(client, "SECRET", "one", "SECRET 1")
		r.WantError(c.errorOf(client, "fail", "two"), nil, "no funds")
		r.WantError(c.errorOf(c.outsider(), "", "one"), history.ErrSealed, "has a reply, which cannot be read")
		if all := string(dump(r)); strings.Contains(all, "SECRET") || strings.Contains(all, "no funds") {
			t.Error("the database has a reply in plain text")
		}
	})
}

func TestCallIsRememberedUntilItsReplyHasExpired(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		r.Ctx = r.T.Context() // the rig's own ends after an hour
		c := newTally(r)
		r.Worker(runtime.WithEventIDRetention(time.Hour), runtime.WithPollInterval(5*time.Second))
		c.start()
		r.Must(r.Admin().Pause(r.Ctx, "t"))
		ctx, cancel := context.WithTimeout(r.Ctx, time.Second)
		defer cancel()
		r.WantError(secondOf(c.add.Ask(ctx, r.Client(), "t", "x", runtime.WithID("one"))), context.DeadlineExceeded)
		time.Sleep(2 * time.Hour)
		repeat := c.begin(r.Client(), "x", "one")
		r.Must(r.Admin().Resume(r.Ctx, "t"))
		r.Must(secondOf(repeat()))

		time.Sleep(59 * time.Minute)
		c.wantReply(r.Client(), "y", "one", "x 1")
		time.Sleep(3 * time.Minute)
		c.wantReply(r.Client(), "y", "one", "y 2")
	})
}

func TestDefinitionSaysWhichEventsAreCalls(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		newTally(r).stop.Key = "Order"
		r.Worker()
		infos, err := runtime.NewAdmin(r.Store()).Workflows(r.Ctx)
		r.Must(err)
		if want := []runtime.EventInfo{{Name: "Add", IsCall: true}, {Name: "Stop", Key: "Order"}}; !slices.Equal(infos[0].Events, want) {
			t.Errorf("the events are %+v", infos[0].Events)
		}
	})
}
