package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// Package shop has the steps and the workflows of these examples, and the code that sagagen generated for them.
func ExampleNewWorker() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		w := runtime.NewWorker(st, runtime.WithDrain(10*time.Second))
		shop.RegisterBuy(w, shop.Shop{})

		var running sync.WaitGroup
		defer running.Wait() // for the drain, before the store is closed
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		running.Go(func() {
			if err := w.Run(ctx); err != nil {
				log.Fatal(err)
			}
		})

		receipt, err := shop.NewBuyClient(w.Client()).Execute(ctx, shop.Order{Item: "lamp", Dollars: 40})
		fmt.Println(receipt)
		return err
	})
	// Output:
	// reserve lamp
	// charge 40
	// sold: lamp
}

func ExampleWorker_Ready() {
	shop.WithStore(func(_ context.Context, st *store.Store) error {
		w := runtime.NewWorker(st)
		mux := http.NewServeMux()
		mux.HandleFunc("GET /ready", func(rw http.ResponseWriter, _ *http.Request) {
			if err := w.Ready(); err != nil {
				http.Error(rw, err.Error(), http.StatusServiceUnavailable)
			}
		})
		fmt.Println(w.Ready())
		return nil
	})
	// Output: saga: the worker is not running
}

// The worker and the client would be in different processes. The worker runs once Run is called.
func ExampleWithWakeUpAddress() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		w := runtime.NewWorker(st, runtime.WithWakeUpAddress("10.0.0.7:0"), runtime.WithWakeUps(), runtime.WithPollInterval(200*time.Millisecond))
		c := runtime.NewClient(st, runtime.WithWakeUps())

		shop.RegisterBuy(w, shop.Shop{})
		order, err := shop.NewBuyClient(c).Start(ctx, shop.Order{Item: "lamp", Dollars: 40}, runtime.WithID("order-1"))
		if err == nil {
			fmt.Println(order.ID())
		}
		return err
	})
	// Output: order-1
}

// A client needs no worker in its process, nor the workflow's code.
func ExampleNewClient() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client := runtime.NewClient(st)
		id, err := client.Start(ctx, "Buy", map[string]any{"Item": "lamp", "Dollars": 40})
		if err != nil {
			return err
		}
		instance, err := client.Describe(ctx, id)
		fmt.Println(instance.Workflow, "is", instance.Status)
		return err
	})
	// Output: Buy is queued
}

func ExampleWithID() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{})
		defer stop()

		for _, item := range []string{"lamp", "lamp", "rug"} {
			receipt, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: item, Dollars: 40}, runtime.WithID("order-7"))
			if errors.Is(err, runtime.ErrAlreadyExists) {
				receipt = "order-7 is another order"
			} else if err != nil {
				return err
			}
			fmt.Println(receipt)
		}
		return nil
	})
	// Output:
	// reserve lamp
	// charge 40
	// sold: lamp
	// sold: lamp
	// order-7 is another order
}

// The generated SendReturn calls Send. An event that comes before its wait is kept.
func ExampleClient_send() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{})
		defer stop()

		rental, err := shop.NewRentClient(client).Start(ctx, shop.Order{Item: "drill", Dollars: 5})
		if err != nil {
			return err
		}
		if err := rental.SendReturn(ctx, shop.Return{Condition: "dusty"}, runtime.WithID("scan-1")); err != nil {
			return err
		}
		condition, err := rental.Result(ctx)
		fmt.Println("it came back", condition)
		return err
	})
	// Output:
	// reserve drill
	// charge 5
	// it came back dusty
}

// awaitRental starts a rental, and returns once its child has completed and it waits for the item to come back.
func awaitRental(ctx context.Context, st *store.Store) (rental shop.RentInstance, stop func()) {
	waiting := make(chan struct{})
	client, stop := shop.Serve(ctx, st, shop.Shop{}, runtime.WithObserver(runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
		if e.Kind == runtime.WaitStarted {
			close(waiting)
		}
	})))
	rental, err := shop.NewRentClient(client).Start(ctx, shop.Order{Item: "drill", Dollars: 5}, runtime.WithID("rental-1"))
	if err != nil {
		log.Fatal(err)
	}
	<-waiting
	return rental, stop
}

