package checkout

import (
	"context"
	"errors"
	"log"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

// Roles are the processes that this package can be, other than a plain measurement.
var Roles = map[string]trial.Role{
	"worker":    serveWorker,
	"templates": makeTemplates,
	"weigh":     weigh,
	"soak":      soak,
	"hold":      hold,
	"take-over": takeOver,
}

// startWorker runs a worker until ctx ends, and returns its own client.
func startWorker(ctx context.Context, dsn string, shop ShopHandlers) (CheckoutClient, error) {
	st, err := mysql.Open(ctx, dsn)
	if err != nil {
		return nil, err
	}
	// The takeover needs 10,000 instances of one workflow in memory, beside the room that is kept for rollbacks.
	w := runtime.NewWorker(st, runtime.WithMaxInstances(11_000))
	RegisterCheckout(w, shop)
	go func() {
		if err := w.Run(ctx); err != nil {
			log.Fatal(err)
		}
	}()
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
func OpenRemote(ctx context.Context, spec trial.Spec) (trial.System, error) {
	worker, err := trial.Start(ctx, trial.Self, "worker", spec)
	if err != nil {
		return trial.System{}, err
	}
	if err := worker.Receive(new(ready)); err != nil {
		return trial.System{}, err
	}
	st, err := mysql.Open(ctx, spec.Address)
	if err != nil {
		return trial.System{}, err
	}
	verify := func(results []int) error {
		if err := worker.Send(results); err != nil {
			return err
		}
		return worker.Wait()
	}
	return trial.System{Execute: execute(NewCheckoutClient(runtime.NewClient(st))), Verify: verify}, nil
}

type ready struct{}

// serveWorker works until it is told the clients' counts of results, and fails if its ledger disagrees.
func serveWorker(ctx context.Context, spec trial.Spec, parent trial.Peer) error {
	system, err := Open(ctx, spec)
	if err != nil {
		return err
	}
	stopProfile, err := trial.Profile(spec, "-worker")
	if err != nil {
		return err
	}
	if err := parent.Send(ready{}); err != nil {
		return err
	}
	var results []int
	if err := parent.Receive(&results); err != nil {
		return err
	}
	return errors.Join(stopProfile(), system.Verify(results))
}
