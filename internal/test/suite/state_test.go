package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
	"github.com/sagagen/saga/runtime/gen"
)

type basket struct{ Cents int }

// fillBasket declares a workflow that publishes a basket in its first run, and only waits in its second.
func fillBasket(r *rig.Rig) (wf *rig.Workflow) {
	never := r.Event("Never")
	wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
		if in == "second" {
			return never.Wait(ctx)
		}
		gen.PublishState(ctx, basket{5994})
		return "", wf.Continue(ctx, "second")
	})
	return wf
}

func TestStateCarriesOverAndIsReadWithNoWorker(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := fillBasket(r).Start()
		if got, err := gen.State[basket](r.Ctx, gen.Get[string](r.Client(), id)); err != nil || got != (basket{}) {
			t.Errorf("before the first run, the state is %v, %v", got, err)
		}
		worker := r.Worker()
		r.AwaitEvent(id, "wait_started Never")
		worker.Stop()

		instance := gen.Get[string](r.Client(), id)
		if got, err := gen.State[basket](r.Ctx, instance); err != nil || got.Cents != 5994 {
			t.Errorf("the state is %v, %v", got, err)
		}
		_, err := gen.State[struct{ Total int }](r.Ctx, instance)
		r.WantError(err, nil, "the state of", "Cents")
		_, err = gen.State[basket](r.Ctx, gen.Get[string](r.Client(), "nobody"))
		r.WantError(err, runtime.ErrNotFound)
	})
}

func TestRestartKeepsTheStateThatItsRunHasInherited(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		id := fillBasket(r).Start()
		r.Worker()
		r.AwaitEvent(id, "wait_started Never")
		for range 2 {
			r.Must(r.Client().Cancel(r.Ctx, id))
			r.AwaitFailure(id)
			r.Must(r.Admin().Restart(r.Ctx, id))
			if got, err := gen.State[basket](r.Ctx, gen.Get[string](r.Client(), id)); err != nil || got.Cents != 5994 {
				t.Fatalf("after a restart, the state is %v, %v", got, err)
			}
		}
	})
}

func TestStateThatACodecHidesIsAnErrorAndNotZero(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		wf := fillBasket(r)
		r.Worker(runtime.WithCodec(codec.Compress()))
		id := wf.Start()
		r.AwaitEvent(id, "wait_started Never")
		_, err := gen.State[basket](r.Ctx, gen.Get[string](runtime.NewClient(r.Store()), id))
		r.WantError(err, nil, "cannot be read")
	})
}

func TestCallThatSucceedsLateDoesNotReplaceALaterState(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		slow := r.Event("Slow")
		id := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
				defer gen.PublishState(ctx, basket{2})
				return none, runtime.Sleep(ctx, time.Minute)
			})
			return "", runtime.Select(ctx, gen.OnCall(&slow.Event, func(ctx runtime.Context, _ string) (string, error) {
				gen.PublishState(ctx, basket{1})
				return "", runtime.Sleep(ctx, 2*time.Minute)
			}))
		}).Start()
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, id, "Slow", ""))
		r.Result(id)
		if got, err := gen.State[basket](r.Ctx, gen.Get[string](r.Client(), id)); err != nil || got.Cents != 2 {
			t.Errorf("the state is %v, %v", got, err)
		}
	})
}

func TestChangedMetadataReachesStepsChildrenAndTheNextRun(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		look := r.Plain("Look")
		look.Do = func(ctx context.Context, _ string) (string, error) {
			return fmt.Sprint(runtime.Step(ctx).Metadata), nil
		}
		child := sequence(r, "Child", look)
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if in != "in" {
				return in + fmt.Sprint(ctx.Metadata()), nil
			}
			runtime.SetMetadata(ctx, "stage", "paid")
			_, _ = runtime.Race(ctx, func(ctx runtime.Context) (string, error) {
				runtime.SetMetadata(ctx, "stage", "lost")
				r.WantError(errors.New(ctx.Metadata()["stage"]), nil, "lost")
				return "", errors.New("it has failed")
			})
			inStep, err := look.Run(ctx)
			inChild, err2 := child.Child(ctx, "in")
			if err = errors.Join(err, err2); err != nil {
				return "", err
			}
			runtime.Commit(ctx)
			return "", wf.Continue(ctx, inStep+inChild)
		})
		r.Worker()
		id := wf.Start(runtime.WithMetadata(map[string]string{"stage": "new", "user": "ann"}))
		const want = "map[stage:paid user:ann]"
		if got := r.Result(id) + fmt.Sprint(r.Describe(id).Metadata); got != want+want+want+want {
			t.Errorf("the step, the child, the next run and a client have seen %s", got)
		}
	})
}

func TestStateIsStoredWithTheReplyThoughTheNextResultMakesTheRunStuck(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		add, reserve, audit := r.Event("Add"), working(r.Plain("Reserve"), time.Minute), working(r.Plain("Audit"), 2*time.Minute)
		id := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				_, _ = audit.Run(ctx)
				panic("a bug")
			})
			return "", runtime.Select(ctx, gen.OnCall(&add.Event, func(ctx runtime.Context, _ string) (string, error) {
				defer gen.PublishState(ctx, basket{25})
				return reserve.Run(ctx)
			}))
		}).Start()
		r.Must(r.Client().Send(r.Ctx, id, "Add", "lamp"))
		r.Worker()
		r.AwaitCall("Reserve", 1)
		r.AwaitCall("Audit", 1)
		r.Must(r.Admin().Pause(r.Ctx, id)) // so that the code is given both results in one turn
		r.AwaitEvent(id, "step_completed Audit")
		r.Must(r.Admin().Resume(r.Ctx, id))
		r.AwaitStatus(id, runtime.StatusStuck)
		if got, err := gen.State[basket](r.Ctx, gen.Get[string](r.Client(), id)); err != nil || got.Cents != 25 {
			t.Errorf("the state is %v, %v", got, err)
		}
	})
}
