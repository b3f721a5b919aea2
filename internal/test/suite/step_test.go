package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

func TestStartIsDurableBeforeTheBodyRuns(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Policy.Retries, a.Rollback.Policy.Retries = 3, 7
		var stored []history.Event
		a.Do = func(ctx context.Context, _ string) (string, error) {
			id := runtime.Step(ctx).InstanceID
			exported, err := runtime.NewAdmin(r.Store()).Export(ctx, id)
			if err == nil {
				_, stored, err = history.Import(exported)
			}
			return "", err
		}
		wf := r.Sequence(a)
		r.Worker()
		r.Result(wf.Start())
		e := stored[len(stored)-1]
		var params []string
		r.Must(json.Unmarshal(e.Payload, &params))
		if e.Kind != history.StepStarted || e.Name != "A" || !slices.Equal(params, []string{"in"}) ||
			e.Policy.Retries != 3 || e.Undo != "UndoA" || e.UndoPolicy.Retries != 7 {
			t.Errorf("while the body ran, the last stored event was %+v", e)
		}
	})
}

func TestReplayReadsResultsAndIgnoresInputsAndPolicies(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate := r.Gate()
		a, b := r.Step("A"), r.Step("B").WaitsAt(gate)
		wf := r.Sequence(a, b)
		first := r.Worker()
		id := wf.Start()
		r.AwaitCall("B", 1)
		first.Crash()

		wf.Func = func(ctx runtime.Context, _ string) (string, error) {
			out, err := a.Call(ctx, "another input", runtime.Retries(9))
			if err != nil {
				return "", err
			}
			_, err = b.Call(ctx, "and another")
			return out, err
		}
		gate.Open()
		r.Worker()
		if out := r.Result(id); out != "A-out" {
			t.Errorf("replay read %q", out)
		}
		r.WantCalls("A", "B", "B")
	})
}

func TestAttemptThatWasCutOffRunsAgainWithItsKeyAndUsesNoRetry(t *testing.T) {
	for name, cutOff := range map[string]func(*rig.Worker){"crash": (*rig.Worker).Crash, "shutdown": (*rig.Worker).Stop} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				a := r.Step("A")
				seen := make(chan runtime.StepInfo, 2)
				var tries atomic.Int32
				a.Do = func(ctx context.Context, _ string) (string, error) {
					first := tries.Add(1) == 1
					if seen <- runtime.Step(ctx); first {
						<-ctx.Done()
						return "", ctx.Err()
					}
					return "done", nil
				}
				wf := r.Sequence(a)
				w := r.Worker()
				id := wf.Start()
				before := <-seen
				cutOff(w)
				r.Worker()
				r.Result(id)
				if after := <-seen; after.IdempotencyKey != before.IdempotencyKey || after.Attempt != 1 {
					t.Errorf("before %+v, after %+v", before, after)
				}
				r.WantHistory(id, "workflow_started", "step_started A", "step_completed A", "workflow_completed")
			})
		})
	}
}

func TestErrorsAndPanicsAreRetriedUntilNonRetryable(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A")
		a.Policy.Retries = 10
		a.Do = func(ctx context.Context, _ string) (string, error) {
			switch runtime.Step(ctx).Attempt {
			case 1:
				return "", errors.New("flaky")
			case 2:
				panic("ouch")
			}
			return "", fmt.Errorf("outer: %w", errors.Join(errUndo, runtime.NonRetryable(errBoom)))
		}
		wf := r.Sequence(a)
		r.Worker()
		id := wf.Start()
		r.WantError(r.Failure(id), errBoom, "outer")
		r.WantHistory(id, "workflow_started", "step_started A", "attempt_errored A", "attempt_errored A", "step_errored A", "workflow_errored")
		r.WantError(r.History(id)[3].Err, nil, "A panicked: ouch")
	})
}

func TestRetriesRunOut(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A").Fails(errBoom)
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return a.Call(ctx, "", runtime.Retries(2)) })
		r.Worker()
		r.WantError(r.Failure(wf.Start()), errBoom)
		r.WantCalls("A", "A", "A")
	})
}

