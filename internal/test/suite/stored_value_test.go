package suite

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
)

// The versions of one payload's type.
type (
	original struct{ Cents int }
	renamed  struct{ Amount int }
	declared struct {
		Amount int `saga:"was=Cents"`
	}
	extended struct{ Cents, Tip int }
)

// sum returns a value of one of those types, and amountOf what it holds.
func sum[T any](n int) (v T) {
	reflect.ValueOf(&v).Elem().Field(0).SetInt(int64(n))
	return v
}

func amountOf(v any) int64 { return reflect.Indirect(reflect.ValueOf(v)).Field(0).Int() }

var proceed = &gen.Event{Name: "Proceed", Type: reflect.TypeFor[string]()}

// places returns the code of a workflow for each place in which a value of type T can be stored. Each stores 25, waits for
// Proceed or, in a step, for its worker to stop, and then notes what it reads back.
func places[T any](r *rig.Rig, isFirst bool) map[string]func(*runtime.Worker) {
	step := &gen.Step{Name: "Charge", Params: []string{"p"}, Rollback: &gen.Step{Name: "Refund"}}
	paid := &gen.Event{Name: "Paid", Type: reflect.TypeFor[T]()}
	child := &gen.Workflow{Name: "Child"}
	read := func(v T) { r.Note("read %d", amountOf(v)) }
	register := func(handlers []gen.Handler, f func(runtime.Context, T) (T, error), fails bool) func(*runtime.Worker) {
		return func(w *runtime.Worker) {
			gen.Register(w, child, func(runtime.Context, gen.None) (T, error) { return sum[T](25), nil })
			gen.Register(w, &gen.Workflow{Name: "W", Events: []*gen.Event{proceed, paid}}, func(ctx runtime.Context, in T) (gen.None, error) {
				v, err := f(ctx, in)
				if _, failed := gen.Wait[string](ctx, proceed, nil); err != nil || failed != nil || fails {
					return gen.None{}, errors.Join(err, failed, errBoom)
				}
				read(v)
				return gen.None{}, nil
			}, handlers)
		}
	}
	returns25 := gen.Forward(step, func(_ context.Context, a *gen.Args) (any, error) { return sum[T](25), a.Err() })
	undoes := func(body func(*gen.Args) T) []gen.Handler {
		return []gen.Handler{returns25, gen.Undo(step, func(_ context.Context, a *gen.Args) (any, error) {
			if v := body(a); a.Err() == nil {
				read(v)
			}
			return nil, a.Err()
		})}
	}
	call := func(ctx runtime.Context, _ T) (T, error) { return gen.Call[T](ctx, step, nil, sum[T](25)) }
	callForNothing := func(ctx runtime.Context, in T) (T, error) {
		_, err := gen.Call[gen.None](ctx, step, nil, sum[T](25))
		return in, err
	}
	return map[string]func(*runtime.Worker){
		"input":  register(nil, func(_ runtime.Context, in T) (T, error) { return in, nil }, false),
		"result": register(undoes(func(*gen.Args) (none T) { return none }), call, false),
		"child":  register(nil, func(ctx runtime.Context, _ T) (T, error) { return gen.Child[T](ctx, child, nil, nil) }, false),
		"event":  register(nil, func(ctx runtime.Context, _ T) (T, error) { return gen.Wait[T](ctx, paid, nil) }, false),
		"side effect": register(nil, func(ctx runtime.Context, _ T) (T, error) {
			return runtime.SideEffect(ctx, func() T { return sum[T](25) }), nil
		}, false),
		"rollback's parameter": register(undoes(func(a *gen.Args) (p T) { a.Params(&p); return p }), callForNothing, true),
		"rollback's output":    register(undoes(func(a *gen.Args) T { return *gen.Output[T](a) }), callForNothing, true),
		"checkpoint": register([]gen.Handler{gen.Forward(step, func(ctx context.Context, a *gen.Args) (any, error) {
			var progress T
			if _, err := runtime.LastCheckpoint(ctx, &progress); err != nil || !isFirst {
				return progress, errors.Join(err, a.Err())
			}
			err := runtime.Checkpoint(ctx, sum[T](25))
			<-ctx.Done()
			return nil, errors.Join(err, ctx.Err())
		})}, call, false),
	}
}

