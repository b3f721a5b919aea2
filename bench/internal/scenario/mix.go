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
	// StepTime is how long a step of the mix takes, and how long after the first one has ended the event is sent.
	StepTime = 20 * time.Millisecond
	// fulfilSteps counts the child's step too.
	fulfilSteps = 3
	// MixLeast is how long an instance of the mix would take on an engine that cost nothing.
	MixLeast = (fulfilSteps + 1) * StepTime
)

// mix starts spec.Rate instances of Fulfil a second, evenly spaced, whether or not the earlier ones have ended. Each
// one's time counts from when it was to start, so an engine that falls behind cannot hide it.
func (e Engine) mix(ctx context.Context, spec trial.Spec) (trial.Result, error) {
	r, err := e.newRig(ctx, spec)
	if err != nil {
		return trial.Result{}, err
	}
	interval := time.Second / time.Duration(spec.Rate)
	unmeasured, measured := int(spec.Warmup/interval), max(int(spec.Duration/interval), 1)
	took, errs := make(trial.Latencies, unmeasured+measured), make([]error, unmeasured+measured)
	var (
		running sync.WaitGroup
		meter   func() trial.Usage
	)
	first := time.Now()
	arrival := func(i int) time.Time { return first.Add(time.Duration(i) * interval) }
	for i := range took {
		if i == unmeasured {
			meter = trial.StartMeter(spec)
		}
		time.Sleep(time.Until(arrival(i)))
		running.Go(func() {
			errs[i] = r.fulfil(ctx)
			took[i] = time.Since(arrival(i))
		})
	}
	running.Wait()
	if err := cmp.Or(errs...); err != nil {
		return trial.Result{}, err
	}
	return trial.NewResult(took[unmeasured:], time.Since(arrival(unmeasured)), meter()), r.journal.Verify(fulfilSteps * len(took))
}

// fulfil runs one instance. The outsider plays a service that the first step calls, and that answers with an event.
func (r *rig) fulfil(ctx context.Context) error {
	t := workload.NewTask()
	t.Pause = StepTime
	firstStep := r.watch(t, 0)
	finish, err := start(ctx, r.own, workload.Fulfil, t)
	if err != nil {
		return err
	}
	began, err := firstStep()
	if err != nil {
		return err
	}
	time.Sleep(time.Until(began.Add(2 * StepTime)))
	if _, err := r.outside.send(Delivery{workload.Fulfil, t.Job, 1}); err != nil {
		return err
	}
	return finish()
}
