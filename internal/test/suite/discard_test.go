package suite

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func wantGone(r *rig.Rig, ids ...string) {
	r.T.Helper()
	for _, id := range ids {
		_, err := r.Client().Describe(r.Ctx, id)
		r.WantError(err, runtime.ErrNotFound)
	}
}

// family starts "Parent", whose "Child" and "Grandchild" complete, and which then waits at the gate and fails.
func family(r *rig.Rig, gate rig.Gate) (start func()) {
	last := r.Plain("Last")
	last.Do = func(context.Context, string) (string, error) { <-gate.Opened; return "", errBoom }
	child := around(r, "Child", r.Plain("C1"), sequence(r, "Grandchild", r.Step("G")), r.Plain("C2"))
	parent := around(r, "Parent", r.Plain("P1"), child, last)
	return func() {
		parent.Start(runtime.WithID("Parent"), runtime.WithMetadata(map[string]string{"k": "v"}))
		r.AwaitCall("Last", 1)
	}
}

func TestDeleteAndRestartRefuseToDiscardARollbackUnlessForced(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Step("A").Fails(errBoom)
		breakUndo(a)
		start, failing := family(r, gate), r.Sequence(a)
		r.Worker()
		start()
		wantOutcome(r, failing.Start(runtime.WithID("failed")), runtime.OutcomeFailed)
		admin := r.Admin()
		for id, says := range map[string]string{
			"Parent": "has not ended", "Child": `ancestor "Parent"`, "Grandchild": `ancestor "Parent"`, "failed": "rollback has failed",
		} {
			r.WantError(admin.Delete(r.Ctx, id), runtime.ErrRefused, says)
			r.WantError(admin.Restart(r.Ctx, id), runtime.ErrRefused, says)
		}
		r.WantError(admin.Restart(r.Ctx, "Parent", runtime.Force()), runtime.ErrRefused, "terminate it first")
		r.Must(admin.Restart(r.Ctx, "failed", runtime.Force()))
		r.AwaitCall("undo A", 2)
		r.Must(admin.Delete(r.Ctx, "failed", runtime.Force()))

		gate.Open()
		wantOutcome(r, "Parent", runtime.OutcomeComplete)
		r.Must(errors.Join(admin.Delete(r.Ctx, "Child"), admin.Delete(r.Ctx, "Grandchild"), admin.Delete(r.Ctx, "Parent")))
		wantGone(r, "Parent", "Child", "Grandchild", "failed")
		r.WantError(admin.Delete(r.Ctx, "Parent"), runtime.ErrNotFound)
	})
}

func TestInstanceThatNoWorkerHasEverHadCanBeTerminatedAndDeleted(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		id := r.Sequence().Start(runtime.WithConcurrencyKey("k"))
		r.Must(errors.Join(r.Admin().Terminate(r.Ctx, id), r.Admin().Delete(r.Ctx, id)))
		wantGone(r, id)
	})
}

func noteKeys(s *rig.Step) (forward, undone chan string) {
	forward, undone = make(chan string, 9), make(chan string, 9)
	s.Do = func(ctx context.Context, _ string) (string, error) {
		forward <- runtime.Step(ctx).IdempotencyKey
		return "", nil
	}
	s.Undo = func(ctx context.Context, _ string, _ *string, _ error) error {
		undone <- runtime.Step(ctx).Forward.IdempotencyKey
		return nil
	}
	return forward, undone
}

