package traps

import (
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

var cancelWhileShipping = cancelAfter(shippingTime / 2)

func TestCancelRefundsAParcelThatHasLeft(t *testing.T) {
	shipThenCommit := func(shipping func(runtime.Context) runtime.Context) Design {
		return func(ctx runtime.Context, shop Shop) error {
			if _, err := shop.Charge(ctx, card, price); err != nil {
				return err
			}
			if err := shop.Ship(shipping(ctx), item); err != nil {
				return err
			}
			runtime.Commit(ctx)
			return nil
		}
	}
	cancellable := func(ctx runtime.Context) runtime.Context { return ctx }
	try(t, "Commit comes too late", shipThenCommit(cancellable), cancelWhileShipping, books{parcels: 1})
	try(t, "WithoutCancel on the step alone does not help", shipThenCommit(runtime.WithoutCancel), cancelWhileShipping, books{parcels: 1})
	try(t, "Pivot keeps the charge", sell, cancelWhileShipping, books{price, 1})
	explore(t, sell, everyParcelIsPaidForOnce)
	if sagatest.Find(t, scenario(shipThenCommit(runtime.WithoutCancel), everyParcelIsPaidForOnce), sagatest.AllFaults()) == nil {
		t.Error("Explore does not find the loss")
	}

	commitThenShip := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		runtime.Commit(ctx)
		return shop.Ship(ctx, item)
	}
	carrierRefuses := func(t trial) {
		t.refuses[carrier] = true
		t.run()
	}
	try(t, "committing first keeps the money for a parcel that is refused", commitThenShip, carrierRefuses, books{takings: price})
	try(t, "Pivot refunds it", sell, carrierRefuses, books{})
}

func TestOrderThatIsCancelledTooLateEndsCancelledAndCanSayThatItShipped(t *testing.T) {
	publishing := func(ctx runtime.Context, shop Shop) error {
		err := sell(ctx, shop)
		runtime.Publish(ctx, "shipped", err == nil)
		return err
	}
	try(t, "during the pivot", publishing, func(t trial) {
		order := t.start()
		time.Sleep(shippingTime / 2)
		t.must(order.Cancel(t.Context()))
		t.await(order)
		end, err := order.Describe(t.Context())
		t.must(err)
		if shipped := string(end.Published["shipped"]); end.Status != runtime.StatusCancelled || shipped != "true" {
			t.Errorf("the order is %s, and has published that shipped is %s", end.Status, shipped)
		}
	}, books{price, 1})
}

func TestPivotThatGivesUpRefundsAParcelThatHasLeft(t *testing.T) {
	naive := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item, runtime.Retries(5)) })
	}
	repliesAreLost := func(t trial) {
		t.silence(carrier, time.Hour)
		t.run()
	}
	try(t, "with five retries it does", naive, repliesAreLost, books{parcels: 1})
	try(t, "with unlimited retries it learns the answer", sell, repliesAreLost, books{price, 1})
}

func TestCommitDoesNotReachTheOuterCharge(t *testing.T) {
	ship := func(ctx runtime.Context, shop Shop) error {
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
	}
	for place, nested := range map[string]Design{
		"a scope": func(ctx runtime.Context, shop Shop) error {
			return runtime.Scope(ctx, func(ctx runtime.Context) error { return ship(ctx, shop) })
		},
		"Map": func(ctx runtime.Context, shop Shop) error {
			_, err := runtime.Map(ctx, []string{item}, 0, func(ctx runtime.Context, _ string) (bool, error) { return true, ship(ctx, shop) })
			return err
		},
		"a child": func(ctx runtime.Context, shop Shop) error { return shop.Delivery.Execute(ctx, item) },
	} {
		try(t, "a pivot in "+place+" leaves it to be refunded", func(ctx runtime.Context, shop Shop) error {
			if err := charge(ctx, shop); err != nil {
				return err
			}
			return nested(ctx, shop)
		}, cancelWhileShipping, books{parcels: 1})
	}

	items := []string{"lamp", "rug"}
	chargeInside := func(ctx runtime.Context, shop Shop) error {
		_, err := runtime.Map(ctx, items, 0, func(ctx runtime.Context, item string) (Receipt, error) {
			receipt, err := shop.Charge(ctx, card, price)
			if err != nil {
				return receipt, err
			}
			return receipt, runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
		})
		return err
	}
	try(t, "a charge beside each pivot stands", chargeInside, cancelWhileShipping, books{2 * price, 2})
	explore(t, chargeInside, everyParcelIsPaidForOnce)

	pivotOutside := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Delivery.Execute(ctx, item) })
	}
	try(t, "a pivot around the child keeps the charge", pivotOutside, cancelWhileShipping, books{price, 1})
	try(t, "but not if the child itself is cancelled", pivotOutside, func(t trial) {
		order := t.start()
		time.Sleep(shippingTime / 2)
		history, err := t.env.Client().History(t.Context(), order.ID())
		t.must(err)
		t.must(t.env.Client().Cancel(t.Context(), history[len(history)-1].Child))
		t.await(order)
	}, books{parcels: 1})
}

func TestCancellationFeeIsRefunded(t *testing.T) {
	const fee, untilDeparture = 500, 24 * time.Hour
	naive := func(commit func(runtime.Context)) Design {
		return func(ctx runtime.Context, shop Shop) error {
			if err := charge(ctx, shop); err != nil {
				return err
			}
			err := runtime.Sleep(ctx, untilDeparture)
			if errors.Is(err, runtime.ErrCancelled) {
				ctx = runtime.WithoutCancel(ctx)
				_, err = shop.Charge(ctx, card, fee)
				commit(ctx)
			}
			return err
		}
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		err := runtime.Sleep(ctx, untilDeparture)
		if errors.Is(err, runtime.ErrCancelled) {
			return runtime.Regardless(ctx, func(ctx runtime.Context) error {
				_, err := shop.Charge(ctx, card, fee)
				return err
			})
		}
		return err
	}
	cancel := cancelAfter(time.Hour)
	try(t, "WithoutCancel refunds both", naive(func(runtime.Context) {}), cancel, books{})
	try(t, "Commit refunds neither", naive(runtime.Commit), cancel, books{takings: price + fee})
	try(t, "Regardless keeps only the fee", pattern, cancel, books{takings: fee})
	explore(t, pattern, func(b books) bool { return b.takings == 0 || b.takings == fee || b.takings == price })
}

func TestCancelRefundsEveryMonth(t *testing.T) {
	const month = 30 * 24 * time.Hour
	naive := func(ctx runtime.Context, shop Shop) error {
		for range 12 {
			if err := errors.Join(charge(ctx, shop), runtime.Sleep(ctx, month)); err != nil {
				return err
			}
		}
		return nil
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		for range 12 {
			if _, err := shop.Charge(ctx, card, price); err != nil {
				return err
			}
			runtime.Commit(ctx)
			if err := runtime.Sleep(ctx, month); err != nil {
				return err
			}
		}
		return nil
	}
	inTheEleventhMonth := cancelAfter(10*month + time.Hour)
	try(t, "with no Commit it does", naive, inTheEleventhMonth, books{})
	try(t, "with one in each round it refunds none", pattern, inTheEleventhMonth, books{takings: 11 * price})
}
