package main

import (
	"context"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

// openDBOS runs workflows directly, with no queue, so a result arrives without polling. On 2 cores the default pool of
// 20 connections does better than one of 8 or 64. With no Conductor key, DBOS connects only to its database.
func openDBOS(ctx context.Context, spec trial.Spec) (trial.System, error) {
	ledger = workload.NewLedger(spec.Clients)
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: spec.Address, Logger: logger})
	if err != nil {
		return trial.System{}, err
	}
	dbos.RegisterWorkflow(app, dbosCheckout)
	execute := func(_ context.Context, o workload.Order) (workload.Order, error) {
		handle, err := dbos.RunWorkflow(app, dbosCheckout, o, dbos.WithWorkflowID(workload.NewID(time.Now())))
		if err != nil {
			return workload.Order{}, err
		}
		return handle.GetResult()
	}
	return trial.System{Execute: execute, Verify: ledger.Verify}, dbos.Launch(app)
}

func dbosCheckout(ctx dbos.Context, o workload.Order) (workload.Order, error) {
	return checkout(o, func(a workload.Action, in workload.Order) (workload.Order, error) {
		body := func(context.Context) (workload.Order, error) { return ledger.Do(a, in) }
		return dbos.RunAsStep(ctx, body, dbos.WithStepName(string(a)))
	})
}
