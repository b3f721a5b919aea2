package scenario

import (
	"context"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// Events is the cost of events that come from another process, from the first send until all have been received.
type Events struct {
	Rate       float64 // events a second
	Statements float64 // for each event, of the sender and the worker together
}

// events has a sender for each of spec.Instances instances, which sends it spec.Events events one after another.
func (e Engine) events(ctx context.Context, spec trial.Spec) (Events, error) {
	count, err := e.CountStatements(ctx, spec.Address)
	if err != nil {
		return Events{}, err
	}
	r, err := e.newRig(ctx, spec)
	if err != nil {
		return Events{}, err
	}
	listeners, err := r.startListeners(ctx, spec.Instances, spec.Events)
	if err != nil {
		return Events{}, err
	}
	time.Sleep(spec.Warmup) // for all to record their first step, and begin to wait
	began := time.Now()
	statements, err := count.during(func() error {
		return workload.ForEach(len(listeners), len(listeners), func(i int) error {
			_, err := r.deliver(listeners[i])
			return err
		})
	})
	if err != nil {
		return Events{}, err
	}
	n := float64(spec.Instances * spec.Events)
	result := Events{Rate: n / time.Since(began).Seconds(), Statements: float64(statements) / n}
	if err := finishAll(listeners); err != nil {
		return Events{}, err
	}
	return result, r.journal.Verify(listenerSteps * len(listeners))
}
