package checkout

import (
	"context"
	"runtime"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// weigh returns the memory that each of spec.Instances instances adds to an idle worker, while all are inside a step.
func weigh(ctx context.Context, spec trial.Spec) (trial.Memory, error) {
	g := newGate(spec.Instances)
	client, err := startWorker(ctx, spec.Address, g)
	if err != nil {
		return trial.Memory{}, err
	}
	idle := trial.InUse()
	ids, err := g.fill(ctx, client)
	if err != nil {
		return trial.Memory{}, err
	}
	each := trial.InUse().Share(idle, spec.Instances)
	close(g.open)
	return each, g.finish(ctx, client, ids)
}

// Sample is one moment of a long run.
type Sample struct {
	trial.Memory
	At                time.Duration
	Sagas, Goroutines int
}

// soak runs the workload, and answers with 30 evenly spaced Samples.
func soak(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	system, err := Open(ctx, spec)
	if err != nil {
		return err
	}
	samples := make([]Sample, 30)
	began := time.Now()
	clients := workload.Start(ctx, spec.Clients, system.Execute, nil)
	for i := range samples {
		clients.Wait(time.Until(began.Add(spec.Duration*time.Duration(i+1)/time.Duration(len(samples)))), 0)
		samples[i] = Sample{trial.InUse(), time.Since(began), clients.Ended(), runtime.NumGoroutine()}
	}
	results, err := clients.Stop()
	if err != nil {
		return err
	}
	if err := system.Verify(results); err != nil {
		return err
	}
	return parent.Send(samples)
}
