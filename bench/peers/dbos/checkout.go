package main

import (
	"context"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
)

const checkoutName = "Checkout"

// perform is the body of every step of checkout. It is global because DBOS knows a workflow by its function. A process
// makes one measurement.
var perform func(workload.Action, workload.Order) (workload.Order, error)

func checkout(ctx dbos.Context, o workload.Order) (workload.Order, error) {
	return workload.Checkout(o, func(a workload.Action, in workload.Order) (workload.Order, error) {
		body := func(context.Context) (workload.Order, error) { return perform(a, in) }
		return dbos.RunAsStep(ctx, body, dbos.WithStepName(string(a)))
	})
}

func newCheckoutApp(ctx context.Context, spec trial.Spec) (dbos.Context, error) {
	app, err := newApp(ctx, spec)
	if err == nil {
		dbos.RegisterWorkflow(app, checkout, dbos.WithWorkflowName(checkoutName))
	}
	return app, err
}

func startCheckout(app dbos.Context, o workload.Order) (dbos.WorkflowHandle[workload.Order], error) {
	return dbos.RunWorkflow(app, checkout, o, dbos.WithWorkflowID(workload.NewID(time.Now())))
}

func openDirect(ctx context.Context, spec trial.Spec) (trial.System, error) {
	return open(ctx, spec, dbos.Launch)
}

func openWithQueue(ctx context.Context, spec trial.Spec) (trial.System, error) {
	return open(ctx, spec, launchWithQueue)
}

func open(ctx context.Context, spec trial.Spec, launch func(dbos.Context) error) (trial.System, error) {
	ledger := workload.NewLedger(spec.Clients)
	perform = ledger.Do
	app, err := newCheckoutApp(ctx, spec)
	if err != nil {
		return trial.System{}, err
	}
	execute := func(_ context.Context, o workload.Order) (workload.Order, error) {
		handle, err := startCheckout(app, o)
		if err != nil {
			return workload.Order{}, err
		}
		return handle.GetResult()
	}
	return trial.System{Execute: execute, Verify: ledger.Verify}, launch(app)
}

func connectToQueue(ctx context.Context, spec trial.Spec) (workload.Execute, error) {
	client, err := newClient(ctx, spec.Address)
	poll := max(resultPoll, time.Duration(spec.Clients)*resultPollForEachClient)
	return func(_ context.Context, o workload.Order) (workload.Order, error) {
		handle, err := dbos.Enqueue[workload.Order](client, queueName, checkoutName, o, dbos.WithEnqueueWorkflowID(workload.NewID(time.Now())))
		if err != nil {
			return workload.Order{}, err
		}
		return handle.GetResult(dbos.WithHandlePollingInterval(poll))
	}, err
}

// weigh returns the memory that each of spec.Instances instances adds to an idle worker, while all are inside their
// second step.
func weigh(ctx context.Context, spec trial.Spec) (trial.Memory, error) {
	n := spec.Instances
	ledger, opened := workload.NewLedger(n), make(chan struct{})
	var arriving sync.WaitGroup
	arriving.Add(n)
	perform = func(a workload.Action, o workload.Order) (workload.Order, error) {
		if a == workload.Charge {
			arriving.Done()
			<-opened
		}
		return ledger.Do(a, o)
	}
	app, err := newCheckoutApp(ctx, spec)
	if err != nil {
		return trial.Memory{}, err
	}
	if err := dbos.Launch(app); err != nil {
		return trial.Memory{}, err
	}
	handles, results := make([]dbos.WorkflowHandle[workload.Order], n), make([]int, n)
	idle := trial.InUse()
	err = workload.ForEach(n, workload.Starters, func(i int) (err error) {
		handles[i], err = startCheckout(app, workload.NewOrder(i, 0))
		return err
	})
	if err != nil {
		return trial.Memory{}, err
	}
	arriving.Wait()
	each := trial.InUse().Share(idle, n)
	close(opened)
	for i, handle := range handles {
		if err := workload.NewOrder(i, 0).CheckResult(handle.GetResult()); err != nil {
			return trial.Memory{}, err
		}
		results[i] = 1
	}
	return each, ledger.Verify(results)
}
