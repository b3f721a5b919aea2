package suite

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// runWorkerOn runs a worker on a store that stands in front of the rig's, until stop is called or the test ends.
func runWorkerOn(r *rig.Rig, db storage.Store, register func(*runtime.Worker)) (stop func()) {
	w := runtime.NewWorker((*store.Store)(hub.NewHandle(db)), runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithDrain(0))
	register(w)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(ctx); err != nil {
			r.T.Errorf("Run: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.T.Cleanup(stop)
	return stop
}

// firstSendHeld fails the first batch of messages, and keeps it for the test to deliver.
type firstSendHeld struct {
	storage.Store
	held atomic.Pointer[[]storage.Message]
}

func (s *firstSendHeld) Send(ctx context.Context, batch []storage.Message) ([]error, error) {
	if s.held.CompareAndSwap(nil, new(append([]storage.Message(nil), batch...))) {
		return nil, errors.New("the connection was cut")
	}
	return s.Store.Send(ctx, batch)
}

func TestCheckpointFromAQueueThatLandsLateDoesNotReplaceANewerOne(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		pay, db := r.Plain("Pay").On("bank"), &firstSendHeld{Store: r.DB()}
		pay.Policy.Retries = 1
		pay.Do = func(ctx context.Context, _ string) (progress string, err error) {
			if found, err := runtime.LastCheckpoint(ctx, &progress); found || err != nil {
				return progress, err
			}
			err = errors.Join(runtime.Checkpoint(ctx, "one paid"), runtime.Checkpoint(ctx, "two paid"))
			_, lateErr := r.DB().Send(ctx, *db.held.Load())
			if err = errors.Join(err, lateErr); err != nil {
				t.Error(err)
			}
			return "", errNoStock
		}
		wf := r.Sequence(pay)
		r.Worker()
		runWorkerOn(r, db, func(w *runtime.Worker) { r.Serve(w, "bank") })
		if got := r.Result(wf.Start()); got != "two paid" {
			t.Errorf("the retry went on from %q", got)
		}
	})
}

func TestParentsTerminationKeepsItsChildsAttemptFromBeginning(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge := r.Step("Charge").On("pci")
		var child *rig.Workflow
		parent := r.Workflow("Parent", func(ctx runtime.Context, in string) (string, error) {
			return child.Child(ctx, in, runtime.WithID("child"))
		})
		child = r.Workflow("Child", func(ctx runtime.Context, _ string) (string, error) { return charge.Run(ctx) })
		w := r.Worker()
		id := parent.Start()
		r.AwaitOffer("child", "Charge")
		w.Stop()

		// No worker claims the child, so the parent's order stays in its inbox.
		runWorkerOn(r, hiddenWorkflow{r.DB(), r, "Child"}, r.Register)
		r.Must(r.Admin().Terminate(r.Ctx, id))
		r.AwaitCall("sent to child", 1)
		r.QueueWorker("pci")
		r.Until("the offer to end", func() bool { return len(r.Offers("child")) == 0 })
		r.WantCalls("sent to child")
	})
}

// The worker that records the cancellation cannot run the code, which alone says whether the step is shielded from it.
func TestCancellationKeepsAnAttemptFromBeginningWhileItsRunIsReferred(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		ship := r.Plain("Ship")
		wf := r.Sequence(r.Step("Charge").On("pci"))
		first := r.Worker()
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		first.Stop()
		r.Worker().Partition()
		wf.Func = func(ctx runtime.Context, _ string) (string, error) { return ship.Run(ctx) }
		r.Worker()
		r.Must(r.Client().Cancel(r.Ctx, id))
		awaitReferral(r, "W")
		r.QueueWorker("pci")
		r.AwaitFailure(id)
		r.WantCalls()
	})
}

// hiddenWorkflow keeps a worker from claiming the instances of one workflow, and notes what it sends.
type hiddenWorkflow struct {
	storage.Store
	r    *rig.Rig
	name string
}

func (s hiddenWorkflow) Send(ctx context.Context, batch []storage.Message) ([]error, error) {
	defer s.r.Note("sent to %s", batch[0].ID)
	return s.Store.Send(ctx, batch)
}

func (s hiddenWorkflow) Claim(ctx context.Context, owner int64, shares []storage.Share, places int) ([]storage.Claimed, error) {
	var others []storage.Share
	for _, share := range shares {
		if share.Workflow != s.name {
			others = append(others, share)
		}
	}
	return s.Store.Claim(ctx, owner, others, places)
}

// slowRegistration has all workers that start together choose their leases before any of them is known.
type slowRegistration struct{ storage.Store }

func (s slowRegistration) Register(ctx context.Context, owner int64, term time.Duration) (time.Time, error) {
	time.Sleep(time.Millisecond)
	return s.Store.Register(ctx, owner, term)
}

// Of two workers that shared a lane, only one would be asked before a run is made stuck.
func TestWorkersThatStartTogetherEachGetALaneForReferredRuns(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		const workers = 20
		r.Sequence(r.Plain("Bill"))
		for range workers {
			runWorkerOn(r, slowRegistration{r.DB()}, r.Register)
		}
		time.Sleep(time.Second)
		alive, err := r.DB().Alive(r.Ctx)
		r.Must(err)
		lanes := map[storage.Lane]bool{}
		for _, id := range alive {
			lanes[storage.ReferredTo(id)] = true
		}
		if len(alive) != workers || len(lanes) != workers {
			t.Errorf("%d workers have %d leases, in %d lanes", workers, len(alive), len(lanes))
		}
	})
}

func TestFailedRunMovesToAVersionThatHasAPatchAfterItsLastCall(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		charge, audit := r.Step("Charge"), r.Plain("Audit")
		charge.Undo = func(context.Context, string, *string, error) error { return runtime.NonRetryable(errNoStock) }
		code := func(isPatched func(runtime.Context) bool) func(runtime.Context, string) (string, error) {
			return func(ctx runtime.Context, _ string) (string, error) {
				if _, err := charge.Run(ctx); err == nil && isPatched(ctx) {
					_, _ = audit.Run(ctx)
				}
				return "", errNoStock
			}
		}
		wf := r.Workflow("W", code(func(runtime.Context) bool { return false }))
		wf.Pinned = true
		old := r.Worker(runtime.WithVersion("v1"))
		id := wf.Start()
		r.AwaitFailure(id)
		old.Stop()
		wf.Func, charge.Undo = code(func(ctx runtime.Context) bool { return runtime.Patched(ctx, "audit") }), nil
		r.Worker(runtime.WithVersion("v2"))
		r.Must(r.Admin().Move(r.Ctx, id, "v2"))
		wantVersion(r, id, "v2")
	})
}

// A worker that is shutting down records no failure, so no retry and no rollback has followed from the silence.
func TestSuccessDuringAShutdownCountsThoughItsHeartbeatWasMissed(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		charge, gate := r.Step("Charge"), r.Gate()
		charge.Policy.Heartbeat = time.Minute
		ignoresCancellation(r, charge, gate)
		wf := r.Sequence(charge)
		w := r.Worker(runtime.WithDrain(10*time.Minute), runtime.WithGrace(time.Hour))
		id := wf.Start()
		r.AwaitCall("Charge", 1)
		go w.Stop()
		time.Sleep(2 * time.Minute)
		gate.Open()
		synctest.Wait()
		r.Worker()
		r.Result(id)
		r.WantHistory(id, "workflow_started", "step_started Charge", "step_completed Charge", "workflow_completed")
	})
}
