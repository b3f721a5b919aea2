package shop

import (
	"errors"
	"time"

	"github.com/sagagen/saga/runtime"
)

// ErrOverBudget is how a call of Add fails.
var ErrOverBudget = errors.New("that is over the budget")

// Add asks for one more item.
//
//saga:event reply=Basket validate=Check
type Add struct{ Item string }

// Check refuses a request for nothing.
func (a Add) Check() error {
	if a.Item == "" {
		return errors.New("the item has no name")
	}
	return nil
}

// Basket is what a customer has chosen so far.
type Basket struct{ Dollars int }

// Browse reserves the items that a customer adds, and charges for them once the customer has been idle for an hour.
//
//saga:workflow events=Add state=Basket
func Browse(ctx runtime.Context, shop ShopSteps, budget int) (err error) {
	var basket Basket
	for isIdle := false; !isIdle && err == nil; {
		err = runtime.Select(ctx,
			OnAdd(func(ctx runtime.Context, a Add) (Basket, error) {
				if err := shop.Reserve(ctx, a.Item); err != nil {
					return basket, err
				}
				dollars, err := shop.Price(ctx, a.Item)
				if err != nil {
					return basket, err
				}
				if basket.Dollars+dollars > budget {
					return basket, ErrOverBudget // releases this item, and goes to the caller
				}
				basket.Dollars += dollars
				PublishBasket(ctx, basket)
				return basket, nil
			}),
			runtime.After(time.Hour, func(ctx runtime.Context) error {
				isIdle = true
				return shop.Charge(ctx, basket.Dollars)
			}),
		)
	}
	return err
}
