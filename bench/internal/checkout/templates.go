package checkout

import (
	"context"
	"time"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
)

// Templates are the ids of real instances to copy.
type Templates struct {
	Ended    []string // ten, of which one was undone
	Sleeping string   // for a year, after its first step
}

// makeTemplates answers with Templates.
func makeTemplates(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := startWorker(ctx, spec.Address, Shop{workload.NewLedger(2)})
	if err != nil {
		return err
	}
	var t Templates
	for number := range 10 {
		order := workload.NewOrder(0, number)
		instance, err := client.Start(ctx, order)
		if err != nil {
			return err
		}
		if err := order.CheckResult(instance.Result(ctx)); err != nil {
			return err
		}
		t.Ended = append(t.Ended, instance.ID())
	}
	order := workload.NewOrder(1, 0)
	order.Wait = 365 * 24 * time.Hour
	sleeper, err := client.Start(ctx, order)
	if err != nil {
		return err
	}
	t.Sleeping = sleeper.ID()
	// The commit that begins so long a sleep also parks the instance.
	for ; ; time.Sleep(10 * time.Millisecond) {
		instance, err := sleeper.Describe(ctx)
		if err != nil {
			return err
		}
		if instance.Status == runtime.StatusWaiting {
			return parent.Send(t)
		}
	}
}