func TestARenamedFieldStopsTheInstanceWhereverItIsStoredAndHealsOnceDeclared(t *testing.T) {
	for place, says := range map[string]string{
		"input": "the input of W", "result": "the result of the step Charge", "child": "the result of the child Child",
		"event": "the result of a wait for Paid", "side effect": "the value of a side effect",
		"rollback's parameter": `a parameter stored for Refund no longer decodes: it has the unknown field "p.Cents"`,
		"rollback's output":    "the output stored for Refund", "checkpoint": "the checkpoint stored for Charge",
	} {
		t.Run(place, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				w := r.WorkerWith(places[original](r, true)[place])
				in := original{}
				if place == "input" {
					in.Cents = 25
				}
				id, err := r.Client().Start(r.Ctx, "W", in)
				r.Must(err)
				if place == "event" {
					r.Must(r.Client().Send(r.Ctx, id, "Paid", original{25}))
				}
				if place == "checkpoint" {
					r.AwaitEvent(id, "checkpointed Charge")
				} else {
					r.AwaitEvent(id, "wait_started Proceed")
				}
				w.Stop()

				exported, err := r.Admin().Export(r.Ctx, id)
				r.Must(err)
				if place != "checkpoint" { // its type is still there, under the same name
					r.WantError(sagatest.Replay(exported, places[renamed](r, false)[place]), nil, says, `saga:"was=Cents"`)
					r.Must(sagatest.Replay(exported, places[declared](rig.Bare(t), false)[place]))
				}

				r.Must(r.Client().Send(r.Ctx, id, "Proceed", ""))
				w = r.WorkerWith(places[renamed](r, false)[place])
				r.WantError(r.AwaitStatus(id, runtime.StatusStuck).Err, nil, says, `saga:"was=Cents"`)
				w.Stop()
				r.WantCalls()

				r.Must(r.Admin().Resume(r.Ctx, id))
				r.WorkerWith(places[declared](r, false)[place])
				if err := r.Client().Result(r.Ctx, id, nil); (err != nil) != strings.HasPrefix(place, "rollback") {
					t.Errorf("the result is %v", err)
				}
				if calls := slices.Compact(r.Calls()); !slices.Equal(calls, []string{"read 25"}) {
					t.Errorf("the calls are %q", calls)
				}
			})
		})
	}
}

func TestReplayChecksACheckpointAgainstTodaysTypeOfItsName(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		code := places[original](r, true)["checkpoint"]
		r.WorkerWith(code)
		id, err := r.Client().Start(r.Ctx, "W", original{})
		r.Must(err)
		r.AwaitEvent(id, "checkpointed Charge")
		exported, err := r.Admin().Export(r.Ctx, id)
		r.Must(err)
		code = places[original](r, false)["result"]
		r.Must(sagatest.Replay(exported, code))
		// It is now as if the type called renamed had had the field Cents when it wrote the checkpoint.
		edited := strings.Replace(string(exported), "suite.original", "suite.renamed", 1)
		r.WantError(sagatest.Replay([]byte(edited), code), nil, "the checkpoint stored for Charge", `"Cents"`)
	})
}

func TestARollbackGetsNoOutputFromAStepThatHadNoResultWhenItRan(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		step := &gen.Step{Name: "Charge", Rollback: &gen.Step{Name: "Refund"}}
		r.WorkerWith(func(w *runtime.Worker) {
			gen.Register(w, &gen.Workflow{Name: "W"}, func(ctx runtime.Context, _ gen.None) (gen.None, error) {
				_, err := gen.Call[original](ctx, step, nil)
				return gen.None{}, errors.Join(err, errBoom)
			}, []gen.Handler{
				gen.Forward(step, func(context.Context, *gen.Args) (any, error) { return nil, nil }),
				gen.Undo(step, func(_ context.Context, a *gen.Args) (any, error) {
					r.Note("refund %v", gen.Output[original](a))
					return nil, a.Err()
				}),
			})
		})
		id, err := r.Client().Start(r.Ctx, "W", nil)
		r.Must(err)
		r.AwaitFailure(id)
		r.WantCalls("refund <nil>")
	})
}

func echoes[T any](w *runtime.Worker) {
	gen.Register(w, &gen.Workflow{Name: "W"}, func(_ runtime.Context, in T) (T, error) { return in, nil })
}

func TestAResultIsNotReadIntoARenamedField(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.WorkerWith(echoes[extended])
		id, err := r.Client().Start(r.Ctx, "W", extended{25, 3})
		r.Must(err)
		for _, c := range []runtime.Client{r.Client(), runtime.NewClient(r.Store())} {
			r.WantError(c.Result(r.Ctx, id, new(renamed)), nil, "the instance completed", `"Cents"`)
			var part original
			if r.Must(c.Result(r.Ctx, id, &part)); part.Cents != 25 {
				t.Errorf("an older client got %+v", part)
			}
		}
	})
}