func TestLongWaitBetweenAttemptsIsDurableAndHoldsNoMemory(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Plain("A").Fails(runtime.RetryAfter(errBoom, 50*time.Minute))
		a.Policy.Retries = 1
		wf, other := r.Sequence(a), r.Workflow("Other", func(runtime.Context, string) (string, error) { return "", nil })
		w := r.Worker()
		id := wf.Start()
		r.AwaitParked(id)
		w.Crash()
		r.Worker()
		r.Must(r.Admin().Resume(r.Ctx, id)) // has the new worker load it
		r.Result(other.Start())
		r.AwaitParked(id)
		r.WantCalls("A")
		if e := r.History(id)[2]; e.Due.Sub(e.Time) != 50*time.Minute || r.Describe(id).Status != runtime.StatusWaiting {
			t.Errorf("the wait is %s, and the status %s", e.Due.Sub(e.Time), r.Describe(id).Status)
		}
	})
}

func TestBackoffFollowsThePolicy(t *testing.T) {
	for backoff, want := range map[gen.Backoff][]time.Duration{
		gen.Constant: {2, 2, 2, 2}, gen.Linear: {2, 4, 6, 8}, gen.Exponential: {2, 4, 8, 10},
	} {
		t.Run(string(backoff), func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				a := r.Plain("A")
				a.Policy = gen.Policy{Retries: 4, Delay: 2 * time.Second, Backoff: backoff, MaxDelay: 10 * time.Second, Jitter: 0.1}
				var times []time.Time
				a.Do = func(context.Context, string) (string, error) {
					times = append(times, time.Now())
					return "", errBoom
				}
				wf := r.Sequence(a)
				r.Worker()
				r.AwaitFailure(wf.Start())
				jittered := false
				for i, seconds := range want {
					got, least := times[i+1].Sub(times[i]), seconds*time.Second
					if jittered = jittered || got > least; got < least || got > least+least/10 {
						t.Errorf("wait %d is %s, want %s plus up to a tenth", i+1, got, least)
					}
				}
				if !jittered {
					t.Error("no wait had jitter")
				}
			})
		})
	}
}

func TestTimeoutFailsAnAttemptWhoseBodyDoesNotReturn(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Plain("A")
		a.Do = func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			r.Note("%v", context.Cause(ctx))
			<-gate.Opened
			return "too late", nil
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			return a.Call(ctx, "", runtime.Timeout(20*time.Millisecond))
		})
		r.Worker()
		r.WantError(r.Failure(wf.Start()), runtime.ErrAttemptTimeout, "A took longer than 20ms")
		r.AwaitCall(runtime.ErrAttemptTimeout.Error(), 1)
	})
}

type lossy struct {
	Kept    string
	Dropped string `json:"-"`
}

// register adds a workflow with one step, for tests whose payloads are not strings.
func register[Out any](w *rig.Worker, body func(lossy) (Out, error), undo func(*Out), f func(call func(lossy) (Out, error)) (string, error)) {
	step := &gen.Step{Name: "S", Policy: gen.Policy{Retries: 3}, Rollback: &gen.Step{Name: "UndoS"}}
	gen.Register(w.Worker, &gen.Workflow{Name: "Typed"}, func(ctx runtime.Context, _ gen.None) (string, error) {
		return f(func(in lossy) (Out, error) { return gen.Call[Out](ctx, step, nil, in) })
	}, []gen.Handler{
		gen.Forward(step, func(_ context.Context, a *gen.Args) (any, error) {
			var in lossy
			a.Params(&in)
			return body(in)
		}),
		gen.Undo(step, func(_ context.Context, a *gen.Args) (any, error) {
			undo(gen.Output[Out](a))
			return nil, nil
		}),
	})
}

func startTyped(r *rig.Rig) string {
	id, err := r.Client().Start(r.Ctx, "Typed", nil)
	r.Must(err)
	return id
}

