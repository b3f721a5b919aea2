// Command temporal runs the workload on Temporal, with the best settings that leave it durable. The bench command
// builds and starts it.
package main

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

const taskQueue = "bench"

// ledger is global because the engine knows an activity by its function's name. A process makes one measurement.
var ledger *workload.Ledger

func main() { trial.Main(map[string]trial.Role{"temporal": trial.Measure(openTemporal)}) }

// perform is every activity.
func perform(_ context.Context, a workload.Action, o workload.Order) (workload.Order, error) {
	return ledger.Do(a, o)
}

// openTemporal starts workflows and activities eagerly: the server's reply carries the next task, which so skips the
// queue. Local activities would be faster still, but one's result is not stored before the next begins.
func openTemporal(ctx context.Context, spec trial.Spec) (trial.System, error) {
	ledger = workload.NewLedger(spec.Clients)
	// The SDK logs each activity that fails as an error.
	c, err := client.DialContext(ctx, client.Options{HostPort: spec.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		return trial.System{}, err
	}
	w := worker.New(c, taskQueue, worker.Options{
		MaxConcurrentWorkflowTaskPollers: 8,
		MaxConcurrentActivityTaskPollers: 8,
		// Under load a sticky task waits for longer than the default allows, and its workflow is then replayed.
		StickyScheduleToStartTimeout: time.Minute,
	})
	w.RegisterWorkflow(temporalCheckout)
	w.RegisterActivity(perform)
	execute := func(ctx context.Context, o workload.Order) (out workload.Order, err error) {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: workload.NewID(time.Now()), TaskQueue: taskQueue, EnableEagerStart: true, WorkflowTaskTimeout: time.Minute,
		}, temporalCheckout, o)
		if err == nil {
			err = run.Get(ctx, &out)
		}
		return out, err
	}
	return trial.System{Execute: execute, Verify: ledger.Verify}, w.Start()
}

func temporalCheckout(ctx workflow.Context, o workload.Order) (workload.Order, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 10 * time.Minute,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	return workload.Checkout(o, func(a workload.Action, in workload.Order) (out workload.Order, err error) {
		err = workflow.ExecuteActivity(ctx, perform, a, in).Get(ctx, &out)
		return out, err
	})
}