func TestAStartByNameMayHaveMoreThanTheInputHoldsButNotAnotherName(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		remote := runtime.NewClient(r.Store())
		more, err := remote.Start(r.Ctx, "W", map[string]any{"Cents": 25, "trace": "x"})
		r.Must(err)
		misspelt, err := remote.Start(r.Ctx, "W", map[string]any{"Cent": 25})
		r.Must(err)
		r.WorkerWith(echoes[original])
		var got original
		if r.Must(remote.Result(r.Ctx, more, &got)); got.Cents != 25 {
			t.Errorf("got %+v", got)
		}
		r.WantError(r.AwaitStatus(misspelt, runtime.StatusStuck).Err, nil, `"Cent"`)
	})
}

// startAsFormat1 stores a start with no stamp and no package.
func startAsFormat1(r *rig.Rig, id, workflow, input string) {
	start := history.Event{Kind: history.WorkflowStarted, Time: time.Now(), Name: workflow, N: 1, Key: "key", Payload: []byte(input)}
	w, err := instance.Creation(id, 1, []history.Event{start}, nil)
	r.Must(err)
	_, err = r.DB().Write(r.Ctx, []storage.Write{w})
	r.Must(err)
}

func TestAnInputThatFormat1StoredGoesOnWithAWarning(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		startAsFormat1(r, "old", "W", `{"Cents":25}`)
		r.WorkerWith(echoes[renamed])
		var got renamed
		if r.Must(r.Client().Result(r.Ctx, "old", &got)); got.Amount != 0 || !strings.Contains(r.Logs(), "does not fit the code") {
			t.Errorf("got %+v, and the log %s", got, r.Logs())
		}
	})
}

func TestTextThatIsNotUTF8IsRefusedFromOutsideAndLoggedInside(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		const latin1 = "caf\xe9"
		a, ev := r.Step("A"), r.Event("E")
		a.Do = func(ctx context.Context, _ string) (string, error) { return latin1, runtime.Checkpoint(ctx, latin1) }
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, failed := a.Call(ctx, latin1)
			_, err := ev.Wait(ctx)
			return latin1, errors.Join(failed, err)
		})
		w := r.Worker()
		_, err := r.Client().Start(r.Ctx, "W", latin1)
		r.WantError(err, runtime.ErrInvalid, "not UTF-8")
		r.WantError(gen.Schedule(w.Worker, &wf.Workflow, runtime.Schedule{Name: "s", When: runtime.Every(time.Hour)}, latin1, nil), runtime.ErrInvalid, "not UTF-8")

		id := wf.Start(runtime.WithID(latin1), runtime.WithMetadata(map[string]string{latin1: latin1}))
		r.WantError(r.Client().Send(r.Ctx, id, "E", latin1), runtime.ErrInvalid, "not UTF-8")
		r.Must(r.Client().Send(r.Ctx, id, "E", "caf\uFFFD"))
		if got := r.Result(id); got != "caf\uFFFD" || r.Describe(id).Metadata[latin1] != latin1 {
			t.Errorf("got %q, with the metadata %q", got, r.Describe(id).Metadata)
		}
		for _, what := range []string{"the input of A", "the checkpoint of A", "the output of A", "the output of W"} {
			if !strings.Contains(r.Logs(), `value="`+what+`"`) {
				t.Errorf("the log does not mention %s", what)
			}
		}
	})
}

func TestAStepThatIgnoresAnUnreadableCheckpointIsStoppedAndCannotReplaceIt(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		export := r.Plain("Export")
		export.Do = func(ctx context.Context, _ string) (string, error) {
			err := runtime.Checkpoint(ctx, extended{25, 1}) // another type may read a part of it
			<-ctx.Done()
			return "", errors.Join(err, ctx.Err())
		}
		wf := r.Sequence(export)
		w := r.Worker()
		id := wf.Start()
		r.AwaitEvent(id, "checkpointed Export")
		w.Stop()

		export.Do = func(ctx context.Context, _ string) (string, error) {
			_, _ = runtime.LastCheckpoint(ctx, new(renamed))
			<-ctx.Done()
			_ = runtime.Checkpoint(context.WithoutCancel(ctx), renamed{1})
			return "exported twice", nil
		}
		w = r.Worker()
		r.AwaitStatus(id, runtime.StatusStuck)
		w.Stop()

		export.Do = func(ctx context.Context, _ string) (string, error) {
			var progress original
			_, wrongType := runtime.LastCheckpoint(ctx, new(string))
			_, err := runtime.LastCheckpoint(ctx, &progress)
			return fmt.Sprint(wrongType != nil, progress.Cents), errors.Join(err, ctx.Err())
		}
		r.Worker()
		if got := r.Result(id); got != "true 25" {
			r.T.Errorf("got %q", got)
		}
	})
}
