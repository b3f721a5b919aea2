package checkout

import (
	"context"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

// Roles are the processes that this package can be, other than a plain measurement.
var Roles = map[string]trial.Role{
	"worker":       trial.RemoteWorker(Open),
	"queue-worker": trial.RemoteWorker(openQueueWorker),
	"templates":    makeTemplates,
	"saga-weigh":   trial.Answer(weigh),
	"soak":         soak,
	"hold":         hold,
	"take-over":    takeOver,
}

// startWorker runs a worker until ctx ends, and returns its own client.
func startWorker(ctx context.Context, dsn string, shop ShopHandlers) (CheckoutClient, error) {
	// The takeover needs 10,000 instances of one workflow in memory, beside the room that is kept for rollbacks.
	w, err := runWorker(ctx, dsn, func(w *runtime.Worker) { RegisterCheckout(w, shop) }, runtime.WithMaxInstances(11_000))
	if err != nil {
		return nil, err
	}
	return NewCheckoutClient(w.Client()), nil
}

func execute(client CheckoutClient) workload.Execute {
	return func(ctx context.Context, o workload.Order) (workload.Order, error) { return client.Execute(ctx, o) }
}

// Open returns saga with the clients in the worker's process.
func Open(ctx context.Context, spec trial.Spec) (trial.System, error) {
	ledger := workload.NewLedger(spec.Clients)
	client, err := startWorker(ctx, spec.Address, Shop{ledger})
	return trial.System{Execute: execute(client), Verify: ledger.Verify}, err
}

// OpenRemote returns saga with the worker in a second process, so that the clients reach it only through MySQL.
var OpenRemote = trial.Remote("worker", func(ctx context.Context, spec trial.Spec) (workload.Execute, error) {
	st, err := mysql.Open(ctx, spec.Address)
	if err != nil {
		return nil, err
	}
	return execute(NewCheckoutClient(runtime.NewClient(st))), nil
})
