package runtime_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

func ExampleEffect() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		if err := strand(ctx, st, "order-1"); err != nil {
			return err
		}

		order, err := runtime.NewClient(st).Describe(ctx, "order-1")
		for _, e := range order.Effects {
			fmt.Println(e.Step, e.State)
		}
		return err
	})
	// Output:
	// reserve piano
	// Shop.Reserve left
	// Shop.Charge undo_failed
}

func ExampleAdmin_Undo() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		client, stop := shop.Serve(ctx, st, shop.Shop{})
		defer stop()
		if _, err := shop.NewBuyClient(client).Execute(ctx, shop.Order{Item: "drill", Dollars: 40}, runtime.WithID("order-1")); err != nil {
			return err
		}

		admin := runtime.NewAdmin(st).As("support", "the parcel was lost")
		if err := admin.Undo(ctx, "order-1"); err != nil {
			return err
		}
		result := admin.Client().Result(ctx, "order-1", nil) // waits for the rollback
		fmt.Println(errors.Is(result, runtime.ErrCancelled))
		return nil
	})
	// Output:
	// reserve drill
	// charge 40
	// refund 40
	// release drill
	// true
}

func ExampleAdmin_IfUnchanged() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		if err := strand(ctx, st, "order-1"); err != nil {
			return err
		}
		admin := runtime.NewAdmin(st)
		seen, err := admin.Client().Describe(ctx, "order-1")
		if err == nil {
			err = admin.RetryRollback(ctx, "order-1") // a colleague acts meanwhile
		}
		if err != nil {
			return err
		}

		err = admin.IfUnchanged(seen.Revision).SkipStep(ctx, "order-1", "Shop.Charge", 1, "refunded by hand")
		fmt.Println(errors.Is(err, runtime.ErrChanged))
		return nil
	})
	// Output:
	// reserve piano
	// true
}
