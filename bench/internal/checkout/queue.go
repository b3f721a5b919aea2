package checkout

import (
	"context"
	"log"

	"github.com/sagagen/saga/bench/internal/trial"
	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/store/mysql"
)

const queue = "shop"

// QueuedCheckout is the saga with all its steps and rollbacks on a queue.
//
//saga:workflow
func QueuedCheckout(ctx runtime.Context, shop ShopSteps, o workload.Order) (workload.Order, error) {
	o, err := shop.Reserve(ctx, o, runtime.OnQueue(queue))
	if err != nil {
		return o, err
	}
	if o, err = shop.Charge(ctx, o, runtime.OnQueue(queue)); err != nil {
		return o, err
	}
	return shop.Ship(ctx, o, runtime.OnQueue(queue))
}

// runWorker runs a worker until ctx ends. register gives it its code.
func runWorker(ctx context.Context, dsn string, register func(*runtime.Worker), opts ...runtime.WorkerOption) (*runtime.Worker, error) {
	st, err := mysql.Open(ctx, dsn)
	if err != nil {
		return nil, err
	}
	w := runtime.NewWorker(st, opts...)
	register(w)
	go func() {
		if err := w.Run(ctx); err != nil {
			log.Fatal(err)
		}
	}()
	return w, nil
}

// openQueueWorker returns a system that only serves the queue, and so has the ledger.
func openQueueWorker(ctx context.Context, spec trial.Spec) (trial.System, error) {
	ledger := workload.NewLedger(spec.Clients)
	_, err := runWorker(ctx, spec.Address, func(w *runtime.Worker) {
		_, h := BindShopHandlers(Shop{ledger})
		gen.Serve(w, "Shop", queue, nil, h)
	})
	return trial.System{Verify: ledger.Verify}, err
}

// OpenQueued returns saga with the clients in the workflow's process, and the steps in a second one that it reaches only through
// MySQL.
var OpenQueued = trial.Remote("queue-worker", func(ctx context.Context, spec trial.Spec) (workload.Execute, error) {
	w, err := runWorker(ctx, spec.Address, func(w *runtime.Worker) { RegisterQueuedCheckout(w, Shop{}) })
	if err != nil {
		return nil, err
	}
	client := NewQueuedCheckoutClient(w.Client())
	return func(ctx context.Context, o workload.Order) (workload.Order, error) { return client.Execute(ctx, o) }, nil
})
