package trial

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sagagen/saga/bench/internal/workload"
)

// patience is how much longer than planned a measurement may take before it counts as hung.
const patience = 5 * time.Minute

// System is something that runs the workload. It is not closed: its process ends with the measurement.
type System struct {
	Execute workload.Execute
	Verify  func(results []int) error // the Ledger's, wherever that is
}

// Result is one measurement.
type Result struct {
	Rate      float64 // sagas a second
	P50, P99  time.Duration
	CPU       time.Duration // for each saga, in the system's process and its children
	ServerCPU time.Duration // for each saga; 0 if unknown
}

// Answer returns the role that answers with what f returns.
func Answer[T any](f func(context.Context, Spec) (T, error)) Role {
	return func(ctx context.Context, spec Spec, parent Peer) error {
		limit := spec.Warmup + spec.Duration + patience
		// Not every system's wait for a result heeds a context.
		time.AfterFunc(limit, func() { panic(fmt.Sprintf("the measurement has not ended after %v", limit)) })
		answer, err := f(ctx, spec)
		if err != nil {
			return err
		}
		return parent.Send(answer)
	}
}

// Open makes a System ready for spec.Clients clients.
type Open func(context.Context, Spec) (System, error)

// Measure returns the role that measures the system that open returns, and answers with a Result.
func Measure(open Open) Role {
	return Answer(func(ctx context.Context, spec Spec) (Result, error) {
		system, err := open(ctx, spec)
		if err != nil {
			return Result{}, err
		}
		return measure(ctx, spec, system)
	})
}

func measure(ctx context.Context, spec Spec, system System) (Result, error) {
	var counting atomic.Bool
	times := make([][]time.Duration, spec.Clients)
	clients := workload.Start(ctx, spec.Clients, system.Execute, func(client int, took time.Duration) {
		if counting.Load() {
			times[client] = append(times[client], took)
		}
	})
	// A slow system answers its clients in waves that can be longer than the time asked for. So the warm-up lasts for at
	// least one wave, and the measurement for at least three.
	clients.Wait(spec.Warmup, spec.Clients)
	stopProfile, err := Profile(spec, "")
	if err != nil {
		return Result{}, err
	}
	meter := StartMeter(spec)
	began := time.Now()
	counting.Store(true)
	clients.Wait(spec.Duration, 3*spec.Clients)
	counting.Store(false)
	elapsed := time.Since(began)
	used := meter()
	err = stopProfile()

	results, wrong := clients.Stop()
	if err := errors.Join(err, wrong); err != nil {
		return Result{}, err
	}
	if err := system.Verify(results); err != nil {
		return Result{}, err
	}
	return NewResult(slices.Concat(times...), elapsed, used), nil
}

// NewResult sums up a measurement from the time that each saga took.
func NewResult(took Latencies, elapsed time.Duration, used Usage) Result {
	n := time.Duration(len(took))
	return Result{
		Rate: float64(n) / elapsed.Seconds(),
		P50:  took.Percentile(50), P99: took.Percentile(99),
		CPU: used.Process / n, ServerCPU: used.Server / n,
	}
}

// Latencies are the times that some operations took, in any order.
type Latencies []time.Duration

// Percentile returns the time that p percent of them stay below, or for 100 the longest. There must be at least one.
func (l Latencies) Percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(l))[min(len(l)*p/100, len(l)-1)]
}

// Profile starts a CPU profile if spec asks for one. suffix tells the processes of one measurement apart.
func Profile(spec Spec, suffix string) (stop func() error, err error) {
	if spec.Profile == "" {
		return func() error { return nil }, nil
	}
	f, err := os.Create(spec.Profile + suffix + ".prof")
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return f.Close()
	}, nil
}
