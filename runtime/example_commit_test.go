package runtime_test

import (
	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
)

// The cancellation comes when the pivot has begun, so it stops nothing, and the charge stands.
func ExamplePivot() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		ctx, cancel := runtime.WithCancel(ctx)
		if err := steps.Charge(ctx, 40); err != nil {
			return err
		}
		err := runtime.Pivot(ctx, func(ctx runtime.Context) error {
			cancel()
			return steps.Reserve(ctx, "lamp")
		})
		if err != nil {
			return err
		}
		return ctx.Err()
	})
	// Output:
	// charge 40
	// reserve lamp
	// errored: saga: cancelled
}

// The booking fee stands, though the steps before and after it are undone.
func ExampleRegardless() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		if err := steps.Reserve(ctx, "piano"); err != nil {
			return err
		}
		if err := runtime.Regardless(ctx, func(ctx runtime.Context) error { return steps.Charge(ctx, 5) }); err != nil {
			return err
		}
		return steps.Charge(ctx, 9000)
	})
	// Output:
	// reserve piano
	// charge 5
	// release piano
	// errored: the card was declined
}

func ExampleBatch() {
	orders := []shop.Order{{Item: "lamp", Dollars: 40}, {Item: "piano", Dollars: 9000}, {Item: "rug", Dollars: 30}}
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		errs := runtime.Batch(ctx, orders, 1, func(ctx runtime.Context, o shop.Order) error {
			if err := steps.Reserve(ctx, o.Item); err != nil {
				return err
			}
			return steps.Charge(ctx, o.Dollars)
		})
		for i, err := range errs {
			if err != nil {
				runtime.Publish(ctx, orders[i].Item, err.Error())
			}
		}
		return nil
	})
	// Output:
	// reserve lamp
	// charge 40
	// reserve piano
	// release piano
	// reserve rug
	// charge 30
	// published piano: "the card was declined"
}
