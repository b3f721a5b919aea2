package checkout

import (
	"context"
	"runtime"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// Memory is what a process has in use after a garbage collection, in bytes.
type Memory struct{ Heap, Stacks float64 }

// Total is the heap and the stacks together.
func (m Memory) Total() float64 { return m.Heap + m.Stacks }

func inUse() Memory {
	runtime.GC() // only once, because each collection may also halve a waiting goroutine's stack
	var s runtime.MemStats
	runtime.ReadMemStats(&s)
	return Memory{float64(s.HeapInuse), float64(s.StackInuse)}
}

// weigh answers with the Memory that each of spec.Clients instances adds to an idle worker, while all are inside a step.
func weigh(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	g := newGate(spec.Clients)
	client, err := startWorker(ctx, spec.Address, g)
	if err != nil {
		return err
	}
	idle := inUse()
	ids, err := g.fill(ctx, client)
	if err != nil {
		return err
	}
	busy, n := inUse(), float64(spec.Clients)
	close(g.open)
	if err := g.finish(ctx, client, ids); err != nil {
		return err
	}
	return parent.Send(Memory{(busy.Heap - idle.Heap) / n, (busy.Stacks - idle.Stacks) / n})
}

// Sample is one moment of a long run.
type Sample struct {
	Memory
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
		samples[i] = Sample{inUse(), time.Since(began), clients.Ended(), runtime.NumGoroutine()}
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
