package suite

import (
	"context"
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
)

func TestStartIsKeptAndSafeToRepeat(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		r.Workflow("Other", wf.Func)
		wf.Start(runtime.WithID("id"))
		if status := r.Describe("id").Status; status != runtime.StatusQueued {
			t.Errorf("with no worker, the status is %s", status)
		}
		r.Worker()
		r.Result("id")
		for _, c := range []runtime.Client{r.Client(), runtime.NewClient(r.Store())} {
			if id, err := c.Start(r.Ctx, "W", "in", runtime.WithID("id")); id != "id" || err != nil {
				t.Errorf("the same start again: %q, %v", id, err)
			}
			_, err := c.Start(r.Ctx, "W", "other", runtime.WithID("id"))
			r.WantError(err, runtime.ErrAlreadyExists, "another input")
			_, err = c.Start(r.Ctx, "Other", "in", runtime.WithID("id"))
			r.WantError(err, runtime.ErrAlreadyExists, "workflow W")
		}
		r.Result("id")
		r.WantCalls("A")
		r.AwaitEvent("id", "workflow_completed")
		if got := rig.Lines(r.Observed("id")); !slices.Equal(got, rig.Lines(r.History("id"))) {
			t.Errorf("observed %q", got)
		}
	})
}

func TestConcurrentStartsOfOneIDRunItOnce(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Sequence(r.Step("A"))
		clients := []runtime.Client{r.Worker().Client(), r.Worker().Client(), runtime.NewClient(r.Store())}
		var starters sync.WaitGroup
		for i := range 12 {
			starters.Go(func() {
				_, err := clients[i%3].Start(r.Ctx, "W", "in", runtime.WithID("id"))
				if err = errors.Join(err, clients[i%3].Result(r.Ctx, "id", nil)); err != nil {
					t.Error(err)
				}
			})
		}
		starters.Wait()
		r.WantCalls("A")
	})
}

