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

// A rented item is not back in time, so the customer pays a fee.
func ExampleSelect() {
	const loan, lateFee = 20 * time.Millisecond, 5
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		return runtime.Select(ctx,
			shop.OnReturn(func(runtime.Context, shop.Return) error { return nil }),
			runtime.After(loan, func(ctx runtime.Context) error { return steps.Charge(ctx, lateFee) }),
		)
	})
	// Output: charge 5
}

// A call that fails undoes its own steps, and the workflow goes on. The repeat of a call runs nothing.
func ExampleCallError() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		w := runtime.NewWorker(st)
		shop.RegisterBrowse(w, shop.Shop{})
		defer shop.Work(ctx, w)()
		browsing := shop.NewBrowseClient(w.Client()).Get("ann")
		for _, item := range []string{"lamp", "grand piano", "rug", "lamp"} {
			basket, err := browsing.CallAdd(ctx, shop.Add{Item: item}, shop.OrStartBrowse(100), runtime.WithID("add-"+item))
			if failed, ok := errors.AsType[*runtime.CallError](err); ok {
				fmt.Println(failed.Err)
			} else if err != nil {
				return err
			} else {
				fmt.Println(basket.Dollars, "dollars")
			}
		}
		return nil
	})
	// Output:
	// reserve lamp
	// 40 dollars
	// reserve grand piano
	// release grand piano
	// that is over the budget
	// reserve rug
	// 70 dollars
	// 40 dollars
}

func ExampleAwait() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		total := 0
		for _, item := range []string{"lamp", "rug"} {
			runtime.Go(ctx, func(ctx runtime.Context) (int, error) {
				dollars, err := steps.Price(ctx, item)
				total += dollars
				return dollars, err
			})
		}
		if err := runtime.Await(ctx, func() bool { return total > 50 }); err != nil {
			return err
		}
		return steps.Charge(ctx, total)
	})
	// Output: charge 70
}

// The shop reserves a lamp and waits for its supplier. A rug is found first, so the lamp is released before the charge.
func ExampleRace() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		isWaiting := false
		lamp := func(ctx runtime.Context) (int, error) {
			if err := steps.Reserve(ctx, "lamp"); err != nil {
				return 0, err
			}
			isWaiting = true
			return 40, runtime.Sleep(ctx, time.Hour)
		}
		rug := func(ctx runtime.Context) (int, error) {
			if err := runtime.Await(ctx, func() bool { return isWaiting }); err != nil {
				return 0, err
			}
			return 30, steps.Reserve(ctx, "rug")
		}
		dollars, err := runtime.Race(ctx, lamp, rug)
		if err != nil {
			return err
		}
		return steps.Charge(ctx, dollars)
	})
	// Output:
	// reserve lamp
	// reserve rug
	// release lamp
	// charge 30
}
