package main

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/runtime"
)

// Order is the input of a checkout.
type Order struct {
	Items   []string
	Cents   int64
	Address string
}

// Shop has the steps of a checkout.
type Shop interface {
	//saga:rollback=Release
	Reserve(ctx context.Context, item string) error
	Release(ctx context.Context, item string) error

	//saga:step timeout=30s
	//saga:rollback=Refund
	Charge(ctx context.Context, cents int64) (Payment, error)
	Refund(ctx context.Context, cents int64) error

	//saga:step
	AskForReview(ctx context.Context, o Order) error
}

// Payment is the card processor's answer.
type Payment struct{ Suspicious bool }

// Review is a person's verdict on a suspicious order.
//
//saga:event timeout=3d
type Review struct {
	Approved bool
	By       string
}

// ErrRejected fails an order that its review did not approve.
var ErrRejected = errors.New("the order was rejected")

// Checkout takes an order from the basket to the carrier, and returns its tracking number.
//
//saga:workflow events=Review
func Checkout(ctx runtime.Context, shop ShopSteps, shipping ShipWorkflow, o Order) (string, error) {
	_, err := runtime.Map(ctx, o.Items, 8, func(ctx runtime.Context, item string) (struct{}, error) {
		return struct{}{}, shop.Reserve(ctx, item)
	})
	if err != nil {
		return "", err
	}
	payment, err := shop.Charge(ctx, o.Cents)
	if err != nil {
		return "", err
	}
	if payment.Suspicious {
		if err := review(ctx, shop, o); err != nil {
			return "", err
		}
	}
	runtime.Publish(ctx, "stage", "shipping")
	return shipping.Execute(ctx, o.Address)
}

// review waits up to three days for a person. Meanwhile the instance is only rows in the database.
func review(ctx runtime.Context, shop ShopSteps, o Order) error {
	if err := shop.AskForReview(ctx, o); err != nil {
		return err
	}
	runtime.Publish(ctx, "stage", "in review")
	verdict, err := WaitForReview(ctx)
	if err == nil && !verdict.Approved {
		err = fmt.Errorf("%w by %s", ErrRejected, verdict.By)
	}
	return err
}

// Carrier has the steps of shipping.
type Carrier interface {
	//saga:rollback=VoidLabel
	BuyLabel(ctx context.Context, address string) (tracking string, err error)
	VoidLabel(ctx context.Context, address string, tracking *string) error

	//saga:step retries=8 delay=1m
	BookPickup(ctx context.Context, tracking string) error
}

// Ship is a saga of its own, which can run on other workers than its parent.
//
//saga:workflow
func Ship(ctx runtime.Context, carrier CarrierSteps, address string) (string, error) {
	tracking, err := carrier.BuyLabel(ctx, address)
	if err != nil {
		return "", err
	}
	return tracking, carrier.BookPickup(ctx, tracking)
}
