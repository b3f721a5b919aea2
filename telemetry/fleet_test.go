package telemetry_test

import (
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/telemetry"
)

func TestGaugesShowAQueueThatHasNoWorker(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		wf := r.Sequence(r.Step("Charge").On("pci"))
		r.Worker()
		_, err := telemetry.ObserveStore(r.Store(), m.option)
		r.Must(err)
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		time.Sleep(90 * time.Second)
		m.want("queue=", "queue.oldest_wait{queue=pci} 90", "queue.running{queue=pci} 0", "queue.unserved{queue=pci} 1",
			"queue.waiting{queue=pci} 1", "queue.workers{queue=pci} 0")
		r.QueueWorker("pci")
		r.Result(id)
		m.want("queue=", "queue.oldest_wait{queue=pci} 0", "queue.running{queue=pci} 0", "queue.unserved{queue=pci} 0",
			"queue.waiting{queue=pci} 0", "queue.workers{queue=pci} 1")
	})
}

func TestGaugesShowAVersionThatHasNoWorkerAndAWorkflowWithNoOpenVersion(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		m, proceed := newMeters(r), r.Event("Go")
		wf := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return proceed.Wait(ctx) })
		wf.Pinned = true
		old := r.Worker(runtime.WithVersion("v1"))
		_, err := telemetry.ObserveStore(r.Store(), m.option)
		r.Must(errors.Join(err, r.Admin().CloseVersion(r.Ctx, "v2")))
		id := wf.Start()
		r.AwaitEvent(id, "wait_started Go")
		m.want("blocked", "instances.blocked{workflow=W} 0")
		old.Stop()
		r.Worker(runtime.WithVersion("v2"))
		wf.Start()
		m.want("version=v1", "version.unfinished{version=v1} 1", "version.unserved{version=v1} 1", "version.workers{version=v1} 0")
		m.want("blocked", "instances.blocked{workflow=W} 1")
		r.Must(r.Admin().Move(r.Ctx, id, "v2"))
		m.want("version=", "version.unfinished{version=v2} 1", "version.unserved{version=v2} 0", "version.workers{version=v2} 1")
	})
}

func TestAttemptsOnAQueuesWorkerJoinTheirRunsTrace(t *testing.T) {
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		b, m := newBackend(r), newMeters(r)
		r.Sequence(r.Step("Charge").On("pci"), r.Plain("Ship").Fails(errors.New("no stock")))
		own := b.worker()
		server := r.QueueWorker("pci", telemetry.Instrument(r.Store(), telemetry.WithTracerProvider(b.provider()), m.option))
		b.request("a")
		awaitEnds(r, "a", 1)
		own.Stop()
		server.Stop()
		b.want("request", "  workflow W: no stock", "    step Charge", "    step Ship: no stock", "    rollback UndoCharge")
		if r.Source == "" { // only in virtual time are the durations known
			m.want("", "attempt.duration{kind=rollback,outcome=ok,step=Charge,workflow=W} 1 in 0s", "attempt.duration{kind=step,outcome=ok,step=Charge,workflow=W} 1 in 0s")
		}
	})
}

func TestStepThatNeverLeftItsQueueCountsAsNoAttemptAndNoRollback(t *testing.T) {
	rig.Virtual(t, func(_ *testing.T, r *rig.Rig) {
		m := newMeters(r)
		wf := r.Sequence(r.Step("Charge").On("pci"))
		wf.Pinned = true
		old := r.Worker(runtime.WithVersion("v1"), telemetry.Instrument(r.Store(), m.option))
		id := wf.Start()
		r.AwaitOffer(id, "Charge")
		old.Stop()
		w := r.Worker(runtime.WithVersion("v2"), telemetry.Instrument(r.Store(), m.option))
		r.Must(errors.Join(r.Admin().Move(r.Ctx, id, "v2"), r.Client().Cancel(r.Ctx, id)))
		awaitEnds(r, id, 1)
		w.Stop()
		m.want("attempt")
		m.want("rollback.failures")
		m.want("queue.lag", "queue.lag{workflow=W} 1 in 0s")
		m.want("runs", "runs{rollback=complete,status=cancelled,workflow=W} 1")
	})
}
