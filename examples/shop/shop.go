// Package shop is the generated code behind the examples in the runtime's documentation, and a stage to run them on.
// Its steps only print. Applications must not depend on it.
package shop

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/runtime"
)

// ErrDeclined is how Charge fails.
var ErrDeclined = errors.New("the card was declined")

// Shop has the steps.
type Shop struct {
	// Frozen makes Refund fail while it returns true.
	Frozen func() bool
}

// Reserve puts an item aside.
//
//saga:rollback=Release
func (Shop) Reserve(_ context.Context, item string) error {
	fmt.Println("reserve", item)
	return nil
}

// Release undoes Reserve.
func (Shop) Release(_ context.Context, item string) error {
	fmt.Println("release", item)
	return nil
}

// Charge declines more than 100 dollars.
//
//saga:rollback=Refund retries=0
func (Shop) Charge(_ context.Context, dollars int) error {
	if dollars > 100 {
		return runtime.NonRetryable(ErrDeclined)
	}
	fmt.Println("charge", dollars)
	return nil
}

// Refund undoes a Charge that was not declined.
func (s Shop) Refund(ctx context.Context, dollars int) error {
	if s.Frozen != nil && s.Frozen() {
		return errors.New("refunds are frozen")
	}
	if !errors.Is(runtime.Step(ctx).Forward.Err, ErrDeclined) {
		fmt.Println("refund", dollars)
	}
	return nil
}

// Price is ten dollars a letter. It prints nothing.
//
//saga:step
func (Shop) Price(_ context.Context, item string) (dollars int, err error) {
	return 10 * len(item), nil
}

// Order is the input of Buy and Rent.
type Order struct {
	Item    string
	Dollars int
}

// Buy reserves an item and charges for it.
//
//saga:workflow
func Buy(ctx runtime.Context, shop ShopSteps, o Order) (receipt string, err error) {
	if err := shop.Reserve(ctx, o.Item); err != nil {
		return "", err
	}
	return "sold: " + o.Item, shop.Charge(ctx, o.Dollars)
}

// Return says that a rented item is back.
//
//saga:event timeout=30d
type Return struct{ Condition string }

// Rent runs Buy as a child, and waits for the item to come back.
//
//saga:workflow events=Return
func Rent(ctx runtime.Context, buy BuyWorkflow, o Order) (condition string, err error) {
	if _, err := buy.Execute(ctx, o); err != nil {
		return "", err
	}
	back, err := WaitForReturn(ctx)
	return back.Condition, err
}

// Bill charges a customer. Each customer's bills take turns.
//
//saga:workflow concurrency=1 rate=100/s
func Bill(ctx runtime.Context, shop ShopSteps, dollars int) error {
	return shop.Charge(ctx, dollars)
}
