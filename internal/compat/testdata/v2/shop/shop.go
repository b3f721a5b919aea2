// Package shop is a program written against format version 2, with the code that was generated for it then.
package shop

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagagen/saga/runtime"
)

// Declined is a stored error with a field.
type Declined struct{ Code int }

func (d *Declined) Error() string { return fmt.Sprint("declined with ", d.Code) }

// Receipt is a step's output. It has the idempotency key that the step was given.
type Receipt struct{ Key string }

// Shop has the steps that run on the workflow's worker.
type Shop interface {
	//saga:step retries=0
	//saga:rollback=Release retries=0
	Reserve(ctx context.Context, item string) (Receipt, error)
	Release(ctx context.Context, item string, r *Receipt, cause error) error

	//saga:step retries=unlimited delay=1ms backoff=constant heartbeat=5m deadline=1h
	//saga:rollback=Recall retries=unlimited delay=1ms backoff=constant heartbeat=6m deadline=2h
	Deliver(ctx context.Context, item string) error
	Recall(ctx context.Context, item string) error

	Repay(ctx context.Context, p *Paid) error
}

// Vault has the steps that run on a queue.
//
//saga:steps queue=vault
type Vault interface {
	//saga:step retries=3 delay=1ms
	//saga:rollback=Void retries=3 delay=1ms
	Charge(ctx context.Context, cents int) (Receipt, error)
	Void(ctx context.Context, cents int, r *Receipt) error
}

// Proceed is a plain event.
//
//saga:event
type Proceed struct{ By string }

// Paid is an event with a key and a rollback.
//
//saga:event key=Invoice
//saga:rollback=Shop.Repay
type Paid struct {
	Invoice string
	Cents   int
}

// Add is a call.
//
//saga:event reply=Basket validate=Check
type Add struct{ Item string }

// Check refuses a call that names no item.
func (a Add) Check() error {
	if a.Item == "" {
		return errors.New("it names no item")
	}
	return nil
}

// Basket is a reply, a published state and an output.
type Basket struct{ Items []string }

// Cart reserves the items that are added to it, until its customer has paid.
//
//saga:workflow events=Add,Paid state=Basket reuse=ended concurrency=1 key=customer rollback-order=parallel on-rollback-failure=continue
func Cart(ctx runtime.Context, shop ShopSteps, customer string) (basket Basket, err error) {
	for isPaid := false; !isPaid && err == nil; {
		err = runtime.Select(ctx,
			OnAdd(func(ctx runtime.Context, a Add) (Basket, error) {
				if _, err := shop.Reserve(ctx, a.Item); err != nil {
					return Basket{}, err
				}
				basket.Items = append(basket.Items, a.Item)
				PublishBasket(ctx, basket)
				return basket, nil
			}),
			OnPaid(customer, func(runtime.Context, Paid) error { isPaid = true; return nil }),
			runtime.After(forever, func(runtime.Context) error { return errors.New("the cart was left") }),
		)
	}
	return basket, err
}

// Buy follows a plan.
//
//saga:workflow events=Proceed,Paid reuse=failed
func Buy(ctx runtime.Context, shop ShopSteps, vault VaultSteps, buy BuyWorkflow, cart CartWorkflow, p Plan) (string, error) {
	return buyer{shop, vault, buy, cart}.follow(ctx, p)
}

// Rent follows a plan on the workers of one version.
//
//saga:workflow events=Proceed,Paid versions=pinned
func Rent(ctx runtime.Context, shop ShopSteps, vault VaultSteps, buy BuyWorkflow, cart CartWorkflow, p Plan) (string, error) {
	return buyer{shop, vault, buy, cart}.follow(ctx, p)
}

// Bid waits for longer than its timeout allows.
//
//saga:workflow timeout=1ms
func Bid(ctx runtime.Context) error { return runtime.Sleep(ctx, forever) }
