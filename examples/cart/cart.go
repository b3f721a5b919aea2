package main

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/runtime"
)

const (
	abandonAfter = 30 * time.Minute
	hedgeAfter   = 2 * time.Second
)

// Why a call fails, or the cart.
var (
	ErrSoldOut   = errors.New("the item is sold out")
	ErrEmpty     = errors.New("the cart is empty")
	ErrNotPaid   = errors.New("the payment did not go through")
	ErrAbandoned = errors.New("the cart was abandoned")
)

// Cart is what the customer sees.
type Cart struct {
	Items  []string `json:"items,omitempty"`
	Cents  int64    `json:"cents"`
	PaidBy string   `json:"paid_by,omitempty"`
}

// AddItem reserves an item and puts it in the cart.
//
//saga:event reply=Cart validate=Check
type AddItem struct {
	SKU string `json:"sku"`
}

// Check keeps a bad request from reaching the workflow, and from starting one.
func (a AddItem) Check() error {
	if a.SKU == "" || len(a.SKU) > 40 {
		return errors.New("a SKU has 1 to 40 bytes")
	}
	return nil
}

// Checkout pays for the cart. If that fails, the cart stays open.
//
//saga:event reply=Cart
type Checkout struct{}

// Settled is a provider's verdict on a payment, from its webhook.
//
//saga:event key=Payment timeout=1m
type Settled struct {
	Cart    string `json:"cart"`
	Payment string `json:"payment"`
	OK      bool   `json:"ok"`
}

// Stock is the warehouse.
type Stock interface {
	//saga:rollback=Release
	Reserve(ctx context.Context, sku string) (cents int64, err error)
	Release(ctx context.Context, sku string) error
}

// Payments reaches the payment providers.
type Payments interface {
	// Charge asks for a payment, whose outcome comes by webhook.
	//
	//saga:step retries=2 timeout=10s
	//saga:rollback=Void
	Charge(ctx context.Context, provider, cart string, cents int64) (payment string, err error)
	// Void stops the payment, or refunds it if it has settled.
	Void(ctx context.Context, provider, cart string, cents int64) error
}

// Shop is one customer's cart, from the first item until it is paid for or abandoned. Their next item then begins a new one.
//
//saga:workflow events=AddItem,Checkout,Settled state=Cart reuse=ended
func Shop(ctx runtime.Context, stock StockSteps, payments PaymentsSteps) (Cart, error) {
	var cart Cart
	// A call that fails undoes its own steps, but not changes to variables, so those come last.
	add := OnAddItem(func(ctx runtime.Context, item AddItem) (Cart, error) {
		cents, err := stock.Reserve(ctx, item.SKU)
		if err != nil {
			return Cart{}, err
		}
		cart.Items, cart.Cents = append(cart.Items, item.SKU), cart.Cents+cents
		PublishCart(ctx, cart)
		return cart, nil
	})
	checkOut := OnCheckout(func(ctx runtime.Context, _ Checkout) (Cart, error) {
		if len(cart.Items) == 0 {
			return Cart{}, ErrEmpty
		}
		provider, err := runtime.Race(ctx, payBy(payments, "acme", 0, cart), payBy(payments, "bolt", hedgeAfter, cart))
		if err != nil {
			return Cart{}, fmt.Errorf("%w: %w", ErrNotPaid, err)
		}
		cart.PaidBy = provider
		PublishCart(ctx, cart)
		return cart, nil
	})
	abandon := runtime.After(abandonAfter, func(runtime.Context) error { return ErrAbandoned })

	for cart.PaidBy == "" {
		if err := runtime.Select(ctx, add, checkOut, abandon); err != nil {
			PublishCart(ctx, Cart{})
			return Cart{}, err // the rollback releases every item
		}
	}
	runtime.Commit(ctx) // the customer is told that they have paid, so no cancellation may undo it
	return cart, nil
}

// payBy returns one runner in the race to pay. If it fails or another wins, Race voids its charge.
func payBy(payments PaymentsSteps, provider string, delay time.Duration, cart Cart) func(runtime.Context) (string, error) {
	return func(ctx runtime.Context) (string, error) {
		if err := runtime.Sleep(ctx, delay); err != nil {
			return "", err
		}
		payment, err := payments.Charge(ctx, provider, ctx.InstanceID(), cart.Cents)
		if err != nil {
			return "", err
		}
		// The key keeps this wait from taking the verdict on another payment. One that came early has been kept for it.
		verdict, err := WaitForSettled(ctx, payment)
		if err == nil && !verdict.OK {
			err = fmt.Errorf("%s declined it", provider)
		}
		return provider, err
	}
}
