package suite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

func TestCarelessEditIsStuckAndThePatchedVersionCompletes(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		old, wf, a, b := stopInSecondStep(r)
		inserted, ev := r.Step("Inserted"), r.Event("E")
		// deploy runs the version that asks guard whether to take the inserted step.
		deploy := func(guard func(runtime.Context) bool) *rig.Worker {
			wf.Func = func(ctx runtime.Context, _ string) (string, error) {
				out, _ := a.Run(ctx)
				if guard(ctx) {
					out, _ = inserted.Run(ctx)
				}
				if _, err := b.Run(ctx); err != nil || ctx.InstanceID() == old {
					return out, err
				}
				_, err := ev.Wait(ctx)
				return out, err
			}
			return r.Worker()
		}
		finish := func(id string) {
			r.Must(r.Client().Send(r.Ctx, id, "E", ""))
			if got := r.Result(id); got != "Inserted-out" || slices.Contains(rig.Lines(r.History(id)), "workflow_stuck") {
				t.Errorf("%s returned %q after %q", id, got, rig.Lines(r.History(id)))
			}
		}
		begin := func(id string) { r.AwaitEvent(wf.Start(runtime.WithID(id)), "wait_started E") }

		w := deploy(func(runtime.Context) bool { return true })
		r.WantError(r.AwaitStatus(old, runtime.StatusStuck).Err, nil, "has the step B", "has the step Inserted there")
		w.Stop()

		w = deploy(func(ctx runtime.Context) bool {
			runtime.Patched(ctx, "insert")
			return runtime.Patched(ctx, "insert") // the same answer, and no second marker
		})
		if got := r.Result(old); got != "A-out" {
			t.Errorf("the old instance returned %q", got)
		}
		begin("patched")
		w.Stop()

		w = deploy(func(ctx runtime.Context) bool { runtime.RetirePatch(ctx, "insert"); return true })
		finish("patched")
		begin("retired")
		begin("rolled back")
		w.Stop()

		w = deploy(func(runtime.Context) bool { return true })
		finish("retired")
		w.Stop()

		deploy(func(ctx runtime.Context) bool { return runtime.Patched(ctx, "insert") })
		finish("rolled back")
		r.WantUndone()
	})
}

func TestAliasesKeepRenamedStepsAndWorkflowsGoing(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		id, wf, a, b := stopInSecondStep(r)
		a.Name, a.Aliases, b.Name, b.Aliases, wf.Name, wf.Aliases = "A2", []string{"A"}, "B2", []string{"B"}, "W2", []string{"W"}
		r.Worker()
		r.Result(id)
		_, err := runtime.NewClient(r.Store()).Start(r.Ctx, "W2", "in", runtime.WithID(id))
		r.Must(err)
		r.WantCalls("A", "B", "B2")
	})
}

func TestWorkerWarnsOfAHandlerThatUnfinishedInstancesNeed(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		needed, unused, ev := r.Step("Needed"), r.Step("Unused"), r.Event("E")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, _ = needed.Run(ctx)
			return ev.Wait(ctx)
		})
		w := r.Worker()
		r.AwaitEvent(wf.Start(runtime.WithID("waiting")), "wait_started E")
		w.Stop()
		needed.Unregistered, unused.Unregistered = true, true
		for n := 1; n <= 2; n++ { // the second worker finds the first one's definition
			r.Worker()
			r.Until("the warning", func() bool { return strings.Count(r.Logs(), "handler=UndoNeeded instances=1 example=waiting") == n })
		}
		if strings.Contains(r.Logs(), "Unused") {
			t.Error("the worker warned of a handler that nothing needs")
		}
	})
}

func TestPayloadThatNoLongerDecodesIsStuckAndUsesNoRetry(t *testing.T) {
	for name, c := range map[string]struct {
		code func(ctx runtime.Context, a, b *rig.Step) error
		says string
	}{
		"output": {func(ctx runtime.Context, a, _ *rig.Step) error {
			_, err := gen.Call[int](ctx, &a.Step, nil, "in")
			return err
		}, "the result of the step A no longer decodes"},
		"parameter": {func(ctx runtime.Context, a, b *rig.Step) error {
			_, err := rig.InOrder(ctx, a, b)
			return err
		}, "a parameter stored for B no longer decodes"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				id, wf, a, b := stopInSecondStep(r)
				sequence(r, "Other")
				wf.Unregistered = true
				bad := r.Worker()
				gen.Register(bad.Worker, &wf.Workflow, func(ctx runtime.Context, _ string) (string, error) { return "", c.code(ctx, a, b) },
					[]gen.Handler{gen.Forward(&b.Step, func(_ context.Context, args *gen.Args) (any, error) {
						args.Params(new(int))
						return nil, args.Err()
					})})
				r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, c.says)
				r.Must(r.Admin().Resume(r.Ctx, id))
				r.AwaitParked(id)
				bad.Stop()
				wf.Unregistered = false
				r.Worker()
				r.Result(id)
				if lines := rig.Lines(r.History(id)); count(lines, "workflow_recovered") != 1 || count(lines, "step_errored B") != 0 {
					t.Errorf("the history is %q", lines)
				}
			})
		})
	}
}

func TestCodeThatBlocksOrSpinsOutsideTheEngineIsStuckAndHeals(t *testing.T) {
	for _, spin := range []bool{false, true} {
		t.Run(map[bool]string{false: "blocks", true: "spins"}[spin], func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				gate, a := r.Gate(), r.Step("A")
				var trapped atomic.Int32
				wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
					out, err := a.Run(ctx)
					trapped.Add(1)
					// Virtual time stands still while a goroutine spins.
					for open := false; spin && r.Source != "" && !open; {
						select {
						case <-gate.Opened:
							open = true
						default:
						}
					}
					<-gate.Opened
					return out, err
				})
				r.Worker(option.Setting(func(c *worker.Config) { c.Patience = time.Second }))
				id := wf.Start()
				r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "blocks or spins outside the engine, after the step A")
				r.Must(r.Admin().Resume(r.Ctx, id))
				if r.AwaitParked(id); trapped.Load() != 1 {
					t.Errorf("%d goroutines are trapped", trapped.Load())
				}
				gate.Open()
				r.Result(id)
				r.WantCalls("A")
			})
		})
	}
}

func TestStuckInstanceBacksOffAndIsNotRolledBackByItsTimeout(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		var fixed atomic.Bool
		var tries atomic.Int32
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			out, err := a.Run(ctx)
			if tries.Add(1); !fixed.Load() {
				panic("ouch")
			}
			return out, errors.Join(err, runtime.Sleep(ctx, time.Second))
		})
		wf.Timeout = time.Minute
		r.Worker()
		id := wf.Start()
		time.Sleep(20 * time.Minute)
		if n := tries.Load(); n < 5 || n > 30 || r.Describe(id).Status != runtime.StatusStuck {
			t.Errorf("after %d tries, the status is %s", n, r.Describe(id).Status)
		}
		fixed.Store(true)
		resumed := time.Now()
		r.Must(r.Admin().Resume(r.Ctx, id))
		r.Result(id)
		if recovered := timeOf(r, id, "workflow_recovered"); !recovered.Equal(resumed) {
			t.Errorf("it recovered %s after Resume", recovered.Sub(resumed))
		}
		r.WantUndone()
	})
}
