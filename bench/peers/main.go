// Command peers runs the workload on other engines, each with the best settings that leave it durable. The bench
// command builds and starts it; it is separate because these engines take minutes to compile.
package main

import (
	"context"
	"log"
	"log/slog"
	"os"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// ledger is global because these engines know a workflow by its function's name. A process makes one measurement.
var ledger *workload.Ledger

var logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

func main() {
	trial.Serve(map[string]trial.Role{
		"go-workflows": trial.Measure(openGoWorkflows),
		"dbos":         trial.Measure(openDBOS),
		"temporal":     trial.Measure(openTemporal),
	})
	log.Fatal("peers is started by scripts/bench")
}

// checkout is the saga, for engines that leave undoing to the workflow's own code. step runs one durable step.
func checkout(o workload.Order, step func(workload.Action, workload.Order) (workload.Order, error)) (workload.Order, error) {
	undo := func(cause error, a workload.Action, in workload.Order) error {
		if _, err := step(a, in); err != nil {
			return err
		}
		return cause
	}
	reserved, err := step(workload.Reserve, o)
	if err != nil {
		return workload.Order{}, err
	}
	charged, err := step(workload.Charge, reserved)
	if err != nil {
		return workload.Order{}, undo(err, workload.Release, o)
	}
	shipped, err := step(workload.Ship, charged)
	if err != nil {
		return workload.Order{}, undo(undo(err, workload.Refund, reserved), workload.Release, o)
	}
	return shipped, nil
}

// perform is every activity.
func perform(_ context.Context, a workload.Action, o workload.Order) (workload.Order, error) {
	return ledger.Do(a, o)
}