func TestFirstRunSeesWhatReplayWill(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		r.Sequence()
		register(r.Worker(), func(in lossy) (lossy, error) {
			if in.Kept == "fail" {
				return lossy{}, runtime.NonRetryable(errBoom)
			}
			return lossy{Kept: in.Kept + in.Dropped, Dropped: "output"}, nil
		}, nil, func(call func(lossy) (lossy, error)) (string, error) {
			out, _ := call(lossy{Kept: "kept", Dropped: "input"})
			_, err := call(lossy{Kept: "fail"})
			return fmt.Sprint(out, err == errBoom, errors.Is(err, errBoom)), nil //nolint:errorlint // identity is what is tested
		})
		if got := r.Result(startTyped(r)); got != "{kept } false true" {
			t.Errorf("the workflow saw %s", got)
		}
	})
}

type declined struct {
	Code   int
	Reason string
}

func (d *declined) Error() string { return "declined: " + d.Reason }

func TestStoredErrorsMatchEverywhere(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, missing := os.Open("/no/such/file")
		check := func(where string, err error) {
			var d *declined
			var path *fs.PathError
			if !errors.Is(err, errBoom) || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, errUndo) ||
				!errors.As(err, &d) || *d != (declined{51, "funds"}) || !errors.As(err, &path) || path.Error() != missing.Error() {
				t.Errorf("in %s, the error %q does not match as the original did", where, err)
			}
		}
		a := r.Step("A").Fails(fmt.Errorf("charge: %w, %w, %w", &declined{51, "funds"}, errBoom, missing))
		a.Undo = func(ctx context.Context, _ string, _ *string, cause error) error {
			check("cause", cause)
			check("Forward.Err", runtime.Step(ctx).Forward.Err)
			return nil
		}
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := a.Run(ctx)
			check("workflow code", err)
			return "", fmt.Errorf("wrapped: %w", err)
		})
		r.Worker()
		check("another process", runtime.NewClient(r.Store()).Result(r.Ctx, wf.Start(), nil))
		r.WantUndone("A")
	})
}

func TestOutputThatCannotBeStoredFailsForGoodAndIsUndone(t *testing.T) {
	for want, output := range map[string]any{"limit for a payload is 4 MiB": strings.Repeat("x", 4<<20), "cannot encode the output of S": func() {}} {
		t.Run(want, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, r *rig.Rig) {
				r.Sequence()
				register(r.Worker(), func(lossy) (any, error) {
					r.Note("S")
					return output, nil
				}, func(out *any) { r.Note("undo with %v", out) }, func(call func(lossy) (any, error)) (string, error) {
					_, err := call(lossy{})
					return "", err
				})
				r.WantError(r.Failure(startTyped(r)), nil, want)
				r.WantCalls("S", "undo with <nil>")
			})
		})
	}
}

func TestStepInfoTellsCallsApart(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var infos []runtime.StepInfo
		a := r.Step("A")
		a.Do = func(ctx context.Context, _ string) (string, error) {
			infos = append(infos, runtime.Step(ctx))
			return "", nil
		}
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			infos = append(infos, runtime.Step(ctx))
			return nil
		}
		wf := r.Sequence(a, a, r.Plain("F").Fails(errBoom))
		r.Worker()
		r.AwaitFailure(wf.Start(runtime.WithID("one")))
		r.AwaitFailure(wf.Start(runtime.WithID("two")))
		keys := map[string]bool{}
		var got []string
		for _, info := range infos {
			keys[info.IdempotencyKey] = true
			got = append(got, fmt.Sprint(info.InstanceID, " ", info.Name, " ", info.Count, info.Attempt, info.Rollback))
		}
		want := []string{"one A 1 1 false", "one A 2 1 false", "one UndoA 2 1 true", "one UndoA 1 1 true"}
		if len(keys) != 8 || !slices.Equal(got[:4], want) {
			t.Errorf("%d different keys in %q", len(keys), got)
		}
		if info := runtime.Step(t.Context()); info.Name != "" || info.Attempt != 0 {
			t.Errorf("outside a step: %+v", info)
		}
	})
}
