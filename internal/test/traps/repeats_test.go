package traps

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

// freshKeys makes up a key for each attempt, as a provider's SDK does when it is given none.
type freshKeys struct{ *ledger }

func (l freshKeys) Charge(_ context.Context, account string, cents int) (Receipt, error) {
	key := rand.Text()
	return Receipt{key}, l.post(key, account, -cents)
}

func TestRetryChargesTwice(t *testing.T) {
	try(t, "a new key for each attempt charges twice", charge, func(t trial) {
		t.silence(card, time.Second/2)
		t.await(t.startWith(freshKeys{t.ledger}))
	}, books{takings: 2 * price})
	try(t, "the step's key charges once", charge, func(t trial) {
		t.silence(card, time.Second/2)
		t.run()
	}, books{takings: price})
}

type refundsByReceipt struct{ *ledger }

func (l refundsByReceipt) Refund(_ context.Context, _ string, _ int, r *Receipt) error {
	if r == nil {
		return nil
	}
	return l.reverse(r.Key)
}

type refundsByAmount struct{ *ledger }

func (l refundsByAmount) Refund(ctx context.Context, account string, cents int, _ *Receipt) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.postings[runtime.Step(ctx).IdempotencyKey] = posting{account, cents}
	return nil
}

func TestRefundGuessesWhetherTheChargeHappened(t *testing.T) {
	try(t, "going by the receipt keeps a charge whose reply was lost", charge, func(t trial) {
		t.silence(card, time.Hour)
		t.await(t.startWith(refundsByReceipt{t.ledger}))
	}, books{takings: price})
	try(t, "going by the key refunds it", charge, func(t trial) {
		t.silence(card, time.Hour)
		t.run()
	}, books{})

	try(t, "going by the amount pays for a charge that was declined", charge, func(t trial) {
		t.refuses[card] = true
		t.await(t.startWith(refundsByAmount{t.ledger}))
	}, books{takings: -price})
	try(t, "going by the key pays nothing", charge, func(t trial) {
		t.refuses[card] = true
		t.run()
	}, books{})
}

func TestRepeatedRequestBuysTwice(t *testing.T) {
	// The caller gives up while the carrier is still answering, and asks again.
	twice := func(buy func(context.Context, OrderClient) error) func(trial) {
		return func(t trial) {
			RegisterOrder(t.env.Worker(), t.ledger)
			orders := NewOrderClient(t.env.Client())
			impatient, cancel := context.WithTimeout(t.Context(), shippingTime/2)
			defer cancel()
			if buy(impatient, orders) == nil {
				t.Fatal("the first request was answered")
			}
			t.must(buy(t.Context(), orders))
		}
	}
	try(t, "with no id it does", sell, twice(func(ctx context.Context, orders OrderClient) error {
		return orders.Execute(ctx)
	}), books{2 * price, 2})

	const cartID = "7"
	try(t, "with an id it finds the first order", sell, twice(func(ctx context.Context, orders OrderClient) error {
		return orders.Execute(ctx, runtime.WithID("order-"+cartID))
	}), books{price, 1})
}

func TestRepeatAfterTheEndBuysTwiceIfTheIDIsFree(t *testing.T) {
	id := runtime.WithID("order-7")
	try(t, "reuse=ended frees it", sell, func(t trial) {
		RegisterReorder(t.env.Worker(), t.ledger)
		for range 2 {
			t.must(NewReorderClient(t.env.Client()).Execute(t.Context(), id))
		}
	}, books{2 * price, 2})
	try(t, "by default it stays taken", sell, func(t trial) {
		RegisterOrder(t.env.Worker(), t.ledger)
		for range 2 {
			t.must(NewOrderClient(t.env.Client()).Execute(t.Context(), id))
		}
	}, books{price, 1})
}

func TestTwoSagasPayTheSameDebt(t *testing.T) {
	payout := Payout{Account: "seller"}
	unlimited := func(ctx runtime.Context, shop Shop) error { return Settle(ctx, shop, payout) }
	try(t, "side by side they do", unlimited, func(t trial) {
		first := t.start()
		t.must(NewOrderClient(t.env.Client()).Execute(t.Context()))
		t.await(first)
	}, books{takings: -2 * price})
	try(t, "under one key they take turns", nil, func(t trial) {
		RegisterSettle(t.env.Worker(), t.ledger)
		payouts := NewSettleClient(t.env.Client())
		first, err := payouts.Start(t.Context(), payout)
		t.must(err)
		t.must(payouts.Execute(t.Context(), payout))
		t.must(first.Result(t.Context()))
	}, books{takings: -price})
}