func TestIDsAreComparedByteForByte(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Workflow("W", func(_ runtime.Context, in string) (string, error) { return in, nil })
		r.Worker()
		for i, id := range []string{"a", "A", "á", "a ", "a\x00", "\xff", `'; DROP TABLE saga_instances; -- \`, strings.Repeat("é", 127) + "x"} {
			_, err := r.Client().Start(r.Ctx, "W", fmt.Sprint(i), runtime.WithID(id))
			if r.Must(err); r.Result(id) != fmt.Sprint(i) || r.Describe(id).ID != id {
				t.Errorf("the id %q found another instance", id)
			}
		}
	})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence()
		r.Worker()
		c := r.Client()
		start := func(workflow string, input any, opts ...runtime.StartOption) error {
			_, err := c.Start(r.Ctx, workflow, input, append(opts[:len(opts):len(opts)], nil)...)
			return err
		}
		id := runtime.WithID("refused")
		r.WantError(start("W", "", runtime.WithID(strings.Repeat("x", 256))), runtime.ErrTooLarge, "255")
		r.WantError(start("W", "", runtime.WithID("")), nil, "the id is empty")
		r.WantError(start("", "", id), nil, "name is empty")
		r.WantError(start("W", strings.Repeat("x", 4<<20), id), runtime.ErrTooLarge, "4 MiB")
		r.WantError(start("W", make(chan int), id), nil, "cannot encode the input of W")
		r.WantError(start("W", 7, id), nil, "does not fit the workflow W")

		_, describeErr := c.Describe(r.Ctx, "refused")
		_, historyErr := c.History(r.Ctx, "refused")
		for _, err := range []error{describeErr, historyErr, c.Result(r.Ctx, "refused", nil), c.Cancel(r.Ctx, "refused")} {
			r.WantError(err, runtime.ErrNotFound, `"refused"`)
		}
		ended := wf.Start()
		r.Result(ended)
		r.WantError(c.Cancel(r.Ctx, ended), runtime.ErrFinished)
		r.WantError(c.Result(r.Ctx, ended, new(int)), nil, "completed, but its result does not decode")
	})
}

func TestCancelRollsBackWhateverTheFunctionReturns(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, blocked, refused, after := r.Step("A"), r.Step("Blocked").WaitsAt(r.Gate()), r.Step("Refused"), r.Step("After")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := rig.InOrder(ctx, a, blocked)
			_, later := refused.Run(ctx)
			if !errors.Is(err, runtime.ErrCancelled) || !errors.Is(later, runtime.ErrCancelled) || !errors.Is(ctx.Err(), runtime.ErrCancelled) {
				t.Errorf("the calls returned %v and %v", err, later)
			}
			return after.Run(runtime.WithoutCancel(ctx))
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("Blocked", 1)
		r.Must(runtime.NewClient(r.Store()).Cancel(r.Ctx, id))
		failure := r.Failure(id)
		if r.WantError(failure, runtime.ErrCancelled); failure.Status != runtime.StatusCancelled {
			t.Errorf("the status is %s", failure.Status)
		}
		r.WantCalls("A", "Blocked", "After", "undo After", "undo Blocked", "undo A")
	})
}

func TestCancelBeforeAnyWorkerRunsNothing(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := r.Sequence(r.Step("A")).Start()
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.Worker()
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantHistory(id, "workflow_started", "cancel_requested", "workflow_cancelled")
	})
}

func TestCancelThatBeatsTheLastCommitIsHonoured(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(noteOutput(r, r.Step("A")))
		var once sync.Once
		r.Worker().Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
			if batch[0].Final {
				once.Do(func() {
					if err := runtime.NewClient(r.Store()).Cancel(r.Ctx, batch[0].ID); err != nil {
						t.Error(err)
					}
				})
			}
			return write()
		})
		r.WantError(r.Failure(wf.Start()), runtime.ErrCancelled)
		r.WantCalls("A", "undo A", "got A-out")
	})
}

func TestCodeThatSpinsAfterACancelIsRolledBackWithoutIt(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A").WaitsAt(r.Gate())
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			for {
				if out, err := a.Run(ctx); err == nil {
					return out, nil
				}
			}
		})
		r.Worker()
		id := wf.Start()
		r.AwaitCall("A", 1)
		r.Must(r.Client().Cancel(r.Ctx, id))
		r.WantError(r.Failure(id), runtime.ErrCancelled)
		r.WantCalls("A", "undo A")
		r.WantError(r.History(id)[3].Err, nil, "workflow code spins at code.go:", "refused")
	})
}

func TestCoroutinesRunToTheirEndAfterTheFunctionReturns(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		debit, credit := r.Step("Debit"), r.Step("Credit")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return rig.InOrder(ctx, debit, credit) })
			return "early", nil
		})
		r.Worker()
		if out := r.Result(wf.Start()); out != "early" {
			t.Errorf("the result is %q", out)
		}
		r.WantCalls("Debit", "Credit")
	})
}

func TestResultsReachCoroutinesInTheOrderOfTheHistory(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gates := map[string]rig.Gate{}
		var steps []*rig.Step
		for _, name := range []string{"A", "B", "C", "Last"} {
			gates[name] = r.Gate()
			steps = append(steps, r.Plain(name).WaitsAt(gates[name]))
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			var order []string
			var futures []runtime.Awaitable
			for _, s := range steps[:3] {
				futures = append(futures, runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
					order = append(order, "start "+s.Name)
					defer func() { order = append(order, s.Name) }()
					return s.Run(ctx)
				}))
				order = append(order, "main")
			}
			early, _ := runtime.First(ctx, futures...)
			err := runtime.All(ctx, futures...)
			late, _ := runtime.First(ctx, futures...)
			_, last := steps[3].Run(ctx)
			return fmt.Sprint(order, early, late), errors.Join(err, last)
		})
		w := r.Worker()
		id := wf.Start()
		for _, name := range []string{"C", "A", "B"} {
			gates[name].Open()
			r.AwaitEvent(id, "step_completed "+name)
		}
		w.Crash()
		gates["Last"].Open()
		r.Worker()
		if got, want := r.Result(id), "[start A main start B main start C main C A B] 2 2"; got != want {
			t.Errorf("replay saw %s, want %s", got, want)
		}
	})
}

func TestAllReturnsTheFirstErrorWithoutWaitingForTheRest(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		slow, bad := r.Step("Slow").WaitsAt(r.Gate()), r.Step("Bad").Fails(errBoom)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return "", runtime.All(ctx, runtime.Go(ctx, slow.Run), runtime.Go(ctx, bad.Run))
		})
		r.Worker()
		r.WantError(r.Failure(wf.Start()), errBoom)
		r.WantUndone("Bad", "Slow")
	})
}

// plant stores an instance of W whose history has these events after its start.
func plant(r *rig.Rig, id string, events ...history.Event) {
	events = append([]history.Event{{Kind: history.WorkflowStarted, Name: "W", Key: "K", N: 1}}, events...)
	for i := range events {
		events[i].Time = time.Now()
	}
	data, err := history.Encode(events, nil)
	r.Must(err)
	_, err = r.DB().Write(r.Ctx, []storage.Write{{ID: id, Token: 1, Create: true, Workflow: "W", Data: data, Status: storage.Running, Hold: storage.Enqueue}})
	r.Must(err)
}

func TestRunRecordsItsSemanticsAndANewerOneIsNotRun(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		plant(r, "newer", history.Event{Kind: history.RunBegan, N: 99})
		r.Worker()
		r.WantError(r.AwaitStatus("newer", runtime.StatusStuck).Err, nil, "version 99", "version 2")

		id := wf.Start()
		r.Result(id)
		r.WantCalls("A")
		exported, err := r.Admin().Export(r.Ctx, id)
		r.Must(err)
		_, events, err := history.Import(exported)
		if r.Must(err); events[1].Kind != history.RunBegan || events[1].N != 2 {
			t.Errorf("the second event is %+v", events[1])
		}
	})
}

func TestObserverSeesOnlyWhatIsDurableAndCannotHarmTheInstance(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"))
		r.Worker(runtime.WithObserver(runtime.ObserverFunc(func(ctx context.Context, e runtime.HistoryEvent) {
			stored, err := runtime.NewClient(r.Store()).History(ctx, e.InstanceID)
			r.Note("%s stored: %v", e.Kind, err == nil && slices.ContainsFunc(stored, func(s runtime.HistoryEvent) bool { return s.Kind == e.Kind }))
			panic("a bad observer")
		})))
		r.Result(wf.Start())
		for _, kind := range []string{"workflow_started", "step_started", "step_completed", "workflow_completed"} {
			r.AwaitCall(kind+" stored: true", 1)
		}
	})
}
