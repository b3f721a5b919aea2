package suite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestSideEffectsLogsAndPublishedValuesAreNotRepeatedInReplay(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, ev := r.Step("A"), r.Event("E")
		var draws atomic.Int32
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			token := runtime.SideEffect(ctx, func() string { draws.Add(1); return rand.Text() })
			runtime.Logger(ctx).With("with", "attrs").Info("first")
			runtime.Publish(ctx, "stage", "charging")
			_, _ = a.Run(ctx)
			runtime.Logger(ctx).Info("second")
			runtime.Publish(ctx, "stage", "waiting")
			runtime.Publish(ctx, "token", token)
			_, err := ev.Wait(ctx)
			runtime.Logger(ctx).Info("third")
			return token, err
		})
		w := r.Worker()
		id := wf.Start(runtime.WithID("id"))
		r.AwaitEvent(id, "wait_started E")
		w.Stop()
		published := r.Describe(id).Published // with no worker running
		r.Worker()
		r.Must(r.Client().Send(r.Ctx, id, "E", ""))
		if token := r.Result(id); string(published["token"]) != `"`+token+`"` || string(published["stage"]) != `"waiting"` || draws.Load() != 1 {
			t.Errorf("after %d draws, the result is %s and the published values are %s", draws.Load(), token, published)
		}
		if lines := rig.Lines(r.History(id)); count(lines, "published") != 3 {
			t.Errorf("the history is %q", lines)
		}
		for _, message := range []string{"first", "second", "third"} {
			if n := strings.Count(r.Logs(), "msg="+message+" workflow=W instance=id"); n != 1 {
				t.Errorf("%q was logged %d times", message, n)
			}
		}
	})
}

func TestMisusedMarkersMakeTheInstanceStuckWithTheReason(t *testing.T) {
	for says, misuse := range map[string]func(runtime.Context){
		"uses the workflow's Context": func(ctx runtime.Context) {
			runtime.SideEffect(ctx, func() bool { return runtime.Sleep(ctx, 0) == nil })
		},
		"cannot encode the value":  func(ctx runtime.Context) { runtime.SideEffect(ctx, func() chan int { return nil }) },
		"limit for a payload":      func(ctx runtime.Context) { runtime.Publish(ctx, "big", strings.Repeat("x", 4<<20)) },
		"name of a patch is empty": func(ctx runtime.Context) { runtime.Patched(ctx, "") },
	} {
		t.Run(says, func(t *testing.T) {
			rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
				wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { misuse(ctx); return "", nil })
				r.Worker()
				r.WantError(r.AwaitStatus(wf.Start(), runtime.StatusStuck).Err, nil, says, "context_test.go:")
			})
		})
	}
}

func TestMiddlewareWrapsStepsAndRollbacksInOrder(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		wf := r.Sequence(r.Step("A"), r.Plain("Vetoed"))
		outer := func(ctx context.Context, next func(context.Context) error) error {
			info := runtime.Step(ctx)
			r.Note("outer %s for %s", info.Name, info.Metadata["tenant"])
			return next(ctx)
		}
		inner := func(ctx context.Context, next func(context.Context) error) error {
			if r.Note("inner"); runtime.Step(ctx).Name == "Vetoed" {
				return errBoom
			}
			return next(ctx)
		}
		r.Worker(runtime.WithMiddleware(outer, inner))
		r.WantError(r.Failure(wf.Start(runtime.WithMetadata(map[string]string{"tenant": "t"}))), errBoom)
		r.WantCalls("outer A for t", "inner", "A", "outer Vetoed for t", "inner", "outer UndoA for t", "inner", "undo A")
	})
}

func TestCheckpointReachesTheNextAttemptAfterAnErrorAndAfterACrash(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		a := r.Step("A")
		a.Policy.Retries = 1
		a.Do = func(ctx context.Context, _ string) (string, error) {
			var done int
			found, err := runtime.LastCheckpoint(ctx, &done)
			if err := errors.Join(err, runtime.Checkpoint(ctx, done+1)); err != nil {
				return "", runtime.NonRetryable(err)
			}
			if r.Note("%v %d", found, done); done == 1 {
				<-ctx.Done()
			}
			return "", errBoom
		}
		a.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
			r.Note("%s", fmt.Sprint(runtime.LastCheckpoint(ctx, new(int))))
			return nil
		}
		wf := r.Sequence(a)
		w := r.Worker()
		id := wf.Start()
		r.AwaitCall("true 1", 1)
		w.Crash()
		r.Worker(runtime.WithGrace(0))
		r.WantError(r.Failure(id), errBoom)
		r.WantCalls("A", "false 0", "A", "true 1", "A", "true 2", "undo A", "false <nil>")
	})
}
