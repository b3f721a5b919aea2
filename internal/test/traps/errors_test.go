package traps

import (
	"fmt"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

const spareCard = "spare card"

func TestHandledErrorKeepsACharge(t *testing.T) {
	naive := func(ctx runtime.Context, shop Shop) error {
		_, err := shop.Charge(ctx, card, price)
		if err != nil {
			_, err = shop.Charge(ctx, spareCard, price)
		}
		return err
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		err := runtime.Scope(ctx, func(ctx runtime.Context) error {
			_, err := shop.Charge(ctx, card, price)
			return err
		})
		if err != nil { // the first card has been refunded
			_, err = shop.Charge(ctx, spareCard, price)
		}
		return err
	}
	repliesAreLost := func(t trial) {
		t.silence(card, time.Hour)
		t.run()
	}
	try(t, "a bare fallback charges both cards", naive, repliesAreLost, books{takings: 2 * price})
	try(t, "a scope charges one", pattern, repliesAreLost, books{takings: price})
	explore(t, pattern, func(b books) bool { return b.takings == 0 || b.takings == price })
}

func TestLoserOfARaceKeepsItsCharge(t *testing.T) {
	naive := func(ctx runtime.Context, shop Shop) error {
		race, cancel := runtime.WithCancel(ctx)
		defer cancel()
		first := runtime.Go(race, func(ctx runtime.Context) (Receipt, error) { return shop.Charge(ctx, card, price) })
		second := runtime.Go(race, func(ctx runtime.Context) (Receipt, error) { return shop.Charge(ctx, spareCard, price) })
		_, err := runtime.First(ctx, first, second)
		return err
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		_, err := runtime.Race(ctx,
			func(ctx runtime.Context) (Receipt, error) { return shop.Charge(ctx, card, price) },
			func(ctx runtime.Context) (Receipt, error) { return shop.Charge(ctx, spareCard, price) },
		)
		return err
	}
	// Both requests arrive before either is answered.
	firstIsSlower := func(t trial) {
		t.silence(card, time.Hour)
		t.silence(spareCard, time.Second/2)
		t.run()
	}
	try(t, "cancelling it leaves both cards charged", naive, firstIsSlower, books{takings: 2 * price})
	try(t, "Race refunds it", pattern, firstIsSlower, books{takings: price})
	explore(t, pattern, func(b books) bool { return b.takings == 0 || b.takings == price })
}

func TestCoroutinesErrorIsDropped(t *testing.T) {
	naive := func(ctx runtime.Context, shop Shop) error {
		runtime.Go(ctx, func(ctx runtime.Context) (Receipt, error) { return shop.Charge(ctx, card, price) })
		if err := shop.Reserve(ctx, item); err != nil {
			return err
		}
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		payment := runtime.Go(ctx, func(ctx runtime.Context) (Receipt, error) { return shop.Charge(ctx, card, price) })
		if err := shop.Reserve(ctx, item); err != nil {
			return err
		}
		if _, err := payment.Get(ctx); err != nil {
			return err
		}
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
	}
	declined := func(t trial) {
		t.refuses[card] = true
		t.run()
	}
	try(t, "a future that nobody gets ships for nothing", naive, declined, books{parcels: 1})
	try(t, "getting it ships nothing", pattern, declined, books{})
	explore(t, pattern, everyParcelIsPaidForOnce)
}

func TestMailOutageRefundsTheOrder(t *testing.T) {
	naive := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		return shop.Mail(ctx, "thank you")
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		runtime.Commit(ctx)
		if err := shop.Mail(ctx, "thank you", runtime.Retries(runtime.Unlimited)); err != nil {
			runtime.Logger(ctx).Warn("the customer was not thanked", "error", err)
		}
		return nil
	}
	outage := func(wantMails int) func(trial) {
		return func(t trial) {
			t.silence(mailer, 40*time.Second)
			if t.run(); t.mails != wantMails {
				t.Errorf("%d mails were sent, want %d", t.mails, wantMails)
			}
		}
	}
	try(t, "the default policy gives up, and refunds", naive, outage(0), books{})
	try(t, "the pattern outlasts the outage", pattern, outage(1), books{takings: price})
	try(t, "the pattern completes though the address is refused", pattern, func(t trial) {
		t.refuses[mailer] = true
		t.must(t.start().Result(t.Context()))
	}, books{takings: price})
	try(t, "the pattern keeps the charge if the waiting order is cancelled", pattern, func(t trial) {
		t.silence(mailer, time.Hour)
		cancelAfter(time.Minute)(t)
	}, books{takings: price})
}

func TestOneBadRecordUndoesABatch(t *testing.T) {
	accounts := make([]string, 200)
	for i := range accounts {
		accounts[i] = fmt.Sprint("account-", i)
	}
	naive := func(ctx runtime.Context, shop Shop) error {
		_, err := runtime.Map(ctx, accounts, 10, func(ctx runtime.Context, account string) (Receipt, error) {
			return shop.Charge(ctx, account, price)
		})
		return err
	}
	ignoring := func(ctx runtime.Context, shop Shop) error {
		_, err := runtime.Map(ctx, accounts, 10, func(ctx runtime.Context, account string) (Receipt, error) {
			receipt, _ := shop.Charge(ctx, account, price)
			return receipt, nil
		})
		return err
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		errs := runtime.Batch(ctx, accounts, 10, func(ctx runtime.Context, account string) error {
			_, err := shop.Charge(ctx, account, price)
			return err
		})
		var unpaid []string
		for i, err := range errs {
			if err != nil {
				unpaid = append(unpaid, accounts[i])
			}
		}
		runtime.Publish(ctx, "unpaid", unpaid)
		return nil
	}
	lastIsSilent := func(wantUnpaid string) func(trial) {
		return func(t trial) {
			t.silence("account-199", time.Hour)
			order := t.start()
			t.await(order)
			end, err := order.Describe(t.Context())
			t.must(err)
			if got := string(end.Published["unpaid"]); got != wantUnpaid {
				t.Errorf("the unpaid accounts are %s, want %s", got, wantUnpaid)
			}
		}
	}
	try(t, "Map refunds all", naive, lastIsSilent(""), books{})
	try(t, "ignoring the error keeps the charge that failed", ignoring, lastIsSilent(""), books{takings: 200 * price})
	try(t, "Batch refunds one", pattern, lastIsSilent(`["account-199"]`), books{takings: 199 * price})
}