func TestRestartNeverReusesAStepThatWasUndone(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a := r.Step("A")
		keys, _ := noteKeys(a)
		wf := r.Sequence(r.Plain("First"), a, r.Plain("B").Fails(errBoom))
		r.Worker()
		id := wf.Start()
		r.AwaitFailure(id)
		r.WantError(r.Admin().Restart(r.Ctx, id, runtime.FromStep("B", 1), runtime.Force()), runtime.ErrRefused, "A was rolled back")
		r.WantError(r.Admin().Restart(r.Ctx, id, runtime.FromStep("A", 2)), runtime.ErrRefused, "1 calls of A")
		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("A", 1)))
		r.AwaitFailure(id)
		r.Must(r.Admin().Restart(r.Ctx, id))
		r.AwaitFailure(id)
		r.WantCalls("First", "A", "B", "undo A", "A", "B", "undo A", "First", "A", "B", "undo A")
		if a, b, c := <-keys, <-keys, <-keys; a == b || b == c || a == c || r.Describe(id).Run != 3 {
			t.Errorf("run %d; the keys are %s, %s and %s", r.Describe(id).Run, a, b, c)
		}
	})
}

func TestWhatARestartKeepsIsUndoneUnderItsOldKey(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var fails atomic.Bool
		a, b := r.Step("A"), r.Plain("B")
		forward, undone := noteKeys(a)
		b.Do = func(context.Context, string) (string, error) {
			if fails.Load() {
				return "", errBoom
			}
			return "", nil
		}
		wf := around(r, "W", a, sequence(r, "Child", r.Step("C")), b)
		wf.Timeout = time.Minute
		w := r.Worker()
		id := wf.Start()
		r.Result(id)
		if r.Source == "" {
			time.Sleep(10 * time.Minute) // the old timeout is long past
		}
		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("B", 1)))
		r.Result(id)
		r.AwaitParked(id)
		w.Stop()
		fails.Store(true)
		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("B", 1)))
		r.Worker()
		r.WantError(r.Failure(id), errBoom)
		r.WantCalls("A", "C", "B", "B", "B", "undo C", "undo A")
		if did, undid := <-forward, <-undone; did != undid {
			t.Errorf("the step had the key %s, and its rollback was given %s", did, undid)
		}
	})
}

func TestRetentionHasAPeriodForEachOutcomeAndKeepsWhatMayStillBeUndone(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		gate, a := r.Gate(), r.Step("A").Fails(errBoom)
		breakUndo(a)
		start := family(r, gate)
		workflows := []*rig.Workflow{sequence(r, "good"), sequence(r, "bad", r.Step("B").Fails(errBoom)), sequence(r, "failed", a)}
		r.Worker(runtime.WithRetention(time.Minute, 5*time.Minute))
		start()
		for _, wf := range workflows {
			wf.Start(runtime.WithID(wf.Name))
		}
		time.Sleep(59 * time.Second)
		wantListed(r, runtime.Filter{}, "Child", "Grandchild", "Parent", "bad", "failed", "good")
		time.Sleep(2 * time.Minute)
		wantListed(r, runtime.Filter{}, "Child", "Grandchild", "Parent", "bad", "failed")
		gate.Open()
		time.Sleep(3 * time.Minute)
		wantListed(r, runtime.Filter{}, "Child", "Grandchild", "Parent", "failed")
		time.Sleep(3 * time.Minute)
		wantListed(r, runtime.Filter{}, "failed")
	})
}

func TestRetentionLeavesNoRowBehind(t *testing.T) {
	rig.Stored(t, func(t *testing.T, r *rig.Rig) {
		wf := r.Workflow("W", collect(r.Event("E"), 1))
		wf.Concurrency = 1
		for _, id := range []string{"doomed-1", "doomed-2"} {
			wf.Start(runtime.WithID(id), runtime.WithConcurrencyKey("k"), runtime.WithMetadata(map[string]string{"k": "v"}))
			r.Must(r.Client().Send(r.Ctx, id, "E", "", runtime.WithID("once")))
		}
		if !bytes.Contains(dumpTables(r), []byte("doomed")) {
			t.Fatal("the dump does not show ids")
		}
		r.Worker(runtime.WithRetention(time.Millisecond, 0))
		r.Until("the instances to go", func() bool { return len(list(r, runtime.Filter{})) == 0 })
		if bytes.Contains(dumpTables(r), []byte("doomed")) {
			t.Error("a row is left")
		}
	})
}
