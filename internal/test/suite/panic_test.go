package suite

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
)

func TestAPanicLeavesNothingInTheHistoryWhateverIsDeferred(t *testing.T) {
	// Each of these runs body, which may panic, under a deferred function that calls the engine.
	type guard func(ctx runtime.Context, cleanup *rig.Step, body func())
	for name, guard := range map[string]guard{
		"a step": func(ctx runtime.Context, cleanup *rig.Step, body func()) {
			defer func() { _, _ = cleanup.Run(runtime.WithoutCancel(ctx)) }()
			body()
		},
		"a sleep, a side effect and a commit": func(ctx runtime.Context, _ *rig.Step, body func()) {
			defer runtime.Commit(ctx)
			defer func() { _ = runtime.Sleep(ctx, time.Duration(runtime.SideEffect(ctx, func() int { return 1 }))) }()
			body()
		},
		"a coroutine": func(ctx runtime.Context, cleanup *rig.Step, body func()) {
			defer func() { _, _ = runtime.Go(ctx, cleanup.Run).Get(ctx) }()
			body()
		},
		"a wait for an earlier coroutine": func(ctx runtime.Context, cleanup *rig.Step, body func()) {
			defer func(f runtime.Awaitable) { _ = runtime.All(ctx, f) }(runtime.Go(ctx, cleanup.Run))
			body()
		},
		"a scope": func(ctx runtime.Context, cleanup *rig.Step, body func()) {
			defer func() {
				_ = runtime.Scope(ctx, func(ctx runtime.Context) error { _, err := cleanup.Run(ctx); return err })
			}()
			body()
		},
		"a step, and the panic again": func(ctx runtime.Context, cleanup *rig.Step, body func()) {
			defer func() {
				if p := recover(); p != nil {
					_, _ = cleanup.Run(ctx)
					panic(p)
				}
			}()
			body()
		},
		"a step in another coroutine": func(ctx runtime.Context, cleanup *rig.Step, body func()) {
			_, _ = runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
				defer func() { _, _ = cleanup.Run(ctx) }()
				body()
				return "", nil
			}).Get(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				a, b, cleanup := r.Step("A"), r.Step("B"), r.Step("Cleanup")
				wf := r.Workflow("W", nil)
				deploy := func(bug func()) *rig.Worker {
					wf.Func = func(ctx runtime.Context, _ string) (out string, err error) {
						_, _ = a.Run(ctx)
						guard(ctx, cleanup, func() { bug(); out, err = b.Run(ctx) })
						return out, err
					}
					return r.Worker()
				}
				id := wf.Start()
				for says, bug := range map[string]func(){"ouch": func() { panic("ouch") }, "ended its goroutine": goruntime.Goexit} {
					w := deploy(bug)
					r.Until("the instance to be stuck on "+says, func() bool { return strings.Contains(fmt.Sprint(r.Describe(id).Err), says) })
					w.Stop()
				}
				r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "workflow_stuck", "workflow_stuck")
				deploy(func() {})
				if got := r.Result(id); got != "B-out" {
					t.Errorf("got %q", got)
				}
			})
		})
	}
}

func TestCodeThatRecoversFromAPanicMakesItsDeferredCallsOnce(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, cleanup, alert, b := r.Step("A"), r.Step("Cleanup"), r.Step("Alert"), r.Step("B")
		round := func(ctx runtime.Context) (out string, err error) {
			defer func() {
				if recover() != nil {
					out, err = alert.Run(ctx)
				}
			}()
			defer func() { _, err = cleanup.Run(ctx) }()
			_, _ = a.Run(ctx)
			panic("ouch")
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, first := round(ctx)
			_, second := b.Run(ctx)
			out, third := round(ctx)
			return out, errors.Join(first, second, third)
		})
		r.Worker()
		id := wf.Start()
		if got := r.Result(id); got != "Alert-out" || slices.Contains(rig.Lines(r.History(id)), "workflow_stuck") {
			t.Errorf("got %q after %q", got, rig.Lines(r.History(id)))
		}
		r.WantCalls("A", "Cleanup", "Alert", "B", "A", "Cleanup", "Alert")
		exported, err := r.Admin().Export(r.Ctx, id)
		r.Must(errors.Join(err, sagatest.Replay(exported, r.Register)))
	})
}

func TestCodeThatRecoversMayCountOnTheAnswerToItsCall(t *testing.T) {
	type ticket struct{ ID string }
	open := &gen.Step{Name: "Open"}
	call := func(ctx runtime.Context) (*ticket, error) { return gen.Call[*ticket](ctx, open, nil) }
	for name, report := range map[string]func(runtime.Context) string{
		"it uses the result": func(ctx runtime.Context) string {
			opened, _ := runtime.Go(ctx, call).Get(ctx)
			return opened.ID
		},
		"it panics at an error": func(ctx runtime.Context) string {
			opened, err := call(ctx)
			if err != nil {
				panic(err)
			}
			return opened.ID
		},
		"it tries until it has an answer": func(ctx runtime.Context) string {
			for {
				if opened, err := call(ctx); err == nil && opened.ID != "" {
					return opened.ID
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				r.WorkerWith(func(w *runtime.Worker) {
					gen.Register(w, &gen.Workflow{Name: "W"}, func(ctx runtime.Context, _ string) (out string, _ error) {
						defer func() { _, out = recover(), report(ctx) }()
						panic("ouch")
					}, []gen.Handler{gen.Forward(open, func(_ context.Context, a *gen.Args) (any, error) { return ticket{"T1"}, a.Err() })})
				})
				id, err := r.Client().Start(r.Ctx, "W", "")
				if r.Must(err); r.Result(id) != "T1" {
					t.Errorf("got %q", r.Result(id))
				}
				r.WantHistory(id, "workflow_started", "step_started Open", "step_completed Open", "workflow_completed")
			})
		})
	}
}

func TestAPanicInAReplayIsReportedAsItselfAndNotAsItsDeferredCall(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		id, wf, _, _ := stopInSecondStep(r)
		cleanup := r.Step("Cleanup")
		wf.Func = func(ctx runtime.Context, _ string) (string, error) {
			defer func() { _, _ = cleanup.Run(ctx) }()
			panic("ouch")
		}
		r.Worker()
		r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, "panicked at panic_test.go:", "ouch")
	})
}

func TestAnErrorJoinedToAContinuationFailsTheWorkflowAndItsScope(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b := r.Step("A"), r.Step("B")
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			if in == "in" {
				return "", fmt.Errorf("wrapped: %w", errors.Join(wf.Continue(ctx, "second"), nil))
			}
			_, _ = a.Run(ctx)
			err := runtime.Scope(ctx, func(ctx runtime.Context) error {
				_, _ = b.Run(ctx)
				return errors.Join(wf.Continue(ctx, "third"), errBoom)
			})
			runtime.Commit(ctx)
			return "", err
		})
		r.Worker()
		id := wf.Start()
		r.WantError(r.Failure(id), errBoom, "has not continued as new")
		if r.WantUndone("B"); r.Describe(id).Run != 2 {
			t.Errorf("it ended in run %d", r.Describe(id).Run)
		}
	})
}