// Cancelling a workflow undoes its steps, and those of its children.
func ExampleClient_cancel() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		rental, stop := awaitRental(ctx, st)
		defer stop()

		if err := rental.Cancel(ctx); err != nil {
			return err
		}
		_, err := rental.Result(ctx)
		fmt.Println(errors.Is(err, runtime.ErrCancelled))
		return nil
	})
	// Output:
	// reserve drill
	// charge 5
	// refund 5
	// release drill
	// true
}

func ExampleWorkflowError() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{})
		defer stop()

		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "piano", Dollars: 9000})
		if failed, ok := errors.AsType[*runtime.WorkflowError](err); ok {
			fmt.Println(failed.Status, errors.Is(err, shop.ErrDeclined))
			if failed.Rollback != nil {
				fmt.Println("the rollback is", failed.Rollback.Outcome)
			}
			return nil
		}
		return err
	})
	// Output:
	// reserve piano
	// release piano
	// errored true
	// the rollback is complete
}

func ExampleWithObserver() {
	alert := runtime.ObserverFunc(func(_ context.Context, e runtime.HistoryEvent) {
		if e.Kind == runtime.RollbackStepErrored || e.Kind == runtime.WorkflowStuck {
			fmt.Printf("%s needs an operator: %s %s: %v\n", e.InstanceID, e.Kind, e.Step, e.Err)
		}
	})
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{Frozen: func() bool { return true }}, runtime.WithObserver(alert))
		defer stop()

		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "piano", Dollars: 9000}, runtime.WithID("order-7"))
		if errors.Is(err, shop.ErrDeclined) {
			return nil
		}
		return err
	})
	// Output:
	// reserve piano
	// order-7 needs an operator: rollback_step_errored Shop.Charge: refunds are frozen
}

func ExampleAdmin_RetryRollback() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		var thawed atomic.Bool
		client, stop := shop.Serve(ctx, st, shop.Shop{Frozen: func() bool { return !thawed.Load() }})
		defer stop()
		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "piano", Dollars: 9000}, runtime.WithID("order-7"))
		fmt.Println(err)

		thawed.Store(true)
		if err := runtime.NewAdmin(st).RetryRollback(ctx, "order-7"); err != nil {
			return err
		}
		fmt.Println(client.Result(ctx, "order-7", nil))
		return nil
	})
	// Output:
	// reserve piano
	// instance "order-7" errored: the card was declined (the rollback of Shop.Charge failed: refunds are frozen)
	// release piano
	// instance "order-7" errored: the card was declined (rolled back)
}

func ExampleAdmin_SkipRollback() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{Frozen: func() bool { return true }})
		defer stop()
		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "piano", Dollars: 9000}, runtime.WithID("order-7"))
		fmt.Println(err)

		if err := runtime.NewAdmin(st).SkipRollback(ctx, "order-7", "nothing was charged"); err != nil {
			return err
		}
		fmt.Println(client.Result(ctx, "order-7", nil))
		return nil
	})
	// Output:
	// reserve piano
	// instance "order-7" errored: the card was declined (the rollback of Shop.Charge failed: refunds are frozen)
	// release piano
	// instance "order-7" errored: the card was declined (rolled back, with 1 skipped)
}

// Unlike a cancellation, this undoes nothing.
func ExampleAdmin_Terminate() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		rental, stop := awaitRental(ctx, st)
		defer stop()

		if err := runtime.NewAdmin(st).Terminate(ctx, rental.ID()); err != nil {
			return err
		}
		_, err := rental.Result(ctx)
		fmt.Println(errors.Is(err, runtime.ErrTerminated))
		return nil
	})
	// Output:
	// reserve drill
	// charge 5
	// true
}
