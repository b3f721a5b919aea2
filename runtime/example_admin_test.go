package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// strand leaves orders whose refunds have failed.
func strand(ctx context.Context, st *store.Store, ids ...string) error {
	client, stop := shop.Serve(ctx, st, shop.Shop{Frozen: func() bool { return true }})
	defer stop()
	for _, id := range ids {
		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "piano", Dollars: 9000}, runtime.WithID(id))
		if !errors.Is(err, shop.ErrDeclined) {
			return err
		}
	}
	return nil
}

func ExampleAdmin_List() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		if err := strand(ctx, st, "order-1", "order-2", "order-3"); err != nil {
			return err
		}

		admin, failed := runtime.NewAdmin(st), runtime.Filter{Workflow: "Buy", Rollback: runtime.OutcomeFailed}
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := admin.List(ctx, failed, cursor, 2)
			if err != nil {
				return err
			}
			for _, s := range page.Instances {
				fmt.Printf("%s: undoing %s: %v\n", s.ID, s.Step, s.StepErr)
			}
			cursor = page.Next
		}
		return nil
	})
	// Output:
	// reserve piano
	// reserve piano
	// reserve piano
	// order-3: undoing Shop.Charge: refunds are frozen
	// order-2: undoing Shop.Charge: refunds are frozen
	// order-1: undoing Shop.Charge: refunds are frozen
}

func ExampleAdmin_Counts() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		if err := strand(ctx, st, "order-1", "order-2"); err != nil {
			return err
		}

		counts, err := runtime.NewAdmin(st).Counts(ctx, runtime.Filter{}, 10_000)
		for _, c := range counts {
			fmt.Printf("%d of %s %s, rollback %s at %s\n", c.N, c.Workflow, c.Status, c.Rollback, c.Step)
		}
		return err
	})
	// Output:
	// reserve piano
	// reserve piano
	// 2 of Buy errored, rollback failed at Shop.Charge
}

func ExampleAdmin_Watch() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		rental, stop := awaitRental(ctx, st)
		defer stop()

		for e, err := range runtime.NewAdmin(st).Watch(ctx, rental.ID()) {
			if err == nil && e.Kind == runtime.WaitStarted {
				err = rental.SendReturn(ctx, shop.Return{Condition: "good"})
			}
			if err != nil {
				return err
			}
			fmt.Println(e.Kind)
		}
		return nil
	})
	// Output:
	// reserve drill
	// charge 5
	// workflow_started
	// child_started
	// child_completed
	// wait_started
	// event_received
	// wait_completed
	// workflow_completed
}

// The definitions stay in the store when no worker runs.
func ExampleAdmin_Workflows() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		_, stop := awaitRental(ctx, st)
		stop()

		workflows, err := runtime.NewAdmin(st).Workflows(ctx)
		for _, w := range workflows {
			for _, step := range w.Steps {
				if undo := step.Rollback; undo != nil {
					fmt.Printf("%s: %s is undone by %s, with %d retries\n", w.Name, step.Name, undo.Name, undo.Policy.Retries)
				}
			}
		}
		return err
	})
	// Output:
	// reserve drill
	// charge 5
	// Buy: Shop.Reserve is undone by Shop.Release, with 35 retries
	// Buy: Shop.Charge is undone by Shop.Refund, with 0 retries
}

func ExampleAdmin_Restart() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{})
		defer stop()
		if _, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "lamp", Dollars: 40}, runtime.WithID("order-7")); err != nil {
			return err
		}

		// The reservation is kept, and the card is charged again.
		if err := runtime.NewAdmin(st).Restart(ctx, "order-7", runtime.FromStep("Shop.Charge", 1)); err != nil {
			return err
		}
		return client.Result(ctx, "order-7", nil)
	})
	// Output:
	// reserve lamp
	// charge 40
	// charge 40
}

func ExampleAdmin_Delete() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		if err := strand(ctx, st, "order-7"); err != nil {
			return err
		}

		admin := runtime.NewAdmin(st)
		fmt.Println(admin.Delete(ctx, "order-7"))
		return admin.Delete(ctx, "order-7", runtime.Force())
	})
	// Output:
	// reserve piano
	// delete "order-7": its rollback has failed, and has been neither retried nor skipped
}

func ExampleAdmin_StartBatch() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		_, stop := awaitRental(ctx, st) // its worker publishes the workflows
		stop()

		results, err := runtime.NewAdmin(st).StartBatch(ctx, "Buy", []runtime.StartRequest{
			{Input: shop.Order{Item: "lamp", Dollars: 40}, Options: []runtime.StartOption{runtime.WithID("order-1")}},
			{Input: "a lamp"},
		})
		for _, r := range results {
			fmt.Printf("%q, invalid: %t\n", r.ID, errors.Is(r.Err, runtime.ErrInvalid))
		}
		return err
	})
	// Output:
	// reserve drill
	// charge 5
	// "order-1", invalid: false
	// "", invalid: true
}

func ExampleWithEventIDRetention() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		forget := runtime.WithEventIDRetention(30 * 24 * time.Hour) // the payment provider retries for three days

		client, stop := shop.Serve(ctx, st, shop.Shop{}, forget)
		defer stop()
		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "lamp", Dollars: 40})
		return err
	})
	// Output:
	// reserve lamp
	// charge 40
}

func ExampleWithRetention() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		const day = 24 * time.Hour
		retention := runtime.WithRetention(7*day, 90*day) // after a success, and after any other end

		client, stop := shop.Serve(ctx, st, shop.Shop{}, retention)
		defer stop()
		_, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "lamp", Dollars: 40})
		return err
	})
	// Output:
	// reserve lamp
	// charge 40
}
