package scenario

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

const (
	// BystanderInterval is the time from the start of one bystander to that of the next.
	BystanderInterval = 100 * time.Millisecond
	// warmUpErrands is how many errands run in each way before any is measured, so that the connections are open.
	warmUpErrands = 50
)

// Children compares errands that are the children of one parent with as many that are started by a client. Meanwhile
// another process runs errands of its own, the bystanders.
type Children struct {
	Quiet, Sagas, Children Burst // Quiet has only bystanders
}

// Burst is some errands that were started at once.
type Burst struct {
	Took       time.Duration // until the last result
	Statements int           // those for the bystanders included
	Bystanders trial.Latencies
}

// children runs spec.Instances errands in each way.
func (e Engine) children(ctx context.Context, spec trial.Spec) (Children, error) {
	count, err := e.CountStatements(ctx, spec.Address)
	if err != nil {
		return Children{}, err
	}
	r, err := e.newRig(ctx, spec)
	if err != nil {
		return Children{}, err
	}
	_, err = r.outside.errand(workload.NewTask())
	if err := cmp.Or(err, r.asSagas(ctx, warmUpErrands), r.asChildren(ctx, warmUpErrands)); err != nil {
		return Children{}, err
	}
	steps := 1 + 2*warmUpErrands + 2*spec.Instances

	var c Children
	for _, phase := range []struct {
		burst *Burst
		run   func() error
	}{
		{&c.Quiet, func() error { time.Sleep(15 * BystanderInterval); return nil }},
		{&c.Sagas, func() error { return r.asSagas(ctx, spec.Instances) }},
		{&c.Children, func() error { return r.asChildren(ctx, spec.Instances) }},
	} {
		if *phase.burst, err = r.burst(count, phase.run); err != nil {
			return Children{}, err
		}
		steps += len(phase.burst.Bystanders)
	}
	return c, r.journal.Verify(steps)
}

func (r *rig) asSagas(ctx context.Context, n int) error {
	return workload.ForEach(n, n, func(int) error { return execute(ctx, r.own, workload.Errand, workload.NewTask()) })
}

func (r *rig) asChildren(ctx context.Context, n int) error {
	parent := workload.NewTask()
	parent.Children = n
	return execute(ctx, r.own, workload.Fan, parent)
}

func (r *rig) burst(count Counter, run func() error) (b Burst, err error) {
	stopBystanders := r.startBystanders()
	b.Statements, err = count.during(func() error {
		began := time.Now()
		err := run()
		b.Took = time.Since(began)
		return err
	})
	bystanders, bystandersErr := stopBystanders()
	b.Bystanders = bystanders
	return b, cmp.Or(err, bystandersErr)
}

// startBystanders has the outsider start an errand now and after each BystanderInterval, whether or not the one before
// has ended. stop waits for them all, and returns the time from each start to its result.
func (r *rig) startBystanders() (stop func() (trial.Latencies, error)) {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		took    trial.Latencies
		failure error
	)
	bystander := func() {
		span, err := r.outside.errand(workload.NewTask())
		mu.Lock()
		defer mu.Unlock()
		took, failure = append(took, span.Ended.Sub(span.Began)), cmp.Or(failure, err)
	}
	stopped := make(chan struct{})
	running.Go(func() {
		for ticks := time.Tick(BystanderInterval); ; {
			running.Go(bystander)
			select {
			case <-ticks:
			case <-stopped:
				return
			}
		}
	})
	return func() (trial.Latencies, error) {
		close(stopped)
		running.Wait()
		return took, failure
	}
}
