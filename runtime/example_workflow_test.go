package runtime_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
)

func ExampleGo() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		lamp := runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return steps.Price(ctx, "lamp") })
		rug, err := steps.Price(ctx, "rug") // while the lamp is being priced
		if err != nil {
			return err
		}
		dollars, err := lamp.Get(ctx)
		if err != nil {
			return err
		}
		return steps.Charge(ctx, dollars+rug)
	})
	// Output: charge 70
}

func ExampleAll() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		price := runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return steps.Price(ctx, "lamp") })
		charge := runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) { return none, steps.Charge(ctx, 9000) })
		return runtime.All(ctx, price, charge)
	})
	// Output: errored: the card was declined
}

// A rented item is not back in time, so the customer pays a fee.
func ExampleFirst() {
	const loan, lateFee = 20 * time.Millisecond, 5
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		race, cancel := runtime.WithCancel(ctx)
		back := runtime.Go(race, func(ctx runtime.Context) (shop.Return, error) { return shop.WaitForReturn(ctx) })
		timer := runtime.Go(race, func(ctx runtime.Context) (none struct{}, err error) { return none, runtime.Sleep(ctx, loan) })
		_, err := runtime.First(ctx, back, timer)
		cancel() // not deferred: the losing wait would take an event that comes during the next step
		if err != nil {
			return err
		}
		if _, err := back.Get(ctx); !errors.Is(err, runtime.ErrCancelled) {
			return err // nil if the item came back
		}
		return steps.Charge(ctx, lateFee)
	})
	// Output: charge 5
}

func ExampleMap() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		prices, err := runtime.Map(ctx, []string{"lamp", "rug", "piano"}, 2, func(ctx runtime.Context, item string) (int, error) {
			return steps.Price(ctx, item)
		})
		runtime.Publish(ctx, "prices", prices)
		return err
	})
	// Output: published prices: [40,30,50]
}

func ExampleSleep() {
	shop.Try(func(ctx runtime.Context, _ shop.ShopSteps) error {
		before := runtime.Now(ctx)
		err := runtime.Sleep(ctx, 20*time.Millisecond)
		runtime.Publish(ctx, "slept", runtime.Now(ctx).Sub(before) >= 20*time.Millisecond)
		return err
	})
	// Output: published slept: true
}

func ExampleSideEffect() {
	shop.Try(func(ctx runtime.Context, _ shop.ShopSteps) error {
		voucher := runtime.SideEffect(ctx, func() string { return rand.Text()[:8] }) // the same in every replay
		runtime.Publish(ctx, "length", len(voucher))
		return nil
	})
	// Output: published length: 8
}

// The value can be read from Instance.Published, which Client.Describe returns.
func ExamplePublish() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		runtime.Publish(ctx, "stage", "reserving")
		if err := steps.Reserve(ctx, "lamp"); err != nil {
			return err
		}
		runtime.Publish(ctx, "stage", "reserved")
		return nil
	})
	// Output:
	// reserve lamp
	// published stage: "reserved"
}

func ExampleRetries() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		return steps.Reserve(ctx, "lamp", runtime.Retries(runtime.Unlimited), runtime.Timeout(time.Minute))
	})
	// Output: reserve lamp
}

func ExamplePatched() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		if runtime.Patched(ctx, "reserve-first") {
			if err := steps.Reserve(ctx, "lamp"); err != nil {
				return err
			}
		}
		return steps.Charge(ctx, 40)
	})
	// Output:
	// reserve lamp
	// charge 40
}

func ExampleRetirePatch() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		runtime.RetirePatch(ctx, "reserve-first")
		if err := steps.Reserve(ctx, "lamp"); err != nil {
			return err
		}
		return steps.Charge(ctx, 40)
	})
	// Output:
	// reserve lamp
	// charge 40
}

func ExampleScope() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		buy := func(item string, dollars int) error {
			return runtime.Scope(ctx, func(ctx runtime.Context) error {
				if err := steps.Reserve(ctx, item); err != nil {
					return err
				}
				return steps.Charge(ctx, dollars)
			})
		}
		if err := buy("piano", 9000); !errors.Is(err, shop.ErrDeclined) {
			return err
		}
		return buy("flute", 90)
	})
	// Output:
	// reserve piano
	// release piano
	// reserve flute
	// charge 90
}

func ExampleCommit() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		if err := steps.Charge(ctx, 10); err != nil {
			return err
		}
		runtime.Commit(ctx) // the deposit is never refunded
		if err := steps.Reserve(ctx, "piano"); err != nil {
			return err
		}
		return steps.Charge(ctx, 9000)
	})
	// Output:
	// charge 10
	// reserve piano
	// release piano
	// errored: the card was declined
}

func ExampleWithoutCancel() {
	shop.Try(func(ctx runtime.Context, steps shop.ShopSteps) error {
		ctx, cancel := runtime.WithCancel(ctx)
		cancel()
		if err := steps.Reserve(ctx, "lamp"); !errors.Is(err, runtime.ErrCancelled) {
			return fmt.Errorf("the step was not refused: %w", err)
		}
		return steps.Reserve(runtime.WithoutCancel(ctx), "rug")
	})
	// Output: reserve rug
}
