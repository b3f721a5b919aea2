package traps

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

func TestFailedRollbackHoldsUpTheRefund(t *testing.T) {
	chargeAndReserve := func(ctx runtime.Context, shop Shop) error {
		if err := charge(ctx, shop); err != nil {
			return err
		}
		return shop.Reserve(ctx, item)
	}
	const week = 7 * 24 * time.Hour
	try(t, "by default it does", chargeAndReserve, func(t trial) {
		t.silence(warehouse, week)
		t.run()
	}, books{takings: price})
	try(t, "with on-rollback-failure=continue it does not", chargeAndReserve, func(t trial) {
		t.silence(warehouse, week)
		RegisterCheckout(t.env.Worker(), t.ledger)
		err := NewCheckoutClient(t.env.Client()).Execute(t.Context())
		if failed, ok := errors.AsType[*runtime.WorkflowError](err); !ok || failed.Rollback.Outcome != runtime.OutcomeFailed {
			t.Errorf("got %v, want a rollback that has failed", err)
		}
	}, books{})
}

// eagerSeller moves every payment to another bank as soon as it arrives.
type eagerSeller struct{ *ledger }

func (l eagerSeller) Pay(ctx context.Context, account string, cents int) error {
	key := runtime.Step(ctx).IdempotencyKey
	return errors.Join(l.post(key, account, cents), l.post(key+"-out", account, -cents), l.post(key+"-in", "other bank", cents))
}

func TestPayoutIsSpentBeforeItIsReclaimed(t *testing.T) {
	const seller = "seller"
	naive := func(ctx runtime.Context, shop Shop) error {
		if err := shop.Pay(ctx, seller, price); err != nil {
			return err
		}
		return charge(ctx, shop)
	}
	pattern := func(ctx runtime.Context, shop Shop) error {
		if _, err := shop.Charge(ctx, card, price); err != nil {
			return err
		}
		return runtime.Pivot(ctx, func(ctx runtime.Context) error {
			return shop.Pay(ctx, seller, price, runtime.Retries(runtime.Unlimited))
		})
	}
	declined := func(t trial) {
		t.refuses[card] = true
		t.await(t.startWith(eagerSeller{t.ledger}))
	}
	try(t, "paying first loses the payout", naive, declined, books{takings: -price})
	try(t, "charging first pays nothing", pattern, declined, books{})
	explore(t, pattern, func(b books) bool { return b.takings == 0 })
}

// openInvoices leaves an invoice payable, as a step with no rollback does.
type openInvoices struct{ *ledger }

func (openInvoices) VoidInvoice(context.Context, int) error { return nil }

func TestPaymentComesAfterItsWait(t *testing.T) {
	invoiceAndShip := func(ctx runtime.Context, shop Shop) error {
		if err := shop.Invoice(ctx, price); err != nil {
			return err
		}
		if _, err := WaitForPaid(ctx); err != nil {
			return err
		}
		return runtime.Pivot(ctx, func(ctx runtime.Context) error { return shop.Ship(ctx, item) })
	}
	leftOpen := func(l *ledger) ServicesHandlers { return openInvoices{l} }
	voided := func(l *ledger) ServicesHandlers { return l }
	// The webhook comes after two hours, and the wait lasts for one.
	paidAfter := func(d time.Duration, handlers func(*ledger) ServicesHandlers) func(trial) {
		return func(t trial) {
			order := t.startWith(handlers(t.ledger))
			time.Sleep(d)
			_ = t.payInvoice(card, price) // the books show whether it was refused
			time.Sleep(2*time.Hour - d)
			if err := order.SendPaid(t.Context(), Paid{}); !errors.Is(err, runtime.ErrFinished) {
				t.Errorf("the webhook got %v, want %v", err, runtime.ErrFinished)
			}
		}
	}
	try(t, "an open invoice keeps a payment whose webhook is late", invoiceAndShip, paidAfter(time.Minute, leftOpen), books{takings: price})
	try(t, "an open invoice takes a late payment", invoiceAndShip, paidAfter(90*time.Minute, leftOpen), books{takings: price})
	try(t, "voiding it refunds the first", invoiceAndShip, paidAfter(time.Minute, voided), books{})
	try(t, "voiding it refuses the second", invoiceAndShip, paidAfter(90*time.Minute, voided), books{})
}
